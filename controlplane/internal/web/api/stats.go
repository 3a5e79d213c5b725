package api

import (
	"context"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/analytics/clicks"
	"github.com/edgelink/edgelink/controlplane/internal/analytics/rollup"
	"github.com/edgelink/edgelink/controlplane/internal/analytics/stats"
	"github.com/edgelink/edgelink/controlplane/internal/links"
)

func (a *API) statsRoutes(r router) {
	route(r.get("get-link-stats", "/links/{id}/stats", "Read a link's statistics"), a.linkStats)
	route(r.get("get-stats", "/stats", "Read the statistics of a tag, a domain or a workspace"), a.groupStats)
	op := r.get("export-link-stats", "/links/{id}/stats.csv", "Export a link's statistics")
	stream(op, csvType, a.exportLinkStats)
	op = r.get("export-stats", "/stats.csv", "Export the statistics of a tag, a domain or a workspace")
	stream(op, csvType, a.exportGroupStats)
	route(r.get("list-top-links", "/stats/top", "List the links with the most clicks"), a.topLinks)
	route(r.get("list-rising-links", "/stats/rising", "List the links whose clicks are rising now"), a.risingLinks)
}

// LinkGroup holds the query parameters that select links by tag or domain.
type LinkGroup struct {
	Tags   links.Tags `query:"tag,explode" doc:"Selects the links with this tag. If the parameter is repeated, a link must have all of the tags."`
	Domain string     `query:"domain"`
}

func (g LinkGroup) subject() clicks.Subject { return clicks.Subject{Tags: g.Tags, Domain: g.Domain} }

// TimeRange holds the query parameters that select a report's period.
type TimeRange struct {
	From     string `query:"from" doc:"The start of the period: a date or an RFC 3339 time. The default is the first click." example:"2030-01-01"`
	To       string `query:"to" doc:"The end of the period: a date (inclusive), or an RFC 3339 time. The default is now."`
	Last     string `query:"last" doc:"The period as a number of minutes (m), hours (h), days (d) or months (mo), ending with the current one. It replaces from and to." example:"7d"`
	TimeZone string `query:"time_zone" doc:"The time zone of the report. The default is the workspace's time zone."`
}

func (t TimeRange) statsQuery(subject clicks.Subject, interval string) stats.Query {
	return stats.Query{
		Subject:  subject,
		From:     t.From,
		To:       t.To,
		Last:     t.Last,
		TimeZone: t.TimeZone,
		Interval: rollup.Interval(interval),
	}
}

// Granularity holds the query parameters that set a report's interval and the length of its breakdowns.
type Granularity struct {
	Interval string `query:"interval" doc:"The interval of the time series: minute, hour, day or month. The default is the unit of last, or else day."`
	Limit    int    `query:"limit" default:"100" minimum:"1" maximum:"1000" doc:"The maximum number of values in a breakdown, not counting other."`
}

type linkStatsRequest struct {
	LinkPath
	TimeRange
	Granularity
}

func (a *API) linkStats(ctx context.Context, actor accounts.Actor, in *linkStatsRequest) (stats.Report, error) {
	q := in.statsQuery(clicks.Subject{Link: in.id()}, in.Interval)
	return a.Stats.Report(ctx, actor, q, in.Limit)
}

type groupStatsRequest struct {
	LinkGroup
	TimeRange
	Granularity
}

func (a *API) groupStats(ctx context.Context, actor accounts.Actor, in *groupStatsRequest) (stats.Report, error) {
	return a.Stats.Report(ctx, actor, in.statsQuery(in.subject(), in.Interval), in.Limit)
}

func (a *API) exportLinkStats(ctx context.Context, actor accounts.Actor, in *linkStatsRequest) (streamBody, error) {
	r, err := a.linkStats(ctx, actor, in)
	return func(_ context.Context, w *streamWriter) error { return r.WriteCSV(w, nil) }, err
}

// exportedTopLinks is the largest number of top links in an exported report.
const exportedTopLinks = 100

func (a *API) exportGroupStats(ctx context.Context, actor accounts.Actor, in *groupStatsRequest) (streamBody, error) {
	q := in.statsQuery(in.subject(), in.Interval)
	r, top, err := a.Stats.Overview(ctx, actor, q, in.Limit, min(in.Limit, exportedTopLinks))
	return func(_ context.Context, w *streamWriter) error { return r.WriteCSV(w, top) }, err
}

// TopLink is a link in a ranking.
type TopLink struct {
	Link     Link   `json:"link"`
	Clicks   int64  `json:"clicks" doc:"The link's clicks in the requested period or, for a rising link, in the last ten minutes."`
	Expected *int64 `json:"expected,omitempty" doc:"For a rising link, its average clicks per ten minutes in the preceding hour."`
}

// TopLinks is a ranking, the best first.
type TopLinks struct {
	Links []TopLink `json:"links" nullable:"false"`
}

// RankingParams holds the query parameters that select a ranking's links and its length.
type RankingParams struct {
	LinkGroup
	Limit int `query:"limit" default:"10" minimum:"1" maximum:"100"`
}

type topRequest struct {
	RankingParams
	TimeRange
}

func (a *API) topLinks(ctx context.Context, actor accounts.Actor, in *topRequest) (TopLinks, error) {
	ranked, err := a.Stats.Top(ctx, actor, in.statsQuery(in.subject(), string(rollup.ByDay)), in.Limit)
	top := TopLinks{Links: make([]TopLink, len(ranked))}
	for i, s := range ranked {
		top.Links[i] = TopLink{Link: showLink(s.Link), Clicks: s.Clicks}
	}
	return top, err
}

func (a *API) risingLinks(ctx context.Context, actor accounts.Actor, in *RankingParams) (TopLinks, error) {
	ranked, err := a.Stats.Rising(ctx, actor, in.subject(), in.Limit)
	top := TopLinks{Links: make([]TopLink, len(ranked))}
	for i, s := range ranked {
		top.Links[i] = TopLink{Link: showLink(s.Link), Clicks: s.Clicks, Expected: &s.Expected}
	}
	return top, err
}
