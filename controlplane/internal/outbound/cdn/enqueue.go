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

// maxChangesPerStep is the most changes whose purges are queued in one transaction.
const maxChangesPerStep = 20 * wire.MaxBatch

const checkpoint jobs.Checkpoint[cursor] = "purge CDNs"

// A cursor is the last change whose purges have been queued. It is stored as JSON under these field names.
type cursor struct {
	Epoch string
	Seq   int64
	// Bans is the list of bans at that change, by which a new ban is recognized.
	Bans link.Bans
}

// readCursor returns the stored cursor. It skips the changes from before any of the targets was allowed to cache.
func readCursor(ctx context.Context, q sqlscan.Querier, epoch string, targets map[int64]target) (cursor, error) {
	at, err := checkpoint.Read(ctx, q)
	if err != nil {
		return cursor{}, err
	}
	if at.Epoch == "" {
		at.Epoch = epoch
	}
	firstCached := int64(math.MaxInt64)
	for _, t := range targets {
		firstCached = min(firstCached, t.FirstCachedSeq)
	}
	at.Seq = max(at.Seq, firstCached)
	return at, nil
}

// A purgeRow is a row of the purge queue. It covers the changes from firstSeq to seq.
type purgeRow struct {
	// code is empty for a purge of the whole host.
	code          string
	firstSeq, seq int64
	// urgent is true for a takedown, a disable or a delete.
	urgent bool
}

func (r purgeRow) isForHost() bool { return r.code == "" }

// enqueueNext queues the purges of the next changes in the log. It is idempotent, so the cursor can be stored after the
// rows.
func (p *Purger) enqueueNext(ctx context.Context) (more bool, _ error) {
	// The head is read first, so that every domain that is cached at the head is among the targets.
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
	if at.Epoch != head.Epoch || at.Seq < head.Pruned {
		// The changes after the cursor are gone, so any link may have changed.
		purgeAll()
	}
	end := min(head.Seq, at.Seq+maxChangesPerStep)
	for at.Seq < end {
		page, err := origin.ReadChanges(ctx, p.db, at.Seq, end)
		if quarantine.IsPoison(err) {
			// The changes that cannot be read may be about any link.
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

// apply moves the cursor past a change, and adds the purges that the change needs. A new link needs no purge, because
// a CDN never caches a 404.
func (at *cursor) apply(c wire.Change, targets map[int64]target, purges map[int64][]purgeRow) {
	add := func(t target, code string, urgent bool) {
		mayBeCached := c.Seq > t.FirstCachedSeq && (t.CDN.TTLSeconds > 0 || c.Seq <= t.TTLReducedSeq)
		if mayBeCached {
			purges[t.ID] = append(purges[t.ID], purgeRow{code: code, firstSeq: c.Seq, seq: c.Seq, urgent: urgent})
		}
	}
	at.Seq = c.Seq
	switch c.Kind {
	case wire.LinkChanged:
		if t, cached := targets[c.Link.Domain]; cached {
			urgent := !c.Link.Exists() || c.Link.Disabled || c.Link.Moderation != link.ModerationNone
			add(t, c.Link.Code, urgent)
		}
	case wire.BansChanged:
		// A ban does not name its links, so a new ban purges every host.
		isNew := func(b link.Ban) bool { return !slices.Contains(at.Bans, b) }
		if slices.ContainsFunc(c.Bans, isNew) {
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
	case wire.LinkAdded, wire.SettingsChanged, wire.PrefixRulesChanged, wire.Deferred:
	}
}

// enqueue stores each domain's purges, and leaves alone the rows that are already in the queue.
func (p *Purger) enqueue(ctx context.Context, targets map[int64]target, purges map[int64][]purgeRow) error {
	const table = "purges (domain_id, seq, first_seq, code, urgent, made_at, stage, due_at, failure)"
	now := time.Now().UnixMilli()
	var values [][]any
	for domain, rows := range purges {
		if len(rows) > ProviderOf(targets[domain].Domain).hostPurgeThreshold() {
			rows = []purgeRow{mergeIntoHostPurge(rows)}
		}
		for _, r := range rows {
			row := []any{domain, r.seq, r.firstSeq, r.code, r.urgent, now, int(awaitingLiveEdges), 0, ""}
			values = append(values, row)
		}
	}
	if len(values) == 0 {
		return nil
	}
	defer p.queued.Wake()
	return p.db.Tx(ctx, func(ctx context.Context, tx *sql.Tx) error {
		return p.db.Upsert(ctx, tx, table, values, "stage = stage")
	})
}

// mergeIntoHostPurge returns one purge of the whole host that covers all the rows, which are in the log's order.
func mergeIntoHostPurge(rows []purgeRow) purgeRow {
	return purgeRow{
		firstSeq: rows[0].firstSeq,
		seq:      rows[len(rows)-1].seq,
		urgent:   slices.ContainsFunc(rows, func(r purgeRow) bool { return r.urgent }),
	}
}
