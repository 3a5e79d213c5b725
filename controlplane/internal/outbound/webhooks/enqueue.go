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

// enqueueNext queues the deliveries for the next entries of the audit log. It is idempotent, so the checkpoint can be
// stored after the deliveries.
func (s *Store) enqueueNext(ctx context.Context) (more bool, _ error) {
	// The end is read before the webhooks. A webhook that is added later gets no event up to that end.
	end, err := audit.End(ctx, s.db)
	if err != nil {
		return false, err
	}
	after, err := checkpoint.Read(ctx, s.db)
	if err != nil || after >= end {
		return false, err
	}
	hooks, err := s.readableHooks(ctx)
	if err != nil || len(hooks) == 0 {
		return false, err
	}
	oldest := slices.MinFunc(hooks, func(a, b hook) int { return cmp.Compare(a.CreatedAfter, b.CreatedAfter) })
	after = max(after, oldest.CreatedAfter)
	last := min(end, after+maxEntriesPerStep)
	rows, err := s.rowsBetween(ctx, hooks, after, last)
	if err != nil {
		return false, err
	}
	err = s.db.Tx(ctx, func(ctx context.Context, tx *sql.Tx) error { return s.enqueue(ctx, tx, rows) })
	if err != nil {
		return false, err
	}
	s.due.Wake()
	return last < end, checkpoint.Set(ctx, s.db, last)
}

// rowsBetween returns the rows of deliveries for the audit entries after one id and up to another. A damaged entry
// stays in the audit log, and is recorded in the quarantine.
func (s *Store) rowsBetween(ctx context.Context, hooks []hook, after, last int64) (rows [][]any, _ error) {
	var ids []int64
	for id := after + 1; id <= last; id++ {
		ids = append(ids, id)
	}
	read := func(ids []int64) error {
		entries, err := audit.Between(ctx, s.db, ids[0]-1, ids[len(ids)-1])
		for _, entry := range entries {
			if e, ok := eventOf(entry); ok {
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

// rowsFor returns the rows of an event's deliveries. There is one for each webhook that subscribes to the event, and
// that was added before the given entry of the audit log.
func rowsFor(hooks []hook, e Event, entry int64) (rows [][]any) {
	at := e.Time.UnixMilli()
	for _, h := range hooks {
		if h.CreatedAfter < entry && h.wants(e.Type, e.Workspace) {
			rows = append(rows, []any{h.ID, e.ID, at, at, 0, "", string(plainjson.Encode(e))})
		}
	}
	return rows
}

// enqueue inserts deliveries, and leaves alone those that already exist.
func (s *Store) enqueue(ctx context.Context, tx *sql.Tx, rows [][]any) error {
	const table = "deliveries (webhook_id, event_id, made_at, due_at, attempts, failure, event)"
	return s.db.Upsert(ctx, tx, table, rows, "attempts = attempts")
}
