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
	// The first line may be a title, or broken.
	jsonStart      = regexp.MustCompile(`^\s*(?:[^\[\r\n][^\r\n]*[\r\n]\s*)?\{\s*"[^"]*"\s*:`)
	jsonArrayStart = regexp.MustCompile(`^\s*\[\s*[{"]`)
)

// readObjects reads JSON Lines as a table with a column for each key, which takes
// a pass to find them. A value that is no string is there as its JSON.
func readObjects(open func() *lines, emit func(Row) error) error {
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
			if cell := &r.Cells[columns[strings.ToLower(m.key)]]; json.Unmarshal(m.value, cell) != nil {
				*cell = string(m.value)
			}
		}
		return emit(r)
	})
}

// readKeys returns the header, and the column of each key in lower case.
func readKeys(text *lines) (header Row, columns map[string]int, _ error) {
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
		cells += int64(width) // an empty cell counts as one byte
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

func eachObject(text *lines, fn func(Row, []member) error) error {
	for {
		line, err := text.next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		row := Row{Line: text.number, Object: string(line)}
		members, ok := membersOf(line)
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

// membersOf keeps their order, and stops at the first that is past the limit on columns.
// An empty line has none.
func membersOf(line []byte) (members []member, ok bool) {
	if line = bytes.TrimSpace(line); len(line) == 0 || line[0] != '{' || !json.Valid(line) {
		return nil, len(line) == 0
	}
	in := json.NewDecoder(bytes.NewReader(line))
	for _, _ = in.Token(); in.More() && len(members) <= maxColumns; { // it is valid
		key, _ := in.Token()
		m := member{key: key.(string)}
		_ = in.Decode(&m.value)
		members = append(members, m)
	}
	return members, true
}
