package console

import (
	"fmt"

	"github.com/edgelink/edgelink/controlplane/internal/edgesync/registry"
	"github.com/edgelink/edgelink/internal/wire"
)

type edgeRow struct {
	registry.Edge
	Tiers []tier
}

// A tier is one's part of an edge's answers, and where that begins in the bar of all.
type tier struct {
	Name                string
	Count               int64
	Share, Start, Width string
}

func tiersOf(a wire.TierCounts) []tier {
	tiers := []tier{
		{Name: "hot", Count: a.Hot}, {Name: "cache", Count: a.Cache}, {Name: "memory", Count: a.Memory},
		{Name: "bloom", Count: a.Bloom}, {Name: "redis", Count: a.Redis}, {Name: "db", Count: a.Database},
	}
	exactly := func(n int64) string { return fmt.Sprintf("%.2f%%", 100*float64(n)/float64(max(1, a.Total()))) }
	var before int64
	for i, t := range tiers {
		tiers[i].Share = formatPercent(t.Count, a.Total())
		tiers[i].Start = exactly(before)
		tiers[i].Width = exactly(t.Count)
		before += t.Count
	}
	return tiers
}

func (r *request) edgesPage() error {
	var page struct {
		Edges      []edgeRow
		Inspection registry.Inspection
		// UntrustedProxy is the control plane's own.
		UntrustedProxy string
	}
	page.UntrustedProxy = r.Proxies.RecentUntrusted()
	all, err := r.Registry.List(r.ctx, r.actor)
	if err != nil {
		return err
	}
	for _, e := range all {
		page.Edges = append(page.Edges, edgeRow{e, tiersOf(e.Answers)})
	}
	if shortURL := r.reader(r.query).text("short_url"); shortURL != "" {
		if page.Inspection, err = r.Registry.Inspect(r.ctx, r.actor, shortURL); r.showIfInvalid(err) != nil {
			return err
		}
	}
	return r.render("edges", page)
}

func (r *request) removeEdge() error {
	return r.finish("removed", r.Registry.RemoveEdge(r.ctx, r.actor, r.query.Get("edge")))
}
