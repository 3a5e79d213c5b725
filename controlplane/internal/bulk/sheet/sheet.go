// Package sheet reads and writes tables in CSV, TSV, XLSX and JSON Lines. It streams them, with limits on
// memory, and accepts the encodings and dates that spreadsheets really save. It knows nothing of links.
package sheet

import (
	"net/http"
	"slices"
	"strings"

	"github.com/edgelink/edgelink/internal/problem"
)

// The limits on what is read.
const (
	MaxFileBytes = 2 << 30
	maxRows      = 5_000_000
	maxColumns   = 1000
	maxRowBytes  = 1 << 20
	maxCellBytes = 128 << 10
	// maxTableBytes limits the text of all rows together. A workbook's shared strings and the keys
	// of JSON Lines can make that far more than the file's size.
	maxTableBytes = MaxFileBytes
)

// A Format is a kind of file.
type Format string

// The formats. In a list, each whole line is one cell.
const (
	CSV   Format = "csv"
	TSV   Format = "tsv"
	XLSX  Format = "xlsx"
	JSONL Format = "jsonl"
	List  Format = "list"
)

// MediaType returns the format's name in HTTP.
func (f Format) MediaType() string {
	switch f {
	case XLSX:
		return "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
	case JSONL:
		return "application/x-ndjson"
	case TSV:
		return "text/tab-separated-values"
	default:
		return "text/csv"
	}
}

// A Shape says how to read a table from a file: its format, separator, encoding and sheet.
type Shape struct {
	Format    Format `json:"format" enum:"csv,tsv,xlsx,jsonl,list"`
	Separator string `json:"separator,omitempty"`
	Encoding  string `json:"encoding,omitempty"`
	BOM       bool   `json:"bom,omitempty"`
	CRLF      bool   `json:"crlf,omitempty"`
	Sheet     string `json:"sheet,omitempty" doc:"The name of the sheet, if the file is a workbook."`
}

// ShapeOf returns the shape for a new file. Excel needs the BOM to read UTF-8.
func ShapeOf(f Format) Shape {
	s := Shape{Format: f, Encoding: "utf-8", BOM: f == CSV || f == TSV, Separator: ","}
	if f == TSV {
		s.Separator = "\t"
	}
	return s
}

// A Row is a row of a table, empty or not.
type Row struct {
	// Line is the number of the row's first line, from 1. The keys of JSON Lines are a row on line 0.
	Line  int      `json:"n"`
	Cells []string `json:"c,omitempty"`
	// Object is the original line of a JSON Lines file.
	Object string `json:"o,omitempty"`
	// Targets holds the hyperlink targets of a workbook's cells, by column. A target that a formula
	// computes is empty.
	Targets map[int]string `json:"h,omitempty"`
	// Flaw, if set, says why the row could not be parsed properly.
	Flaw string `json:"f,omitempty"`
}

// Cell returns the text in a column, or "" if the row has no such column.
func (r Row) Cell(column int) string {
	if column < 0 || column >= len(r.Cells) {
		return ""
	}
	return r.Cells[column]
}

// Blank reports whether the row has nothing but white space.
func (r Row) Blank() bool {
	return r.Flaw == "" &&
		!slices.ContainsFunc(r.Cells, func(cell string) bool { return strings.TrimSpace(cell) != "" })
}

// textBytes returns the size of the cells as CSV would have them, and of their targets.
func (r Row) textBytes() int {
	n := 0
	for _, cell := range r.Cells {
		n += len(cell) + 1
	}
	for _, target := range r.Targets {
		n += len(target)
	}
	return n
}

// Bytes returns about how much memory the row takes. Empty cells take some too.
func (r Row) Bytes() int {
	const perRow, perCell, perTarget = 80, 16, 40
	return perRow + perCell*len(r.Cells) + perTarget*len(r.Targets) + len(r.Object) + r.textBytes()
}

func (r Row) check() error {
	switch {
	case r.Line > maxRows:
		return TooLarge("the file has more than %d lines", maxRows)
	case len(r.Cells) > maxColumns:
		return tooManyColumns(r.Line)
	case slices.ContainsFunc(r.Cells, func(cell string) bool { return len(cell) > maxCellBytes }):
		return cellTooLarge(r.Line)
	case r.textBytes() > maxRowBytes:
		return rowTooLarge(r.Line)
	}
	return nil
}

// A tableSize is the total size of the text of the rows so far, in bytes.
type tableSize int64

// add checks the limits on a row and on the table.
func (s *tableSize) add(r Row) error {
	*s += tableSize(r.textBytes())
	if *s > maxTableBytes {
		return tableTooLarge()
	}
	return r.check()
}

// TooLarge returns the error for a file that exceeds a limit.
func TooLarge(format string, args ...any) error {
	limit := problem.Textf(format, args...)
	return problem.New(http.StatusRequestEntityTooLarge, "file_too_large", "%s, which is the limit", limit)
}

func rowTooLarge(line int) error {
	return TooLarge("the row on line %d has more than %d MiB", line, maxRowBytes>>20)
}

func cellTooLarge(line int) error {
	return TooLarge("line %d has a cell of more than %d KiB", line, maxCellBytes>>10)
}

func tooManyColumns(line int) error {
	return TooLarge("line %d has more than %d columns", line, maxColumns)
}

func tableTooLarge() error {
	return TooLarge("the file's cells add up to more than %d GiB of text", maxTableBytes>>30)
}

func unreadable(format string, args ...any) error {
	return problem.Invalid("", "file_unreadable", format, args...)
}
