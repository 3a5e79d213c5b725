package sheet

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"errors"
	"io"
	"strings"

	"github.com/edgelink/edgelink/internal/problem"
)

// noSeparator is the separator for a list, which has one cell a line but may still quote it.
const noSeparator = "\x1f"

// A csvInput is the input of a CSV reader. It hands over at most one line at a time, so it knows the raw text
// of the row that is being parsed.
type csvInput struct {
	*lineReader
	row []byte
	// start is the number of the row's first line.
	start int
	// consumed is how many bytes of row the CSV reader has read.
	consumed int
	cells    cellCounter
}

// A cellCounter counts a row's separators before the CSV reader sees them. That reader would
// allocate 40 MB for a row of a million cells.
type cellCounter struct {
	separator  byte
	separators int
	inQuotes   bool
	// hasText is true once a quote can no longer open the cell.
	hasText bool
}

func (c *cellCounter) count(line []byte) {
	for _, b := range line {
		switch {
		case c.inQuotes:
			c.inQuotes = b != '"'
		case b == c.separator:
			c.separators++
			c.hasText = false
		case b == '"' && !c.hasText: // it opens the cell, or is the second of a doubled quote
			c.inQuotes = true
		case b != ' ' || c.separator == '\t':
			c.hasText = true
		}
	}
}

func (f *csvInput) Read(p []byte) (int, error) {
	if f.consumed == len(f.row) {
		if len(f.row) <= 1 { // The row is new, or the CSV reader has skipped an empty line.
			f.row = f.row[:0]
			f.consumed = 0
			f.start = f.number + 1
		}
		line, err := f.next()
		if err != nil {
			return 0, err
		}
		f.row = append(f.row, line...)
		f.row = append(f.row, '\n')
		if len(f.row) > maxRowBytes {
			return 0, TooLarge("a quote on line %d opens a row of more than %d MiB", f.start, maxRowBytes>>20)
		}
		f.cells.count(line)
		if f.cells.separators >= maxColumns {
			return 0, tooManyColumns(f.start)
		}
	}
	n := copy(p, f.row[f.consumed:])
	f.consumed += n
	return n, nil
}

// readSeparated reads CSV, TSV or a list. It also emits the empty lines, which the CSV reader skips.
func readSeparated(text *lineReader, separator string, emit func(Row) error) error {
	separator = cmp.Or(separator, noSeparator)
	in := &csvInput{lineReader: text}
	reader := csv.NewReader(in)
	reader.Comma = rune(separator[0])
	reader.FieldsPerRecord = -1
	for {
		next := in.number + 1
		in.row = in.row[:0]
		in.consumed = 0
		in.cells = cellCounter{separator: separator[0]}
		cells, err := reader.Read()
		for ; next < in.start; next++ {
			if err := emit(Row{Line: next}); err != nil {
				return err
			}
		}
		row := Row{Line: in.start, Cells: cells}
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case errors.Is(err, csv.ErrBareQuote): // as in 5" disk, or after a space
			lenient := csv.NewReader(bytes.NewReader(in.row))
			lenient.Comma = reader.Comma
			lenient.LazyQuotes = true
			lenient.TrimLeadingSpace = separator != "\t"
			row.Cells, err = lenient.Read()
		case errors.Is(err, csv.ErrQuote) && bytes.Count(in.row, []byte("\n")) == 1:
			row.Cells = strings.SplitN(string(in.row[:len(in.row)-1]), separator, maxColumns+1)
			row.Flaw = problem.Textf("a cell begins with a quote, and does not end with it")
			err = nil
		case errors.Is(err, csv.ErrQuote):
			err = unreadable(
				"a quote on line %d opens a cell that is not closed, so the lines after it cannot be told apart",
				in.start)
		}
		if err == nil {
			err = emit(row)
		}
		if err != nil {
			return err
		}
	}
}
