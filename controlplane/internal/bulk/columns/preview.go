package columns

import (
	"slices"
	"strconv"
	"strings"

	"github.com/edgelink/edgelink/controlplane/internal/bulk/sheet"
)

const (
	// previewRows is how many rows below the header a preview has.
	previewRows = 4
	// startRows is how many rows from the top of the file a preview has.
	startRows = 20
)

// A Glimpse is the start of a file with its detected layout, for a user to check before an import.
type Glimpse struct {
	// Layout has no columns if they could not be detected. Problem then says why.
	Layout
	Problem error
	Sheets  []string
	// Rows holds the first rows below the header.
	Rows []sheet.Row
	// Start holds the first rows of the whole file, from which the user can choose the header.
	Start []sheet.Row
}

// Glance detects a file's layout and reads its first rows. If detection fails it still returns the rows,
// so that the user can choose the columns.
func Glance(file *sheet.File, hints Hints) (g Glimpse) {
	for _, shape := range file.Shapes {
		if shape.Sheet != "" {
			g.Sheets = append(g.Sheets, shape.Sheet)
		}
	}
	l, err := Find(file, hints)
	if err != nil {
		g.Problem = err
		l = fallbackLayout(file, hints)
		if l == nil {
			return g
		}
	}
	g.Layout = *l
	g.Width = len(g.Header)
	for row, err := range file.Rows(g.Shape) {
		// A read error only ends the preview. The import itself reports it.
		if err != nil || len(g.Rows) == previewRows && len(g.Start) == startRows {
			break
		}
		if row.Blank() {
			continue
		}
		if len(g.Start) < startRows {
			g.Start = append(g.Start, row)
		}
		if row.Line >= g.FirstLine && len(g.Rows) < previewRows {
			g.Rows = append(g.Rows, row)
			g.Width = max(g.Width, len(row.Cells))
		}
	}
	return g
}

// fallbackLayout returns a layout without columns. Its header is the one that detection will choose once the
// user has pointed at the first column that has a URL.
func fallbackLayout(file *sheet.File, hints Hints) *Layout {
	widest := widestSample(file, hints)
	if widest.rows == nil {
		return nil
	}
	l := &Layout{Shape: widest.shape}
	if widest.shape.Format == sheet.JSONL {
		l.setHeader(widest.rows[0])
	}
	first := widest.firstWithURL()
	if first < 0 {
		return l
	}
	column := slices.IndexFunc(widest.rows[first].Cells, looksLikeURL)
	hints.Columns = []string{urlField + "=" + strconv.Itoa(column+1)}
	found, err := Find(file, hints)
	if err == nil && found.Shape == l.Shape {
		l.Header = found.Header
		l.HeaderLine = found.HeaderLine
		l.FirstLine = found.FirstLine
	}
	return l
}

// widestSample returns the sample with the most columns. For a workbook, it is the first sheet that has rows.
func widestSample(file *sheet.File, hints Hints) (widest sample) {
	for r := range samplesOf(file, hints) {
		if r.width() > widest.width() {
			widest = r
		}
		if widest.shape.Sheet != "" {
			break
		}
	}
	return widest
}

func (r sample) width() (n int) {
	for _, row := range r.rows {
		n = max(n, len(row.Cells))
	}
	return n
}

// firstWithURL returns the index of the first row that has a URL, or -1.
func (r sample) firstWithURL() int {
	return slices.IndexFunc(r.rows, func(row sheet.Row) bool { return slices.ContainsFunc(row.Cells, looksLikeURL) })
}

// Ref returns the text by which [Hints] can refer to a column. That is the column's name if the name
// finds that column, or else its letter, or else its number.
func (g Glimpse) Ref(index int) string {
	name := strings.TrimSpace(sheet.Row{Cells: g.Header}.Cell(index))
	if name != "" && indexByName(g.Header, name) == index {
		return name
	}
	letter := sheet.ColumnName(index)
	if indexByName(g.Header, letter) < 0 {
		return letter
	}
	return strconv.Itoa(index + 1)
}

// Fields returns the names of all fields that a column can hold.
func Fields() (names []string) {
	for _, f := range fields {
		names = append(names, f.name)
	}
	return names
}
