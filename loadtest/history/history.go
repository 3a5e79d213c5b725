// Package history owns the record of a fault injection run, as its clients saw it, and the checker that compares the
// record with Edgelink's promises. The checker is a black box test: it knows nothing of how the promises are kept.
package history

import (
	"fmt"
	"sync"
	"time"
)

// A Span is the start and end of an event, measured from the start of the run.
type Span struct{ Start, End time.Duration }

// Overlaps reports whether the spans share a moment.
func (s Span) Overlaps(other Span) bool { return s.Start <= other.End && other.Start <= s.End }

// These are the answers other than a redirect. A redirect's answer is its destination, which is unique to one write.
const (
	NotYet      = "403"
	Missing     = "404"
	Gone        = "410"
	Unavailable = "503"
	// Silence is the answer of a request that got no response.
	Silence = ""
)

// A Write sets the answer of a short link. Writes to one short link are never concurrent.
type Write struct {
	Span
	ShortLink, Answer string
	// Seq is the sequence number in the write's receipt. It is zero if the write is undecided, which means that it may
	// take effect at any time, or never.
	Seq int64
	// Ban is the sequence number of a takedown. Once that is confirmed, no write, however late, may cause a redirect.
	Ban int64
	// Link is the link's id. It is zero if the client never received the id.
	Link int64
	// Creates is true for a create, and Generated is true if the server chose that link's code.
	Creates, Generated bool
	// Attaches is true if a rename, an alias or a restore gives the short link to a link that exists already.
	Attaches bool
	// Limit is a created link's click limit, or zero.
	Limit int
	// StartsAt and ExpiresAt are zero for a link without them.
	StartsAt, ExpiresAt time.Duration
}

// begins reports whether the short link is its link's from this write on.
func (w Write) begins() bool { return w.Creates || w.Attaches }

// A Confirmation is a receipt with the status "confirmed". It covers every change up to its sequence number.
type Confirmation struct {
	// Span is the span of the request that returned the receipt.
	Span
	Seq int64
}

// A Refusal describes a valid write that was refused with a status that no fault explains.
type Refusal string

// A Visit is a request to an edge.
type Visit struct {
	Span
	Edge, ShortLink, Answer, Tier string
	// Unanswered counts the attempts at this request that got no response.
	Unanswered int
	// Hot is true for a link that is never changed, and was in the hot set before the first fault.
	Hot bool
	// Final is true for a visit after the last fault, to an edge that has only the database.
	Final bool
}

func (v Visit) failed() bool { return v.Answer == Unavailable || v.Answer == Silence }

// A Fault is an injected failure. Its span lasts until its target is ready again.
type Fault struct {
	Span
	Kind, Target string
	// Halts is true if the target is an edge that is allowed to stop serving during the fault.
	Halts bool
	// Loses is the span in which that edge may lose clicks, as docs/statistics.md describes, or nil.
	Loses *Span
}

// A History holds all the events of a run. Its methods are safe for concurrent use.
type History struct {
	mu            sync.Mutex
	Writes        []Write
	Confirmations []Confirmation
	Refusals      []Refusal
	Visits        []Visit
	Faults        []Fault
	Rewinds       []Rewind
	// Clicks holds the final click count of each link, by id.
	Clicks map[int64]int
}

// Add records an event, which must be a Write, Confirmation, Refusal, Visit, Fault or Rewind.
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
		panic(fmt.Sprintf("%T is not an event", event))
	}
}
