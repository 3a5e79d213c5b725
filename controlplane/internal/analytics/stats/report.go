package stats

import (
	"context"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/analytics/cdnlogs"
	"github.com/edgelink/edgelink/controlplane/internal/analytics/linktotals"
	"github.com/edgelink/edgelink/controlplane/internal/analytics/rollup"
	"github.com/edgelink/edgelink/controlplane/internal/analytics/rollupstore"
	"github.com/edgelink/edgelink/controlplane/internal/analytics/staging"
	"github.com/edgelink/edgelink/controlplane/internal/outbound/cdn"
	"github.com/edgelink/edgelink/internal/sqlscan"
	"github.com/edgelink/edgelink/internal/wire"
)

// A Report is the statistics of a subject over a period.
type Report struct {
	From     time.Time       `json:"from"`
	To       time.Time       `json:"to" doc:"The first moment that the report leaves out."`
	TimeZone string          `json:"time_zone"`
	Interval rollup.Interval `json:"interval" enum:"minute,hour,day,month"`
	rollup.Count
	Earlier    int64                     `json:"earlier_clicks,omitempty" doc:"The clicks that a link had before it was imported. They have no time, and are not included in clicks."`
	Visitors   int64                     `json:"visitors" doc:"The number of different people, to within 2%."`
	Series     []Point                   `json:"series" nullable:"false"`
	Breakdowns map[string][]rollup.Share `json:"breakdowns"`
	BotKinds   map[string]int64          `json:"bot_kinds" doc:"The redirects of bots, by kind of bot. They add up to bots."`
	Estimated  bool                      `json:"estimated" doc:"The period cuts through a stored rollup, so that rollup's part of the visitors and breakdowns is estimated."`
	Recounting bool                      `json:"recounting" doc:"The tag's links have changed, and their earlier clicks are still being recounted."`
	Partial    bool                      `json:"partial" doc:"A CDN has sent no logs for some of this period, so clicks that it answered from its cache may be missing."`
	Incomplete bool                      `json:"incomplete" doc:"Some stored statistics of this period are damaged, and are left out."`
}

// Report answers a query, with at most limit values in each breakdown.
func (s *Reporter) Report(ctx context.Context, actor accounts.Actor, q Query, limit int) (Report, error) {
	r, _, err := s.Overview(ctx, actor, q, limit, 0)
	return r, err
}

// Overview returns the results of [Reporter.Report] and [Reporter.Top] from one reading of the rollups.
func (s *Reporter) Overview(
	ctx context.Context,
	actor accounts.Actor,
	q Query,
	limit, top int,
) (r Report, ranked []RankedLink, err error) {
	err = s.withSnapshot(ctx, actor, q, func(ctx context.Context, snap *snapshot) error {
		sum, err := snap.sum(ctx, snap.window.Span)
		if err != nil {
			return err
		}
		if top > 0 {
			ranked, err = snap.topCandidates(ctx, sum, top)
			if err != nil {
				return err
			}
		}
		r, err = snap.report(ctx, sum, limit)
		return err
	})
	if err == nil && top > 0 {
		ranked, err = s.rank(ctx, actor, ranked, top)
	}
	return r, ranked, err
}

func (s *snapshot) report(ctx context.Context, sum *rollup.Rollup, limit int) (Report, error) {
	// The points come first, because they may change the window's start and interval.
	points, err := s.window.points(sum.Series)
	if err != nil {
		return Report{}, err
	}
	w := s.window
	r := Report{
		From:       w.From.In(w.zone),
		To:         max(w.From, w.To).In(w.zone),
		TimeZone:   w.zone.String(),
		Interval:   w.interval,
		Count:      sum.Series.Total(),
		Visitors:   sum.Visitors(),
		Series:     points,
		Breakdowns: map[string][]rollup.Share{},
		BotKinds:   map[string]int64{},
		Estimated:  s.estimated,
	}
	for _, d := range rollup.Breakdowns {
		if !d.PerLink() || s.scope.Link != 0 {
			r.Breakdowns[d.String()] = sum.Shares(d, limit)
		}
	}
	for _, kind := range sum.Shares(rollup.BotKind, rollup.MaxValues) {
		r.BotKinds[kind.Value] = kind.Count
	}
	r.Partial, err = s.lacksCDNLogs(ctx)
	if err != nil {
		return Report{}, err
	}
	r.Incomplete, err = s.lacksDamagedData(ctx)
	if err != nil {
		return Report{}, err
	}
	switch {
	case s.scope.Tag != "" && len(s.scope.OtherTags) == 0:
		r.Recounting, err = rollupstore.IsStale(ctx, s.tx, s.scope.Scope)
	case s.scope.Link != 0:
		var totals linktotals.Totals
		totals, err = linktotals.Read(ctx, s.tx, []int64{s.scope.Link})
		r.Earlier = totals[s.scope.Link].Earlier
	}
	return r, err
}

// lacksCDNLogs reports whether CDN logs are missing within the window, on any domain that the scope may have links on.
func (s *snapshot) lacksCDNLogs(ctx context.Context) (bool, error) {
	cacheStates, err := cdn.ReadCacheStates(ctx, s.tx)
	if len(cacheStates) == 0 {
		return false, err
	}
	query := `SELECT id FROM domains WHERE workspace_id IN (0, ?) AND ? IN (0, id)`
	args := []any{s.scope.Workspace, s.scope.Domain}
	if s.scope.Link != 0 {
		query = `SELECT domain_id FROM links WHERE id = ? UNION SELECT domain_id FROM links WHERE alias_of = ?`
		args = []any{s.scope.Link, s.scope.Link}
	}
	domains, err := sqlscan.Select(ctx, s.tx, sqlscan.One[int64], query, args...)
	if err != nil {
		return false, err
	}
	millis := wire.Range{From: int64(s.window.From) * 60_000, To: int64(s.window.To) * 60_000}
	for _, domain := range domains {
		state := cacheStates[domain]
		if len(state.Periods) == 0 {
			continue
		}
		hasGap, err := cdnlogs.HasGap(ctx, s.tx, domain, state, millis)
		if hasGap || err != nil {
			return hasGap, err
		}
	}
	return false, nil
}

// lacksDamagedData reports whether clicks of the scope and the window may be in data that is damaged.
func (s *snapshot) lacksDamagedData(ctx context.Context) (lacks bool, err error) {
	if len(s.damaged) > 0 || s.skippedDamagedBatch {
		return true, nil
	}
	if s.summedLinks != nil {
		lacks, err = s.summedLinks.HasQuarantined(ctx, s.tx, s.window.Span)
	} else {
		lacks, err = rollupstore.HasQuarantined(ctx, s.tx, s.scope.Scope, s.window.Span)
	}
	if lacks || err != nil {
		return lacks, err
	}
	return staging.HasQuarantined(ctx, s.tx, s.window.Span)
}
