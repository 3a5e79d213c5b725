package history

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"sort"
	"time"
)

// A Promise is a guarantee of Edgelink's that a history can violate.
type Promise string

// The promises.
const (
	NoOldAnswer    Promise = "no old answer after a confirmed receipt"
	NoFalse404     Promise = "no 404 for a link that is confirmed, or 3 s old"
	OnTime         Promise = "links start and expire on time"
	NoLinkLost     Promise = "no acknowledged write lost"
	NoCodeTwice    Promise = "no code given twice"
	NoLimitPassed  Promise = "no limit exceeded"
	NoClickDoubled Promise = "no click doubled"
	NoClickLost    Promise = "no click lost outside the documented cases"
	HotLinksServed Promise = "hot links served whatever the origin does"
)

// Promises lists all the promises, in the order in which they are printed.
var Promises = []Promise{
	NoOldAnswer,
	NoFalse404,
	OnTime,
	NoLinkLost,
	NoCodeTwice,
	NoLimitPassed,
	NoClickDoubled,
	NoClickLost,
	HotLinksServed,
}

// knownAfter is the age from which no edge may answer 404 for a link, whether or not its write is confirmed.
const knownAfter = 3 * time.Second

// A Verdict is the result of checking a history.
type Verdict struct {
	// Violations describes each violation, by promise.
	Violations map[Promise][]string
	// Redirects counts the redirects that visitors got. Excusable counts those that fell under a documented case of
	// click loss, and Lost counts those that are missing from the statistics.
	Redirects, Excusable, Lost int
}

func (v *Verdict) addViolation(p Promise, format string, args ...any) {
	v.Violations[p] = append(v.Violations[p], fmt.Sprintf(format, args...))
}

// Check checks a finished history against all the promises.
func Check(h *History) Verdict {
	v := Verdict{Violations: map[Promise][]string{}}
	surviving := h.survivingWrites()
	writes := map[string][]Write{}
	for _, w := range surviving {
		writes[w.ShortLink] = append(writes[w.ShortLink], w)
	}
	v.checkAnswers(h, writes)
	v.checkTimes(h, writes)
	v.checkCodes(surviving)
	v.checkHotLinks(h)
	v.checkClicks(h, surviving, writes)
	return v
}

// confirmedBy returns a function that gives the highest sequence number that was confirmed before a given time.
func confirmedBy(confirmations []Confirmation) func(time.Duration) int64 {
	sorted := slices.SortedFunc(
		slices.Values(confirmations),
		func(a, b Confirmation) int { return cmp.Compare(a.End, b.End) },
	)
	for i := 1; i < len(sorted); i++ {
		sorted[i].Seq = max(sorted[i].Seq, sorted[i-1].Seq)
	}
	return func(t time.Duration) int64 {
		i := sort.Search(len(sorted), func(i int) bool { return sorted[i].End >= t })
		if i == 0 {
			return 0
		}
		return sorted[i-1].Seq
	}
}

func (v *Verdict) checkAnswers(h *History, writes map[string][]Write) {
	confirmed := confirmedBy(h.survivingConfirmations())
	for _, visit := range h.Visits {
		broken := NoOldAnswer
		upTo := confirmed(visit.Start)
		switch {
		case visit.Final:
			broken = NoLinkLost
			upTo = math.MaxInt64
		case visit.failed():
			continue
		case visit.Answer == Missing:
			broken = NoFalse404
		}
		if ok, last := allows(writes[visit.ShortLink], visit, upTo); !ok {
			v.addViolation(broken, "at %s, %s answered %s with %q from the tier %q; change %d had made it %q at %s",
				visit.Start, visit.Edge, visit.ShortLink, visit.Answer, visit.Tier, last.Seq, last.Answer, last.End)
		}
	}
}

// allows reports whether a visit's answer is explained by a write that had not been superseded for that visit. last is
// the newest write that the visit had to reflect.
func allows(writes []Write, visit Visit, confirmed int64) (ok bool, last Write) {
	ok = visit.Answer == Missing
	undecided := false
	for _, w := range writes {
		if w.Ban != 0 && w.Ban <= confirmed && visit.Answer != Gone && visit.Answer != Missing {
			return false, w
		}
		explains := w.explains(visit.Answer) && w.Start <= visit.End
		known := visit.Answer == Missing && w.begins() && w.End+knownAfter < visit.Start
		switch {
		case w.Seq == 0:
			undecided = undecided || explains
		case w.Seq <= confirmed || known:
			ok = explains
			last = w
		default:
			ok = ok || explains
		}
	}
	return ok || undecided, last
}

func (v *Verdict) checkCodes(writes []Write) {
	owners := map[string]int64{}
	for _, w := range writes {
		if !w.Generated {
			continue
		}
		if first, given := owners[w.ShortLink]; given {
			v.addViolation(
				NoCodeTwice,
				"%s was given to link %d, and at %s to link %d",
				w.ShortLink,
				first,
				w.End,
				w.Link,
			)
		}
		owners[w.ShortLink] = w.Link
	}
}

// checkHotLinks allows a visit to a hot link to fail only while a fault has halted that edge itself.
func (v *Verdict) checkHotLinks(h *History) {
	for _, visit := range h.Visits {
		halted := func(f Fault) bool { return f.Halts && f.Target == visit.Edge && f.Overlaps(visit.Span) }
		if visit.Hot && visit.failed() && !slices.ContainsFunc(h.Faults, halted) {
			v.addViolation(HotLinksServed, "at %s, %s answered %s with %q",
				visit.Start, visit.Edge, visit.ShortLink, visit.Answer)
		}
	}
}
