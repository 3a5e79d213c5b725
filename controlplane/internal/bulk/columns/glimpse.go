package columns

import (
	"slices"
	"strconv"
	"strings"

	"github.com/edgelink/edgelink/controlplane/internal/bulk/sheet"
)

// A glimpse has glimpseRows rows below the header, and startRows from the top of the file.
const glimpseRows, startRows = 4, 20

// A Glimpse is the start of a file, for a user to check its layout by.
type Glimpse struct {
	// Layout has no columns if they could not be told, and Problem then says why.
	Layout
	Problem error
	Sheets  []string
	// Rows has the first rows below the header, and Start the first of the whole file, for choosing the header.
	Rows, Start []sheet.Row
}

// Glance is [Find] for a person, who can name the columns where it fails.
func Glance(file *sheet.File, hints Hints) (g Glimpse) {
	for _, shape := range file.Shapes {
		if shape.Sheet != "" {
			g.Sheets = append(g.Sheets, shape.Sheet)
		}
	}
	l, err := Find(file, hints)
	if err != nil {
		g.Problem = err
		if l = findAnyway(file, hints); l == nil {
			return g
		}
	}
	g.Layout = *l
	g.Width = len(g.Header)
	for row, err := range file.Rows(g.Shape) {
		if err != nil || len(g.Rows) == glimpseRows && len(g.Start) == startRows { // The import names any later flaw.
			break
		}
		if row.Blank() {
			continue
		}
		if len(g.Start) < startRows {
			g.Start = append(g.Start, row)
		}
		if row.Line >= g.FirstLine && len(g.Rows) < glimpseRows {
			g.Rows = append(g.Rows, row)
			g.Width = max(g.Width, len(row.Cells))
		}
	}
	return g
}

// findAnyway returns the header that [Find] takes once the user points at the first column with a URL, and no columns.
func findAnyway(file *sheet.File, hints Hints) *Layout {
	widest := widestReading(file, hints)
	if widest.rows == nil {
		return nil
	}
	l := &Layout{Shape: widest.shape}
	if widest.shape.Format == sheet.JSONL {
		l.takeHeader(widest.rows[0])
	}
	first := widest.firstWithURL()
	if first < 0 {
		return l
	}
	column := slices.IndexFunc(widest.rows[first].Cells, looksLikeURL)
	hints.Columns = []string{urlField + "=" + strconv.Itoa(column+1)}
	if found, err := Find(file, hints); err == nil && found.Shape == l.Shape {
		l.Header = found.Header
		l.HeaderLine = found.HeaderLine
		l.FirstLine = found.FirstLine
	}
	return l
}

// widestReading returns the reading with the most columns. Of a workbook, it is the first sheet with rows.
func widestReading(file *sheet.File, hints Hints) (widest reading) {
	for r := range readingsOf(file, hints) {
		if r.width() > widest.width() {
			widest = r
		}
		if widest.shape.Sheet != "" {
			break
		}
	}
	return widest
}

func (r reading) width() (n int) {
	for _, row := range r.rows {
		n = max(n, len(row.Cells))
	}
	return n
}

// firstWithURL returns the index of the first row that has a URL, or -1.
func (r reading) firstWithURL() int {
	return slices.IndexFunc(r.rows, func(row sheet.Row) bool { return slices.ContainsFunc(row.Cells, looksLikeURL) })
}

// Ref returns how [Hints] names one of the columns: by its header if that is its own, or
// else by its place.
func (g Glimpse) Ref(index int) string {
	if name := strings.TrimSpace(
		sheet.Row{Cells: g.Header}.Cell(index),
	); name != "" &&
		indexByName(g.Header, name) == index {
		return name
	}
	if letter := sheet.ColumnName(index); indexByName(g.Header, letter) < 0 {
		return letter
	}
	return strconv.Itoa(index + 1)
}

// Fields returns the names of all that a column can stand for.
func Fields() (names []string) {
	for _, f := range fields {
		names = append(names, f.name)
	}
	return names
}
