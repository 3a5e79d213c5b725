package sheet

import (
	"fmt"

	"github.com/edgelink/edgelink/internal/problem"
)

// A DateColumn infers the [Order] that a column's dates are written in.
type DateColumn struct {
	// firstInvalid holds, for each order, the first date that is invalid in that order.
	firstInvalid [len(orders)]string
	// firstAmbiguous holds, for each pair of orders, the first date that the two read differently.
	firstAmbiguous [len(orders)][len(orders)]string
}

// See records one cell of the column. A cell that is not a date in any order is ignored.
func (c *DateColumn) See(line int, text string) {
	d, ok := ParseDate(text)
	note := func(first *string) {
		if ok && *first == "" {
			*first = fmt.Sprintf("%q on line %d", text, line)
		}
	}
	for i, day := range d.days {
		if day.IsZero() {
			note(&c.firstInvalid[i])
		}
		for j, other := range d.days[:i] {
			if !day.Equal(other) {
				note(&c.firstAmbiguous[i][j])
			}
		}
	}
}

// Order returns the usual order if all dates are valid in it, or else the order that the dates leave.
// It fails if no order fits all dates, or if several fit and disagree about a date.
func (c *DateColumn) Order(usual Order) (Order, error) {
	var left []int
	for i, order := range orders {
		if c.firstInvalid[i] != "" {
			continue
		}
		if order == usual {
			return usual, nil
		}
		left = append(left, i)
	}
	if len(left) == 0 {
		return "", problem.Errorf("the dates are in more than one order, as %s and %s show",
			c.firstInvalid[0], c.firstInvalid[1])
	}
	for _, i := range left[1:] {
		if date := c.firstAmbiguous[i][left[0]]; date != "" {
			return "", problem.Errorf(
				"the date %s can be read in two ways, and no other in its column settles it", date)
		}
	}
	return orders[left[0]], nil
}
