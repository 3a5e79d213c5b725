package console

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"net/url"
	"strings"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/receipts"
	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/internal/problem"
)

const (
	pageSize = 50
	// trendDays is how far back a sparkline goes.
	trendDays = 14
)

// filterNames are the query parameters that filter the list of links.
var filterNames = []string{
	"q", "tag", "state", "domain", "host", "url", "external_id", "creator",
	"created_from", "created_to", "updated_from", "broken",
}

// pick returns the values of the given names, without the empty values that a form sends.
func pick(values url.Values, names ...string) url.Values {
	kept := url.Values{}
	for _, name := range names {
		if given := nonEmpty(values[name]); len(given) > 0 {
			kept[name] = given
		}
	}
	return kept
}

type linkList struct {
	Editor editor
	// Made is the link that the user has just created, or nil.
	Made    *links.Link
	Receipt receipts.Receipt
	Rows    []linkRow
	Next    string
	Filter  url.Values
	// Deleted is true if the list shows deleted links.
	Deleted bool
	// UnknownTag is set if the filter has a tag that no link has.
	UnknownTag *unknownTag
	// exportName is the parts of the name of an exported file.
	exportName []string
	// ShortURL is set if the search text was the short URL of a link.
	ShortURL string
	// OffersDemo is true if the installation has no links, so that the page offers to create demo data.
	OffersDemo bool
}

type linkRow struct {
	links.Link
	Trend plot
}

// Export returns the URL that downloads all links that match the filter.
func (l linkList) Export(file string) string {
	if l.ShortURL != "" {
		query := url.Values{"short_url": {l.ShortURL}}
		if l.Deleted {
			query["state"] = l.Filter["state"]
		}
		return downloadURL("/"+file, query, l.exportName...)
	}
	return downloadURL("/"+file, l.Filter, l.exportName...)
}

func (r *request) linksPage() (err error) {
	page := linkList{Filter: pick(r.query, filterNames...)}
	if page.Editor, err = r.editor(links.Link{}); err != nil {
		return err
	}
	page.exportName = r.exportName(page.Filter)
	if err := r.loadCreatedLink(&page); err != nil {
		return err
	}
	if err := r.showIfInvalid(r.loadRows(&page)); err != nil {
		return err
	}
	if len(page.Rows) == 0 {
		if page.UnknownTag, err = r.findUnknownTag(); err != nil {
			return err
		}
	}
	if len(page.Rows) == 0 && r.actor.Can(accounts.Administer) {
		if page.OffersDemo, err = r.Demo.InstallationIsEmpty(r.ctx); err != nil {
			return err
		}
	}
	return r.render("links", page)
}

// exportName has the parts of an exported file's name.
func (r *request) exportName(filter url.Values) []string {
	parts := []string{"links", r.workspace.Name}
	for _, name := range filterNames {
		parts = append(parts, strings.Join(filter[name], " "))
	}
	return append(parts, r.fileTimestamp())
}

// loadCreatedLink loads the link that has just been created, unless it has been deleted since.
func (r *request) loadCreatedLink(page *linkList) error {
	if !r.query.Has("made") {
		return nil
	}
	found, err := r.Links.GetInOrder(r.ctx, r.actor, []int64{db.ParseID(r.query.Get("made"))})
	if len(found) == 0 {
		return err
	}
	page.Made = &found[0]
	// A link's id is the sequence number of the change that created it.
	page.Receipt, err = r.Receipts.Get(r.ctx, page.Made.ID)
	return err
}

func (r *request) loadRows(page *linkList) error {
	filter, err := bind[links.Filter](page.Filter)
	if err != nil {
		return err
	}
	page.Deleted = filter.SelectsDeleted()
	order := links.NewestFirst
	if r.query.Get("sort") == string(links.MostClickedFirst) {
		order = links.MostClickedFirst
	}
	found, next, err := r.searchLinks(page, filter, order)
	if err != nil {
		return err
	}
	trends, err := r.Stats.Trends(r.ctx, r.actor, found, trendDays)
	for _, l := range found {
		page.Rows = append(page.Rows, linkRow{Link: l, Trend: sparkline(trends[l.ID])})
	}
	page.Next = next
	return err
}

// searchLinks lists the links that match the filter. A short URL in the search box finds that link, and is not searched
// for as words.
func (r *request) searchLinks(page *linkList, filter links.Filter, order links.Order) ([]links.Link, string, error) {
	if strings.Index(filter.Text, "/") > 0 {
		byAddress := links.Filter{ShortURL: filter.Text}
		if page.Deleted {
			byAddress.State = filter.State
		}
		found, _, err := r.Links.List(r.ctx, r.actor, byAddress, order, "", pageSize)
		if len(found) > 0 || err != nil && problem.Code(err) == "" {
			page.ShortURL = filter.Text
			return found, "", err
		}
	}
	return r.Links.List(r.ctx, r.actor, filter, order, r.query.Get("after"), pageSize)
}

func (r *request) createLink() error {
	op, err := r.submitEditor(0)
	if op == nil {
		return err
	}
	made, _, err := r.Links.WriteOne(r.ctx, r.actor, r.idempotencyKey(), *op)
	if err != nil {
		return r.locateProblem(err)
	}
	return r.redirectInWorkspace("/links?made=%d", made.Link.ID)
}

// idempotencyKey returns a key that stays the same when a form is posted again unchanged, as after a lost response.
func (r *request) idempotencyKey() string {
	if !r.form.Has("nonce") {
		return ""
	}
	fields := maps.Clone(r.form)
	// The key is stored, and a password could be recovered from a fast hash.
	delete(fields, "password")
	return fmt.Sprintf("console %x", sha256.Sum256([]byte(fields.Encode())))
}

func (r *request) fillDemo() error {
	demo, err := r.Demo.Fill(r.ctx, r.actor, false)
	if err != nil {
		return err
	}
	return r.redirect(workspacePath(demo.WorkspaceID) + "/links")
}
