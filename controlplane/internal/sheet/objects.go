package sheet

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"strings"
)

var (
	// The first line may be a title, or broken.
	jsonStart      = regexp.MustCompile(`^\s*(?:[^\[\r\n][^\r\n]*[\r\n]\s*)?\{\s*"[^"]*"\s*:`)
	jsonArrayStart = regexp.MustCompile(`^\s*\[\s*[{"]`)
)

// readObjects reads JSON Lines as a table with a column for each key, which takes
// a pass to find them. A value that is no string is there as its JSON.
func readObjects(open func() *lines, emit func(Row) error) error {
	var header Row
	columns := map[string]int{}
	err := eachObject(open(), func(_ Row, members []member) error {
		for _, m := range members {
			if _, known := columns[strings.ToLower(m.key)]; !known {
				columns[strings.ToLower(m.key)], header.Cells = len(columns), append(header.Cells, m.key)
			}
		}
		if len(columns) > maxColumns {
			return TooLarge("the file has more than %d different keys", maxColumns)
		}
		return nil
	})
	if err == nil {
		err = emit(header)
	}
	if err != nil {
		return err
	}
	return eachObject(open(), func(r Row, members []member) error {
		r.Cells = make([]string, len(columns))
		for _, m := range members {
			if cell := &r.Cells[columns[strings.ToLower(m.key)]]; json.Unmarshal(m.value, cell) != nil {
				*cell = string(m.value)
			}
		}
		return emit(r)
	})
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
		if !ok {
			row.Flaw = "the line is not one whole JSON object"
		}
		if err := fn(row, members); err != nil {
			return err
		}
	}
}

// membersOf keeps their order. An empty line has none.
func membersOf(line []byte) (members []member, ok bool) {
	if line = bytes.TrimSpace(line); len(line) == 0 || line[0] != '{' || !json.Valid(line) {
		return nil, len(line) == 0
	}
	in := json.NewDecoder(bytes.NewReader(line))
	for _, _ = in.Token(); in.More(); { // it is valid
		key, _ := in.Token()
		m := member{key: key.(string)}
		_ = in.Decode(&m.value)
		members = append(members, m)
	}
	return members, true
}
