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

// briefLimit is how many links of a destination, sibling links, hosts and history entries the lookup page shows.
const briefLimit = 5

// lookupData is the data of the abuse desk's first page, which looks up the addresses in a complaint.
type lookupData struct {
	Text    string
	Results []lookupResult
	// Skipped counts the addresses that were not looked up.
	Skipped int
	Queue   []cases.Case
	HasMore bool
}

// A lookupResult is what was found for one address. It has Details for a short link, and Links for a destination that
// many links lead to.
type lookupResult struct {
	takedown.AddressResult
	Details []linkDetails
	Links   []links.Link
}

type linkDetails struct {
	takedown.LinkHistory
	Workspace accounts.Workspace
	History   []auditEntry
	// Hosts are the hosts of the link's destinations. The host that was looked up, if any, comes first. ByHost is about
	// the first host.
	Hosts             []string
	ByHost, ByCreator takedown.Siblings
}

// maxQueryBytes limits the URL-encoded length of the text that the page's URL carries.
const maxQueryBytes = 1500

// submitLookup redirects to a URL that contains the text to look up, so that the browser can return to the results. Of
// a long complaint, the URL contains only the addresses.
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
	for _, address := range found[:min(len(found), takedown.MaxAddresses)] {
		// A prefix of an address finds all the links that the whole address finds.
		if len(address) > maxQueryBytes/3 {
			address = truncateURL(address, maxQueryBytes/3)
		}
		size += len(url.QueryEscape(address))
		if size <= 4*maxQueryBytes {
			kept = append(kept, address)
		}
	}
	if len(kept) == 0 {
		return problem.Invalid("q", "address_missing", "the text has no address in it")
	}
	query := valuesOf(map[string]any{"q": strings.Join(kept, "\n"), "more": len(found) - len(kept)})
	return r.redirectInWorkspace("%s", buildURL("/abuse", query))
}

// truncateURL cuts an address at its last delimiter within the given number of bytes.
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
	options := takedown.LookupOptions{Limit: briefLimit, Quick: !r.query.Has("all")}
	found, skipped, err := r.Moderation.LookUpComplaint(r.ctx, r.actor, page.Text, options)
	page.Skipped = skipped + r.reader(r.query).number("more")
	if err != nil {
		return err
	}
	for _, address := range found {
		result := lookupResult{AddressResult: address}
		listOnly := address.Pattern != "" && (len(found) > 1 || address.Total > 1 || address.Partial)
		for _, history := range address.Histories {
			if listOnly {
				result.Links = append(result.Links, history.Link)
				continue
			}
			details, err := r.linkDetails(history, address.Pattern)
			if err != nil {
				return err
			}
			result.Details = append(result.Details, details)
		}
		page.Results = append(page.Results, result)
	}
	return nil
}

// linkDetails is everything that a moderator is shown about one link.
func (r *request) linkDetails(d takedown.LinkHistory, asked link.Pattern) (details linkDetails, err error) {
	details.LinkHistory = d
	details.Hosts = d.Hosts()
	if i := slices.Index(details.Hosts, asked.Host()); i > 0 {
		details.Hosts[0], details.Hosts[i] = details.Hosts[i], details.Hosts[0]
	}
	details.Hosts = details.Hosts[:min(len(details.Hosts), briefLimit)]
	if details.Workspace, err = r.Accounts.Workspace(r.ctx, r.actor.In(d.Link.Workspace)); err != nil {
		return details, err
	}
	history, _, err := r.Links.History(r.ctx, r.actor, d.Link.ID, "", briefLimit)
	if err != nil {
		return details, err
	}
	details.History = r.auditEntries(history)
	host := cmp.Or(details.Hosts...)
	details.ByHost, details.ByCreator, err = r.Moderation.Siblings(r.ctx, r.actor, d.Link, host, briefLimit)
	return details, err
}

// A takedownPreview says what a takedown would affect, for its confirmation dialog.
type takedownPreview struct {
	takedown.Preview
	Warn bool
	// Choices encodes the options that the preview was made for.
	Choices string
}

// takeDown starts a takedown. Unless the target is a single link, the user must first have seen a preview for the same
// options.
func (r *request) takeDown() error {
	q := r.query
	target := takedown.Target{
		Host:       q.Get("host"),
		Prefix:     q.Get("prefix"),
		Subdomains: r.form.Has("subdomains"),
		Party:      abuse.Party{Link: q.Get("link"), Creator: q.Get("creator")},
	}
	t := takedown.Takedown{Target: target, Reason: r.form.Get("reason"), Warn: r.form.Has("warn")}
	choices := fmt.Sprint("subdomains=", t.Subdomains)
	if t.Link == "" && (r.form.Has("preview") || r.form.Get("previewed") != choices) {
		found, err := r.Moderation.Preview(r.ctx, r.actor, t)
		if err != nil {
			return err
		}
		r.outcome = takedownPreview{Preview: found, Warn: t.Warn, Choices: choices}
		return nil
	}
	outcome, err := r.Moderation.TakeDown(r.ctx, r.actor, t)
	if err != nil {
		return err
	}
	return r.redirectInWorkspace("/abuse/cases/%d", outcome.ID)
}

// SiblingCount returns the number of sibling links as a phrase.
func (f *frame) SiblingCount(s takedown.Siblings) string {
	if s.Capped {
		return f.req.t("%d links and more", s.Count)
	}
	return f.req.t("%d links", s.Count)
}
