package sheet

import (
	"fmt"

	"github.com/edgelink/edgelink/internal/problem"
)

// A DateColumn finds the order that a column's dates are written in.
type DateColumn struct {
	// against has, for each order, the first date that it cannot read. differ has
	// the first that two orders read differently.
	against [len(orders)]string
	differ  [len(orders)][len(orders)]string
}

// See takes a cell. One that is no date in any order says nothing.
func (c *DateColumn) See(line int, text string) {
	d, ok := ParseDate(text)
	note := func(first *string) {
		if ok && *first == "" {
			*first = fmt.Sprintf("%q on line %d", text, line)
		}
	}
	for i, day := range d.days {
		if day.IsZero() {
			note(&c.against[i])
		}
		for j, other := range d.days[:i] {
			if !day.Equal(other) {
				note(&c.differ[i][j])
			}
		}
	}
}

// Order returns the usual one, if all dates fit it, or else the one that they leave.
func (c *DateColumn) Order(usual Order) (Order, error) {
	var left []int
	for i, order := range orders {
		if c.against[i] == "" && order == usual {
			return usual, nil
		} else if c.against[i] == "" {
			left = append(left, i)
		}
	}
	if len(left) == 0 {
		return "", problem.Errorf("the dates are in more than one order, as %s and %s show", c.against[0], c.against[1])
	}
	for _, i := range left[1:] {
		if date := c.differ[i][left[0]]; date != "" {
			return "", problem.Errorf(
				"the date %s can be read in two ways, and no other in its column settles it",
				date,
			)
		}
	}
	return orders[left[0]], nil
}
