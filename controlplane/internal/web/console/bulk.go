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

// bulkEditData is the data of the page that confirms a bulk edit.
type bulkEditData struct {
	// Chosen has the links that were ticked. If it is empty, Filter selects the links.
	Chosen []links.Link
	Filter url.Values
	// Selection has the parameters of the form's URL: the ids or the filter, the action, and the list's search.
	Selection []any
}

// listSearch returns the search and the sort order of the list from which a bulk edit was started.
func (r *request) listSearch() url.Values {
	return pick(r.query, append([]string{"sort"}, filterNames...)...)
}

// ListURL returns the URL of the list from which a bulk edit was started.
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

// selectedIDs returns the ids of the ticked links, separated by commas. It returns "" if all links are selected.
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
		filter := links.Filter{IDs: r.selectedIDs()}
		page.Chosen, _, err = r.Links.List(r.ctx, r.actor, filter, links.NewestFirst, "", links.MaxBatch)
		if err != nil {
			return err
		}
	}
	if r.query.Get("action") == "export" {
		query := withPairs(page.Filter, []any{"ids", r.selectedIDs()})
		return r.redirectInWorkspace("%s", downloadURL("/links.csv", query, r.exportName(page.Filter)...))
	}
	return r.render("bulk", page)
}

// Form returns the form that applies the edit to the selection.
func (b bulkEditData) Form(w view) *form { return w.Form("edit", b.Selection...) }

func (r *request) readBulkEdit() (e bulk.Edit, err error) {
	e.All = r.query.Has("all")
	e.Filter.IDs = r.selectedIDs()
	if e.All {
		if e.Filter, err = bind[links.Filter](pick(r.query, filterNames...)); err != nil {
			return e, err
		}
	}
	form := r.reader(r.form)
	switch r.query.Get("action") {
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
	if err != nil {
		return e, err
	}
	return e, validateSchema(e)
}

// editInBulk starts a bulk edit. For an edit by filter, the user must first have seen the number of links in a preview.
func (r *request) editInBulk() error {
	e, err := r.readBulkEdit()
	if err != nil {
		return err
	}
	if e.All && !r.form.Has("expect") {
		preview, err := r.BulkEditor.Preview(r.ctx, r.actor, e)
		if err != nil {
			return err
		}
		r.outcome = preview
		return nil
	}
	var expect *int
	if e.All {
		expect = new(r.reader(r.form).number("expect"))
	}
	job, err := r.BulkEditor.Start(r.ctx, r.actor, e, expect)
	if err != nil {
		return err
	}
	return r.redirectInWorkspace("%s", buildURL(fmt.Sprint("/bulk/", job.ID), r.listSearch()))
}

func (r router) addBulkPages() {
	r.workspace("/bulk", (*request).bulkPage, writeOrModerate, actions{
		"edit": longRunning((*request).editInBulk),
	}, "id", "tag")
	r.workspace("/bulk/{id}", jobPage(bulk.BulkEdit), writeOrModerate, actions{
		"cancel": cancelJob(bulk.BulkEdit),
	}, "tag")
}
