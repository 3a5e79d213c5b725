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
	route(r, get("get-link-stats", "/links/{id}/stats", "Read a link's statistics"), a.linkStats)
	route(r, get("get-stats", "/stats", "Read the statistics of a tag, a domain or everything"), a.groupStats)
	stream(
		r,
		get("export-link-stats", "/links/{id}/stats.csv", "Export a link's statistics"),
		csvType,
		a.exportLinkStats,
	)
	stream(
		r,
		get("export-stats", "/stats.csv", "Export the statistics of a tag, a domain or everything"),
		csvType,
		a.exportGroupStats,
	)
	route(r, get("list-top-links", "/stats/top", "List the links with the most clicks"), a.topLinks)
	route(r, get("list-rising-links", "/stats/rising", "List the links that are rising now"), a.risingLinks)
}

// Group names many links in a query.
type Group struct {
	Tags   links.Tags `query:"tag,explode" doc:"May be repeated, for the links that have all."`
	Domain string     `query:"domain"`
}

func (g Group) subject() clicks.Subject { return clicks.Subject{Tags: g.Tags, Domain: g.Domain} }

// Times names a time in a query.
type Times struct {
	From     string `query:"from" doc:"A date or an RFC 3339 time. Without it, the first click." example:"2030-01-01"`
	To       string `query:"to" doc:"A date, which is included, or an RFC 3339 time. Without it, now."`
	Last     string `query:"last" doc:"In place of from and to: so many minutes (m), hours (h), days (d) or months (mo), ending with this one." example:"7d"`
	TimeZone string `query:"time_zone" doc:"In place of the workspace's."`
}

func (t Times) question(subject clicks.Subject, interval string) stats.Query {
	return stats.Query{
		Subject:  subject,
		From:     t.From,
		To:       t.To,
		Last:     t.Last,
		TimeZone: t.TimeZone,
		Interval: rollup.Interval(interval),
	}
}

// Detail says how fine a report is.
type Detail struct {
	Interval string `query:"interval" doc:"minute, hour, day or month. Without it, the unit of last, or else day."`
	Limit    int    `query:"limit" default:"100" minimum:"1" maximum:"1000" doc:"The most values in a breakdown, besides other."`
}

type linkStatsRequest struct {
	LinkPath
	Times
	Detail
}

func (a *API) linkStats(ctx context.Context, actor accounts.Actor, in *linkStatsRequest) (stats.Report, error) {
	return a.Stats.Report(ctx, actor, in.question(clicks.Subject{Link: in.id()}, in.Interval), in.Limit)
}

type groupStatsRequest struct {
	Group
	Times
	Detail
}

func (a *API) groupStats(ctx context.Context, actor accounts.Actor, in *groupStatsRequest) (stats.Report, error) {
	return a.Stats.Report(ctx, actor, in.question(in.subject(), in.Interval), in.Limit)
}

func (a *API) exportLinkStats(ctx context.Context, actor accounts.Actor, in *linkStatsRequest) (body, error) {
	r, err := a.linkStats(ctx, actor, in)
	return func(_ context.Context, w *flow) error { return r.WriteCSV(w, nil) }, err
}

// exportedTopLinks is how many of the top links an exported report has.
const exportedTopLinks = 100

func (a *API) exportGroupStats(ctx context.Context, actor accounts.Actor, in *groupStatsRequest) (body, error) {
	q := in.question(in.subject(), in.Interval)
	r, top, err := a.Stats.Overview(ctx, actor, q, in.Limit, min(in.Limit, exportedTopLinks))
	return func(_ context.Context, w *flow) error { return r.WriteCSV(w, top) }, err
}

// TopLink is a link in a ranking.
type TopLink struct {
	Link     Link   `json:"link"`
	Clicks   int64  `json:"clicks" doc:"In the time asked about; for a rising link, in the last ten minutes."`
	Expected *int64 `json:"expected,omitempty" doc:"For a rising link, what ten minutes brought in the hour before."`
}

// TopLinks is a ranking, the best first.
type TopLinks struct {
	Links []TopLink `json:"links" nullable:"false"`
}

// Ranking says how long a ranking is, and of which links.
type Ranking struct {
	Group
	Limit int `query:"limit" default:"10" minimum:"1" maximum:"100"`
}

type topRequest struct {
	Ranking
	Times
}

func (a *API) topLinks(ctx context.Context, actor accounts.Actor, in *topRequest) (TopLinks, error) {
	standings, err := a.Stats.Top(ctx, actor, in.question(in.subject(), string(rollup.ByDay)), in.Limit)
	top := TopLinks{Links: make([]TopLink, len(standings))}
	for i, s := range standings {
		top.Links[i] = TopLink{Link: showLink(s.Link), Clicks: s.Clicks}
	}
	return top, err
}

func (a *API) risingLinks(ctx context.Context, actor accounts.Actor, in *Ranking) (TopLinks, error) {
	standings, err := a.Stats.Rising(ctx, actor, in.subject(), in.Limit)
	top := TopLinks{Links: make([]TopLink, len(standings))}
	for i, s := range standings {
		top.Links[i] = TopLink{Link: showLink(s.Link), Clicks: s.Clicks, Expected: &s.Expected}
	}
	return top, err
}
