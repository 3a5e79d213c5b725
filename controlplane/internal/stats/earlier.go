package stats

import (
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/tally"
)

// Earlier returns the question about the time before a report's, and as long. Where the
// report's time is not over, it ends as far into its own, so that like is compared with like.
func (q Question) Earlier(r Report) Question {
	back := func(t time.Time) string {
		switch n := len(r.Series); r.Interval {
		case tally.ByMonth:
			t = t.AddDate(0, -n, 0)
		case tally.ByDay:
			t = t.AddDate(0, 0, -n)
		default:
			t = t.Add(-r.To.Sub(r.From))
		}
		return t.Format(time.RFC3339)
	}
	end := r.To
	if now := time.Now().In(end.Location()); now.Before(end) {
		end = now
	}
	q.From, q.To, q.Last, q.Interval = back(r.From), back(end), "", r.Interval
	return q
}
