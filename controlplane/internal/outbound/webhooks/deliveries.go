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

// A webhook keeps its deliveries for so long, and so many of the newest.
const (
	retention     = 7 * 24 * time.Hour
	maxDeliveries = 100_000
)

// testPrefix begins the id of a test, which is never sent again.
const testPrefix = "evt_test_"

// A Delivery is an event on its way to one webhook.
type Delivery struct {
	Event    Event     `json:"event"`
	State    string    `json:"state" enum:"pending,delivered,failed"`
	Attempts int       `json:"attempts"`
	Error    string    `json:"error,omitempty" doc:"Why the last attempt has failed."`
	DueAt    time.Time `json:"due_at,omitzero" doc:"Of the next attempt."`
}

func readDeliveries(ctx context.Context, q sqlscan.Querier, rest string, args ...any) ([]Delivery, error) {
	found, err := sqlscan.Select(ctx, q, func(d *Delivery) []any {
		return []any{sqlscan.JSON(&d.Event), &d.State, &d.Attempts, &d.Error, sqlscan.Time(&d.DueAt)}
	}, `SELECT event, CASE WHEN due_at > 0 THEN 'pending' WHEN failure = '' THEN 'delivered' ELSE 'failed' END, attempts, failure, due_at FROM deliveries`+rest, args...)
	if err != nil {
		return nil, fmt.Errorf("read deliveries: %w", err)
	}
	return found, nil
}

// Deliveries returns the newest of a webhook.
func (s *Store) Deliveries(ctx context.Context, actor accounts.Actor, id int64, limit int) ([]Delivery, error) {
	if _, err := find(ctx, s.db, actor, id); err != nil {
		return nil, err
	}
	return readDeliveries(ctx, s.db, ` WHERE webhook_id = ? ORDER BY made_at DESC, event_id DESC LIMIT ?`, id, limit)
}

// Retry makes the deliveries that have failed due now, given up or not, and counts them.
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

// Test sends an event now and once, and keeps it among the deliveries.
func (s *Store) Test(ctx context.Context, actor accounts.Actor, id int64) (Delivery, error) {
	h, err := find(ctx, s.db, actor, id)
	if err != nil {
		return Delivery{}, err
	}
	d := Delivery{State: "delivered", Attempts: 1, Event: Event{
		ID:   testPrefix + rand.Text(),
		Type: testEvent,
		Time: time.Now().
			UTC().
			Truncate(time.Millisecond),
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

func (s *Store) prune(ctx context.Context, oldest time.Time) (more bool, _ error) {
	ids, err := sqlscan.Select(ctx, s.db, sqlscan.One[int64], `SELECT webhook_id FROM deliveries GROUP BY webhook_id`)
	for _, id := range ids {
		if err == nil {
			err = s.try(ctx, id, func() error { return s.pruneWebhook(ctx, id, oldest) })
		}
	}
	if err != nil {
		return false, fmt.Errorf("prune deliveries: %w", err)
	}
	return false, nil
}

func (s *Store) pruneWebhook(ctx context.Context, id int64, oldest time.Time) error {
	var before, dropped int64
	hooks, err := readHooks(ctx, s.db, `WHERE id = ?`, id)
	if err == nil {
		err = s.db.QueryRowContext(ctx, `SELECT COALESCE((SELECT made_at FROM deliveries WHERE webhook_id = ? ORDER BY made_at DESC LIMIT 1 OFFSET ?), 0)`, id, maxDeliveries).
			Scan(&before)
	}
	before = max(before, oldest.UnixMilli())
	if len(hooks) == 0 {
		before = math.MaxInt64
	}
	if err == nil {
		err = s.db.QueryRowContext(ctx, `SELECT COUNT(*) FROM deliveries WHERE webhook_id = ? AND made_at < ? AND due_at > 0`, id, before).
			Scan(&dropped)
	}
	if err == nil {
		_, err = s.db.ExecContext(ctx, `DELETE FROM deliveries WHERE webhook_id = ? AND made_at < ?`, id, before)
	}
	if err != nil || dropped == 0 || len(hooks) == 0 {
		return err
	}
	return s.editAsJob(ctx, hooks[0], func(h *hook) { h.Dropped += dropped })
}
