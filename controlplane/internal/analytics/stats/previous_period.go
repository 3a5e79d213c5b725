package stats

import (
	"math"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/analytics/rollup"
)

// PreviousPeriod returns the query for the period before the one that a report was asked for. If the report's period
// is not over, the previous period ends equally far into its own span, so that the two are comparable.
func (q Query) PreviousPeriod(r Report, now time.Time) Query {
	zone := r.From.Location()
	askedEnd := r.To
	if _, end, err := rollup.ParseTime("to", q.To, zone); err == nil && end.After(askedEnd) {
		askedEnd = end.In(zone)
	}
	back := stepBack(r.From, askedEnd, r.Interval, q.To != "")
	end := r.To
	if now.Before(end) {
		end = now.In(zone)
	}
	earlierEnd := back(end)
	if earlierEnd.After(r.From) { // The earlier month is the shorter one.
		earlierEnd = r.From
	}
	q.From = back(r.From).Format(time.RFC3339)
	q.To = earlierEnd.Format(time.RFC3339)
	q.Last = ""
	q.Interval = r.Interval
	return q
}

// stepBack returns a function that moves a time back by the length of a period. Days and months go by the calendar.
func stepBack(from, to time.Time, interval rollup.Interval, hasDates bool) func(time.Time) time.Time {
	last := to.Add(-time.Minute)
	wholeMonths := hasDates && from.Day() == 1 && to.Day() == 1 && isMidnight(from) && isMidnight(to)
	switch {
	case interval == rollup.ByMonth || wholeMonths:
		months := 12*(last.Year()-from.Year()) + int(last.Month()-from.Month()) + 1
		return func(t time.Time) time.Time { return t.AddDate(0, -months, 0) }
	case interval == rollup.ByDay:
		days := int(math.Round(to.Sub(from).Hours() / 24))
		return func(t time.Time) time.Time { return t.AddDate(0, 0, -days) }
	default:
		return func(t time.Time) time.Time { return t.Add(-to.Sub(from)) }
	}
}

func isMidnight(t time.Time) bool { return t.Hour() == 0 && t.Minute() == 0 }
