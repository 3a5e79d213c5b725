package staging

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/analytics/rollup"
	"github.com/edgelink/edgelink/controlplane/internal/jobs/quarantine"
	"github.com/edgelink/edgelink/internal/packed"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

var badBatches = quarantine.Queue{Name: "parked clicks", MaxWait: time.Minute}

func (id BatchID) quarantineKey() string {
	return fmt.Sprintf("%d\t%s\t%d", id.StagedAt, id.Log, id.FirstOffset)
}

// Oldest returns the oldest batches, until they reach a number of clicks or of distinct links. It also reports
// whether more batches are staged. It skips the batches that are postponed, moves damaged ones to the quarantine,
// and postpones those of a newer format.
func (s *Store) Oldest(ctx context.Context, clickLimit, linkLimit int) (batches []Batch, more bool, _ error) {
	postponed, err := badBatches.Postponed(ctx, s.db)
	if err != nil {
		return nil, false, err
	}
	clickCount := 0
	linkIDs := map[int64]bool{}
	for batch, err := range s.All(ctx, s.db) {
		switch {
		case clickCount >= clickLimit || len(linkIDs) >= linkLimit:
			return batches, true, nil
		case badBatches.Waits(postponed[batch.ID.quarantineKey()]):
			continue
		case errors.Is(err, packed.ErrDamaged):
			err = s.moveToQuarantine(ctx, batch, err)
		case errors.Is(err, packed.ErrNewer):
			err = s.Postpone(ctx, batch, err)
		case err == nil:
			batches = append(batches, batch)
			clickCount += len(batch.Clicks)
			for _, l := range batch.Links {
				linkIDs[l.ID] = true
			}
		}
		if err != nil {
			return nil, false, err
		}
	}
	return batches, false, nil
}

// Postpone makes [Store.Oldest] skip a batch for a while. The batch stays staged.
func (s *Store) Postpone(ctx context.Context, batch Batch, cause error) error {
	_, err := badBatches.Postpone(ctx, s.db, batch.ID.quarantineKey(), cause)
	return err
}

// moveToQuarantine takes a batch that cannot be decoded out of staging. Its clicks stay in the link totals.
func (s *Store) moveToQuarantine(ctx context.Context, batch Batch, cause error) error {
	return s.db.Tx(ctx, func(ctx context.Context, tx *sql.Tx) error {
		data, err := readEncoded(ctx, tx, batch.ID)
		if err != nil {
			return err
		}
		if err := badBatches.KeepIn(ctx, s.db, tx, batch.ID.quarantineKey(), cause, data); err != nil {
			return err
		}
		return s.Remove(ctx, tx, []Batch{batch})
	})
}

// HasQuarantined reports whether the quarantine holds a batch that was staged within a span. The time of staging is
// all that is known of a damaged batch.
func HasQuarantined(ctx context.Context, q sqlscan.Querier, span rollup.Span) (bool, error) {
	keys, err := badBatches.Kept(ctx, q, "")
	if err != nil {
		return false, err
	}
	for _, key := range keys {
		var stagedAt int64
		_, err := fmt.Sscan(key, &stagedAt)
		if err == nil && span.Has(rollup.MinuteOf(time.UnixMilli(stagedAt))) {
			return true, nil
		}
	}
	return false, nil
}
