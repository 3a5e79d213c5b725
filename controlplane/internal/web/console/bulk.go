package console

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/bulk"
	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/internal/problem"
)

// A bulkEditData is the page between choosing links and changing them.
type bulkEditData struct {
	// Chosen is the links that were ticked. Without any, Filter selects them.
	Chosen []links.Link
	Filter url.Values
	// Selection has both, and the action and the list's search, for the form's address.
	Selection []any
}

// listSearch returns the search and the order of the list that a bulk edit was begun from.
func (r *request) listSearch() url.Values {
	return pick(r.query, append([]string{"sort"}, filterNames...)...)
}

// ListURL returns the address of that list.
func (f *frame) ListURL() string { return buildURL(f.Base+"/links", f.req.listSearch()) }

// BulkActions returns what the user can do with the links that they tick.
func (f *frame) BulkActions() []choice {
	offered := []string{"tag", "expire", "replace", "disable", "stop", "enable", "delete", "export"}
	if !f.Can.Write {
		offered = []string{"stop", "enable", "export"}
	}
	if !f.Can.Moderate {
		offered = slices.DeleteFunc(offered, func(action string) bool { return action == "stop" })
	}
	return f.req.choices("bulk", offered)
}

// selectedIDs returns those that are ticked, with commas between them.
func (r *request) selectedIDs() string {
	if r.query.Has("all") {
		return ""
	}
	return strings.Join(r.query["id"], ",")
}

func (r *request) bulkPage() (err error) {
	page := bulkEditData{Selection: []any{"action", r.query.Get("action"), "id", r.selectedIDs()}}
	for name, values := range r.listSearch() {
		page.Selection = append(page.Selection, name, values)
	}
	switch {
	case r.query.Has("all"):
		page.Filter = pick(r.query, filterNames...)
		page.Selection = append(page.Selection, "all", true)
	case r.selectedIDs() == "":
		return problem.Invalid("", "nothing_chosen", "no link is ticked")
	default:
		if page.Chosen, _, err = r.Links.List(
			r.ctx,
			r.actor,
			links.Filter{IDs: r.selectedIDs()},
			links.NewestFirst,
			"",
			links.MaxBatch,
		); err != nil {
			return err
		}
	}
	if r.query.Get("action") == "export" {
		return r.redirectInWorkspace(
			"%s",
			downloadURL("/links.csv", withPairs(page.Filter, []any{"ids", r.selectedIDs()}), r.exportName(page.Filter)...),
		)
	}
	return r.render("bulk", page)
}

// Form returns that of the edit.
func (b bulkEditData) Form(w view) *form { return w.Form("edit", b.Selection...) }

func (r *request) readBulkEdit() (e bulk.Edit, err error) {
	if e.All, e.Filter.IDs = r.query.Has("all"), r.selectedIDs(); e.All {
		if e.Filter, err = bind[links.Filter](pick(r.query, filterNames...)); err != nil {
			return e, err
		}
	}
	switch form := r.reader(r.form); r.query.Get("action") {
	case "tag":
		e.AddTags = form.list("tags")
		e.RemoveTags = form.list("remove_tags")
	case "expire":
		e.ExpiresAt = cmp.Or(form.rfc3339("expires_at"), "never")
		err = form.err
	case "replace":
		e.Replace = &bulk.Replacement{From: form.text("replace.from"), To: form.text("replace.to")}
	case "disable", "stop":
		e.Disabled = new(true)
		e.Reason = form.text("reason")
		e.Abuse = new(r.query.Get("action") == "stop")
	case "enable":
		e.Disabled = new(false)
		if r.actor.Can(accounts.WriteLinks) && !form.Has("stopped") {
			e.Abuse = new(false)
		}
	case "delete":
		e.Delete = true
	}
	return e, cmp.Or(err, validateSchema(e))
}

// editInBulk starts no edit by a filter whose count the user has not seen.
func (r *request) editInBulk() error {
	e, err := r.readBulkEdit()
	if err != nil {
		return err
	}
	var expect *int
	if e.All && !r.form.Has("expect") {
		preview, err := r.BulkEditor.Preview(r.ctx, r.actor, e)
		if err == nil {
			r.outcome = preview
		}
		return err
	} else if e.All {
		expect = new(r.reader(r.form).number("expect"))
	}
	job, err := r.BulkEditor.Start(r.ctx, r.actor, e, expect)
	if err != nil {
		return err
	}
	return r.redirectInWorkspace("%s", buildURL(fmt.Sprint("/bulk/", job.ID), r.listSearch()))
}
