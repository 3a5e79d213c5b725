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
	// A breakdown has up to maxBars, of which the first are in sight.
	maxBars  = 50
	topLinks = 10
	// A longer time is drawn by the month.
	maxDays = 200
)

// A subject is what a page of statistics is about.
type subject struct {
	clicks.Subject
	// Link is zero for many.
	Link links.Link
	// UnknownTag is set if no link has one of the tags.
	UnknownTag *unknownTag
}

func (v *visit) subject() (s subject, err error) {
	if v.r.PathValue("id") == "" {
		s.Tags = filled(v.query["tag"])
		s.Domain = v.query.Get("domain")
		s.UnknownTag, err = v.findUnknownTag()
		return s, err
	}
	s.Link, err = v.link()
	s.Subject.Link = s.Link.ID
	return s, err
}

// Tag returns the tags as a title has them.
func (s subject) Tag() string { return strings.Join(s.Tags, " + ") }

// API returns the address of a route that takes the subject in its query.
func (s subject) API(path string) string { return address("/api"+path, s.query()) }

func (s subject) query() url.Values {
	return valuesOf(map[string]any{"link": s.Subject.Link, "tag": []string(s.Tags), "domain": s.Domain})
}

type statistics struct {
	subject
	Range  string
	Report stats.Report
	// Before is nil where there is nothing to compare with.
	Before     *stats.Report
	Chart      chart
	Top        []bar
	Breakdowns map[string][]bar
	Targets    []target
	// Export and ExportClicks are the paths of the report, and of its single clicks, as files.
	Export, ExportClicks string
}

// A change is how a total compares with the one before.
type change struct {
	Text string
	Up   bool
}

// Change returns nil where there is nothing to compare with.
func (statistics) Change(now, before int64) *change {
	if before == 0 {
		return nil
	}
	return &change{share(max(now-before, before-now), before), now >= before}
}

// question returns what the page's query asks, and the name of its range.
func (v *visit) question(about clicks.Subject) (stats.Query, string) {
	q := stats.Query{
		Subject:  about,
		From:     v.query.Get("from"),
		To:       v.query.Get("to"),
		Interval: rollup.ByDay,
		MaxDays:  maxDays,
	}
	if q.From+q.To == "" {
		if q.Last = cmp.Or(v.query.Get("range"), "30d"); q.Last == "all" {
			return stats.Query{Subject: about, MaxDays: maxDays}, q.Last
		}
		return stats.Query{Subject: about, Last: q.Last}, q.Last
	}
	from, _, _ := rollup.ParseTime("from", q.From, v.zone) // the report says what is wrong
	_, to, err := rollup.ParseTime("to", q.To, v.zone)
	if err != nil {
		to = time.Now()
	}
	if to.Sub(from) < 60*time.Hour {
		q.Interval = rollup.ByHour
	}
	return q, "custom"
}

// overview goes by the day where hours are no longer kept.
func (v *visit) overview(q stats.Query) (stats.Report, []stats.RankedLink, error) {
	top := topLinks
	if q.Link != 0 {
		top = 0
	}
	r, standings, err := v.Stats.Overview(v.ctx, v.actor, q, maxBars, top)
	if q.Interval == rollup.ByHour && problem.Code(err) == "interval_too_fine" {
		q.Interval = rollup.ByDay
		return v.overview(q)
	}
	return r, standings, err
}

func (v *visit) statsPage() (err error) {
	var page statistics
	if page.subject, err = v.subject(); err != nil {
		return err
	}
	if page.UnknownTag == nil {
		if err := v.tolerate(v.gather(&page)); err != nil {
			return err
		}
	}
	return v.render("stats", page)
}

func (v *visit) gather(page *statistics) (err error) {
	var (
		q   stats.Query
		top []stats.RankedLink
	)
	q, page.Range = v.question(page.Subject)
	if page.Report, top, err = v.overview(q); err != nil {
		return err
	}
	var before stats.Report
	if q.From+q.Last != "" && v.query.Get("compare") != "off" {
		if before, err = v.Stats.Report(v.ctx, v.actor, q.PreviousPeriod(page.Report, time.Now()), 1); err == nil {
			page.Before = &before
		} else if problem.Code(err) == "" { // and not only a time that is no longer kept so finely
			return err
		}
	}
	page.Chart, page.Breakdowns = v.chart(page.Report, before), v.breakdowns(page.Report)
	if page.Link.ID != 0 {
		page.Targets = targets(page.Link, page.Breakdowns["target"])
	}
	page.Top = linkBars(top, page.Report.Clicks)
	v.addExports(page, q)
	return nil
}

func (v *visit) addExports(page *statistics, q stats.Query) {
	r := page.Report
	about := cmp.Or(page.Link.Code, page.Tag(), page.Domain, v.workspace.Name)
	first := r.From.Format(time.DateOnly)
	last := r.To.Add(-time.Minute).Format(time.DateOnly)
	route := "/stats.csv"
	if page.Link.ID != 0 {
		route = fmt.Sprintf("/links/%d/stats.csv", page.Link.ID)
	}
	asked := valuesOf(map[string]any{
		"tag": []string(q.Tags), "domain": q.Domain,
		"from": q.From, "to": q.To, "last": q.Last, "interval": r.Interval,
	})
	page.Export = download(route, asked, "statistics", about, first, last)
	span := []any{"since", r.From.Format(time.RFC3339), "until", r.To.Format(time.RFC3339)}
	page.ExportClicks = download("/clicks.csv", withPairs(page.query(), span), "clicks", about, first, last)
}

// Period returns the dates of a report, with their times where it does not cover whole days.
func (f *frame) Period(r stats.Report) string {
	layout := "date"
	last := r.To.Add(-time.Minute)
	if r.Interval == rollup.ByMinute || r.Interval == rollup.ByHour {
		layout = "time"
	}
	from := f.v.format(r.From, layout)
	to := f.v.format(last, layout)
	if layout == "date" && last.Format("15:04") != "23:59" {
		to = f.v.format(last, "time")
	}
	if from == to {
		return from
	}
	return from + " – " + to
}

// A panel is breakdowns that share a card.
type panel struct {
	Dimensions []string
	Bars       map[string][]bar
}

// Panel returns a panel with a tab for each breakdown in the groups.
func (s statistics) Panel(groups ...rollup.Group) panel {
	return panel{Dimensions: rollup.TabNames(groups...), Bars: s.Breakdowns}
}
