package console

import (
	"cmp"
	"slices"
	"strings"

	"github.com/edgelink/edgelink/controlplane/internal/abuse"
	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/internal/link"
)

// Of a lead's links, a link's siblings and its history, so many are shown.
const inBrief = 5

type desk struct {
	Text  string
	Leads []lead
	// Skipped counts the addresses that were not looked up.
	Skipped int
	Queue   []abuse.Case
	HasMore bool
}

// A lead has whole files for a short link, and a list for a destination.
type lead struct {
	abuse.Lead
	Files []dossier
	Links []links.Link
}

type dossier struct {
	abuse.Dossier
	Workspace accounts.Workspace
	History   []entry
	// Hosts begins with the one that was looked up, if any was, which ByHost is about.
	Hosts             []string
	ByHost, ByCreator abuse.Siblings
}

func (v *visit) deskPage() (err error) {
	page := desk{Text: strings.TrimSpace(cmp.Or(v.form.Get("q"), v.query.Get("q")))}
	queue, next, err := v.Desk.Cases(v.ctx, v.actor, abuse.Query{}, "", 2*inBrief)
	if err != nil {
		return err
	}
	page.Queue, page.HasMore = queue, next != ""
	if page.Text != "" {
		if err := v.tolerate(v.investigate(&page)); err != nil {
			return err
		}
	}
	return v.render("desk", page)
}

func (v *visit) investigate(page *desk) error {
	found, skipped, err := v.Desk.Investigate(v.ctx, v.actor, page.Text, abuse.Search{Limit: inBrief, Quick: !v.query.Has("all")})
	page.Skipped = skipped
	if err != nil {
		return err
	}
	for _, f := range found {
		l := lead{Lead: f}
		for _, d := range f.Dossiers {
			if f.Pattern != "" && (len(found) > 1 || f.Total > 1 || f.Partial) {
				l.Links = append(l.Links, d.Link)
				continue
			}
			whole, err := v.dossier(d, f.Pattern)
			if err != nil {
				return err
			}
			l.Files = append(l.Files, whole)
		}
		page.Leads = append(page.Leads, l)
	}
	return nil
}

func (v *visit) dossier(d abuse.Dossier, asked link.Pattern) (whole dossier, err error) {
	whole.Dossier, whole.Hosts = d, d.Hosts()
	if i := slices.Index(whole.Hosts, asked.Host()); i > 0 {
		whole.Hosts[0], whole.Hosts[i] = whole.Hosts[i], whole.Hosts[0]
	}
	whole.Hosts = whole.Hosts[:min(len(whole.Hosts), inBrief)]
	if whole.Workspace, err = v.Accounts.Workspace(v.ctx, v.actor.In(d.Link.Workspace)); err != nil {
		return whole, err
	}
	history, _, err := v.Links.History(v.ctx, v.actor, d.Link.ID, "", inBrief)
	whole.History = v.showEntries(history)
	if err != nil {
		return whole, err
	}
	whole.ByHost, whole.ByCreator, err = v.Desk.Siblings(v.ctx, v.actor, d.Link, cmp.Or(whole.Hosts...), inBrief)
	return whole, err
}

func (v *visit) takeDown() error {
	q := v.query
	outcome, err := v.Desk.TakeDown(v.ctx, v.actor, abuse.Takedown{
		Target: abuse.Target{
			Host: q.Get("host"), Prefix: q.Get("prefix"), Subdomains: v.form.Has("subdomains"), Party: abuse.Party{Link: q.Get("link"), Creator: q.Get("creator")},
		},
		Reason: v.form.Get("reason"), Warn: v.form.Has("warn"),
	})
	if err != nil {
		return err
	}
	return v.goTo("/abuse/cases/%d", outcome.ID)
}

// Count returns how many siblings there are, in words.
func (f *frame) Count(s abuse.Siblings) string {
	if s.Capped {
		return f.v.t("%d links and more", s.Count)
	}
	return f.v.t("%d links", s.Count)
}
