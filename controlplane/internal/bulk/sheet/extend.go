package sheet

import (
	"bytes"
	"io"
	"iter"
	"slices"
)

// An Extended is a row together with the cells that are appended to it.
type Extended struct {
	Row
	Added []any
}

// An Extension adds columns to a table that has been read.
type Extension struct {
	// Width is the width of the widest row. The new columns come after it.
	Width int
	// Names holds the headers of the new columns.
	Names []any
	Rows  iter.Seq2[Extended, error]
}

// Write writes each row, with its added cells, as a new table, and closes the writer.
func (e Extension) Write(w Writer) error {
	for r, err := range e.Rows {
		if err != nil {
			return err
		}
		cells := Cells(r.Cells)
		if r.Added != nil {
			padding := make([]any, max(0, e.Width-len(cells)))
			cells = slices.Concat(cells, padding, r.Added)
		}
		if err := w.Row(cells...); err != nil {
			return err
		}
	}
	return w.Close()
}

// WriteObjects writes each line of a JSON Lines file as it was, with the added cells as further members. A
// line that was not an object becomes one, with the original line in the member "text".
func (e Extension) WriteObjects(w io.Writer, s Shape) error {
	out := s.encode(w)
	keys := encodeKeys(append(slices.Clone(e.Names), "text"))
	end := "\n"
	if s.CRLF {
		end = "\r\n"
	}
	for r, err := range e.Rows {
		if err != nil {
			return err
		}
		line := append(out.AvailableBuffer(), r.Object...)
		switch {
		case r.Line == 0:
			continue
		case r.Flaw != "":
			line = append(appendMembers([]byte("{"), keys, append(r.Added, r.Object)), '}')
		case r.Added != nil:
			unclosed := bytes.TrimSpace(line[:bytes.LastIndexByte(line, '}')])
			line = append(appendMembers(unclosed, keys, r.Added), '}')
		}
		if _, err := out.Write(append(line, end...)); err != nil {
			return err
		}
	}
	return out.Flush()
}
