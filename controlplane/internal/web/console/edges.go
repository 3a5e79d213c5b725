package console

import (
	"fmt"
	"slices"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/jointokens"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/registry"
	"github.com/edgelink/edgelink/internal/wire"
)

type edgeRow struct {
	registry.Edge
	Tiers []tier
}

// A tier is one lookup tier's segment of the stacked bar of an edge's answers. Start and Width position the segment.
type tier struct {
	Name                string
	Count               int64
	Share, Start, Width string
}

func tiersOf(a wire.TierCounts) []tier {
	tiers := []tier{
		{Name: "hot", Count: a.Hot},
		{Name: "cache", Count: a.Cache},
		{Name: "memory", Count: a.Memory},
		{Name: "store", Count: a.Store},
		{Name: "bloom", Count: a.Bloom},
		{Name: "redis", Count: a.Redis},
		{Name: "db", Count: a.Database},
	}
	precisePercent := func(n int64) string { return fmt.Sprintf("%.2f%%", 100*float64(n)/float64(max(1, a.Total()))) }
	var before int64
	for i, t := range tiers {
		tiers[i].Share = formatPercent(t.Count, a.Total())
		tiers[i].Start = precisePercent(before)
		tiers[i].Width = precisePercent(t.Count)
		before += t.Count
	}
	return tiers
}

func (r *request) edgesPage() error {
	var page struct {
		Edges      []edgeRow
		Tokens     []jointokens.EdgeToken
		Inspection registry.Inspection
		// UntrustedProxy is a proxy that has recently forwarded requests to this control plane without being trusted.
		UntrustedProxy string
	}
	page.UntrustedProxy = r.Proxies.RecentUntrusted()
	all, err := r.Registry.List(r.ctx, r.actor)
	if err != nil {
		return err
	}
	for _, e := range all {
		page.Edges = append(page.Edges, edgeRow{Edge: e, Tiers: tiersOf(e.Answers)})
	}
	if r.actor.Can(accounts.Administer) {
		page.Tokens, err = r.JoinTokens.List(r.ctx, r.actor)
		if err != nil {
			return err
		}
		slices.Reverse(page.Tokens)
	}
	if shortURL := r.reader(r.query).text("short_url"); shortURL != "" {
		page.Inspection, err = r.Registry.Inspect(r.ctx, r.actor, shortURL)
		if err := r.showIfInvalid(err); err != nil {
			return err
		}
	}
	return r.render("edges", page)
}

func (r *request) removeEdge() error {
	err := r.Registry.RemoveEdge(r.ctx, r.actor, r.query.Get("edge"))
	return r.finish("removed", err)
}

func (r *request) addEdgeToken() error {
	form := r.reader(r.form)
	fields := jointokens.EdgeTokenFields{Name: form.Get("name"), ExpiresAt: form.rfc3339("expires_at")}
	if form.err != nil {
		return form.err
	}
	token, err := r.JoinTokens.Create(r.ctx, r.actor, fields)
	if err != nil {
		return err
	}
	return r.showSecret(secret{Kind: "join", Text: token.Command})
}

func (r *request) revokeEdgeToken() error {
	_, err := r.JoinTokens.Revoke(r.ctx, r.actor, r.query.Get("id"))
	return r.finish("revoked", err)
}

func (r *request) revokeEdge() error {
	_, err := r.JoinTokens.RevokeEdge(r.ctx, r.actor, r.query.Get("edge"))
	return r.finish("revoked", err)
}
