package console

import (
	"cmp"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/analytics/clicks"
	"github.com/edgelink/edgelink/controlplane/internal/analytics/rollup"
	"github.com/edgelink/edgelink/controlplane/internal/analytics/stats"
	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/internal/problem"
)

const (
	// maxBars limits the bars of a breakdown, of which only the first are visible without scrolling.
	maxBars  = 50
	topLinks = 10
	// maxDays is the longest range that is charted by day. A longer range is charted by month.
	maxDays = 200
)

// A statsSubject is the set of links that a statistics page is about.
type statsSubject struct {
	clicks.Subject
	// Link is zero unless the page is about a single link.
	Link links.Link
	// UnknownTag is set if no link has one of the tags.
	UnknownTag *unknownTag
}

func (r *request) statsSubject() (s statsSubject, err error) {
	if r.http.PathValue("id") == "" {
		s.Tags = nonEmpty(r.query["tag"])
		s.Domain = r.query.Get("domain")
		s.UnknownTag, err = r.findUnknownTag()
		return s, err
	}
	s.Link, err = r.link()
	s.Subject.Link = s.Link.ID
	return s, err
}

// Tag returns the tags joined for a page title.
func (s statsSubject) Tag() string { return strings.Join(s.Tags, " + ") }

// API returns the URL of an API route, with the subject in its query.
func (s statsSubject) API(path string) string { return buildURL("/api"+path, s.query()) }

func (s statsSubject) query() url.Values {
	return valuesOf(map[string]any{"link": s.Subject.Link, "tag": []string(s.Tags), "domain": s.Domain})
}

type statsData struct {
	statsSubject
	Range  string
	Report stats.Report
	// Before is the report of the previous period, or nil if there is nothing to compare with.
	Before     *stats.Report
	Chart      chart
	Top        []bar
	Breakdowns map[string][]bar
	Targets    []target
	// Export and ExportClicks are the download paths of the report and of its individual clicks.
	Export, ExportClicks string
}

// A comparison says how much a total differs from that of the previous period.
type comparison struct {
	Text string
	Up   bool
}

// Change compares a total with that of the previous period. It returns nil if the previous total is zero.
func (statsData) Change(now, before int64) *comparison {
	if before == 0 {
		return nil
	}
	return &comparison{Text: formatPercent(max(now-before, before-now), before), Up: now >= before}
}

// statsQuery returns the statistics query that the page's parameters ask for, and the name of its range.
func (r *request) statsQuery(about clicks.Subject) (stats.Query, string) {
	q := stats.Query{
		Subject:  about,
		From:     r.query.Get("from"),
		To:       r.query.Get("to"),
		Interval: rollup.ByDay,
		MaxDays:  maxDays,
	}
	if q.From+q.To == "" {
		q.Last = cmp.Or(r.query.Get("range"), "30d")
		if q.Last == "all" {
			return stats.Query{Subject: about, MaxDays: maxDays}, q.Last
		}
		return stats.Query{Subject: about, Last: q.Last}, q.Last
	}
	// An invalid time is ignored here, because the report validates it again and returns the error.
	from, _, _ := rollup.ParseTime("from", q.From, r.zone)
	_, to, err := rollup.ParseTime("to", q.To, r.zone)
	if err != nil {
		to = time.Now()
	}
	if to.Sub(from) < 60*time.Hour {
		q.Interval = rollup.ByHour
	}
	return q, "custom"
}

// overview returns the report and the top links. It falls back to days if the hourly rollups of the range have expired.
func (r *request) overview(q stats.Query) (stats.Report, []stats.RankedLink, error) {
	top := topLinks
	if q.Link != 0 {
		top = 0
	}
	report, ranked, err := r.Stats.Overview(r.ctx, r.actor, q, maxBars, top)
	if q.Interval == rollup.ByHour && problem.Code(err) == "interval_too_fine" {
		q.Interval = rollup.ByDay
		return r.overview(q)
	}
	return report, ranked, err
}

func (r *request) statsPage() (err error) {
	var page statsData
	if page.statsSubject, err = r.statsSubject(); err != nil {
		return err
	}
	if page.UnknownTag == nil {
		if err := r.showIfInvalid(r.loadStats(&page)); err != nil {
			return err
		}
	}
	return r.render("stats", page)
}

func (r *request) loadStats(page *statsData) error {
	q, rangeName := r.statsQuery(page.Subject)
	page.Range = rangeName
	report, top, err := r.overview(q)
	page.Report = report
	if err != nil {
		return err
	}
	var before stats.Report
	if q.From+q.Last != "" && r.query.Get("compare") != "off" {
		before, err = r.Stats.Report(r.ctx, r.actor, q.PreviousPeriod(page.Report, time.Now()), 1)
		// An error with a code means that the previous period is no longer kept at this interval. The page then
		// shows no comparison.
		if err != nil && problem.Code(err) == "" {
			return err
		}
		if err == nil {
			page.Before = &before
		}
	}
	page.Chart = r.chart(page.Report, before)
	page.Breakdowns = r.breakdowns(page.Report)
	if page.Link.ID != 0 {
		page.Targets = targets(page.Link, page.Breakdowns["target"])
	}
	page.Top = linkBars(top, page.Report.Clicks)
	r.addExports(page, q)
	return nil
}

func (r *request) addExports(page *statsData, q stats.Query) {
	report := page.Report
	about := cmp.Or(page.Link.Code, page.Tag(), page.Domain, r.workspace.Name)
	first := report.From.Format(time.DateOnly)
	last := report.To.Add(-time.Minute).Format(time.DateOnly)
	route := "/stats.csv"
	if page.Link.ID != 0 {
		route = fmt.Sprintf("/links/%d/stats.csv", page.Link.ID)
	}
	asked := valuesOf(map[string]any{
		"tag":    []string(q.Tags),
		"domain": q.Domain,
		"from":   q.From,
		"to":     q.To,
		"last":   q.Last,
		// The report's interval is used, because it may be coarser than the one that the query asked for.
		"interval": report.Interval,
	})
	page.Export = downloadURL(route, asked, "statistics", about, first, last)
	span := []any{"since", report.From.Format(time.RFC3339), "until", report.To.Format(time.RFC3339)}
	page.ExportClicks = downloadURL("/clicks.csv", withPairs(page.query(), span), "clicks", about, first, last)
}

// Period returns the dates of a report, with their times where it does not cover whole days.
func (f *frame) Period(r stats.Report) string {
	layout := "date"
	last := r.To.Add(-time.Minute)
	if r.Interval == rollup.ByMinute || r.Interval == rollup.ByHour {
		layout = "time"
	}
	from := f.req.format(r.From, layout)
	to := f.req.format(last, layout)
	if layout == "date" && last.Format("15:04") != "23:59" {
		to = f.req.format(last, "time")
	}
	if from == to {
		return from
	}
	return from + " – " + to
}

// A panel is a card with a tab for each of several breakdowns.
type panel struct {
	Dimensions []string
	Bars       map[string][]bar
}

// Panel returns a panel with a tab for each breakdown in the groups.
func (s statsData) Panel(groups ...rollup.Group) panel {
	return panel{Dimensions: rollup.TabNames(groups...), Bars: s.Breakdowns}
}
