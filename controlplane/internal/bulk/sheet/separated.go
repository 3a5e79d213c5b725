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

// noSeparator stands in for that of a list, whose lines may still be quoted.
const noSeparator = "\x1f"

// A feed gives a CSV reader no more than a line at a time, and so knows the text of
// the row that is being read.
type feed struct {
	*lines
	row []byte
	// start is the row's first line, and given how much of it has been read.
	start, given int
	cells        cellCounter
}

// A cellCounter counts a row's separators before the CSV reader gets them, which would
// allocate 40 MB for a row of a million.
type cellCounter struct {
	separator  byte
	separators int
	// hasText is true once the cell can no longer open a quote.
	inQuotes, hasText bool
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

func (f *feed) Read(p []byte) (int, error) {
	if f.given == len(f.row) {
		if len(f.row) <= 1 { // the reader has passed over an empty line
			f.row, f.given, f.start = f.row[:0], 0, f.number+1
		}
		line, err := f.next()
		if err != nil {
			return 0, err
		}
		if f.row = append(append(f.row, line...), '\n'); len(f.row) > maxRowBytes {
			return 0, TooLarge("a quote on line %d opens a row of more than %d MiB", f.start, maxRowBytes>>20)
		}
		f.cells.count(line)
		if f.cells.separators >= maxColumns {
			return 0, tooManyColumns(f.start)
		}
	}
	n := copy(p, f.row[f.given:])
	f.given += n
	return n, nil
}

func readSeparated(text *lines, separator string, emit func(Row) error) error {
	separator = cmp.Or(separator, noSeparator)
	in := &feed{lines: text}
	reader := csv.NewReader(in)
	reader.Comma = rune(separator[0])
	reader.FieldsPerRecord = -1
	for {
		next := in.number + 1
		in.row = in.row[:0]
		in.given = 0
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
				in.start,
			)
		}
		if err == nil {
			err = emit(row)
		}
		if err != nil {
			return err
		}
	}
}
