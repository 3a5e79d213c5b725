package cdnlogs

import (
	"context"
	"database/sql"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/outbound/cdn"
	"github.com/edgelink/edgelink/internal/plainjson"
	"github.com/edgelink/edgelink/internal/sqlscan"
	"github.com/edgelink/edgelink/internal/wire"
)

// coveredBy returns the time that a log line vouches for. While lines arrive, none are taken to be missing.
func coveredBy(lineTime time.Time) wire.Range {
	hour := lineTime.Truncate(time.Hour)
	return wire.Range{From: hour.Add(-time.Hour).UnixMilli(), To: hour.Add(2 * time.Hour).UnixMilli()}
}

// saveCoverage records, by domain, the times in Unix milliseconds for which a CDN has sent its logs.
func saveCoverage(ctx context.Context, d *db.DB, covered map[int64]wire.Ranges) error {
	err := d.Tx(ctx, func(ctx context.Context, tx *sql.Tx) error {
		for _, domain := range slices.Sorted(maps.Keys(covered)) {
			if err := extendCoverage(ctx, d, tx, domain, covered[domain]); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("record the time that a CDN's log covers: %w", err)
	}
	return nil
}

func extendCoverage(ctx context.Context, d *db.DB, tx *sql.Tx, domain int64, added wire.Ranges) error {
	// The upsert locks the domain's row, whether or not it exists.
	err := d.Upsert(ctx, tx, "cdn_logs (domain_id, logged)", [][]any{{domain, "[]"}}, "logged = logged")
	if err != nil {
		return err
	}
	covered, err := readCoverage(ctx, tx, domain)
	if err != nil {
		return err
	}
	for _, r := range added {
		covered = covered.Add(r)
	}
	encoded := string(plainjson.Encode(covered))
	_, err = tx.ExecContext(ctx, `UPDATE cdn_logs SET logged = ? WHERE domain_id = ?`, encoded, domain)
	return err
}

func readCoverage(ctx context.Context, q sqlscan.Querier, domain int64) (covered wire.Ranges, err error) {
	row := q.QueryRowContext(ctx, `SELECT (SELECT logged FROM cdn_logs WHERE domain_id = ?)`, domain)
	err = row.Scan(sqlscan.JSON(&covered))
	return covered, err
}

// HasGap reports whether a range has a time in which a domain's CDN may have answered from its cache, and for which
// the CDN has sent no log.
func HasGap(ctx context.Context, q sqlscan.Querier, domain int64, c cdn.CacheState, within wire.Range) (bool, error) {
	covered, err := readCoverage(ctx, q, domain)
	if err != nil {
		return false, fmt.Errorf("read which of a CDN's logs have come: %w", err)
	}
	return slices.ContainsFunc(c.Periods, func(cached wire.Range) bool {
		from := max(cached.From, within.From)
		to := min(cached.To, within.To, time.Now().UnixMilli()+1)
		return from < to && covered.FirstUncovered(from) < to
	}), nil
}
