package history

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

const old, newer = "https://example.com/old", "https://example.com/new"

func at(second float64) Span {
	start := time.Duration(second * float64(time.Second))
	return Span{start, start + time.Millisecond}
}

func TestTheCheckerTellsWhatIsAllowedFromWhatIsNot(t *testing.T) {
	visit := func(second float64, answer string) Visit {
		return Visit{Span: at(second), Edge: "edge", ShortLink: "a", Answer: answer}
	}
	edit := Write{Span: at(10), ShortLink: "a", Answer: newer, Seq: 2, Link: 1}
	confirmed := Confirmation{at(11), 3}
	undecided := Write{Span: at(10), ShortLink: "a", Answer: newer, Link: 1}
	takedown := Write{Span: at(10.5), ShortLink: "a", Answer: Gone, Seq: 3, Ban: 3, Link: 1}
	hot := visit(20, Unavailable)
	final := visit(20, old)
	broken := visit(20, Silence)
	hot.Hot = true
	final.Final = true
	broken.Unanswered = 1
	killed := Fault{Span: at(19), Target: "edge", Halts: true, Loses: &Span{at(18).Start, at(19).End}}
	halted := Fault{Span: at(20), Target: "edge", Halts: true}
	rewind := Rewind{at(9).Start, at(11.5).End}
	retry := Write{Span: at(13), ShortLink: "a", Answer: newer, Seq: 2, Link: 1}
	retried := Confirmation{at(14), 2}
	timed := Write{
		Span:      at(10),
		ShortLink: "a",
		Answer:    newer,
		Seq:       2,
		Link:      1,
		StartsAt:  at(13).Start,
		ExpiresAt: at(15).Start,
	}

	deletion := Write{Span: at(10), ShortLink: "a", Answer: Missing, Seq: 2}
	restore := Write{Span: at(12), ShortLink: "a", Answer: old, Seq: 4, Link: 1, Attaches: true}
	alias := Write{Span: at(5), ShortLink: "b", Answer: old, Seq: 2, Link: 1, Attaches: true}
	disabledAlias := Write{Span: at(10), ShortLink: "b", Answer: Gone, Seq: 3, Link: 1}
	viaAlias := func(second float64, answer string) Visit {
		return Visit{Span: at(second), Edge: "edge", ShortLink: "b", Answer: answer}
	}
	secondOwner := Write{Span: at(10), ShortLink: "a", Seq: 2, Link: 2, Creates: true, Generated: true}

	for name, c := range map[string]struct {
		events []any
		clicks int
		want   Promise
	}{
		"the old answer before the receipt":    {[]any{edit, confirmed, visit(10.5, old)}, 1, ""},
		"the old answer after a later receipt": {[]any{edit, confirmed, visit(12, old)}, 1, NoOldAnswer},
		"an answer before its write":           {[]any{edit, visit(9, newer)}, 1, NoOldAnswer},
		"either answer of an undecided write": {
			[]any{undecided, confirmed, visit(12, newer), visit(13, old)}, 2, "",
		},
		"an undecided answer after a takedown": {
			[]any{undecided, takedown, confirmed, visit(12, newer)}, 1, NoOldAnswer,
		},
		"the old answer after a lost write":       {[]any{edit, confirmed, rewind, visit(12, old)}, 1, ""},
		"the old answer before a retry's receipt": {[]any{edit, confirmed, rewind, retry, visit(13.5, old)}, 1, ""},
		"the old answer after a retry's receipt": {
			[]any{edit, confirmed, rewind, retry, retried, visit(15, old)}, 1, NoOldAnswer,
		},
		"a link that keeps its times": {
			[]any{timed, confirmed, visit(12, NotYet), visit(14, newer), visit(16, Gone)}, 1, "",
		},
		"a redirect before the start":     {[]any{timed, visit(12, newer)}, 1, OnTime},
		"no redirect after the start":     {[]any{timed, visit(14, NotYet)}, 0, OnTime},
		"an early end":                    {[]any{timed, visit(14, Gone)}, 0, OnTime},
		"a redirect after the end":        {[]any{timed, visit(16, newer)}, 1, OnTime},
		"404 for a young link":            {[]any{visit(3.9, Missing)}, 0, ""},
		"404 for an older link":           {[]any{visit(4.1, Missing)}, 0, NoFalse404},
		"404 for a confirmed link":        {[]any{Confirmation{at(1.1), 1}, visit(1.2, Missing)}, 0, NoFalse404},
		"404 for a deleted link":          {[]any{deletion, visit(10, Missing)}, 0, ""},
		"a write that the database lacks": {[]any{edit, final}, 1, NoLinkLost},
		"a code with a second owner":      {[]any{secondOwner}, 0, NoCodeTwice},
		"404 for a link that was just restored": {
			[]any{deletion, confirmed, restore, visit(14, Missing)}, 0, "",
		},
		"404 for a link restored 3 s ago": {
			[]any{deletion, confirmed, restore, visit(16, Missing)}, 0, NoFalse404,
		},
		"two clicks of one attempt after a restore": {
			[]any{deletion, restore, broken}, 2, NoClickDoubled,
		},
		"404 for an older alias": {[]any{alias, viaAlias(9, Missing)}, 0, NoFalse404},
		"an alias that outlives a disable": {
			[]any{alias, disabledAlias, confirmed, viaAlias(12, old)}, 1, NoOldAnswer,
		},
		"clicks on both addresses": {[]any{alias, visit(6, old), viaAlias(6, old)}, 2, ""},
		"a click on an alias that is not counted": {
			[]any{alias, visit(6, old), viaAlias(6, old)}, 1, NoClickLost,
		},
		"a click on an alias that the database has lost": {
			[]any{alias, Rewind(at(5)), visit(6, old), viaAlias(6, old)}, 1, "",
		},
		"a click on the own address of a link whose alias is lost": {
			[]any{alias, Rewind(at(5)), visit(6, old), viaAlias(6, old)}, 0, NoClickLost,
		},
		"a third redirect": {
			[]any{visit(5, old), visit(6, old), visit(7, old)},
			3,
			NoLimitPassed,
		},
		"a click too many":                       {[]any{visit(5, old)}, 2, NoClickDoubled},
		"a click whose answer never came":        {[]any{broken}, 1, ""},
		"a click too few":                        {[]any{killed, visit(17, old)}, 0, NoClickLost},
		"a click just before its edge is killed": {[]any{killed, visit(18.5, old)}, 0, ""},
		"a hot link that fails":                  {[]any{Fault{Span: at(19), Target: "mysql"}, hot}, 0, HotLinksServed},
		"a hot link that fails with its edge":    {[]any{halted, hot}, 0, ""},
		"a hot link that fails after a repair":   {[]any{killed, hot}, 0, HotLinksServed},
	} {
		h := &History{Clicks: map[int64]int{1: c.clicks}}
		h.Add(Write{
			Span:      at(1),
			ShortLink: "a",
			Answer:    old,
			Seq:       1,
			Link:      1,
			Creates:   true,
			Generated: true,
			Limit:     2,
		})
		for _, event := range c.events {
			h.Add(event)
		}
		var want []Promise
		if c.want != "" {
			want = append(want, c.want)
		}
		assert.Equal(t, want, slices.Collect(maps.Keys(Check(h).Violations)), name)
	}
}
