package stats

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/analytics/rollup"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/jobs/quarantine"
	"github.com/edgelink/edgelink/internal/packed"
)

var (
	badTallies  = quarantine.Queue{Name: "tallies"}
	badParked   = quarantine.Queue{Name: "parked clicks", MaxWait: time.Minute}
	badRecounts = quarantine.Queue{Name: "recounts", MaxWait: 5 * time.Minute}
)

// A damagedRow is a stored tally that cannot be read.
type damagedRow struct {
	row
	cause error
}

// damagedRows collects them while a query is open.
type damagedRows []damagedRow

// absorb adds a row to a tally, or notes it as damaged. A row of a newer format is an error.
func (d *damagedRows) absorb(into *rollup.Rollup, r row) (absorbed bool, _ error) {
	err := into.MergeStored(r.Stored)
	if errors.Is(err, packed.ErrDamaged) {
		*d = append(*d, damagedRow{r, err})
		return false, nil
	}
	return err == nil, err
}

// keep copies the rows to the quarantine. A key is the shelf, the period and a digest, with tabs between them.
func (d damagedRows) keep(ctx context.Context, database *db.DB, tx *sql.Tx) error {
	for _, r := range d {
		var data packed.Writer
		data.Bytes(r.Series)
		data.Bytes(r.Details)
		key := fmt.Sprintf("%s\t%d\t%d\t%x", r.name, r.From, r.To, db.Digest(data))
		if err := badTallies.KeepIn(ctx, database, tx, key, r.cause, data); err != nil {
			return err
		}
	}
	return nil
}

func (t ticket) key() string { return fmt.Sprintf("%d\t%s\t%d", t.at, t.log, t.first) }

// keepParked moves a parked batch that cannot be read to the quarantine. Its clicks stay in the totals.
func (s *Reporter) keepParked(ctx context.Context, p parked, cause error) error {
	return s.db.Tx(ctx, func(ctx context.Context, tx *sql.Tx) error {
		data, err := readParked(ctx, tx, p.ticket)
		if err != nil {
			return err
		}
		if err := badParked.KeepIn(ctx, s.db, tx, p.key(), cause, data); err != nil {
			return err
		}
		return s.parking.remove(ctx, tx, []parked{p})
	})
}

// incomplete reports whether clicks of the view's scope and time may be in data that is damaged.
func (v *view) incomplete(ctx context.Context) (bool, error) {
	if len(v.damaged) > 0 || v.damagedParked {
		return true, nil
	}
	prefix := shelfOf(v.scope.Scope).name + "\t"
	if v.linkShelves != nil {
		prefix = "l" // This begins the name of every link's shelf.
	}
	tallies, err := badTallies.Kept(ctx, v.tx, prefix)
	if err != nil {
		return false, err
	}
	for _, key := range tallies {
		name, period, _ := strings.Cut(key, "\t")
		if v.linkShelves != nil && v.linkShelves[name] == 0 {
			continue
		}
		var lost rollup.Span
		_, err := fmt.Sscan(period, &lost.From, &lost.To)
		if err == nil && lost.From < v.frame.To && lost.To > v.frame.From {
			return true, nil
		}
	}
	// Nothing is known of a damaged batch but when it was parked.
	batches, err := badParked.Kept(ctx, v.tx, "")
	if err != nil {
		return false, err
	}
	for _, key := range batches {
		var parkedAt int64
		if _, err := fmt.Sscan(key, &parkedAt); err == nil && v.frame.Has(rollup.MinuteOf(time.UnixMilli(parkedAt))) {
			return true, nil
		}
	}
	return false, nil
}
