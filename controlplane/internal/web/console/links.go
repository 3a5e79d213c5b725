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

// filterNames is the parameters of the list that select links.
var filterNames = []string{"q", "tag", "state", "domain", "host", "creator", "created_from", "created_to", "broken"}

// only returns the values of some names, without the empty ones that a form sends.
func only(values url.Values, names ...string) url.Values {
	kept := url.Values{}
	for _, name := range names {
		if given := filled(values[name]); len(given) > 0 {
			kept[name] = given
		}
	}
	return kept
}

type linkList struct {
	Editor editor
	// Made is the link that has just been made.
	Made    *links.Link
	Receipt receipts.Receipt
	Rows    []linkRow
	Next    string
	Filter  url.Values
	// UnknownTag is set if the filter has a tag that no link has.
	UnknownTag *unknownTag
	// exportName is the parts of the name of an exported file.
	exportName []string
	// ShortURL is set if the search was for that one link.
	ShortURL string
	// OffersDemo is true for an installation that has no link at all.
	OffersDemo bool
}

type linkRow struct {
	links.Link
	Trend plot
}

// Export returns the address of all the links that pass the filter, as a file.
func (l linkList) Export(file string) string {
	if l.ShortURL != "" {
		return download("/"+file, url.Values{"short_url": {l.ShortURL}}, l.exportName...)
	}
	return download("/"+file, l.Filter, l.exportName...)
}

func (v *visit) linksPage() (err error) {
	page := linkList{Filter: only(v.query, filterNames...)}
	if page.Editor, err = v.editor(links.Link{}); err != nil {
		return err
	}
	page.exportName = v.exportName(page.Filter)
	if err := v.findMade(&page); err != nil {
		return err
	}
	if err := v.tolerate(v.findLinks(&page)); err != nil {
		return err
	}
	if len(page.Rows) == 0 {
		if page.UnknownTag, err = v.findUnknownTag(); err != nil {
			return err
		}
	}
	if len(page.Rows) == 0 && v.actor.Can(accounts.Administer) {
		if page.OffersDemo, err = v.Demo.InstallationIsEmpty(v.ctx); err != nil {
			return err
		}
	}
	return v.render("links", page)
}

func (v *visit) exportName(filter url.Values) []string {
	parts := []string{"links", v.workspace.Name}
	for _, name := range filterNames {
		parts = append(parts, strings.Join(filter[name], " "))
	}
	return append(parts, v.timestamp())
}

// findMade finds the link that has just been made, unless it has been deleted since.
func (v *visit) findMade(page *linkList) error {
	if !v.query.Has("made") {
		return nil
	}
	found, err := v.Links.InOrder(v.ctx, v.actor, []int64{db.ParseID(v.query.Get("made"))})
	if len(found) == 0 {
		return err
	}
	page.Made = &found[0]
	page.Receipt, err = v.Receipts.Get(v.ctx, page.Made.ID) // A link's id is the sequence that made it.
	return err
}

func (v *visit) findLinks(page *linkList) error {
	filter, err := bind[links.Filter](page.Filter)
	if err != nil {
		return err
	}
	order := links.NewestFirst
	if v.query.Get("sort") == string(links.MostClickedFirst) {
		order = links.MostClickedFirst
	}
	found, next, err := v.search(page, filter, order)
	if err != nil {
		return err
	}
	trends, err := v.Stats.Trends(v.ctx, v.actor, found, trendDays)
	for _, l := range found {
		page.Rows = append(page.Rows, linkRow{l, sparkline(trends[l.ID])})
	}
	page.Next = next
	return err
}

// search takes a short link that is pasted into the box for that link, and not for words.
func (v *visit) search(page *linkList, filter links.Filter, order links.Order) ([]links.Link, string, error) {
	if strings.Index(filter.Text, "/") > 0 {
		found, _, err := v.Links.List(v.ctx, v.actor, links.Filter{ShortURL: filter.Text}, order, "", 1)
		if len(found) > 0 || err != nil && problem.Code(err) == "" {
			page.ShortURL = filter.Text
			return found, "", err
		}
	}
	return v.Links.List(v.ctx, v.actor, filter, order, v.query.Get("after"), pageSize)
}

func (v *visit) createLink() error {
	op, err := v.draft(0)
	if op == nil {
		return err
	}
	made, _, err := v.Links.WriteOne(v.ctx, v.actor, v.idempotencyKey(), *op)
	if err != nil {
		return v.locate(err)
	}
	return v.goTo("/links?made=%d", made.Link.ID)
}

// idempotencyKey is the same for a form that is sent again unchanged, as after an answer that was lost.
func (v *visit) idempotencyKey() string {
	if !v.form.Has("nonce") {
		return ""
	}
	fields := maps.Clone(v.form)
	delete(fields, "password") // A quick hash would give it away.
	return fmt.Sprintf("console %x", sha256.Sum256([]byte(fields.Encode())))
}

func (v *visit) fillDemo() error {
	filled, err := v.Demo.Fill(v.ctx, v.actor, false)
	if err != nil {
		return err
	}
	return v.redirect(workspacePath(filled.WorkspaceID) + "/links")
}
