package webhooks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/jobs"
	"github.com/edgelink/edgelink/controlplane/internal/jobs/quarantine"
	"github.com/edgelink/edgelink/controlplane/internal/outbound"
	"github.com/edgelink/edgelink/internal/loop"
	"github.com/edgelink/edgelink/internal/problem"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

const (
	timeout       = 15 * time.Second
	maxReplyBytes = 4 << 10
	// atOnce is how many webhooks are served at a time, each for a turn at most.
	atOnce = 32
	turn   = 10 * time.Second
)

// retries is the waits between attempts, which come to three days.
var retries = []time.Duration{
	5 * time.Second,
	5 * time.Minute,
	30 * time.Minute,
	2 * time.Hour,
	5 * time.Hour,
	10 * time.Hour,
	14 * time.Hour,
	20 * time.Hour,
	24 * time.Hour,
}

var errGone = problem.Errorf("it answers with status 410, so the webhook is disabled")

// deliverAll serves each webhook by itself, so that a slow one delays no other. It ends
// only with ctx, or when the database fails.
func (s *Store) deliverAll(ctx context.Context) error {
	all, ctx := errgroup.WithContext(ctx)
	all.SetLimit(atOnce)
	var busy sync.Map
	for ok := true; ok; ok = jobs.Await(ctx, 500*time.Millisecond, s.due) {
		rows, err := sqlscan.Select(ctx, s.db, hookRowColumns, `SELECT id, body FROM webhooks w WHERE EXISTS
			(SELECT 1 FROM deliveries d WHERE d.webhook_id = w.id AND d.due_at BETWEEN 1 AND ?)`, time.Now().UnixMilli())
		if err != nil {
			return cmp.Or(all.Wait(), err)
		}
		hooks, _ := decodeHooks(rows) // The job that queues events notes the damaged ones.
		for _, h := range hooks {
			if _, taken := busy.LoadOrStore(h.ID, true); !taken {
				all.Go(func() error {
					defer busy.Delete(h.ID)
					return s.try(ctx, h.ID, func() error { return s.serve(ctx, h) })
				})
			}
		}
	}
	return all.Wait()
}

// serve delivers in the order of the events, up to the first failure.
func (s *Store) serve(ctx context.Context, h hook) error {
	format := formats[h.Format]
	for end := time.Now().Add(turn); !h.Disabled && time.Now().Before(end); {
		due, err := readDeliveries(
			ctx,
			s.db,
			s.db.Using(
				"deliveries_by_due",
			)+` WHERE webhook_id = ? AND due_at BETWEEN 1 AND ? ORDER BY due_at, event_id LIMIT ?`,
			h.ID,
			time.Now().UnixMilli(),
			format.maxEvents,
		)
		if quarantine.IsPoison(err) {
			return s.keepDamagedDeliveries(ctx, h)
		}
		if len(due) == 0 {
			return err
		}
		var events []Event
		for _, d := range due {
			events = append(events, d.Event)
		}
		failure := s.send(ctx, h, events)
		if err := s.noteAttempt(ctx, h, due, failure); err != nil {
			return err
		}
		if errors.Is(failure, errGone) {
			return s.editAsJob(ctx, h, func(h *hook) { h.Disabled = true })
		}
		if !loop.Sleep(ctx, format.pause) || failure != nil {
			break
		}
	}
	return nil
}

// editAsJob is an edit by the job, for which a webhook that is gone is no error.
func (s *Store) editAsJob(ctx context.Context, h hook, change func(*hook)) error {
	err := s.edit(ctx, accounts.SystemActor("webhooks"), h.ID, func(h *hook) error { change(h); return nil })
	if problem.Code(err) != "" {
		return nil
	}
	return err
}

func (s *Store) send(ctx context.Context, h hook, events []Event) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	format := formats[h.Format]
	r, err := format.request(h, events)
	if err != nil {
		return err
	}
	res, err := outbound.Do(ctx, s.client, http.MethodPost, r.url, r.header, r.body)
	if err != nil {
		return err
	}
	defer res.Body.Close()
	reply, _ := io.ReadAll(io.LimitReader(res.Body, maxReplyBytes)) // the status has come
	switch {
	case res.StatusCode == http.StatusGone:
		return errGone
	case res.StatusCode/100 != 2:
		return problem.Errorf("it answers with status %d", res.StatusCode)
	case format.replyError != nil:
		return format.replyError(reply)
	}
	return nil
}

func (s *Store) noteAttempt(ctx context.Context, h hook, tried []Delivery, failure error) error {
	for _, d := range tried {
		var due int64
		var reason string
		if failure != nil {
			reason = fmt.Sprintf("%.300s", failure)
		}
		if failure != nil && d.Attempts < len(retries) {
			due = time.Now().Add(retries[d.Attempts]).UnixMilli()
		}
		_, err := s.db.ExecContext(
			ctx,
			`UPDATE deliveries SET due_at = ?, attempts = attempts + 1, failure = ? WHERE webhook_id = ? AND event_id = ?`,
			due,
			reason,
			h.ID,
			d.Event.ID,
		)
		if err != nil {
			return fmt.Errorf("note a delivery: %w", err)
		}
	}
	return nil
}
