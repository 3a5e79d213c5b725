package webhooks

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/jobs/quarantine"
	"github.com/edgelink/edgelink/controlplane/internal/jobs/retry"
	"github.com/edgelink/edgelink/controlplane/internal/outbound"
	"github.com/edgelink/edgelink/internal/problem"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

const (
	timeout       = 15 * time.Second
	maxReplyBytes = 4 << 10
	// maxWorkers is how many webhooks are delivered to at a time. Each gives way to the others after maxTurn.
	maxWorkers = 32
	maxTurn    = 10 * time.Second
)

// retrySchedule has the waits between the attempts of one delivery, which add up to about three days.
var retrySchedule = retry.Limited(
	5*time.Second,
	5*time.Minute,
	30*time.Minute,
	2*time.Hour,
	5*time.Hour,
	10*time.Hour,
	14*time.Hour,
	20*time.Hour,
	24*time.Hour,
)

var errGone = problem.Errorf("it answers with status 410, so the webhook is disabled")

// retryQueue returns the retry queue of the deliveries, which is partitioned by webhook.
func (s *Store) retryQueue() retry.Queue {
	return retry.Queue{
		Due:        s.dueWorkers,
		Isolate:    s.isolate,
		MaxWorkers: maxWorkers,
		PollEvery:  500 * time.Millisecond,
		Wake:       s.due,
	}
}

// dueWorkers returns a worker for each webhook that has due deliveries. A worker has no backoff and stops at its first
// failure, because each delivery has its own retry time.
func (s *Store) dueWorkers(ctx context.Context) (map[int64]retry.Worker, error) {
	const query = `SELECT id, body FROM webhooks w WHERE EXISTS
		(SELECT 1 FROM deliveries d WHERE d.webhook_id = w.id AND d.due_at BETWEEN 1 AND ?)`
	rows, err := sqlscan.Select(ctx, s.db, hookRowColumns, query, time.Now().UnixMilli())
	if err != nil {
		return nil, err
	}
	hooks, _ := decodeHooks(rows) // The job that queues events quarantines the damaged webhooks.
	workers := map[int64]retry.Worker{}
	for _, h := range hooks {
		attempt := func(ctx context.Context) (retry.Result, error) { return s.attempt(ctx, h) }
		workers[h.ID] = retry.Worker{Attempt: attempt, MaxTurn: maxTurn}
	}
	return workers, nil
}

// attempt makes one request with a webhook's next due deliveries, in the order of their events.
func (s *Store) attempt(ctx context.Context, h hook) (retry.Result, error) {
	drained := retry.Result{Status: retry.Drained}
	if h.Disabled {
		return drained, nil
	}
	format := formats[h.Format]
	clauses := s.db.UseIndex("deliveries_by_due") +
		` WHERE webhook_id = ? AND due_at BETWEEN 1 AND ? ORDER BY due_at, event_id LIMIT ?`
	due, err := readDeliveries(ctx, s.db, clauses, h.ID, time.Now().UnixMilli(), format.maxEvents)
	if quarantine.IsPoison(err) {
		return drained, s.keepDamagedDeliveries(ctx, h)
	}
	if err != nil || len(due) == 0 {
		return drained, err
	}

	var events []Event
	for _, d := range due {
		events = append(events, d.Event)
	}
	failure := s.send(ctx, h, events)
	if err := s.recordAttempt(ctx, h, due, failure); err != nil {
		return retry.Result{}, err
	}
	switch {
	case errors.Is(failure, errGone):
		return drained, s.editAsJob(ctx, h, func(h *hook) { h.Disabled = true })
	case failure != nil:
		return retry.Result{Status: retry.Failed, Pause: format.pause}, nil
	}
	return retry.Result{Status: retry.Succeeded, Pause: format.pause}, nil
}

// editAsJob edits a webhook on behalf of a background job. A webhook that has been removed meanwhile is no error.
func (s *Store) editAsJob(ctx context.Context, h hook, change func(*hook)) error {
	err := s.edit(ctx, accounts.SystemActor("webhooks"), h.ID, func(h *hook) error {
		change(h)
		return nil
	})
	if problem.Code(err) != "" {
		return nil
	}
	return err
}

// send posts events to a webhook in one request. It returns nil if the receiver has accepted them.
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
	// The status has arrived, so a body that is cut short does not fail the delivery by itself.
	reply, _ := io.ReadAll(io.LimitReader(res.Body, maxReplyBytes))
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

// recordAttempt stores the outcome of a request in its deliveries. A delivery that has succeeded, or that the schedule
// has given up, gets a due_at of zero.
func (s *Store) recordAttempt(ctx context.Context, h hook, deliveries []Delivery, failure error) error {
	const update = `UPDATE deliveries SET due_at = ?, attempts = attempts + 1, failure = ?
		WHERE webhook_id = ? AND event_id = ?`
	for _, d := range deliveries {
		var dueAt int64
		var reason string
		if failure != nil {
			reason = fmt.Sprintf("%.300s", failure)
			if wait, again := retrySchedule.Wait(d.Attempts + 1); again {
				dueAt = time.Now().Add(wait).UnixMilli()
			}
		}
		if _, err := s.db.ExecContext(ctx, update, dueAt, reason, h.ID, d.Event.ID); err != nil {
			return fmt.Errorf("record the attempt of a delivery: %w", err)
		}
	}
	return nil
}
