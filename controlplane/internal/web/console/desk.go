package console

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/edgelink/edgelink/controlplane/internal/abuse"
	"github.com/edgelink/edgelink/controlplane/internal/abuse/cases"
	"github.com/edgelink/edgelink/controlplane/internal/abuse/takedown"
	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/problem"
)

// Of a lead's links, a link's siblings and its history, so many are shown.
const inBrief = 5

type desk struct {
	Text  string
	Leads []lead
	// Skipped counts the addresses that were not looked up.
	Skipped int
	Queue   []cases.Case
	HasMore bool
}

// A lead has whole files for a short link, and a list for a destination.
type lead struct {
	takedown.AddressResult
	Files []dossier
	Links []links.Link
}

type dossier struct {
	takedown.LinkHistory
	Workspace accounts.Workspace
	History   []entry
	// Hosts begins with the one that was looked up, if any was, which ByHost is about.
	Hosts             []string
	ByHost, ByCreator takedown.Siblings
}

// maxQueryBytes is how long a text to look up may be in the page's address, once it is encoded.
const maxQueryBytes = 1500

// find leads to an address that the browser can come back to. Of a long complaint, that has only the addresses.
func (v *visit) find() error {
	text := v.form.Get("q")
	if err := takedown.CheckComplaint(text); err != nil {
		return err
	}
	if len(url.QueryEscape(text)) <= maxQueryBytes {
		return v.goTo("%s", address("/abuse", nil, "q", text))
	}
	found := takedown.AddressesIn(text)
	var kept []string
	size := 0
	for _, one := range found[:min(len(found), takedown.MaxAddresses)] {
		// The start of an address finds all the links that the whole does.
		if len(one) > maxQueryBytes/3 {
			one = startOf(one, maxQueryBytes/3)
		}
		if size += len(url.QueryEscape(one)); size <= 4*maxQueryBytes {
			kept = append(kept, one)
		}
	}
	if len(kept) == 0 {
		return problem.Invalid("q", "address_missing", "the text has no address in it")
	}
	query := valuesOf(map[string]any{"q": strings.Join(kept, "\n"), "more": len(found) - len(kept)})
	return v.goTo("%s", address("/abuse", query))
}

// startOf cuts an address at the last of its boundaries within some bytes.
func startOf(address string, bytes int) string {
	if end := strings.LastIndexAny(address[:bytes], "/?&#;"); end > len("https://") {
		return address[:end]
	}
	return strings.ToValidUTF8(address[:bytes], "")
}

func (v *visit) deskPage() (err error) {
	page := desk{Text: strings.TrimSpace(v.query.Get("q"))}
	queue, next, err := v.CaseStore.Cases(v.ctx, v.actor, cases.Query{}, "", 2*inBrief)
	if err != nil {
		return err
	}
	page.Queue = queue
	page.HasMore = next != ""
	if page.Text != "" {
		if err := v.tolerate(v.investigate(&page)); err != nil {
			return err
		}
	}
	return v.render("desk", page)
}

func (v *visit) investigate(page *desk) error {
	found, skipped, err := v.Moderation.LookUpComplaint(
		v.ctx,
		v.actor,
		page.Text,
		takedown.LookupOptions{Limit: inBrief, Quick: !v.query.Has("all")},
	)
	page.Skipped = skipped + v.read(v.query).number("more")
	if err != nil {
		return err
	}
	for _, f := range found {
		l := lead{AddressResult: f}
		for _, d := range f.Histories {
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

func (v *visit) dossier(d takedown.LinkHistory, asked link.Pattern) (whole dossier, err error) {
	whole.LinkHistory = d
	whole.Hosts = d.Hosts()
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
	whole.ByHost, whole.ByCreator, err = v.Moderation.Siblings(v.ctx, v.actor, d.Link, cmp.Or(whole.Hosts...), inBrief)
	return whole, err
}

// A reach is what a takedown would hit, for its confirmation.
type reach struct {
	takedown.Preview
	Warn bool
	// Choices names the choices that it was found for.
	Choices string
}

// takeDown stops many links only once the user has been shown how many, for the same choices.
func (v *visit) takeDown() error {
	q := v.query
	target := takedown.Target{
		Host: q.Get("host"), Prefix: q.Get("prefix"), Subdomains: v.form.Has("subdomains"),
		Party: abuse.Party{Link: q.Get("link"), Creator: q.Get("creator")},
	}
	t := takedown.Takedown{Target: target, Reason: v.form.Get("reason"), Warn: v.form.Has("warn")}
	choices := fmt.Sprint("subdomains=", t.Subdomains)
	if t.Link == "" && (v.form.Has("preview") || v.form.Get("previewed") != choices) {
		found, err := v.Moderation.Preview(v.ctx, v.actor, t)
		if err == nil {
			v.outcome = reach{found, t.Warn, choices}
		}
		return err
	}
	outcome, err := v.Moderation.TakeDown(v.ctx, v.actor, t)
	if err != nil {
		return err
	}
	return v.goTo("/abuse/cases/%d", outcome.ID)
}

// Count returns how many siblings there are, in words.
func (f *frame) Count(s takedown.Siblings) string {
	if s.Capped {
		return f.v.t("%d links and more", s.Count)
	}
	return f.v.t("%d links", s.Count)
}
