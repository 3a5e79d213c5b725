package columns

import (
	"slices"
	"strconv"
	"strings"

	"github.com/edgelink/edgelink/controlplane/internal/bulk/sheet"
	"github.com/edgelink/edgelink/internal/problem"
)

// NoHeader is the [Hints.HeaderLine] of a file that has no header.
const NoHeader = "none"

func (l *Layout) setHeader(row sheet.Row) {
	l.Header = row.Cells
	l.HeaderLine = row.Line
	l.FirstLine = row.Line + 1
}

// layoutAtHeaderLine returns the layout of a file whose header line the user has given.
func layoutAtHeaderLine(file *sheet.File, hints Hints, mapped mapping) (*Layout, error) {
	r := widestSample(file, hints)
	if r.rows == nil || r.shape.Format == sheet.JSONL {
		hints.HeaderLine = ""
		return findHeader(file, hints, mapped)
	}
	l := &Layout{Shape: r.shape, FirstLine: r.rows[0].Line}
	if !strings.EqualFold(hints.HeaderLine, NoHeader) {
		at := slices.IndexFunc(r.rows, func(row sheet.Row) bool { return strconv.Itoa(row.Line) == hints.HeaderLine })
		if at < 0 {
			return nil, problem.Invalid("header_line", "header_line_invalid",
				"the header line is none, or the number of one of the first %d lines that are not empty", sampleRows)
		}
		l.setHeader(r.rows[at])
	}
	if err := l.readHeader(mapped); err != nil {
		return nil, err
	}
	if l.has(urlField) {
		return l, nil
	}
	first := r.firstWithURL()
	if first >= 0 && len(mapped) == 0 {
		at := slices.IndexFunc(r.rows[first].Cells, looksLikeURL)
		if r.hasOnly(at, first) {
			l.Columns = nil
			l.Ignored = nil
			return l, l.readHeader(mapping{urlField: strconv.Itoa(at + 1)})
		}
	}
	return nil, noURLColumn(slices.Values([]sample{r}), mapped[urlField])
}
