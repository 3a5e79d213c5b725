package domains

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/jobs"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/loop"
	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/retrylog"
	"github.com/edgelink/edgelink/internal/sqlscan"
	"github.com/edgelink/edgelink/internal/wire"
)

const (
	// maxStoredCodes bounds a domain's missed codes. Beyond it, only the keptCodes with the most misses remain, and as
	// many of the most recent others, so that a link that has just broken can still rise to the top.
	maxStoredCodes = 1000
	keptCodes      = 400
	// maxQueuedReports bounds the edges' messages that wait to be stored. NATS drops a further one, and logs that.
	maxQueuedReports = 64
	// maxMissesPerReport is more than an edge can answer between two reports, and keeps the sums from overflowing.
	maxMissesPerReport = 1 << 30
)

// SubscribeToMisses listens for the edges' missed codes for as long as nc is open, and returns the worker that stores
// them. The control planes share the messages through a NATS queue group.
func (s *Store) SubscribeToMisses(nc *nats.Conn, log *slog.Logger) (func(context.Context), error) {
	queue := make(chan *nats.Msg, maxQueuedReports)
	if _, err := nc.ChanQueueSubscribe(wire.MissedCodesSubject, "control", queue); err != nil {
		return nil, fmt.Errorf("listen for missed codes: %w", err)
	}
	return func(ctx context.Context) {
		failures := retrylog.New(log, "store missed codes")
		loop.InBatches(ctx, queue, func(ctx context.Context, messages []*nats.Msg) {
			counts, decodeErr := addUpMisses(messages)
			storeErr := s.storeMisses(ctx, counts)
			failures.Record(ctx, errors.Join(decodeErr, storeErr))
		})
	}, nil
}

// addUpMisses returns the misses by domain and code. It skips what no edge would send.
func addUpMisses(messages []*nats.Msg) (counts map[int64]map[string]int64, lastErr error) {
	counts = map[int64]map[string]int64{}
	for _, message := range messages {
		var report wire.MissedCodes
		if err := json.Unmarshal(message.Data, &report); err != nil {
			lastErr = fmt.Errorf("decode an edge's message: %w", err)
			continue
		}
		for _, m := range report.Codes[:min(len(report.Codes), wire.MaxMissedCodes)] {
			if m.Misses < 1 || len(m.Code) > wire.MaxMissedCodeBytes || link.ValidateCode(m.Code) != nil {
				continue
			}
			if counts[m.Domain] == nil {
				counts[m.Domain] = map[string]int64{}
			}
			counts[m.Domain][m.Code] += min(m.Misses, maxMissesPerReport)
		}
	}
	return counts, lastErr
}

// storeMisses adds to the stored counts. It writes the rows in sorted order, so that control planes rarely deadlock.
func (s *Store) storeMisses(ctx context.Context, counts map[int64]map[string]int64) error {
	all, err := origin.ReadDomains(ctx, s.db)
	if err != nil {
		return err
	}
	now := time.Now().UnixMilli()
	return s.db.Tx(ctx, func(ctx context.Context, tx *sql.Tx) error {
		for _, d := range all {
			var rows [][]any
			for _, code := range slices.Sorted(maps.Keys(counts[d.ID])) {
				rows = append(rows, []any{d.ID, code, counts[d.ID][code], now, now, false})
			}
			if len(rows) == 0 {
				continue
			}
			const table = "missed_codes (domain_id, code, misses, first_missed_at, last_missed_at, dismissed)"
			const set = "misses = misses + new.misses, last_missed_at = new.last_missed_at"
			if err := s.db.Upsert(ctx, tx, table, rows, set); err != nil {
				return err
			}
			if err := trimMissedCodes(ctx, tx, d.ID); err != nil {
				return fmt.Errorf("trim missed codes: %w", err)
			}
		}
		return nil
	})
}

// trimMissedCodes enforces [maxStoredCodes].
func trimMissedCodes(ctx context.Context, tx *sql.Tx, domain int64) error {
	var stored int
	err := tx.QueryRowContext(ctx, `SELECT COUNT(*) FROM missed_codes WHERE domain_id = ?`, domain).Scan(&stored)
	if err != nil || stored <= maxStoredCodes {
		return err
	}
	type row struct {
		code       string
		lastMissed int64
	}
	columns := func(r *row) []any { return []any{&r.code, &r.lastMissed} }
	const query = `SELECT code, last_missed_at FROM missed_codes WHERE domain_id = ?
		ORDER BY misses DESC, code LIMIT ? OFFSET ?`
	others, err := sqlscan.Select(ctx, tx, columns, query, domain, stored, keptCodes)
	if err != nil {
		return err
	}
	slices.SortStableFunc(others, func(a, b row) int { return cmp.Compare(b.lastMissed, a.lastMissed) })
	var evicted []string
	for _, r := range others[min(len(others), keptCodes):] {
		evicted = append(evicted, r.code)
	}
	for some := range slices.Chunk(evicted, db.MaxIn) {
		list, args := db.In(some)
		statement := `DELETE FROM missed_codes WHERE code IN ` + list + ` AND domain_id = ?`
		if _, err := tx.ExecContext(ctx, statement, append(args, domain)...); err != nil {
			return err
		}
	}
	return nil
}

// ExpireMissesJob returns the job that deletes the codes that nobody misses any more, and those of removed domains.
func (s *Store) ExpireMissesJob() jobs.Job {
	return jobs.Job{Name: "expire missed codes", Every: time.Hour, Do: func(ctx context.Context) error {
		const expire = `DELETE FROM missed_codes WHERE last_missed_at <= ? OR domain_id NOT IN (SELECT id FROM domains)`
		_, err := s.db.ExecContext(ctx, expire, time.Now().Add(-keepMissedCode).UnixMilli())
		return err
	}}
}
