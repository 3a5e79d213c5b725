package sheet

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/edgelink/edgelink/internal/problem"
)

// codec returns the shape's encoding. It does not decode UTF-8, so that invalid bytes can be told from a U+FFFD.
func (s Shape) codec() encoding.Encoding {
	if named, err := htmlindex.Get(s.Encoding); err == nil && named != unicode.UTF8 {
		return named
	}
	return encoding.Nop
}

func (s Shape) decode(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(s.codec().NewDecoder()))
}

// A lineReader reads decoded text line by line, and counts the lines.
type lineReader struct {
	*bufio.Scanner
	encoding string
	number   int
}

func newLineReader(file io.ReaderAt, s Shape) *lineReader {
	text := s.decode(io.NewSectionReader(file, 0, MaxFileBytes))
	l := &lineReader{Scanner: bufio.NewScanner(text), encoding: s.Encoding}
	l.Buffer(make([]byte, sampleBytes), maxRowBytes)
	l.Split(scanAnyLineEnd)
	return l
}

// scanAnyLineEnd is [bufio.ScanLines] that also accepts the lone CR of Excel's "CSV (Macintosh)".
func scanAnyLineEnd(data []byte, atEOF bool) (advance int, line []byte, err error) {
	i := bytes.IndexAny(data, "\r\n")
	if i >= 0 && i+1 < len(data) && data[i] == '\r' && data[i+1] != '\n' {
		return i + 1, data[:i], nil
	}
	return bufio.ScanLines(data, atEOF)
}

// next returns a line without its end, or [io.EOF].
func (l *lineReader) next() ([]byte, error) {
	l.number++
	if !l.Scan() {
		if errors.Is(l.Err(), bufio.ErrTooLong) {
			return nil, rowTooLarge(l.number)
		}
		if l.Err() != nil {
			return nil, l.Err()
		}
		return nil, io.EOF
	}
	switch line := l.Bytes(); {
	case l.number > maxRows:
		return nil, Row{Line: l.number}.check()
	case l.encoding != "utf-8" && bytes.ContainsRune(line, utf8.RuneError):
		return nil, problem.Invalid("encoding", "encoding_wrong", "line %d is not text in %s", l.number, l.encoding)
	case !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0:
		return nil, problem.Invalid(
			"encoding",
			"encoding_wrong",
			"line %d is not UTF-8 text; choose the encoding that the file was saved in, which is "+
				"GBK (gb18030) for Chinese Excel, or save it as CSV UTF-8",
			l.number,
		)
	default:
		return line, nil
	}
}
