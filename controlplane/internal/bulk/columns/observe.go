package columns

import (
	"github.com/edgelink/edgelink/controlplane/internal/bulk/sheet"
	"github.com/edgelink/edgelink/internal/problem"
)

// See records one row of the file, to find the table's width and the order of its dates.
func (l *Layout) See(r sheet.Row) {
	l.Width = max(l.Width, len(r.Cells))
	for _, c := range l.Columns {
		if l.givenOrder != "" || fieldNamed[c.Field].traits&isDate == 0 || !l.IsData(r) {
			continue
		}
		if l.dates[c.Field] == nil {
			l.dates[c.Field] = new(sheet.DateColumn)
		}
		l.dates[c.Field].See(r.Line, l.cell(r, c))
	}
}

// Settle chooses the order of each date column, after all rows have been observed.
func (l *Layout) Settle() error {
	for i := range l.Columns {
		c := &l.Columns[i]
		if fieldNamed[c.Field].traits&isDate != 0 {
			c.DateOrder = l.givenOrder
		}
		dates := l.dates[c.Field]
		if dates == nil {
			continue
		}
		order, err := dates.Order(l.usualOrder)
		c.DateOrder = order
		if err != nil {
			return problem.Invalid("date_order", "date_ambiguous",
				"in the column %q, %v; choose the order of its dates", c.title(), err)
		}
	}
	return nil
}
