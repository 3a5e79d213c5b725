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
const briefLimit = 5

type lookupData struct {
	Text    string
	Results []lookupResult
	// Skipped counts the addresses that were not looked up.
	Skipped int
	Queue   []cases.Case
	HasMore bool
}

// A lookupResult has whole files for a short link, and a list for a destination.
type lookupResult struct {
	takedown.AddressResult
	Details []linkDetails
	Links   []links.Link
}

type linkDetails struct {
	takedown.LinkHistory
	Workspace accounts.Workspace
	History   []auditEntry
	// Hosts begins with the one that was looked up, if any was, which ByHost is about.
	Hosts             []string
	ByHost, ByCreator takedown.Siblings
}

// maxQueryBytes is how long a text to look up may be in the page's address, once it is encoded.
const maxQueryBytes = 1500

// submitLookup leads to an address that the browser can come back to. Of a long complaint, that has only the addresses.
func (r *request) submitLookup() error {
	text := r.form.Get("q")
	if err := takedown.CheckComplaint(text); err != nil {
		return err
	}
	if len(url.QueryEscape(text)) <= maxQueryBytes {
		return r.redirectInWorkspace("%s", buildURL("/abuse", nil, "q", text))
	}
	found := takedown.AddressesIn(text)
	var kept []string
	size := 0
	for _, one := range found[:min(len(found), takedown.MaxAddresses)] {
		// The start of an address finds all the links that the whole does.
		if len(one) > maxQueryBytes/3 {
			one = truncateURL(one, maxQueryBytes/3)
		}
		if size += len(url.QueryEscape(one)); size <= 4*maxQueryBytes {
			kept = append(kept, one)
		}
	}
	if len(kept) == 0 {
		return problem.Invalid("q", "address_missing", "the text has no address in it")
	}
	query := valuesOf(map[string]any{"q": strings.Join(kept, "\n"), "more": len(found) - len(kept)})
	return r.redirectInWorkspace("%s", buildURL("/abuse", query))
}

// truncateURL cuts an address at the last of its boundaries within some bytes.
func truncateURL(address string, bytes int) string {
	if end := strings.LastIndexAny(address[:bytes], "/?&#;"); end > len("https://") {
		return address[:end]
	}
	return strings.ToValidUTF8(address[:bytes], "")
}

func (r *request) lookupPage() (err error) {
	page := lookupData{Text: strings.TrimSpace(r.query.Get("q"))}
	queue, next, err := r.CaseStore.Cases(r.ctx, r.actor, cases.Query{}, "", 2*briefLimit)
	if err != nil {
		return err
	}
	page.Queue = queue
	page.HasMore = next != ""
	if page.Text != "" {
		if err := r.showIfInvalid(r.lookUp(&page)); err != nil {
			return err
		}
	}
	return r.render("lookup", page)
}

func (r *request) lookUp(page *lookupData) error {
	found, skipped, err := r.Moderation.LookUpComplaint(
		r.ctx,
		r.actor,
		page.Text,
		takedown.LookupOptions{Limit: briefLimit, Quick: !r.query.Has("all")},
	)
	page.Skipped = skipped + r.reader(r.query).number("more")
	if err != nil {
		return err
	}
	for _, f := range found {
		l := lookupResult{AddressResult: f}
		for _, d := range f.Histories {
			if f.Pattern != "" && (len(found) > 1 || f.Total > 1 || f.Partial) {
				l.Links = append(l.Links, d.Link)
				continue
			}
			whole, err := r.linkDetails(d, f.Pattern)
			if err != nil {
				return err
			}
			l.Details = append(l.Details, whole)
		}
		page.Results = append(page.Results, l)
	}
	return nil
}

func (r *request) linkDetails(d takedown.LinkHistory, asked link.Pattern) (whole linkDetails, err error) {
	whole.LinkHistory = d
	whole.Hosts = d.Hosts()
	if i := slices.Index(whole.Hosts, asked.Host()); i > 0 {
		whole.Hosts[0], whole.Hosts[i] = whole.Hosts[i], whole.Hosts[0]
	}
	whole.Hosts = whole.Hosts[:min(len(whole.Hosts), briefLimit)]
	if whole.Workspace, err = r.Accounts.Workspace(r.ctx, r.actor.In(d.Link.Workspace)); err != nil {
		return whole, err
	}
	history, _, err := r.Links.History(r.ctx, r.actor, d.Link.ID, "", briefLimit)
	whole.History = r.auditEntries(history)
	if err != nil {
		return whole, err
	}
	whole.ByHost, whole.ByCreator, err = r.Moderation.Siblings(r.ctx, r.actor, d.Link, cmp.Or(whole.Hosts...), briefLimit)
	return whole, err
}

// A takedownPreview is what a takedown would hit, for its confirmation.
type takedownPreview struct {
	takedown.Preview
	Warn bool
	// Choices names the choices that it was found for.
	Choices string
}

// takeDown stops many links only once the user has been shown how many, for the same choices.
func (r *request) takeDown() error {
	q := r.query
	target := takedown.Target{
		Host: q.Get("host"), Prefix: q.Get("prefix"), Subdomains: r.form.Has("subdomains"),
		Party: abuse.Party{Link: q.Get("link"), Creator: q.Get("creator")},
	}
	t := takedown.Takedown{Target: target, Reason: r.form.Get("reason"), Warn: r.form.Has("warn")}
	choices := fmt.Sprint("subdomains=", t.Subdomains)
	if t.Link == "" && (r.form.Has("preview") || r.form.Get("previewed") != choices) {
		found, err := r.Moderation.Preview(r.ctx, r.actor, t)
		if err == nil {
			r.outcome = takedownPreview{found, t.Warn, choices}
		}
		return err
	}
	outcome, err := r.Moderation.TakeDown(r.ctx, r.actor, t)
	if err != nil {
		return err
	}
	return r.redirectInWorkspace("/abuse/cases/%d", outcome.ID)
}

// SiblingCount returns how many siblings there are, in words.
func (f *frame) SiblingCount(s takedown.Siblings) string {
	if s.Capped {
		return f.req.t("%d links and more", s.Count)
	}
	return f.req.t("%d links", s.Count)
}
