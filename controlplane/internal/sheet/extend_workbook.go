package sheet

import (
	"bufio"
	"bytes"
	"cmp"
	"io"
	"iter"
	"os"
	"regexp"
	"slices"
	"strconv"

	"github.com/klauspost/compress/zip"
	"github.com/xuri/excelize/v2"
)

// WriteWorkbook copies the workbook that the rows were read from, and puts the new
// cells into its sheet. All else stays byte for byte: styles, formulas, other sheets.
func (e Extension) WriteWorkbook(w io.Writer, original *os.File, sheet string) error {
	archive, err := openZip(original)
	if err != nil {
		return err
	}
	part, err := partOf(archive, sheet)
	if err != nil {
		return err
	}
	out := zip.NewWriter(w)
	for _, f := range archive.File {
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

var (
	reference = regexp.MustCompile(`\sr\s*=\s*["']([A-Za-z]*)(\d+)`)
	// Both are hints, by which some programs would leave out the new columns.
	dimension = regexp.MustCompile(`(<(?:\w+:)?dimension ref="[A-Z]+\d+:)[A-Z]+`)
	spans     = regexp.MustCompile(` spans="[^"]*"`)
)

func (e Extension) extendPart(archive *zip.Writer, f *zip.File) error {
	part, err := archive.Create(f.Name)
	if err != nil {
		return err
	}
	next, stop := iter.Pull2(e.Rows)
	defer stop()
	out, line, row := bufio.NewWriterSize(part, sampleBytes), 0, Extended{}
	err = eachElement(f, "row", func(piece []byte, whole bool) (err error) {
		if !whole {
			_, err := out.Write(piece)
			return err
		}
		if line == 0 {
			piece = dimension.ReplaceAll(piece, []byte("${1}"+ColumnName(e.Width+len(e.Names)-1)))
		}
		closing := bytes.LastIndexByte(piece, '<')
		prefix := string(piece[closing+len("</") : len(piece)-len("row>")])
		opening := max(0, bytes.LastIndex(piece, []byte("<"+prefix+"row")))
		tag := tagAt(piece, opening)
		if m := reference.FindSubmatch(tag); m != nil {
			line, _ = strconv.Atoi(string(m[2]))
		} else {
			line += bytes.Count(piece, []byte("<"+prefix+"row"))
		}
		for more := true; more && row.Line < line; {
			if row, err, more = next(); err != nil {
				return err
			}
		}
		if row.Line != line || row.Added == nil {
			_, err = out.Write(piece)
			return err
		}
		_, _ = out.Write(slices.Concat(piece[:opening], spans.ReplaceAll(tag, nil), e.within(piece[opening+len(tag):closing], prefix)))
		writeCells(out, prefix, line, e.Width, row.Added)
		_, err = out.Write(piece[closing:])
		return err
	})
	return cmp.Or(err, out.Flush())
}

func tagAt(text []byte, start int) []byte {
	return text[start : start+bytes.IndexByte(text[start:], '>')+1]
}

// within drops the cells past the table's width. They have a style and nothing else,
// and would be in the way.
func (e Extension) within(cells []byte, prefix string) []byte {
	for {
		last := bytes.LastIndex(cells, []byte("<"+prefix+"c "))
		if last < 0 {
			return cells
		}
		m := reference.FindSubmatch(tagAt(cells, last))
		if m == nil {
			return cells
		}
		if column, _ := excelize.ColumnNameToNumber(string(m[1])); column <= e.Width {
			return cells
		}
		cells = cells[:last]
	}
}
