package sheet

import (
	"bufio"
	"encoding/xml"
	"io"
	"iter"
	"regexp"
	"strings"

	"github.com/klauspost/compress/zip"
)

// WriteWorkbook copies the workbook that the rows were read from, and puts the new
// cells into its sheet. All else stays byte for byte: styles, formulas, other sheets.
func (e Extension) WriteWorkbook(w io.Writer, original io.ReaderAt, size int64, sheet string) error {
	archive, err := openArchive(original, size)
	if err != nil {
		return err
	}
	part, err := archive.partOf(sheet)
	if err != nil {
		return err
	}
	out := zip.NewWriter(w)
	for _, f := range archive.files {
		if f == part {
			err = e.extendPart(out, f)
		} else {
			err = out.Copy(f)
		}
		if err != nil {
			return err
		}
	}
	return out.Close()
}

// These match a sheet's size hints. If they stayed as they are, some programs would hide the new columns.
var (
	dimension = regexp.MustCompile(`(\sref="[A-Z]+\d+:)[A-Z]+`)
	spans     = regexp.MustCompile(` spans="[^"]*"`)
)

// A sheetExtender copies a sheet's XML token by token, and adds cells to its rows.
type sheetExtender struct {
	Extension
	in  *xmlReader
	out *bufio.Writer
	// row is the latest result of nextRow, and line is the number of the current row in the XML.
	nextRow func() (Extended, error, bool)
	row     Extended
	line    int
}

func (e Extension) extendPart(archive *zip.Writer, f *zip.File) error {
	part, err := archive.Create(f.Name)
	if err != nil {
		return err
	}
	in, err := openXML(f)
	if err != nil {
		return err
	}
	defer in.Close()
	nextRow, stop := iter.Pull2(e.Rows)
	defer stop()
	s := &sheetExtender{Extension: e, in: in, out: bufio.NewWriterSize(part, sampleBytes), nextRow: nextRow}
	if err := s.copySheet(); err != nil {
		return err
	}
	return s.out.Flush()
}

// copySheet copies the sheet's XML. It does not parse what follows the last row, because the import may not
// have parsed that either.
func (s *sheetExtender) copySheet() error {
	for {
		token, err := s.in.next()
		if err != nil {
			return err
		}
		text := s.in.raw()
		start, _ := token.(xml.StartElement)
		if declaration, ok := token.(xml.ProcInst); ok && declaration.Target == "xml" && s.in.transcoded {
			text = []byte(strings.TrimSpace(xml.Header))
		} else if start.Name.Local == "dimension" {
			text = dimension.ReplaceAll(text, []byte("${1}"+ColumnName(s.Width+len(s.Names)-1)))
		}
		if _, err := s.out.Write(text); err != nil {
			return err
		}
		if start.Name.Local == "sheetData" {
			break
		}
	}
	if err := s.in.tokens(s.copySheetDataChild); err != nil {
		return err
	}
	_, err := io.Copy(s.out, s.in.input)
	return err
}

func (s *sheetExtender) copyToken() error {
	_, err := s.out.Write(s.in.raw())
	return err
}

// copySheetDataChild copies one child of sheetData. If that is a row with added cells, it extends the row.
func (s *sheetExtender) copySheetDataChild(token xml.Token) (err error) {
	start, _ := token.(xml.StartElement)
	if start.Name.Local != "row" {
		return s.copyToken()
	}
	if s.line, err = lineOf(start, s.line); err != nil {
		return err
	}
	for more := true; more && s.row.Line < s.line; {
		s.row, err, more = s.nextRow()
		if err != nil {
			return err
		}
	}
	if s.row.Line == s.line && s.row.Added != nil {
		return s.extendRow(start)
	}
	if err := s.copyToken(); err != nil {
		return err
	}
	return s.in.tokens(func(xml.Token) error { return s.copyToken() })
}

// extendRow copies a row and appends the added cells. It drops the row's own cells past the table's width,
// which have only a style and would collide with the added ones.
func (s *sheetExtender) extendRow(row xml.StartElement) error {
	if _, err := s.out.Write(spans.ReplaceAll(s.in.raw(), nil)); err != nil {
		return err
	}
	prefix := row.Name.Space
	if prefix != "" {
		prefix += ":"
	}
	depth := len(s.in.open)
	column := -1
	return s.in.tokens(func(token xml.Token) (err error) {
		if len(s.in.open) < depth { // the token is the row's end tag
			writeCells(s.out, prefix, s.line, s.Width, s.row.Added)
		}
		if start, _ := token.(xml.StartElement); start.Name.Local == "c" {
			if column, err = columnOf(start, column); err != nil {
				return err
			}
			if column >= s.Width {
				return s.in.skip()
			}
		}
		return s.copyToken()
	})
}
