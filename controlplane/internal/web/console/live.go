package console

import "github.com/edgelink/edgelink/controlplane/internal/analytics/stats"

// live is the last half hour, which the page fetches again and again. Single clicks come
// to its script as events.
type live struct {
	subject
	Report     stats.Report
	Chart      chart
	Breakdowns map[string][]bar
	Rising     []bar
}

// Panel returns the card of some dimensions.
func (l live) Panel(dimensions ...string) panel { return panel{dimensions, l.Breakdowns} }

func (v *visit) livePage() (err error) {
	var page live
	if page.subject, err = v.subject(); err != nil {
		return err
	}
	if page.Report, err = v.Stats.Report(
		v.ctx,
		v.actor,
		stats.Query{Subject: page.Subject, Last: "30m"},
		topLinks,
	); err != nil {
		return err
	}
	page.Chart, page.Breakdowns = v.chart(page.Report, stats.Report{}), v.breakdowns(page.Report)
	if page.Link.ID == 0 {
		rising, err := v.Stats.Rising(v.ctx, v.actor, page.Subject, topLinks)
		page.Rising = linkBars(rising, page.Report.Clicks)
		if err != nil {
			return err
		}
	}
	return v.render("live", page)
}
