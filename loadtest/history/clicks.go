package history

import (
	"slices"
	"strings"
)

// A tally is what the visitors of one link saw.
type tally struct {
	// An unanswered request may have been a redirect for the edge.
	redirects, excusable, unanswered int
	// forgotten is the redirects whose spending of a limit the database may have lost.
	forgotten int
}

func (v *Verdict) checkClicks(h *History, all []Write, writes map[string][]Write) {
	tallies := tallyVisits(h, writes)
	for _, w := range all {
		if !w.Creates || w.Link == 0 {
			continue
		}
		t := tallies[w.Link]
		counted := h.Clicks[w.Link]
		v.Redirects, v.Excusable, v.Lost = v.Redirects+t.redirects, v.Excusable+t.excusable, v.Lost+max(
			0,
			t.redirects-counted,
		)
		if w.Limit > 0 && t.redirects-t.forgotten > w.Limit {
			v.breach(NoLimitPassed, "%s is limited to %d, and redirected %d", w.ShortLink, w.Limit, t.redirects)
		}
		if counted > t.redirects+t.unanswered {
			v.breach(
				NoClickDoubled,
				"%s has %d clicks, of %d redirects and %d unanswered requests",
				w.ShortLink,
				counted,
				t.redirects,
				t.unanswered,
			)
		}
		if counted < t.redirects-t.excusable {
			v.breach(
				NoClickLost,
				"%s has %d clicks, of %d redirects of which %d may be lost",
				w.ShortLink,
				counted,
				t.redirects,
				t.excusable,
			)
		}
	}
}

func tallyVisits(h *History, writes map[string][]Write) map[int64]tally {
	tallies := map[int64]tally{}
	for _, visit := range h.Visits {
		excuses := func(f Fault) bool { return f.Loses != nil && f.Target == visit.Edge && f.Loses.Overlaps(visit.Span) }
		redirected := strings.Contains(visit.Answer, "://")
		for _, w := range writes[visit.ShortLink] {
			t := tallies[w.Link]
			if w.Creates {
				t.unanswered += visit.Unanswered
			}
			if redirected && w.Answer == visit.Answer {
				t.redirects = t.redirects + 1
				redirected = false
				if slices.ContainsFunc(h.Faults, excuses) {
					t.excusable++
				}
				if h.rewound(visit.Span) {
					t.forgotten++
				}
			}
			tallies[w.Link] = t
		}
	}
	return tallies
}
