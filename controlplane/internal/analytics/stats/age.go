package stats

import (
	"context"
	"database/sql"
	"fmt"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/analytics/rollup"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

// age moves some tallies that are past their retention into coarser ones.
func (s *Reporter) age(ctx context.Context) (more bool, err error) {
	err = s.locked(ctx, func(ctx context.Context, tx *sql.Tx, _ int64) error {
		calendar := s.newCalendar(tx)
		for _, g := range []rollup.Grain{rollup.Quarters, rollup.Days} {
			var due []row
			err := scanRows(
				ctx,
				tx,
				func(r row) error { due = append(due, r); return nil },
				s.db.Using(
					"tallies_by_age",
				)+` WHERE grain = ? AND ends <= ? ORDER BY ends LIMIT ?`,
				g,
				s.retention.horizon(g, calendar.now),
				db.MaxIn,
			)
			if err != nil {
				return err
			}
			if more = len(due) > 0; more {
				return s.coarsen(ctx, tx, due, calendar)
			}
		}
		return nil
	})
	return more, err
}

func (s *Reporter) coarsen(ctx context.Context, tx *sql.Tx, rows []row, calendar *calendar) error {
	coarser := newPile(rollup.NewInterner())
	places := make([]place, len(rows))
	var damaged damagedRows
	for i, r := range rows {
		places[i] = r.place
		zone, err := calendar.zone(ctx, r.workspace)
		if err != nil {
			return err
		}
		t := coarser.book.New()
		absorbed, err := damaged.absorb(t, r)
		if err != nil {
			return fmt.Errorf("shelf %q: %w", r.name, err)
		}
		if !absorbed {
			continue
		}
		// By its middle, as a day may have been cut in another zone.
		period, slot := (r.Grain + 1).Locate((r.From+r.To)/2, zone)
		t.Collapse(slot)
		coarser.at(place{r.shelf, period}).Merge(t)
	}
	if err := damaged.keep(ctx, s.db, tx); err != nil {
		return err
	}
	err := inChunks(places, func(where string, args []any) error {
		_, err := tx.ExecContext(ctx, `DELETE FROM tallies `+where, args...)
		return err
	})
	if err != nil {
		return fmt.Errorf("delete aged tallies: %w", err)
	}
	return s.shelve(ctx, tx, coarser)
}

// A calendar places minutes by their age, and by their workspace's zone.
type calendar struct {
	db        sqlscan.Querier
	retention Retention
	now       time.Time
	zones     map[int64]*time.Location
	placed    map[[2]int64]placing
}

type placing struct {
	period rollup.Period
	slot   rollup.Minute
}

func (s *Reporter) newCalendar(q sqlscan.Querier) *calendar {
	return &calendar{
		db: q, retention: s.retention, now: s.clock.Now(),
		zones: map[int64]*time.Location{}, placed: map[[2]int64]placing{},
	}
}

func (c *calendar) zone(ctx context.Context, workspace int64) (_ *time.Location, err error) {
	if c.zones[workspace] == nil {
		c.zones[workspace], err = accounts.Zone(ctx, c.db, workspace)
	}
	return c.zones[workspace], err
}

// place returns the finest period that is still kept for a minute, and its slot.
func (c *calendar) place(ctx context.Context, workspace int64, m rollup.Minute) (rollup.Period, rollup.Minute, error) {
	key := [2]int64{workspace, int64(m)}
	p, ok := c.placed[key]
	if !ok {
		zone, err := c.zone(ctx, workspace)
		if err != nil {
			return p.period, 0, err
		}
		for g := rollup.Quarters; ; g++ {
			if p.period, p.slot = g.Locate(m, zone); g == rollup.Months || p.period.To > c.retention.horizon(g, c.now) {
				break
			}
		}
		c.placed[key] = p
	}
	return p.period, p.slot, nil
}
