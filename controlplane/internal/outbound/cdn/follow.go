package cdn

import (
	"context"
	"database/sql"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/jobs"
	"github.com/edgelink/edgelink/controlplane/internal/jobs/quarantine"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/sqlscan"
	"github.com/edgelink/edgelink/internal/wire"
)

// maxChangesPerStep is the most changes that are queued in one commit.
const maxChangesPerStep = 20 * wire.MaxBatch

const checkpoint jobs.Checkpoint[cursor] = "purge CDNs"

// A cursor is how far the log is in the queue, and the bans that stood there.
type cursor struct {
	Epoch string
	Seq   int64
	Bans  link.Bans
}

// readCursor starts where the first of the targets was allowed copies.
func readCursor(ctx context.Context, q sqlscan.Querier, epoch string, targets map[int64]target) (cursor, error) {
	at, err := checkpoint.Read(ctx, q)
	since := int64(math.MaxInt64)
	for _, t := range targets {
		since = min(since, t.FirstCachedSeq)
	}
	if at.Epoch == "" {
		at.Epoch = epoch
	}
	at.Seq = max(at.Seq, since)
	return at, err
}

// A purgeRow is a purge that some changes call for.
type purgeRow struct {
	// code is empty for the whole host.
	code       string
	first, seq int64
	urgent     bool
}

// enqueueNext queues the purges of the next changes. It may do so twice, to no harm.
func (p *Purger) enqueueNext(ctx context.Context) (more bool, _ error) {
	// The head is read first: a domain that is cached by then is among the targets.
	head, err := origin.ReadHead(ctx, p.db)
	if err != nil {
		return false, err
	}
	targets, err := readTargets(ctx, p.db)
	if len(targets) == 0 {
		return false, err
	}
	at, err := readCursor(ctx, p.db, head.Epoch, targets)
	if err != nil || at.Epoch == head.Epoch && at.Seq >= head.Seq {
		return false, err
	}
	purges := map[int64][]purgeRow{}
	purgeAll := func() {
		for id := range targets {
			purges[id] = []purgeRow{{seq: head.Seq, urgent: true}}
		}
		at = cursor{Epoch: head.Epoch, Seq: head.Seq}
	}
	if at.Epoch != head.Epoch || at.Seq < head.Pruned { // anything may have changed
		purgeAll()
	}
	for end := min(head.Seq, at.Seq+maxChangesPerStep); at.Seq < end; {
		page, err := origin.ReadChanges(ctx, p.db, at.Seq, end)
		if quarantine.IsPoison(err) { // The changes that cannot be read may be about any link.
			err = quarantine.ChangeLog.Keep(ctx, p.db, fmt.Sprint("purges after ", at.Seq), err, nil)
			purgeAll()
		}
		if err != nil {
			return false, err
		}
		for _, c := range page {
			at.apply(c, targets, purges)
		}
	}
	if err := p.enqueue(ctx, targets, purges); err != nil {
		return false, err
	}
	return at.Seq < head.Seq, checkpoint.Set(ctx, p.db, at)
}

// apply adds what a change calls for. A new link calls for nothing, as no 404 is cached.
func (at *cursor) apply(c wire.Change, targets map[int64]target, purges map[int64][]purgeRow) {
	add := func(t target, code string, urgent bool) {
		if c.Seq > t.FirstCachedSeq && (t.CDN.TTLSeconds > 0 || c.Seq <= t.TTLReducedSeq) {
			purges[t.ID] = append(purges[t.ID], purgeRow{code, c.Seq, c.Seq, urgent})
		}
	}
	switch at.Seq = c.Seq; c.Kind {
	case wire.LinkChanged:
		if t, cached := targets[c.Link.Domain]; cached {
			add(t, c.Link.Code, !c.Link.Exists() || c.Link.Disabled || c.Link.Moderation != link.ModerationNone)
		}
	case wire.BansChanged: // a ban names no links
		if slices.ContainsFunc(c.Bans, func(b link.Ban) bool { return !slices.Contains(at.Bans, b) }) {
			for _, t := range targets {
				add(t, "", true)
			}
		}
		at.Bans = c.Bans
	case wire.DomainsChanged:
		for _, t := range targets {
			if t.TTLReducedSeq == c.Seq {
				add(t, "", false)
			}
		}
	case wire.LinkAdded, wire.SettingsChanged, wire.Deferred:
	}
}

func (p *Purger) enqueue(ctx context.Context, targets map[int64]target, purges map[int64][]purgeRow) error {
	var rows [][]any
	for id, all := range purges {
		if len(all) > maxCallsBeforeHostPurge*ProviderOf(targets[id].Domain).MaxCodes {
			all = []purgeRow{
				{
					first:  all[0].first,
					seq:    all[len(all)-1].seq,
					urgent: slices.ContainsFunc(all, func(n purgeRow) bool { return n.urgent }),
				},
			}
		}
		for _, n := range all {
			rows = append(
				rows,
				[]any{id, n.seq, n.first, n.code, n.urgent, time.Now().UnixMilli(), int(awaitingLiveEdges), 0, ""},
			)
		}
	}
	if len(rows) == 0 {
		return nil
	}
	defer p.queued.Wake()
	return p.db.Tx(ctx, func(ctx context.Context, tx *sql.Tx) error {
		return p.db.Upsert(
			ctx,
			tx,
			"purges (domain_id, seq, first_seq, code, urgent, made_at, stage, due_at, failure)",
			rows,
			"stage = stage",
		)
	})
}
