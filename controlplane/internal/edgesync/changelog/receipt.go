package changelog

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/edgelink/edgelink/internal/problem"
	"github.com/edgelink/edgelink/internal/wire"
)

// maxWait is how long a write waits for live edges.
const maxWait = time.Second

// The statuses of a receipt.
const (
	Confirmed = "confirmed"
	Pending   = "pending"
	Partial   = "partial"
)

// A Receipt says how far a change has come.
type Receipt struct {
	Seq         int64    `json:"seq"`
	Status      string   `json:"status" enum:"confirmed,pending,partial" doc:"confirmed: no registered edge gives the old answer again. pending: a live edge is slow, or a case has yet to reach all its links. partial: only silent edges remain."`
	Pending     []string `json:"pending" nullable:"false" doc:"Live edges that have not applied the change."`
	Unreachable []string `json:"unreachable" nullable:"false" doc:"Silent edges that have not applied the change."`
	CDN         string   `json:"cdn,omitempty" enum:"pending,failing,partial,purged" doc:"How far CDNs are with their copies. partial: purged, and to be purged again when the remaining edges have the change. Left out if none can have one."`
}

// A Ticket is a point of the log, and the edges that must reach it.
type Ticket struct {
	epoch string
	seq   int64
	edges []report
	// The ticket of a deferred change is named after that, and has the seq that fulfilled it.
	named       int64
	unfulfilled bool
	// Only a commit's own ticket has its time, and says whether it has just added links.
	committed time.Time
	adds      bool
}

// Await returns the receipt as soon as no live edge is missing from it, or else
// after a second. A silent edge is not waited for.
func (l *Log) Await(ctx context.Context, t Ticket) Receipt {
	var receipt Receipt
	l.watch(ctx, t, maxWait, func(edges []report) bool {
		receipt = t.receipt(edges)
		return len(receipt.Pending) == 0
	})
	if l.Timed != nil && !t.committed.IsZero() {
		l.Timed(receipt.Status, time.Since(t.committed))
	}
	return l.withCDN(ctx, t, receipt)
}

func (l *Log) withCDN(ctx context.Context, t Ticket, r Receipt) Receipt {
	if l.CDN != nil && !t.adds {
		var err error
		r.CDN, err = l.CDN(ctx, t.epoch, t.seq) // if this fails the write stands, and must be answered
		if err != nil || r.CDN != "" && t.unfulfilled {
			r.CDN = Pending
		}
	}
	return r
}

// Receipt returns the present state of an earlier write.
func (l *Log) Receipt(ctx context.Context, seq int64) (Receipt, error) {
	t, err := l.TicketAt(ctx, seq)
	if err != nil {
		return Receipt{}, err
	}
	edges, _ := l.reports.update(t.edges)
	return l.withCDN(ctx, t, t.receipt(edges)), nil
}

// Reach returns the last change that all live edges have, and the last that all have.
func (l *Log) Reach(ctx context.Context) (live, all int64, _ error) {
	t, err := l.ticket(ctx)
	edges, _ := l.reports.update(t.edges)
	live = t.seq
	all = t.seq
	for _, e := range edges {
		all = min(all, e.acked(t.epoch))
		if e.live() {
			live = min(live, e.acked(t.epoch))
		}
	}
	return live, all, err
}

// TicketAt returns the ticket of an earlier write.
func (l *Log) TicketAt(ctx context.Context, seq int64) (Ticket, error) {
	t, err := l.ticket(ctx)
	if err != nil {
		return Ticket{}, err
	}
	if seq < 1 || seq > t.seq {
		return Ticket{}, problem.New(http.StatusNotFound, "receipt_not_found", "no change has the sequence %d", seq)
	}
	if err := l.refuseLost(ctx, seq); err != nil {
		return Ticket{}, err
	}
	doneBy, deferred, err := l.doneBy(ctx, seq)
	// The register that was read says nothing of a later head.
	t.unfulfilled = deferred && (doneBy == 0 || doneBy > t.seq)
	t.named = seq
	t.seq = seq
	if deferred && !t.unfulfilled {
		t.seq = doneBy
	}
	return t, err
}

// AwaitEdges gives the registered edges time to report, so that a control plane
// that has just started does not take them for silent. It then checks their
// positions, so that no write takes the sequence number of a lost one.
func (l *Log) AwaitEdges(ctx context.Context) error {
	t, err := l.ticket(ctx)
	if err != nil {
		return err
	}
	l.watch(ctx, t, 3*wire.HeartbeatInterval, func(edges []report) bool {
		return !slices.ContainsFunc(edges, func(r report) bool { return !r.live() })
	})
	return l.verifyReports(ctx)
}

// watch shows the ticket's edges to done whenever one reports, until it
// returns true or the time is up.
func (l *Log) watch(ctx context.Context, t Ticket, limit time.Duration, done func([]report) bool) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	for {
		edges, news := l.reports.update(t.edges)
		if done(edges) || ctx.Err() != nil {
			return
		}
		select {
		case <-news:
		case <-ctx.Done():
		}
	}
}

// ticket returns the ticket of the head. The register is read second, so an
// edge that is missing from it joins after that head.
func (l *Log) ticket(ctx context.Context) (Ticket, error) {
	head, err := l.verify(ctx)
	if err != nil {
		return Ticket{}, err
	}
	edges, err := readRegister(ctx, l.db)
	return Ticket{epoch: head.Epoch, seq: head.Seq, edges: edges}, err
}

func (t Ticket) receipt(edges []report) Receipt {
	r := Receipt{Seq: cmp.Or(t.named, t.seq), Status: Confirmed, Pending: []string{}, Unreachable: []string{}}
	for _, e := range edges {
		switch {
		case e.covers(t.epoch, t.seq):
		case e.live():
			r.Pending = append(r.Pending, e.Name)
		default:
			r.Unreachable = append(r.Unreachable, e.Name)
		}
	}
	switch {
	case len(r.Pending) > 0 || t.unfulfilled:
		r.Status = Pending
	case len(r.Unreachable) > 0:
		r.Status = Partial
	}
	return r
}
