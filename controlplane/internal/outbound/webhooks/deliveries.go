package webhooks

import (
	"context"
	"crypto/rand"
	"database/sql"
	"fmt"
	"math"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/audit"
	"github.com/edgelink/edgelink/internal/plainjson"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

// A webhook keeps its deliveries for the retention, and keeps only the newest maxDeliveries.
const (
	retention     = 7 * 24 * time.Hour
	maxDeliveries = 100_000
)

// testPrefix begins the id of a test event, which is never retried.
const testPrefix = "evt_test_"

// A Delivery is one event for one webhook, with the state of its attempts.
type Delivery struct {
	Event    Event     `json:"event"`
	State    string    `json:"state" enum:"pending,delivered,failed"`
	Attempts int       `json:"attempts"`
	Error    string    `json:"error,omitempty" doc:"Why the last attempt failed."`
	DueAt    time.Time `json:"due_at,omitzero" doc:"The time of the next attempt."`
}

// readDeliveries returns the deliveries that the clauses select. The clauses follow the table's name in the query.
func readDeliveries(ctx context.Context, q sqlscan.Querier, clauses string, args ...any) ([]Delivery, error) {
	const query = `SELECT event,
		CASE WHEN due_at > 0 THEN 'pending' WHEN failure = '' THEN 'delivered' ELSE 'failed' END,
		attempts, failure, due_at FROM deliveries`
	columns := func(d *Delivery) []any {
		return []any{sqlscan.JSON(&d.Event), &d.State, &d.Attempts, &d.Error, sqlscan.Time(&d.DueAt)}
	}
	found, err := sqlscan.Select(ctx, q, columns, query+clauses, args...)
	if err != nil {
		return nil, fmt.Errorf("read deliveries: %w", err)
	}
	return found, nil
}

// Deliveries returns a webhook's newest deliveries.
func (s *Store) Deliveries(ctx context.Context, actor accounts.Actor, id int64, limit int) ([]Delivery, error) {
	if _, err := find(ctx, s.db, actor, id); err != nil {
		return nil, err
	}
	return readDeliveries(ctx, s.db, ` WHERE webhook_id = ? ORDER BY made_at DESC, event_id DESC LIMIT ?`, id, limit)
}

// Retry makes a webhook's failed deliveries due now, including those that were given up. It returns their number.
func (s *Store) Retry(ctx context.Context, actor accounts.Actor, id int64) (int64, error) {
	if _, err := find(ctx, s.db, actor, id); err != nil {
		return 0, err
	}
	defer s.due.Wake()
	res, err := s.db.ExecContext(ctx, `UPDATE deliveries SET due_at = made_at
		WHERE webhook_id = ? AND failure <> '' AND INSTR(event_id, ?) = 0`, id, testPrefix)
	if err != nil {
		return 0, fmt.Errorf("retry deliveries: %w", err)
	}
	return res.RowsAffected()
}

// Test sends a test event at once, without retries, and stores it among the deliveries.
func (s *Store) Test(ctx context.Context, actor accounts.Actor, id int64) (Delivery, error) {
	h, err := find(ctx, s.db, actor, id)
	if err != nil {
		return Delivery{}, err
	}
	d := Delivery{State: "delivered", Attempts: 1, Event: Event{
		ID:        testPrefix + rand.Text(),
		Type:      testEvent,
		Time:      time.Now().UTC().Truncate(time.Millisecond),
		Workspace: h.Workspace,
		Actor:     actor.Who,
		Data:      audit.Values{},
	}}
	if err := s.send(ctx, h, []Event{d.Event}); err != nil {
		d.State = "failed"
		d.Error = fmt.Sprintf("%.300s", err)
	}
	row := []any{h.ID, d.Event.ID, d.Event.Time.UnixMilli(), 0, d.Attempts, d.Error, string(plainjson.Encode(d.Event))}
	return d, s.db.Tx(ctx, func(ctx context.Context, tx *sql.Tx) error { return s.enqueue(ctx, tx, [][]any{row}) })
}

// prune deletes the deliveries of each webhook that are older than oldest, or too many.
func (s *Store) prune(ctx context.Context, oldest time.Time) (more bool, _ error) {
	ids, err := sqlscan.Select(ctx, s.db, sqlscan.One[int64], `SELECT webhook_id FROM deliveries GROUP BY webhook_id`)
	if err != nil {
		return false, fmt.Errorf("prune deliveries: %w", err)
	}
	for _, id := range ids {
		err := s.isolate(ctx, id, func() error { return s.pruneWebhook(ctx, id, oldest) })
		if err != nil {
			return false, fmt.Errorf("prune deliveries: %w", err)
		}
	}
	return false, nil
}

// pruneWebhook prunes the deliveries of one webhook, and adds those that were still pending to its count of dropped
// events. It deletes all deliveries of a webhook that has been removed.
func (s *Store) pruneWebhook(ctx context.Context, id int64, oldest time.Time) error {
	hooks, err := readHooks(ctx, s.db, `WHERE id = ?`, id)
	if err != nil {
		return err
	}
	const overflowTime = `SELECT COALESCE(
		(SELECT made_at FROM deliveries WHERE webhook_id = ? ORDER BY made_at DESC LIMIT 1 OFFSET ?), 0)`
	var before int64
	if err := s.db.QueryRowContext(ctx, overflowTime, id, maxDeliveries).Scan(&before); err != nil {
		return err
	}
	before = max(before, oldest.UnixMilli())
	removed := len(hooks) == 0
	if removed {
		before = math.MaxInt64
	}

	const countPending = `SELECT COUNT(*) FROM deliveries WHERE webhook_id = ? AND made_at < ? AND due_at > 0`
	var dropped int64
	if err := s.db.QueryRowContext(ctx, countPending, id, before).Scan(&dropped); err != nil {
		return err
	}
	_, err = s.db.ExecContext(ctx, `DELETE FROM deliveries WHERE webhook_id = ? AND made_at < ?`, id, before)
	if err != nil || dropped == 0 || removed {
		return err
	}
	return s.editAsJob(ctx, hooks[0], func(h *hook) { h.Dropped += dropped })
}
