// Package sheet writes tables that a spreadsheet opens as they were meant.
package sheet

import (
	"encoding/csv"
	"io"
	"strings"
)

// A CSV is a table in UTF-8, with the mark that makes Excel read it as that.
type CSV struct {
	w *csv.Writer
}

// NewCSV starts a table with its header.
func NewCSV(w io.Writer, header ...string) *CSV {
	c := &CSV{csv.NewWriter(w)}
	c.Row(append([]string{"\uFEFF" + header[0]}, header[1:]...)...)
	return c
}

// Row adds a row. A cell that could be taken for a formula gets a quote in front.
func (c *CSV) Row(cells ...string) {
	for i, cell := range cells {
		if strings.IndexAny(strings.TrimSpace(cell), "=+-@＝＋－＠") == 0 {
			cells[i] = "'" + cell
		}
	}
	_ = c.w.Write(cells) // Flush has the error
}

// Flush writes the rows so far.
func (c *CSV) Flush() error {
	c.w.Flush()
	return c.w.Error()
}
