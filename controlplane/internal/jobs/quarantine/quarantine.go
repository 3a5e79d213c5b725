// Package quarantine is where background work sets aside the items that it fails on, so that one bad item stops no
// queue. It is the dead-letter queue: an item that may yet succeed is postponed, and one
// that never can is kept for the operator. Each is counted, and logged once.
package quarantine

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/jobs/retry"
	"github.com/edgelink/edgelink/internal/loop"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

const (
	firstWait      = time.Second
	maxReasonBytes = 8 << 10
	allColumns     = "quarantine (queue, item, failed_at, failures, retry_at, logged, reason, data)"
)

// A Queue names one kind of item. Each item is identified by a key of up to 400 bytes.
type Queue struct {
	Name string
	// MaxWait caps the backoff of a postponed item, which starts at a second and doubles with each failure.
	MaxWait time.Duration
}

// ChangeLog holds the parts of the change log that one of its readers has skipped.
var ChangeLog = Queue{Name: "change log"}

func reasonOf(cause error) string {
	text := cause.Error()
	return strings.ToValidUTF8(text[:min(len(text), maxReasonBytes)], "")
}

// KeepIn stores an item that can never succeed, in the transaction that takes it out of its queue. The data is nil
// for an item that stays stored elsewhere. A second call for an item changes nothing.
func (q Queue) KeepIn(ctx context.Context, d *db.DB, tx *sql.Tx, item string, cause error, data []byte) error {
	var stored any = data
	if len(data) == 0 {
		stored = "" // The drivers would take nil for NULL.
	}
	row := []any{q.Name, item, time.Now().UnixMilli(), 1, 0, false, reasonOf(cause), stored}
	return d.Upsert(ctx, tx, allColumns, [][]any{row}, "failures = failures")
}

// Keep is [Queue.KeepIn] in a transaction of its own.
func (q Queue) Keep(ctx context.Context, d *db.DB, item string, cause error, data []byte) error {
	return d.Tx(ctx, func(ctx context.Context, tx *sql.Tx) error { return q.KeepIn(ctx, d, tx, item, cause, data) })
}

// Kept returns the keys of the kept items that begin with a prefix.
func (q Queue) Kept(ctx context.Context, from sqlscan.Querier, prefix string) ([]string, error) {
	const lastRune = "\U0010FFFF"
	items, err := sqlscan.Select(ctx, from, sqlscan.One[string],
		`SELECT item FROM quarantine WHERE queue = ? AND item BETWEEN ? AND ? AND retry_at = 0`,
		q.Name, prefix, prefix+lastRune)
	if err != nil {
		return nil, fmt.Errorf("read the quarantine: %w", err)
	}
	return items, nil
}

// Postpone records a failure of an item that stays in its queue, and returns when to retry the item.
func (q Queue) Postpone(ctx context.Context, d *db.DB, item string, cause error) (retryAt time.Time, _ error) {
	err := d.Tx(ctx, func(ctx context.Context, tx *sql.Tx) error {
		var failures int
		err := tx.QueryRowContext(ctx, `SELECT failures FROM quarantine WHERE queue = ? AND item = ?`, q.Name, item).
			Scan(&failures)
		if err != nil && !errors.Is(err, sql.ErrNoRows) {
			return err
		}
		now := time.Now()
		wait, _ := retry.Exponential(firstWait, q.MaxWait).Wait(failures + 1) // This schedule never gives up.
		retryAt = now.Add(wait)
		row := []any{q.Name, item, now.UnixMilli(), failures + 1, retryAt.UnixMilli(), false, reasonOf(cause), ""}
		return d.Upsert(ctx, tx, allColumns, [][]any{row},
			"failures = new.failures, retry_at = new.retry_at, reason = new.reason")
	})
	if err != nil {
		return time.Time{}, fmt.Errorf("postpone an item that has failed (%s): %w", reasonOf(cause), err)
	}
	return retryAt, nil
}

// Postponed returns when each postponed item is due again.
func (q Queue) Postponed(ctx context.Context, from sqlscan.Querier) (map[string]time.Time, error) {
	type row struct {
		item    string
		retryAt time.Time
	}
	due := map[string]time.Time{}
	columns := func(r *row) []any { return []any{&r.item, sqlscan.Time(&r.retryAt)} }
	collect := func(r row) error {
		due[r.item] = r.retryAt
		return nil
	}
	err := sqlscan.Each(ctx, from, columns, collect,
		`SELECT item, retry_at FROM quarantine WHERE queue = ? AND retry_at > 0`, q.Name)
	if err != nil {
		return nil, fmt.Errorf("read the quarantine: %w", err)
	}
	return due, nil
}

// Release forgets the failures of items that have succeeded.
func (q Queue) Release(ctx context.Context, d *db.DB, items ...string) error {
	for some := range slices.Chunk(items, db.MaxIn) {
		list, args := db.In(some)
		_, err := d.ExecContext(ctx, `DELETE FROM quarantine WHERE item IN `+list+` AND queue = ? AND retry_at > 0`,
			append(args, q.Name)...)
		if err != nil {
			return fmt.Errorf("release items from the quarantine: %w", err)
		}
	}
	return nil
}

// Try processes one item unless it is postponed, and postpones it if the work fails or panics. The returned error
// is not the item's: it means that the database has failed or ctx has ended, so no other item would succeed.
func (q Queue) Try(ctx context.Context, d *db.DB, item string, work func() error) (done bool, _ error) {
	var retryAt time.Time
	err := d.QueryRowContext(ctx, `SELECT retry_at FROM quarantine WHERE queue = ? AND item = ?`, q.Name, item).
		Scan(sqlscan.Time(&retryAt))
	if err != nil && !errors.Is(err, sql.ErrNoRows) {
		return false, fmt.Errorf("read the quarantine: %w", err)
	}
	if q.Waits(retryAt) {
		return false, nil
	}
	if cause := loop.Recover(work); cause != nil {
		_, err := q.Postpone(ctx, d, item, cause)
		return false, err
	}
	if retryAt.IsZero() {
		return true, nil
	}
	return true, q.Release(ctx, d, item)
}

// Waits reports whether an item's retry time is still in the future. A time beyond MaxWait was set by a clock
// that was ahead, and is ignored.
func (q Queue) Waits(retryAt time.Time) bool {
	wait := time.Until(retryAt)
	return wait > 0 && wait <= q.MaxWait
}
