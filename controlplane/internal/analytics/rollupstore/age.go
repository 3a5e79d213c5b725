package rollupstore

import (
	"context"
	"database/sql"
	"fmt"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/analytics/rollup"
	"github.com/edgelink/edgelink/controlplane/internal/db"
)

// age downsamples one chunk of the rollups that are past their retention: quarters of an hour into days, or, when no
// quarters are due, days into months.
func (s *Store) age(ctx context.Context) (more bool, err error) {
	err = s.withLock(ctx, func(ctx context.Context, tx *sql.Tx, _ int64) error {
		locator := s.newLocator(tx)
		for _, grain := range []rollup.Grain{rollup.Quarters, rollup.Days} {
			due, err := s.readDue(ctx, tx, grain, locator.now)
			if err != nil {
				return err
			}
			more = len(due) > 0
			if more {
				return s.downsample(ctx, tx, due, locator)
			}
		}
		return nil
	})
	return more, err
}

// readDue returns the oldest rollups of a grain that are past their retention.
func (s *Store) readDue(ctx context.Context, tx *sql.Tx, grain rollup.Grain, now time.Time) (due []Row, err error) {
	collect := func(r Row) error {
		due = append(due, r)
		return nil
	}
	clauses := s.db.UseIndex("tallies_by_age") + ` WHERE grain = ? AND ends <= ? ORDER BY ends LIMIT ?`
	err = scanRows(ctx, tx, collect, clauses, grain, s.retention.Cutoff(grain, now), db.MaxIn)
	return due, err
}

// downsample deletes rollups, and adds their clicks to the rollups of the next coarser grain.
func (s *Store) downsample(ctx context.Context, tx *sql.Tx, rows []Row, locator *periodLocator) error {
	coarser := newBuffer(rollup.NewInterner())
	keys := make([]rowKey, len(rows))
	var damaged DamagedRows
	for i, row := range rows {
		keys[i] = row.key()
		zone, err := locator.zone(ctx, row.scope.workspace)
		if err != nil {
			return err
		}
		decoded := coarser.interner.New()
		merged, err := damaged.MergeOrCollect(decoded, row)
		if err != nil {
			return fmt.Errorf("scope %q: %w", row.scope.name, err)
		}
		if !merged {
			continue
		}
		// A rollup is located by its middle, because a day may have been stored when the workspace had another zone.
		period, slot := (row.Grain + 1).Locate((row.From+row.To)/2, zone)
		decoded.Collapse(slot)
		coarser.at(rowKey{scope: row.scope, period: period}).Merge(decoded)
	}
	if err := damaged.Quarantine(ctx, s.db, tx); err != nil {
		return err
	}
	err := forEachChunk(keys, func(where string, args []any) error {
		_, err := tx.ExecContext(ctx, `DELETE FROM tallies `+where, args...)
		return err
	})
	if err != nil {
		return fmt.Errorf("delete aged rollups: %w", err)
	}
	return s.flush(ctx, tx, coarser)
}
