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

// codec leaves UTF-8 alone, so that bad bytes can be told from a U+FFFD.
func (s Shape) codec() encoding.Encoding {
	if named, err := htmlindex.Get(s.Encoding); err == nil && named != unicode.UTF8 {
		return named
	}
	return encoding.Nop
}

func (s Shape) decode(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(s.codec().NewDecoder()))
}

// lines reads text by the line, and counts them.
type lines struct {
	*bufio.Scanner
	encoding string
	number   int
}

func newLines(file io.ReaderAt, s Shape) *lines {
	l := &lines{Scanner: bufio.NewScanner(s.decode(io.NewSectionReader(file, 0, MaxFileBytes))), encoding: s.Encoding}
	l.Buffer(make([]byte, sampleBytes), maxRowBytes)
	l.Split(anyLineEnd)
	return l
}

// anyLineEnd also takes the lone CR of Excel's "CSV (Macintosh)".
func anyLineEnd(data []byte, atEOF bool) (advance int, line []byte, err error) {
	if i := bytes.IndexAny(data, "\r\n"); i >= 0 && i+1 < len(data) && data[i] == '\r' && data[i+1] != '\n' {
		return i + 1, data[:i], nil
	}
	return bufio.ScanLines(data, atEOF)
}

// next returns a line without its end, or [io.EOF].
func (l *lines) next() ([]byte, error) {
	l.number++
	if !l.Scan() {
		if errors.Is(l.Err(), bufio.ErrTooLong) {
			return nil, rowTooLarge(l.number)
		} else if l.Err() != nil {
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
			"line %d is not UTF-8 text. If Chinese Excel saved the file, add --encoding gb18030; or name its encoding, or save it as CSV UTF-8",
			l.number,
		)
	default:
		return line, nil
	}
}
