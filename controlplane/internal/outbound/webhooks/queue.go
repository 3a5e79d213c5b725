package webhooks

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"slices"

	"github.com/edgelink/edgelink/controlplane/internal/audit"
	"github.com/edgelink/edgelink/controlplane/internal/jobs"
	"github.com/edgelink/edgelink/controlplane/internal/jobs/quarantine"
	"github.com/edgelink/edgelink/internal/plainjson"
)

const (
	checkpoint jobs.Checkpoint[int64] = "webhooks"
	// maxEntriesPerStep is how many entries of the audit log are read at a time.
	maxEntriesPerStep = 2000
)

// enqueueNext queues the events of the next entries. It may do so twice, to no effect.
func (s *Store) enqueueNext(ctx context.Context) (more bool, _ error) {
	// A webhook that is added after end is read wants nothing up to there.
	end, err := audit.End(ctx, s.db)
	at, readErr := checkpoint.Read(ctx, s.db)
	if err = cmp.Or(err, readErr); err != nil || at >= end {
		return false, err
	}
	hooks, err := s.readableHooks(ctx)
	if len(hooks) == 0 {
		return false, err
	}
	at = max(at, slices.MinFunc(hooks, func(a, b hook) int { return cmp.Compare(a.CreatedAfter, b.CreatedAfter) }).CreatedAfter)
	last := min(end, at+maxEntriesPerStep)
	rows, err := s.rowsBetween(ctx, hooks, at, last)
	if err != nil {
		return false, err
	}
	if err := s.db.Tx(ctx, func(ctx context.Context, tx *sql.Tx) error { return s.enqueue(ctx, tx, rows) }); err != nil {
		return false, err
	}
	s.due.Wake()
	return last < end, checkpoint.Set(ctx, s.db, last)
}

// rowsBetween returns the deliveries for the entries after one id and up to another. An entry that no event can be
// made of stays in the audit log, and is noted in the quarantine.
func (s *Store) rowsBetween(ctx context.Context, hooks []hook, after, last int64) (rows [][]any, _ error) {
	var ids []int64
	for id := after + 1; id <= last; id++ {
		ids = append(ids, id)
	}
	read := func(ids []int64) error {
		entries, err := audit.Between(ctx, s.db, ids[0]-1, ids[len(ids)-1])
		for _, entry := range entries {
			if e, is := eventOf(entry); is {
				rows = append(rows, rowsFor(hooks, e, entry.ID)...)
			}
		}
		return err
	}
	err := quarantine.Isolate(ids, read, func(id int64, cause error) error {
		return badEvents.Keep(ctx, s.db, fmt.Sprint("audit entry ", id), cause, nil)
	})
	return rows, err
}

// rowsFor returns an event's deliveries to those of the webhooks that want it, and
// that were there before an entry of the audit log.
func rowsFor(hooks []hook, e Event, entry int64) (rows [][]any) {
	for _, h := range hooks {
		if h.CreatedAfter < entry && h.wants(e.Type, e.Workspace) {
			rows = append(
				rows,
				[]any{h.ID, e.ID, e.Time.UnixMilli(), e.Time.UnixMilli(), 0, "", string(plainjson.Encode(e))},
			)
		}
	}
	return rows
}

func (s *Store) enqueue(ctx context.Context, tx *sql.Tx, rows [][]any) error {
	return s.db.Upsert(
		ctx,
		tx,
		"deliveries (webhook_id, event_id, made_at, due_at, attempts, failure, event)",
		rows,
		"attempts = attempts",
	)
}
