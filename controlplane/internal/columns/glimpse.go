package columns

import (
	"slices"
	"strconv"
	"strings"

	"github.com/edgelink/edgelink/controlplane/internal/sheet"
)

// glimpseRows is how many rows a glimpse has below the header.
const glimpseRows = 4

// A Glimpse is the start of a file, for a user to check its layout by.
type Glimpse struct {
	// Layout has no columns if they could not be told, and Problem then says why.
	Layout
	Problem error
	Sheets  []string
	Rows    []sheet.Row
}

// Glance is [Find] for a person, who can name the columns where it fails.
func Glance(file *sheet.File, hints Hints) (g Glimpse) {
	var widest reading
	for _, shape := range file.Shapes {
		if shape.Sheet != "" {
			g.Sheets = append(g.Sheets, shape.Sheet)
		}
	}
	for r := range readingsOf(file, hints) {
		if r.width() > widest.width() {
			widest = r
		}
		if widest.shape.Sheet != "" { // of a workbook, it is the first sheet with rows
			break
		}
	}
	if l, err := Find(file, hints); err == nil {
		g.Layout = *l
	} else if g.Problem, g.Layout = err, widest.guess(); widest.rows == nil {
		return g
	}
	g.Width = len(g.Header)
	for row, err := range file.Rows(g.Shape) {
		if err != nil || len(g.Rows) == glimpseRows { // the import names any later flaw
			break
		}
		if row.Line >= g.FirstLine && !row.Blank() {
			g.Rows, g.Width = append(g.Rows, row), max(g.Width, len(row.Cells))
		}
	}
	return g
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

// guess takes the row above the first URL for the header.
func (r reading) guess() Layout {
	l := Layout{Shape: r.shape}
	first := r.firstWithURL()
	if first > 0 || r.shape.Format == sheet.JSONL && len(r.rows) > 0 {
		header := r.rows[max(0, first-1)]
		l.Header, l.HeaderLine, l.FirstLine = header.Cells, header.Line, header.Line+1
	}
	return l
}

// Ref returns how [Hints] names one of the columns: by its header if that is its own, or
// else by its place.
func (g Glimpse) Ref(index int) string {
	if name := strings.TrimSpace(sheet.Row{Cells: g.Header}.Cell(index)); name != "" && indexByName(g.Header, name) == index {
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
