package sheet

import (
	"bytes"
	"errors"
	"io"
	"iter"
	"os"

	"golang.org/x/text/encoding/htmlindex"

	"github.com/edgelink/edgelink/internal/problem"
)

// sampleBytes is how much of a file tells its format and its line ends.
const sampleBytes = 64 << 10

// A File is a table whose shape is still to be chosen.
type File struct {
	file *os.File
	// Shapes has the ways in which it might be read: with each separator, or each
	// of a workbook's sheets.
	Shapes []Shape
	book   *workbook
}

// Open tells a file's format by its content. Text without a BOM has the named
// encoding. A workbook's texts are unpacked into temporary files.
func Open(file *os.File, encoding string) (f *File, err error) {
	f = &File{file: file}
	sample, err := io.ReadAll(io.NewSectionReader(file, 0, sampleBytes))
	switch {
	case err != nil:
	case bytes.HasPrefix(sample, []byte("PK\x03\x04")):
		if f.book, err = openWorkbook(file); err == nil {
			f.Shapes = f.book.shapes()
		}
	case bytes.HasPrefix(sample, []byte("\xd0\xcf\x11\xe0")):
		err = unreadable(
			"the file is an .xls workbook, or one with a password; save it as .xlsx or CSV, without a password",
		)
	default:
		f.Shapes, err = textShapes(sample, encoding)
	}
	return f, err
}

var marks = map[string]string{"utf-8": "\xef\xbb\xbf", "utf-16le": "\xff\xfe", "utf-16be": "\xfe\xff"}

func textShapes(sample []byte, encoding string) (shapes []Shape, _ error) {
	s := Shape{Encoding: "utf-8"}
	if encoding != "" {
		named, err := htmlindex.Get(encoding)
		if err != nil {
			return nil, problem.Invalid(
				"encoding",
				"encoding_unknown",
				"%.40q is not an encoding; write it like gb18030, big5 or windows-1252",
				encoding,
			)
		}
		s.Encoding, _ = htmlindex.Name(named)
	}
	for name, mark := range marks {
		if bytes.HasPrefix(sample, []byte(mark)) {
			s.Encoding = name
			s.BOM = true
		}
	}
	text, _ := io.ReadAll(s.decode(bytes.NewReader(sample))) // the rows will tell
	firstLine, _, _ := bytes.Cut(text, []byte("\n"))
	s.CRLF = bytes.HasSuffix(firstLine, []byte("\r"))
	if jsonStart.Match(text) {
		s.Format = JSONL
		return []Shape{s}, nil
	}
	if jsonArrayStart.Match(text) {
		return nil, unreadable("the file is a JSON array; JSON Lines has one object a line, as from: jq -c '.[]'")
	}
	for _, separator := range []string{"", ",", ";", "\t", "|"} {
		switch s.Format, s.Separator = CSV, separator; separator {
		case "":
			s.Format = List
		case "\t":
			s.Format = TSV
		}
		shapes = append(shapes, s)
	}
	return shapes, nil
}

// Close frees what a workbook was unpacked into.
func (f *File) Close() error {
	if f.book == nil {
		return nil
	}
	return f.book.Close()
}

// CheckSize refuses a sheet whose shared strings and hyperlinks expand past the limit on
// a table. [File.Rows] does so too, but only after it has yielded that much.
func (f *File) CheckSize(s Shape) error {
	if s.Format != XLSX {
		return nil
	}
	return f.book.checkSize(s.Sheet)
}

var errEnough = errors.New("no more rows are wanted")

// Rows reads the table from its start. An error is its last item.
func (f *File) Rows(s Shape) iter.Seq2[Row, error] {
	return func(yield func(Row, error) bool) {
		var size tableSize
		emit := func(r Row) error {
			if err := size.add(r); err != nil {
				return err
			}
			if !yield(r, nil) {
				return errEnough
			}
			return nil
		}
		var err error
		switch s.Format {
		case XLSX:
			err = f.book.readRows(s.Sheet, (*textTable).get, emit)
		case JSONL:
			err = readObjects(func() *lines { return newLines(f.file, s) }, emit)
		default:
			err = readSeparated(newLines(f.file, s), s.Separator, emit)
		}
		if err != nil && !errors.Is(err, errEnough) {
			yield(Row{}, err)
		}
	}
}
