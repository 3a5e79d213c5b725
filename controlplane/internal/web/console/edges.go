package console

import (
	"fmt"

	"github.com/edgelink/edgelink/controlplane/internal/edgesync/registry"
	"github.com/edgelink/edgelink/internal/wire"
)

type edge struct {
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
		tiers[i].Share = share(t.Count, a.Total())
		tiers[i].Start = exactly(before)
		tiers[i].Width = exactly(t.Count)
		before += t.Count
	}
	return tiers
}

func (v *visit) edgesPage() error {
	var page struct {
		Edges      []edge
		Inspection registry.Inspection
		// UntrustedProxy is the control plane's own.
		UntrustedProxy string
	}
	page.UntrustedProxy = v.Proxies.RecentUntrusted()
	all, err := v.Registry.List(v.ctx, v.actor)
	if err != nil {
		return err
	}
	for _, e := range all {
		page.Edges = append(page.Edges, edge{e, tiersOf(e.Answers)})
	}
	if shortURL := v.read(v.query).text("short_url"); shortURL != "" {
		if page.Inspection, err = v.Registry.Inspect(v.ctx, v.actor, shortURL); v.tolerate(err) != nil {
			return err
		}
	}
	return v.render("edges", page)
}

func (v *visit) removeEdge() error {
	return v.done("removed", v.Registry.RemoveEdge(v.ctx, v.actor, v.query.Get("edge")))
}
