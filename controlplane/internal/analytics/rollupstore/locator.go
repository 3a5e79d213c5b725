package rollupstore

import (
	"context"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/analytics/rollup"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

// A periodLocator finds the rollup that a minute belongs in, by the minute's age and its workspace's time zone.
// It caches its answers, and serves one transaction.
type periodLocator struct {
	db        sqlscan.Querier
	retention Retention
	now       time.Time
	zones     map[int64]*time.Location
	positions map[workspaceMinute]position
}

type workspaceMinute struct {
	workspace int64
	minute    rollup.Minute
}

// A position is a period, and the minute at which that period's series counts a click.
type position struct {
	period rollup.Period
	slot   rollup.Minute
}

func (s *Store) newLocator(q sqlscan.Querier) *periodLocator {
	return &periodLocator{
		db:        q,
		retention: s.retention,
		now:       s.now(),
		zones:     map[int64]*time.Location{},
		positions: map[workspaceMinute]position{},
	}
}

func (l *periodLocator) zone(ctx context.Context, workspace int64) (_ *time.Location, err error) {
	if l.zones[workspace] == nil {
		l.zones[workspace], err = accounts.Zone(ctx, l.db, workspace)
	}
	return l.zones[workspace], err
}

// locate returns a minute's position in the finest grain that is still kept for it.
func (l *periodLocator) locate(ctx context.Context, workspace int64, minute rollup.Minute) (position, error) {
	key := workspaceMinute{workspace: workspace, minute: minute}
	at, ok := l.positions[key]
	if ok {
		return at, nil
	}
	zone, err := l.zone(ctx, workspace)
	if err != nil {
		return position{}, err
	}
	for grain := rollup.Quarters; ; grain++ {
		at.period, at.slot = grain.Locate(minute, zone)
		if grain == rollup.Months || at.period.To > l.retention.Cutoff(grain, l.now) {
			break
		}
	}
	l.positions[key] = at
	return at, nil
}
