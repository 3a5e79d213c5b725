package stats

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/analytics/clicks"
	"github.com/edgelink/edgelink/controlplane/internal/analytics/rollup"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/packed"
)

// A Report is the statistics of a subject over a time.
type Report struct {
	From     time.Time       `json:"from"`
	To       time.Time       `json:"to" doc:"The first moment that is left out."`
	TimeZone string          `json:"time_zone"`
	Interval rollup.Interval `json:"interval" enum:"minute,hour,day,month"`
	rollup.Count
	Earlier    int64                     `json:"earlier_clicks,omitempty" doc:"Those that a link had before it was imported. They have no time, and are not in clicks."`
	Visitors   int64                     `json:"visitors" doc:"Different people, within 2%."`
	Series     []Point                   `json:"series" nullable:"false"`
	Breakdowns map[string][]rollup.Share `json:"breakdowns" doc:"By country, region, city, referrer, device, os, browser, app, channel and edge, and for a link by target. Each adds up to clicks."`
	BotKinds   map[string]int64          `json:"bot_kinds" doc:"Adds up to bots."`
	Estimated  bool                      `json:"estimated" doc:"The time cuts through a stored period, whose part of the visitors and breakdowns is then estimated."`
	Recounting bool                      `json:"recounting" doc:"The tag's links have changed, and their earlier clicks are still being moved."`
	Partial    bool                      `json:"partial" doc:"A CDN may have answered clicks in this time that are not counted, as it has sent no logs for it."`
	Incomplete bool                      `json:"incomplete" doc:"Some stored statistics of this time are damaged, and are left out."`
}

// Report answers a question, with at most limit values in each breakdown.
func (s *Reporter) Report(ctx context.Context, actor accounts.Actor, q Query, limit int) (Report, error) {
	r, _, err := s.Overview(ctx, actor, q, limit, 0)
	return r, err
}

// Overview is [Store.Report] and [Store.Top] from one reading of the tallies.
func (s *Reporter) Overview(
	ctx context.Context,
	actor accounts.Actor,
	q Query,
	limit, top int,
) (r Report, standings []RankedLink, err error) {
	err = s.look(ctx, actor, q, func(ctx context.Context, v *view) error {
		sum, err := v.sum(ctx, v.frame.Span)
		if err == nil && top > 0 {
			standings, err = v.standings(ctx, sum, top)
		}
		if err == nil {
			r, err = v.report(ctx, sum, limit)
		}
		return err
	})
	if err == nil && top > 0 {
		standings, err = s.rank(ctx, actor, standings, top)
	}
	return r, standings, err
}

func (v *view) report(ctx context.Context, sum *rollup.Rollup, limit int) (r Report, err error) {
	if r.Series, err = v.frame.points(sum.Series); err != nil {
		return Report{}, err
	}
	f := v.frame
	r.From = f.From.In(f.zone)
	r.To = max(f.From, f.To).In(f.zone)
	r.TimeZone = f.zone.String()
	r.Interval = f.interval
	r.Count = sum.Series.Total()
	r.Visitors = sum.Visitors()
	r.Estimated = v.estimated
	r.Breakdowns = map[string][]rollup.Share{}
	r.BotKinds = map[string]int64{}
	for _, d := range rollup.Breakdowns {
		if d != rollup.Target || v.scope.Link != 0 {
			r.Breakdowns[d.String()] = sum.Shares(d, limit)
		}
	}
	for _, kind := range sum.Shares(rollup.BotKind, rollup.MaxValues) {
		r.BotKinds[kind.Value] = kind.Count
	}
	if r.Partial, err = v.partial(ctx); err != nil {
		return Report{}, err
	}
	if r.Incomplete, err = v.incomplete(ctx); err != nil {
		return Report{}, err
	}
	if v.scope.Tag != "" && len(v.scope.OtherTags) == 0 {
		r.Recounting, err = isStale(ctx, v.tx, v.scope.Scope)
	} else if id := v.scope.Link; id != 0 {
		var totals Totals
		totals, err = ReadTotals(ctx, v.tx, []int64{id})
		r.Earlier = totals[id].Earlier
	}
	return r, err
}

// A view reads a scope's clicks as they stood at one moment, so that a click
// that is being tallied is seen once.
type view struct {
	*Reporter
	tx    *sql.Tx
	book  *rollup.Interner
	scope clicks.Selection
	frame frame

	// What sum has found on its way: a cut tally, and each link's parked clicks.
	estimated bool
	fresh     map[int64]rollup.Series
	// linkShelves has the links whose own tallies sum has read, for a scope of several tags.
	linkShelves map[string]int64
	// damaged has the tallies that sum has left out, and damagedParked is true if it has left out a parked batch.
	damaged       damagedRows
	damagedParked bool
}

func (s *Reporter) look(
	ctx context.Context,
	actor accounts.Actor,
	q Query,
	fn func(context.Context, *view) error,
) error {
	select {
	case s.reporting <- struct{}{}:
		defer func() { <-s.reporting }()
	case <-ctx.Done():
		return fmt.Errorf("wait for other reports: %w", ctx.Err())
	}
	// What is asked about may be too new for a replica.
	scope, err := q.Resolve(ctx, s.db, actor)
	if err != nil {
		return err
	}
	var zone *time.Location
	if q.TimeZone != "" {
		zone, err = link.ParseZone(q.TimeZone)
	} else {
		zone, err = accounts.Zone(ctx, s.db, scope.Workspace)
	}
	if err != nil {
		return err
	}
	frame, err := q.frame(time.Now(), zone, s.retention)
	if err != nil {
		return err
	}
	var v *view
	err = s.db.Recent(ctx, func(ctx context.Context, tx *sql.Tx) error {
		v = &view{
			Reporter: s,
			tx:       tx,
			book:     rollup.NewInterner(),
			scope:    scope,
			frame:    frame,
			fresh:    map[int64]rollup.Series{},
		}
		return fn(ctx, v)
	})
	if errors.Is(err, packed.ErrNewer) {
		return clicks.ErrUpgradeNeeded
	}
	if err == nil && len(v.damaged) > 0 {
		// No job may ever read these tallies. If this fails, the next report notes them.
		_ = s.db.Tx(ctx, func(ctx context.Context, tx *sql.Tx) error { return v.damaged.keep(ctx, s.db, tx) })
	}
	return err
}

// overlapping is the condition for the tallies that reach into a span. None is
// longer than a month, which lets the key narrow them down.
func overlapping(span rollup.Span) (condition string, args []any) {
	const longest rollup.Minute = 32 * 24 * 60
	return ` AND starts > ? AND starts < ? AND ends > ?`, []any{span.From - longest, span.To, span.From}
}

// sum returns the scope's clicks in a span.
func (v *view) sum(ctx context.Context, span rollup.Span) (*rollup.Rollup, error) {
	sum := v.book.New()
	err := v.scanScope(ctx, span, sum, func(r row) error {
		if r.Grain == rollup.Months && r.Span != rollup.ByMonth.Around(r.From, v.frame.zone) {
			v.estimated = true // its days are those of another zone
		}
		if span.Covers(r.Span) {
			_, err := v.damaged.absorb(sum, r)
			return err
		}
		part := v.book.New()
		if absorbed, err := v.damaged.absorb(part, r); !absorbed {
			return err
		}
		v.estimated = part.Clip(span) || v.estimated
		sum.Merge(part)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return sum, v.addParked(ctx, sum, span)
}

func (v *view) addParked(ctx context.Context, sum *rollup.Rollup, span rollup.Span) error {
	sieve := v.catalog.NewFilter(v.tx, v.scope)
	for b, err := range v.parking.all(ctx, v.tx) {
		if errors.Is(err, packed.ErrDamaged) {
			v.damagedParked = true
			continue
		}
		if err != nil {
			return err
		}
		picked, err := sieve.Match(ctx, b.ClickBatch)
		if err != nil {
			return err
		}
		page := v.book.Prepare(b.ClickBatch)
		for _, i := range picked {
			c := &b.Clicks[i]
			id := b.Links[c.Link].ID
			minute := b.minute(c)
			if v.fresh[id] == nil {
				v.fresh[id] = rollup.Series{}
			}
			v.fresh[id].Add(minute, rollup.CountOf(c))
			if span.Has(minute) {
				sum.Add(page, c, minute)
			}
		}
	}
	for id, series := range v.fresh {
		sum.AttributeToLink(id, series.Within(span).Clicks)
	}
	return nil
}
