package sheet

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"strings"

	"github.com/edgelink/edgelink/internal/problem"
)

var (
	// jsonStart also matches an object on the second line, because the first may be a title, or broken.
	jsonStart      = regexp.MustCompile(`^\s*(?:[^\[\r\n][^\r\n]*[\r\n]\s*)?\{\s*"[^"]*"\s*:`)
	jsonArrayStart = regexp.MustCompile(`^\s*\[\s*[{"]`)
)

// readObjects reads JSON Lines as a table with a column for each key. A first pass over the file finds the
// keys. The cell of a value that is not a string holds the value's JSON text.
func readObjects(open func() *lineReader, emit func(Row) error) error {
	header, columns, err := readKeys(open())
	if err != nil {
		return err
	}
	if err := emit(header); err != nil {
		return err
	}
	return eachObject(open(), func(r Row, members []member) error {
		width := 0
		for _, m := range members {
			width = max(width, columns[strings.ToLower(m.key)]+1)
		}
		r.Cells = make([]string, width)
		for _, m := range members {
			cell := &r.Cells[columns[strings.ToLower(m.key)]]
			if err := json.Unmarshal(m.value, cell); err != nil {
				*cell = string(m.value)
			}
		}
		return emit(r)
	})
}

// readKeys returns the header, and a map from each lower-cased key to its column.
func readKeys(text *lineReader) (header Row, columns map[string]int, _ error) {
	columns = map[string]int{}
	var cells int64
	err := eachObject(text, func(_ Row, members []member) error {
		width := 0
		for _, m := range members {
			key := strings.ToLower(m.key)
			if _, known := columns[key]; !known {
				columns[key] = len(columns)
				header.Cells = append(header.Cells, m.key)
				if len(columns) > maxColumns {
					return TooLarge("the file has more than %d different keys", maxColumns)
				}
				if header.textBytes() > maxRowBytes {
					return TooLarge("the file's different keys add up to more than %d MiB", maxRowBytes>>20)
				}
			}
			width = max(width, columns[key]+1)
		}
		cells += int64(width) // An empty cell counts as one byte.
		if cells > maxTableBytes {
			return tableTooLarge()
		}
		return nil
	})
	return header, columns, err
}

type member struct {
	key   string
	value json.RawMessage
}

func eachObject(text *lineReader, fn func(Row, []member) error) error {
	for {
		line, err := text.next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		row := Row{Line: text.number, Object: string(line)}
		members, ok := parseMembers(line)
		if len(members) > maxColumns {
			return tooManyColumns(row.Line)
		}
		if !ok {
			row.Flaw = problem.Textf("the line is not one whole JSON object")
		}
		if err := fn(row, members); err != nil {
			return err
		}
	}
}

// parseMembers returns the members of a JSON object in their order. It stops at the first member past the
// column limit. An empty line is valid, and has no members.
func parseMembers(line []byte) (members []member, ok bool) {
	line = bytes.TrimSpace(line)
	if len(line) == 0 {
		return nil, true
	}
	if line[0] != '{' || !json.Valid(line) {
		return nil, false
	}
	// The line is valid JSON, so the decoder cannot fail.
	in := json.NewDecoder(bytes.NewReader(line))
	_, _ = in.Token() // Skip the opening brace.
	for in.More() && len(members) <= maxColumns {
		key, _ := in.Token()
		m := member{key: key.(string)}
		_ = in.Decode(&m.value)
		members = append(members, m)
	}
	return members, true
}
