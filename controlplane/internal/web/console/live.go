package console

import "github.com/edgelink/edgelink/controlplane/internal/analytics/stats"

// liveData is the last half hour, which the page fetches again and again. Single clicks come
// to its script as events.
type liveData struct {
	statsSubject
	Report     stats.Report
	Chart      chart
	Breakdowns map[string][]bar
	Rising     []bar
}

// Panel returns the card of some dimensions.
func (l liveData) Panel(dimensions ...string) panel { return panel{dimensions, l.Breakdowns} }

func (r *request) livePage() (err error) {
	var page liveData
	if page.statsSubject, err = r.statsSubject(); err != nil {
		return err
	}
	if page.Report, err = r.Stats.Report(
		r.ctx,
		r.actor,
		stats.Query{Subject: page.Subject, Last: "30m"},
		topLinks,
	); err != nil {
		return err
	}
	page.Chart, page.Breakdowns = r.chart(page.Report, stats.Report{}), r.breakdowns(page.Report)
	if page.Link.ID == 0 {
		rising, err := r.Stats.Rising(r.ctx, r.actor, page.Subject, topLinks)
		page.Rising = linkBars(rising, page.Report.Clicks)
		if err != nil {
			return err
		}
	}
	return r.render("live", page)
}
