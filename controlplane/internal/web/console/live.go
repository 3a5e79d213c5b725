package console

import "github.com/edgelink/edgelink/controlplane/internal/analytics/stats"

// liveData holds the statistics of the last half hour, which the page polls. The page's script receives individual
// clicks as server-sent events.
type liveData struct {
	statsSubject
	Report     stats.Report
	Chart      chart
	Breakdowns map[string][]bar
	Rising     []bar
}

// Panel returns a panel with a tab for each of the dimensions.
func (l liveData) Panel(dimensions ...string) panel {
	return panel{Dimensions: dimensions, Bars: l.Breakdowns}
}

func (r *request) livePage() (err error) {
	var page liveData
	if page.statsSubject, err = r.statsSubject(); err != nil {
		return err
	}
	query := stats.Query{Subject: page.Subject, Last: "30m"}
	page.Report, err = r.Stats.Report(r.ctx, r.actor, query, topLinks)
	if err != nil {
		return err
	}
	page.Chart = r.chart(page.Report, stats.Report{})
	page.Breakdowns = r.breakdowns(page.Report)
	if page.Link.ID == 0 {
		rising, err := r.Stats.Rising(r.ctx, r.actor, page.Subject, topLinks)
		if err != nil {
			return err
		}
		page.Rising = linkBars(rising, page.Report.Clicks)
	}
	return r.render("live", page)
}
