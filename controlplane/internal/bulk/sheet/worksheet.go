package sheet

import (
	"encoding/xml"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/xuri/excelize/v2"
)

// A rowReader parses a sheet's XML into rows.
type rowReader struct {
	book     *workbook
	links    *hyperlinks
	formulas linkFormulas
	lookup   lookup
	emit     func(Row) error
	// row is the row that is being read, and bytes is its size so far.
	row   Row
	bytes int
}

// errEndOfRows stops the reading after a sheet's last row.
var errEndOfRows = errors.New("the sheet has no more rows")

func (b *workbook) readRows(sheet string, lookup lookup, emit func(Row) error) error {
	s, err := b.openSheet(sheet)
	if err != nil {
		return err
	}
	r := &rowReader{book: b, links: &s.links, formulas: linkFormulas{}, lookup: lookup, emit: emit}
	err = readXML(s.part, func(x *xmlReader, e xml.StartElement) error {
		if e.Name.Local != "sheetData" {
			return nil
		}
		if err := x.elements(func(e xml.StartElement) error { return r.readRow(x, e) }); err != nil {
			return err
		}
		return errEndOfRows
	})
	if errors.Is(err, errEndOfRows) {
		return nil
	}
	return err
}

// lineOf returns the number of a row. A row without an r attribute follows the previous row.
func lineOf(row xml.StartElement, previous int) (int, error) {
	line := previous + 1
	if ref := attribute(row, "r"); ref != "" && ref != "0" {
		n, err := strconv.Atoi(ref)
		if err != nil || n <= previous {
			return 0, notAWorkbook(fmt.Errorf("row %.20q follows row %d", ref, previous))
		}
		line = n
	}
	if line > excelize.TotalRows {
		return 0, TooLarge("the workbook has more than %d rows in a sheet", excelize.TotalRows)
	}
	return line, nil
}

// columnOf returns the column of a cell, from 0. A cell without an r attribute follows the previous cell.
func columnOf(cell xml.StartElement, previous int) (int, error) {
	ref := attribute(cell, "r")
	if ref == "" {
		return previous + 1, nil
	}
	column, _, err := parseReference(ref)
	return column, err
}

// parseReference reads a reference like B7.
func parseReference(ref string) (column, line int, _ error) {
	if len(ref) <= len("$XFD$1048576") {
		if column, line, err := excelize.CellNameToCoordinates(ref); err == nil {
			return column - 1, line, nil
		}
	}
	return 0, 0, notAWorkbook(fmt.Errorf("%.20q names no cell", ref))
}

// readRow parses and emits one row. It first emits the empty rows before it, which the XML leaves out.
func (r *rowReader) readRow(x *xmlReader, row xml.StartElement) error {
	if row.Name.Local != "row" {
		return nil
	}
	line, err := lineOf(row, r.row.Line)
	if err != nil {
		return err
	}
	for empty := r.row.Line + 1; empty < line; empty++ {
		if err := r.emit(Row{Line: empty}); err != nil {
			return err
		}
	}
	r.row = Row{Line: line}
	r.bytes = 0
	column := -1
	err = x.elements(func(e xml.StartElement) (err error) {
		if e.Name.Local != "c" {
			return nil
		}
		if column, err = columnOf(e, column); err != nil {
			return err
		}
		return r.readCell(x, e, column)
	})
	if err != nil {
		return err
	}
	if err := r.links.each(line, r.lookup, r.setTarget); err != nil {
		return err
	}
	return r.emit(r.row)
}

// A cell is a cell as the XML stores it.
type cell struct {
	kind, value string
	style       int
	formula     formula
	hasFormula  bool
}

func parseCell(x *xmlReader, e xml.StartElement) (cell, error) {
	c := cell{kind: attribute(e, "t")}
	if style := attribute(e, "s"); style != "" {
		c.style, _ = strconv.Atoi(style) // An unknown style is the default style.
	}
	err := x.elements(func(e xml.StartElement) (err error) {
		switch {
		case e.Name.Local == "v" && c.value == "":
			c.value, err = x.text()
		case e.Name.Local == "is" && c.kind == "inlineStr":
			c.value, err = readRichText(x)
		case e.Name.Local == "f":
			c.hasFormula = true
			c.formula.sharedID = attribute(e, "si")
			c.formula.text, err = x.text()
		default:
			err = x.skip()
		}
		return err
	})
	return c, err
}

// readCell adds a cell to the row. It checks the row's limits after each cell, before the next text is looked up.
func (r *rowReader) readCell(x *xmlReader, e xml.StartElement, column int) error {
	c, err := parseCell(x, e)
	if err != nil {
		return err
	}
	text, err := r.textOf(c)
	if err != nil {
		return err
	}
	if text == "" && !c.hasFormula {
		return nil
	}
	if column >= maxColumns {
		return tooManyColumns(r.row.Line)
	}
	if err := r.addSize(text); err != nil {
		return err
	}
	if missing := column + 1 - len(r.row.Cells); missing > 0 {
		r.row.Cells = append(r.row.Cells, make([]string, missing)...)
	}
	r.row.Cells[column] = text

	target, isLink, err := r.formulas.target(c.formula)
	if err != nil {
		return err
	}
	if isLink && !strings.Contains(text, "://") { // a formula that shows a whole URL needs no target
		return r.setTarget(column, target)
	}
	return nil
}

func (r *rowReader) setTarget(column int, target string) error {
	if r.row.Targets == nil {
		r.row.Targets = map[int]string{}
	}
	r.row.Targets[column] = target
	return r.addSize(target)
}

// addSize adds a text to the row's size, and checks the limits on the cell and the row.
func (r *rowReader) addSize(text string) error {
	r.bytes += len(text)
	if len(text) > maxCellBytes {
		return cellTooLarge(r.row.Line)
	}
	if r.bytes > maxRowBytes {
		return rowTooLarge(r.row.Line)
	}
	return nil
}

func (r *rowReader) textOf(c cell) (string, error) {
	b := r.book
	var format numberFormat
	if c.style > 0 && c.style < len(b.styles) {
		format = b.styles[c.style]
	}
	switch {
	case c.value == "" || c.kind == "str" || c.kind == "inlineStr":
		return c.value, nil
	case c.kind == "s":
		index, err := strconv.Atoi(strings.TrimSpace(c.value))
		if err != nil || index < 0 || index >= b.shared.count {
			return "", notAWorkbook(fmt.Errorf("a cell refers to the text %.20q, which is missing", c.value))
		}
		return r.lookup(b.shared, index)
	case c.kind == "b" && c.value == "1":
		return "TRUE", nil
	case c.kind == "b" && c.value == "0":
		return "FALSE", nil
	case c.kind == "d" && format.isDate:
		if t, err := time.Parse("2006-01-02T15:04:05Z", c.value); err == nil {
			return t.Round(time.Second).Format(time.DateTime), nil
		}
	}
	return format.render(c.value, b.date1904), nil
}
