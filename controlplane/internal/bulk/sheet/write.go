package sheet

import (
	"bufio"
	"cmp"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"strings"
	"time"

	"golang.org/x/text/encoding"

	"github.com/edgelink/edgelink/internal/plainjson"
)

// A Writer streams a table row by row. A cell is nil, a string, an int64, a bool or a
// time; anything else is written as JSON. After an error, all calls fail.
type Writer interface {
	Row(cells ...any) error
	// Close ends the table. It does not close the underlying writer.
	Close() error
}

// NewWriter starts a table. In JSON Lines, the first row gives the keys of the other rows.
func NewWriter(w io.Writer, s Shape) Writer {
	switch s.Format {
	case XLSX:
		return newWorkbookWriter(w)
	case JSONL:
		return &objectWriter{out: s.encode(w)}
	default:
		return NewText(w, s)
	}
}

func (s Shape) encode(w io.Writer) *bufio.Writer {
	out := bufio.NewWriterSize(encoding.ReplaceUnsupported(s.codec().NewEncoder()).Writer(w), sampleBytes)
	if s.BOM {
		_, _ = out.WriteRune('\uFEFF') // The buffer is empty, so this cannot fail.
	}
	return out
}

func textOf(cell any) string {
	switch cell := cell.(type) {
	case nil:
		return ""
	case string:
		return cell
	case time.Time:
		return cell.Format(time.RFC3339Nano)
	case fmt.Stringer:
		return cell.String()
	default:
		return string(plainjson.Encode(cell))
	}
}

// A Text writes CSV or TSV.
type Text struct {
	// Verbatim turns off the escaping of formulas, for a table that no spreadsheet will open.
	Verbatim bool
	out      *csv.Writer
	texts    []string
}

// NewText is [NewWriter] for CSV and TSV.
func NewText(w io.Writer, s Shape) *Text {
	t := &Text{out: csv.NewWriter(s.encode(w))}
	t.out.Comma = rune(cmp.Or(s.Separator, ",")[0])
	t.out.UseCRLF = s.CRLF
	return t
}

// Row writes a row. To prevent CSV injection, it puts an apostrophe before a cell that could be taken for a formula.
func (t *Text) Row(cells ...any) error {
	t.texts = t.texts[:0]
	for _, cell := range cells {
		text := textOf(cell)
		if !t.Verbatim && isFormula(text) {
			text = "'" + text
		}
		t.texts = append(t.texts, text)
	}
	return t.out.Write(t.texts)
}

// Flush writes the rows so far.
func (t *Text) Flush() error {
	t.out.Flush()
	return t.out.Error()
}

// Close implements [Writer].
func (t *Text) Close() error { return t.Flush() }

// Cells returns texts as the cells of a row.
func Cells(texts []string) []any {
	cells := make([]any, len(texts))
	for i, text := range texts {
		cells[i] = text
	}
	return cells
}

// signedNumber matches text that starts with a sign but is harmless as a formula, such as a phone number.
var signedNumber = regexp.MustCompile(`^[+-][\d ().,%-]*$`)

func isFormula(text string) bool {
	text = strings.TrimSpace(text)
	return strings.IndexAny(text, "=+-@＝＋－＠") == 0 && !signedNumber.MatchString(text)
}

// Unguard removes the escapes that keep a spreadsheet from interpreting a CSV cell, as in '=1 or ="007".
func Unguard(cell string) string {
	if text, ok := strings.CutPrefix(cell, "'"); ok && isFormula(text) {
		return text
	}
	if strings.HasPrefix(cell, `="`) && strings.HasSuffix(cell, `"`) && strings.Count(cell, `"`) == 2 {
		return cell[2 : len(cell)-1]
	}
	return cell
}

type objectWriter struct {
	out  *bufio.Writer
	keys []json.RawMessage
}

func (o *objectWriter) Row(cells ...any) error {
	if o.keys == nil {
		o.keys = encodeKeys(cells)
		return nil
	}
	line := append(o.out.AvailableBuffer(), '{')
	line = appendMembers(line, o.keys, cells)
	_, err := o.out.Write(append(line, '}', '\n'))
	return err
}

func (o *objectWriter) Close() error { return o.out.Flush() }

func encodeKeys(names []any) (keys []json.RawMessage) {
	for _, name := range names {
		keys = append(keys, plainjson.Encode(textOf(name)))
	}
	return keys
}

// appendMembers appends a member for each non-empty cell to a JSON object that has no closing brace yet.
func appendMembers(object []byte, keys []json.RawMessage, cells []any) []byte {
	for i, cell := range cells {
		if cell == nil || cell == "" {
			continue
		}
		if object[len(object)-1] != '{' {
			object = append(object, ',')
		}
		object = append(object, keys[i]...)
		object = append(object, ':')
		object = append(object, plainjson.Encode(cell)...)
	}
	return object
}
