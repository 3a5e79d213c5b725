// Package history is the record of a fault run, as its clients saw it, and the checker that
// holds it to the promises. It knows nothing of how they are kept.
package history

import (
	"fmt"
	"sync"
	"time"
)

// A Span is when something began and ended, from the start of the run.
type Span struct{ Start, End time.Duration }

// Overlaps reports whether the spans share a moment.
func (s Span) Overlaps(other Span) bool { return s.Start <= other.End && other.Start <= s.End }

// The answers that are no redirect. That of a redirect is its target, which no other write has.
const (
	NotYet      = "403"
	Missing     = "404"
	Gone        = "410"
	Unavailable = "503"
	// Silence is that of a request that failed.
	Silence = ""
)

// A Write gives a short link an answer. Those of one short link follow one another.
type Write struct {
	Span
	ShortLink, Answer string
	// Seq is its receipt's. It is zero if the write may take effect at any time, or never.
	Seq int64
	// Ban is a takedown's sequence. No write, however late, makes a redirect after that.
	Ban int64
	// Link is the id of the link, and is zero if that never came back.
	Link int64
	// A create says whether its code was generated, and the link's click limit.
	Creates, Generated bool
	Limit              int
	// StartsAt and ExpiresAt are zero for a link without them.
	StartsAt, ExpiresAt time.Duration
}

// A Confirmation is a receipt that said so, which covers all changes before its own.
type Confirmation struct {
	// Span is that of the request.
	Span
	Seq int64
}

// A Refusal is one of a write that no fault explains, in words.
type Refusal string

// A Visit is a request to an edge.
type Visit struct {
	Span
	Edge, ShortLink, Answer, Tier string
	// Unanswered is how often it was sent without an answer coming back.
	Unanswered int
	// Hot is true for a link that is never changed, and was in the hot set before the first fault.
	Hot bool
	// Final is true after the last fault, at an edge that has nothing but the database.
	Final bool
}

func (v Visit) failed() bool { return v.Answer == Unavailable || v.Answer == Silence }

// A Fault lasts until its target answers again.
type Fault struct {
	Span
	Kind, Target string
	// Halts is true if the target is an edge that may not serve meanwhile.
	Halts bool
	// Loses is the time whose clicks at that edge may be lost by the manual, if any.
	Loses *Span
}

// A History is all that happened. Its methods are safe for concurrent use.
type History struct {
	mu            sync.Mutex
	Writes        []Write
	Confirmations []Confirmation
	Refusals      []Refusal
	Visits        []Visit
	Faults        []Fault
	Rewinds       []Rewind
	// Clicks is what was counted in the end, by link.
	Clicks map[int64]int
}

// Add takes a write, a confirmation, a refusal, a visit, a fault or a rewind.
func (h *History) Add(event any) {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch e := event.(type) {
	case Write:
		h.Writes = append(h.Writes, e)
	case Confirmation:
		h.Confirmations = append(h.Confirmations, e)
	case Refusal:
		h.Refusals = append(h.Refusals, e)
	case Visit:
		h.Visits = append(h.Visits, e)
	case Fault:
		h.Faults = append(h.Faults, e)
	case Rewind:
		h.Rewinds = append(h.Rewinds, e)
	default:
		panic(fmt.Sprintf("a %T is no event", event))
	}
}
