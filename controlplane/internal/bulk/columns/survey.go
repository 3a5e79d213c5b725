package columns

import (
	"github.com/edgelink/edgelink/controlplane/internal/bulk/sheet"
	"github.com/edgelink/edgelink/internal/problem"
)

// See takes the next row of the file, for what only all of them can tell.
func (l *Layout) See(r sheet.Row) {
	l.Width = max(l.Width, len(r.Cells))
	for _, c := range l.Columns {
		if l.givenOrder != "" || fieldNamed[c.Field].traits&dated == 0 || !l.IsData(r) {
			continue
		}
		if l.dates[c.Field] == nil {
			l.dates[c.Field] = new(sheet.DateColumn)
		}
		l.dates[c.Field].See(r.Line, l.cell(r, c))
	}
}

// Settle chooses the order of each column's dates.
func (l *Layout) Settle() (err error) {
	for i := range l.Columns {
		c := &l.Columns[i]
		if fieldNamed[c.Field].traits&dated != 0 {
			c.DateOrder = l.givenOrder
		}
		if dates := l.dates[c.Field]; dates != nil {
			if c.DateOrder, err = dates.Order(l.usualOrder); err != nil {
				return problem.Invalid(
					"date_order",
					"date_ambiguous",
					"in the column %q, %v; add --date-order dmy, mdy or ymd",
					c.title(),
					err,
				)
			}
		}
	}
	return nil
}
