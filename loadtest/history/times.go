package history

import (
	"slices"
	"time"
)

// clockMargin covers the rounding of times to milliseconds, and nginx's cached clock.
const clockMargin = 50 * time.Millisecond

// explains reports whether the write can cause an answer at some time. [Verdict.checkTimes] checks the time.
func (w Write) explains(answer string) bool {
	return answer == w.Answer || w.StartsAt != 0 && answer == NotYet || w.ExpiresAt != 0 && answer == Gone
}

// checkTimes checks that links start and expire on time.
func (v *Verdict) checkTimes(h *History, writes map[string][]Write) {
	for _, visit := range h.Visits {
		all := writes[visit.ShortLink]
		for _, w := range all {
			started := visit.Start > w.StartsAt+clockMargin
			early := visit.End < w.StartsAt-clockMargin
			expired := w.ExpiresAt != 0 && visit.Start > w.ExpiresAt+clockMargin
			unexpired := w.ExpiresAt != 0 && visit.End < w.ExpiresAt-clockMargin
			stops := func(other Write) bool { return other.Answer == Gone && other.Start <= visit.End }
			switch {
			case visit.Answer == w.Answer && (early || expired):
			case visit.Answer == NotYet && w.StartsAt != 0 && started:
			case visit.Answer == Gone && unexpired && !slices.ContainsFunc(all, stops):
			default:
				continue
			}
			v.addViolation(OnTime, "at %s, %s answered %s with %q from the tier %q; it starts at %s and expires at %s",
				visit.Start, visit.Edge, visit.ShortLink, visit.Answer, visit.Tier, w.StartsAt, w.ExpiresAt)
		}
	}
}
