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
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/problem"
)

// bulkEditData is the data of the page that confirms a bulk edit.
type bulkEditData struct {
	// Chosen has the links that were ticked. If it is empty, Filter selects the links.
	Chosen []links.Link
	Filter url.Values
	// Selection has the parameters of the form's URL: the ids or the filter, the action, and the list's search.
	Selection []any
	// Inputs are the fields that the action "set" offers, and Domains the domains that it can move links to.
	Inputs  []bulkInput
	Domains []choice
}

// listSearch returns the search and the sort order of the list from which a bulk edit was started.
func (r *request) listSearch() url.Values {
	return pick(r.query, append([]string{"sort"}, filterNames...)...)
}

// ListURL returns the URL of the list from which a bulk edit was started.
func (f *frame) ListURL() string { return buildURL(f.Base+"/links", f.req.listSearch()) }

// BulkActions returns what the user can do with the links that they tick.
func (f *frame) BulkActions() []choice {
	offered := []string{"tag", "set", "expire", "replace", "disable", "stop", "enable", "delete", "export"}
	switch deleted := f.req.tickedFilter().SelectsDeleted(); {
	case deleted && f.Can.Write:
		offered = []string{"restore", "export"}
	case deleted:
		offered = []string{"export"}
	case !f.Can.Write:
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

// tickedFilter returns the filter for the ticked links, which are deleted ones if the list shows those.
func (r *request) tickedFilter() links.Filter {
	filter := links.Filter{IDs: r.selectedIDs(), State: r.query.Get("state")}
	if !filter.SelectsDeleted() {
		filter.State = ""
	}
	return filter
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
		page.Chosen, _, err = r.Links.List(r.ctx, r.actor, r.tickedFilter(), links.NewestFirst, "", links.MaxBatch)
		if err != nil {
			return err
		}
	}
	switch r.query.Get("action") {
	case "set":
		page.Inputs = bulkInputs()
		if page.Domains, err = r.moveTargets(); err != nil {
			return err
		}
	case "export":
		query := page.Filter
		if ticked := r.tickedFilter(); ticked.IDs != "" {
			query = withPairs(nil, []any{"ids", ticked.IDs, "state", ticked.State})
		}
		return r.redirectInWorkspace("%s", downloadURL("/links.csv", query, r.exportName(page.Filter)...))
	}
	return r.render("bulk", page)
}

// moveTargets returns the domains that the workspace's links can have, after the choice to move none.
func (r *request) moveTargets() ([]choice, error) {
	targets := r.choices("switch", "")
	all, err := r.Domains.List(r.ctx, r.actor)
	for _, d := range all {
		if d.AvailableTo(r.actor.Workspace) {
			targets = append(targets, choice{Value: d.Name(), Label: link.Readable(d.Name())})
		}
	}
	return targets, err
}

// Form returns the form that applies the edit to the selection.
func (b bulkEditData) Form(w view) *form { return w.Form("edit", b.Selection...) }

func (r *request) readBulkEdit() (e bulk.Edit, err error) {
	e.All = r.query.Has("all")
	e.Filter = r.tickedFilter()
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
	case "set":
		e.Set = form.fieldValues()
		e.Domain = form.text("domain")
	case "restore":
		e.Restore = true
	case "expire":
		e.ExpiresAt = cmp.Or(form.rfc3339("expires_at"), "never")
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
	if form.err != nil {
		return e, form.err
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
	return r.showBulkEdit(r.BulkEditor.Start(r.ctx, r.actor, e, expect))
}

func (r *request) undoBulkDelete() error {
	return r.showBulkEdit(r.BulkEditor.Undo(r.ctx, r.actor, r.pathID()))
}

// showBulkEdit redirects to the page of a job, unless the job could not be started.
func (r *request) showBulkEdit(job bulk.Job, err error) error {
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
		"undo":   longRunning((*request).undoBulkDelete),
	}, "tag")
}
