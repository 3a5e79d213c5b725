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

// sampleBytes is how much of a file is read to detect its format and its line ends. It is also the size of buffers.
const sampleBytes = 64 << 10

// A File is an opened table file whose [Shape] has not been chosen yet.
type File struct {
	file *os.File
	// Shapes lists the ways in which the file might be read: one for each separator, or
	// one for each of a workbook's sheets.
	Shapes []Shape
	book   *workbook
}

// Open detects a file's format from its content. Text without a BOM is read in the named encoding. A
// workbook's shared strings are unpacked into temporary files.
func Open(file *os.File, encoding string) (f *File, err error) {
	f = &File{file: file}
	sample, err := io.ReadAll(io.NewSectionReader(file, 0, sampleBytes))
	switch {
	case err != nil:
	case bytes.HasPrefix(sample, []byte("PK\x03\x04")):
		f.book, err = openWorkbook(file)
		if err == nil {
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

var byteOrderMarks = map[string]string{"utf-8": "\xef\xbb\xbf", "utf-16le": "\xff\xfe", "utf-16be": "\xfe\xff"}

// textShapes returns the candidate shapes of a text file, given its first bytes.
func textShapes(sample []byte, encoding string) (shapes []Shape, _ error) {
	s := Shape{Encoding: "utf-8"}
	if encoding != "" {
		named, err := htmlindex.Get(encoding)
		if err != nil {
			return nil, problem.Invalid("encoding", "encoding_unknown",
				"%.40q is not an encoding; write it like gb18030, big5 or windows-1252", encoding)
		}
		s.Encoding, _ = htmlindex.Name(named)
	}
	for name, mark := range byteOrderMarks {
		if bytes.HasPrefix(sample, []byte(mark)) {
			s.Encoding = name
			s.BOM = true
		}
	}
	text, _ := io.ReadAll(s.decode(bytes.NewReader(sample))) // Reading the rows reports any error.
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
		s.Format = CSV
		s.Separator = separator
		switch separator {
		case "":
			s.Format = List
		case "\t":
			s.Format = TSV
		}
		shapes = append(shapes, s)
	}
	return shapes, nil
}

// Close removes a workbook's temporary files. It does not close the file that was given to [Open].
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

var errStopped = errors.New("no more rows are wanted")

// Rows reads the table from its start. The iteration ends after an error.
func (f *File) Rows(s Shape) iter.Seq2[Row, error] {
	return func(yield func(Row, error) bool) {
		var size tableSize
		emit := func(r Row) error {
			if err := size.add(r); err != nil {
				return err
			}
			if !yield(r, nil) {
				return errStopped
			}
			return nil
		}
		var err error
		switch s.Format {
		case XLSX:
			err = f.book.readRows(s.Sheet, (*textTable).get, emit)
		case JSONL:
			err = readObjects(func() *lineReader { return newLineReader(f.file, s) }, emit)
		default:
			err = readSeparated(newLineReader(f.file, s), s.Separator, emit)
		}
		if err != nil && !errors.Is(err, errStopped) {
			yield(Row{}, err)
		}
	}
}
