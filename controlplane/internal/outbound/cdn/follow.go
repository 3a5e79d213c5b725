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

// stride is the most changes that are queued in one commit.
const stride = 20 * wire.MaxBatch

const bookmark jobs.Checkpoint[place] = "purge CDNs"

// A place is how far the log is in the queue, and the bans that stood there.
type place struct {
	Epoch string
	Seq   int64
	Bans  link.Bans
}

// readPlace starts where the first of the targets was allowed copies.
func readPlace(ctx context.Context, q sqlscan.Querier, epoch string, targets map[int64]target) (place, error) {
	at, err := bookmark.Read(ctx, q)
	since := int64(math.MaxInt64)
	for _, t := range targets {
		since = min(since, t.Since)
	}
	if at.Epoch == "" {
		at.Epoch = epoch
	}
	at.Seq = max(at.Seq, since)
	return at, err
}

// A need is a purge that some changes call for.
type need struct {
	// code is empty for the whole host.
	code       string
	first, seq int64
	urgent     bool
}

// follow queues the purges of the next changes. It may do so twice, to no harm.
func (p *Purger) follow(ctx context.Context) (more bool, _ error) {
	// The head is read first: a domain that is cached by then is among the targets.
	head, err := origin.ReadHead(ctx, p.db)
	if err != nil {
		return false, err
	}
	targets, err := readTargets(ctx, p.db)
	if len(targets) == 0 {
		return false, err
	}
	at, err := readPlace(ctx, p.db, head.Epoch, targets)
	if err != nil || at.Epoch == head.Epoch && at.Seq >= head.Seq {
		return false, err
	}
	needs := map[int64][]need{}
	purgeAll := func() {
		for id := range targets {
			needs[id] = []need{{seq: head.Seq, urgent: true}}
		}
		at = place{Epoch: head.Epoch, Seq: head.Seq}
	}
	if at.Epoch != head.Epoch || at.Seq < head.Pruned { // anything may have changed
		purgeAll()
	}
	for end := min(head.Seq, at.Seq+stride); at.Seq < end; {
		page, err := origin.ReadChanges(ctx, p.db, at.Seq, end)
		if quarantine.IsPoison(err) { // The changes that cannot be read may be about any link.
			err = quarantine.ChangeLog.Keep(ctx, p.db, fmt.Sprint("purges after ", at.Seq), err, nil)
			purgeAll()
		}
		if err != nil {
			return false, err
		}
		for _, c := range page {
			at.take(c, targets, needs)
		}
	}
	if err := p.queue(ctx, targets, needs); err != nil {
		return false, err
	}
	return at.Seq < head.Seq, bookmark.Set(ctx, p.db, at)
}

// take adds what a change calls for. A new link calls for nothing, as no 404 is cached.
func (at *place) take(c wire.Change, targets map[int64]target, needs map[int64][]need) {
	add := func(t target, code string, urgent bool) {
		if c.Seq > t.Since && (t.CDN.TTLSeconds > 0 || c.Seq <= t.Cut) {
			needs[t.ID] = append(needs[t.ID], need{code, c.Seq, c.Seq, urgent})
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
			if t.Cut == c.Seq {
				add(t, "", false)
			}
		}
	case wire.LinkAdded, wire.SettingsChanged, wire.Deferred:
	}
}

func (p *Purger) queue(ctx context.Context, targets map[int64]target, needs map[int64][]need) error {
	var rows [][]any
	for id, all := range needs {
		if len(all) > hostBatches*ProviderOf(targets[id].Domain).Batch {
			all = []need{
				{
					first:  all[0].first,
					seq:    all[len(all)-1].seq,
					urgent: slices.ContainsFunc(all, func(n need) bool { return n.urgent }),
				},
			}
		}
		for _, n := range all {
			rows = append(
				rows,
				[]any{id, n.seq, n.first, n.code, n.urgent, time.Now().UnixMilli(), int(forLiveEdges), 0, ""},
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
