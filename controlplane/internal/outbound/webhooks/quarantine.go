package webhooks

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"strconv"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/jobs/quarantine"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

var (
	badHooks      = quarantine.Queue{Name: "webhooks", MaxWait: time.Minute}
	badEvents     = quarantine.Queue{Name: "webhook events"}
	badDeliveries = quarantine.Queue{Name: "webhook deliveries"}
)

// A hookRow is a row of the table webhooks before its body is decoded. The body may be damaged.
type hookRow struct {
	id   int64
	body []byte
}

func hookRowColumns(h *hookRow) []any { return []any{&h.id, &h.body} }

// decodeHooks returns the webhooks that can be decoded, and the error of each damaged webhook by its id.
func decodeHooks(rows []hookRow) (hooks []hook, damaged map[int64]error) {
	damaged = map[int64]error{}
	for _, row := range rows {
		var h hook
		if err := json.Unmarshal(row.body, &h); err != nil {
			damaged[row.id] = fmt.Errorf("read a webhook: %w", err)
		} else {
			hooks = append(hooks, h)
		}
	}
	return hooks, damaged
}

// readableHooks returns all webhooks except the damaged ones, which it postpones in the quarantine.
func (s *Store) readableHooks(ctx context.Context) ([]hook, error) {
	rows, err := sqlscan.Select(ctx, s.db, hookRowColumns, `SELECT id, body FROM webhooks ORDER BY id`)
	if err != nil {
		return nil, fmt.Errorf("read webhooks: %w", err)
	}
	hooks, damaged := decodeHooks(rows)
	for id, cause := range damaged {
		if err := s.isolate(ctx, id, func() error { return cause }); err != nil {
			return nil, err
		}
	}
	return hooks, nil
}

// isolate does some work for one webhook. If the work fails, the webhook is postponed in the quarantine, so that the
// other webhooks go on.
func (s *Store) isolate(ctx context.Context, id int64, work func() error) error {
	_, err := badHooks.Try(ctx, s.db, strconv.FormatInt(id, 10), work)
	return err
}

// keepDamagedDeliveries looks at a webhook's next deliveries, and moves those whose event cannot be decoded to the
// quarantine.
func (s *Store) keepDamagedDeliveries(ctx context.Context, h hook) error {
	type stored struct {
		id    string
		event []byte
	}
	return s.db.Tx(ctx, func(ctx context.Context, tx *sql.Tx) error {
		next, err := sqlscan.Select(ctx, tx, func(d *stored) []any { return []any{&d.id, &d.event} },
			`SELECT event_id, event FROM deliveries WHERE webhook_id = ? AND due_at > 0
			ORDER BY due_at, event_id LIMIT ?`, h.ID, formats[h.Format].maxEvents)
		if err != nil {
			return err
		}
		for _, d := range next {
			cause := json.Unmarshal(d.event, new(Event))
			if cause == nil {
				continue
			}
			if err := badDeliveries.KeepIn(ctx, s.db, tx, fmt.Sprint(h.ID, "/", d.id), cause, d.event); err != nil {
				return err
			}
			_, err := tx.ExecContext(ctx, `DELETE FROM deliveries WHERE webhook_id = ? AND event_id = ?`, h.ID, d.id)
			if err != nil {
				return err
			}
		}
		return nil
	})
}
