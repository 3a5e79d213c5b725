package history

import (
	"slices"
	"strings"
)

// visitCounts counts what the visitors of one link saw.
type visitCounts struct {
	redirects int
	// excusable counts the redirects that fell under a documented case of click loss.
	excusable int
	// unanswered counts the requests that got no response. The edge may have logged each of them as a redirect.
	unanswered int
	// rewound counts the redirects whose deduction from a click limit the database may have lost.
	rewound int
}

func (v *Verdict) checkClicks(h *History, all []Write, writes map[string][]Write) {
	counts := countVisits(h, writes)
	for _, w := range all {
		if !w.Creates || w.Link == 0 {
			continue
		}
		t := counts[w.Link]
		counted := h.Clicks[w.Link]
		v.Redirects += t.redirects
		v.Excusable += t.excusable
		v.Lost += max(0, t.redirects-counted)
		if w.Limit > 0 && t.redirects-t.rewound > w.Limit {
			v.addViolation(NoLimitPassed, "%s is limited to %d, and redirected %d", w.ShortLink, w.Limit, t.redirects)
		}
		if counted > t.redirects+t.unanswered {
			v.addViolation(NoClickDoubled, "%s has %d clicks, of %d redirects and %d unanswered requests",
				w.ShortLink, counted, t.redirects, t.unanswered)
		}
		if counted < t.redirects-t.excusable {
			v.addViolation(NoClickLost, "%s has %d clicks, of %d redirects of which %d may be lost",
				w.ShortLink, counted, t.redirects, t.excusable)
		}
	}
}

// countVisits returns the counts by link id. A redirect counts for the link whose write had that destination.
func countVisits(h *History, writes map[string][]Write) map[int64]visitCounts {
	counts := map[int64]visitCounts{}
	for _, visit := range h.Visits {
		excuses := func(f Fault) bool {
			return f.Loses != nil && f.Target == visit.Edge && f.Loses.Overlaps(visit.Span)
		}
		redirected := strings.Contains(visit.Answer, "://")
		// A restore can give a link the same short link again, and an attempt is still only one.
		var owners []int64
		// An address that the database has lost takes its clicks with it, as a lost link does.
		lostAddress := map[int64]bool{}
		for _, w := range writes[visit.ShortLink] {
			t := counts[w.Link]
			if w.begins() && !slices.Contains(owners, w.Link) {
				owners = append(owners, w.Link)
				t.unanswered += visit.Unanswered
				lostAddress[w.Link] = h.rewound(w.Span)
			}
			if redirected && w.Answer == visit.Answer {
				t.redirects++
				redirected = false
				if lostAddress[w.Link] || slices.ContainsFunc(h.Faults, excuses) {
					t.excusable++
				}
				if h.rewound(visit.Span) {
					t.rewound++
				}
			}
			counts[w.Link] = t
		}
	}
	return counts
}
