package sheet

import (
	"bytes"
	"io"
	"iter"
	"slices"
)

// An Extended is a row, and the cells that are added to it.
type Extended struct {
	Row
	Added []any
}

// An Extension adds columns to a table that has been read.
type Extension struct {
	// Width is that of the widest row. The new columns come after it.
	Width int
	// Names has a name for each of them.
	Names []any
	Rows  iter.Seq2[Extended, error]
}

// Write writes the rows anew.
func (e Extension) Write(w Writer) error {
	for r, err := range e.Rows {
		if err != nil {
			return err
		}
		cells := Cells(r.Cells)
		if r.Added != nil {
			cells = append(append(cells, make([]any, max(0, e.Width-len(cells)))...), r.Added...)
		}
		if err := w.Row(cells...); err != nil {
			return err
		}
	}
	return w.Close()
}

// WriteObjects writes the lines of JSON Lines as they were, with more members. One
// that was no object becomes one, which has its text.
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
			line = append(appendMembers(bytes.TrimSpace(line[:bytes.LastIndexByte(line, '}')]), keys, r.Added), '}')
		}
		if _, err := out.Write(append(line, end...)); err != nil {
			return err
		}
	}
	return out.Flush()
}
