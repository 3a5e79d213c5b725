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

// A bulkEdit is the page between choosing links and changing them.
type bulkEdit struct {
	// Chosen is the links that were ticked. Without any, Filter selects them.
	Chosen []links.Link
	Filter url.Values
	// Selection has both, and the action and the list's search, for the form's address.
	Selection []any
}

// listSearch returns the search and the order of the list that a bulk edit was begun from.
func (v *visit) listSearch() url.Values {
	return only(v.query, append([]string{"sort"}, filterNames...)...)
}

// ListAddress returns the address of that list.
func (f *frame) ListAddress() string { return address(f.Base+"/links", f.v.listSearch()) }

// BulkActions returns what the user can do with the links that they tick.
func (f *frame) BulkActions() []choice {
	offered := []string{"tag", "expire", "replace", "disable", "stop", "enable", "delete", "export"}
	if !f.Can.Write {
		offered = []string{"stop", "enable", "export"}
	}
	if !f.Can.Moderate {
		offered = slices.DeleteFunc(offered, func(action string) bool { return action == "stop" })
	}
	return f.v.choices("bulk", offered)
}

// ids returns those that are ticked, with commas between them.
func (v *visit) ids() string {
	if v.query.Has("all") {
		return ""
	}
	return strings.Join(v.query["id"], ",")
}

func (v *visit) bulkPage() (err error) {
	page := bulkEdit{Selection: []any{"action", v.query.Get("action"), "id", v.ids()}}
	for name, values := range v.listSearch() {
		page.Selection = append(page.Selection, name, values)
	}
	switch {
	case v.query.Has("all"):
		page.Filter = only(v.query, filterNames...)
		page.Selection = append(page.Selection, "all", true)
	case v.ids() == "":
		return problem.Invalid("", "nothing_chosen", "no link is ticked")
	default:
		if page.Chosen, _, err = v.Links.List(
			v.ctx,
			v.actor,
			links.Filter{IDs: v.ids()},
			links.NewestFirst,
			"",
			links.MaxBatch,
		); err != nil {
			return err
		}
	}
	if v.query.Get("action") == "export" {
		return v.goTo(
			"%s",
			download("/links.csv", withPairs(page.Filter, []any{"ids", v.ids()}), v.exportName(page.Filter)...),
		)
	}
	return v.render("bulk", page)
}

// Form returns that of the edit.
func (b bulkEdit) Form(w view) *form { return w.Form("edit", b.Selection...) }

func (v *visit) bulkWish() (e bulk.Edit, err error) {
	if e.All, e.Filter.IDs = v.query.Has("all"), v.ids(); e.All {
		if e.Filter, err = bind[links.Filter](only(v.query, filterNames...)); err != nil {
			return e, err
		}
	}
	switch form := v.read(v.form); v.query.Get("action") {
	case "tag":
		e.AddTags = form.list("tags")
		e.RemoveTags = form.list("remove_tags")
	case "expire":
		e.ExpiresAt = cmp.Or(form.moment("expires_at"), "never")
		err = form.err
	case "replace":
		e.Replace = &bulk.Replacement{From: form.text("replace.from"), To: form.text("replace.to")}
	case "disable", "stop":
		e.Disabled = new(true)
		e.Reason = form.text("reason")
		e.Abuse = new(v.query.Get("action") == "stop")
	case "enable":
		e.Disabled = new(false)
		if v.actor.Can(accounts.WriteLinks) && !form.Has("stopped") {
			e.Abuse = new(false)
		}
	case "delete":
		e.Delete = true
	}
	return e, cmp.Or(err, conform(e))
}

// editInBulk starts no edit by a filter whose count the user has not seen.
func (v *visit) editInBulk() error {
	e, err := v.bulkWish()
	if err != nil {
		return err
	}
	var expect *int
	if e.All && !v.form.Has("expect") {
		preview, err := v.BulkEditor.Preview(v.ctx, v.actor, e)
		if err == nil {
			v.outcome = preview
		}
		return err
	} else if e.All {
		expect = new(v.read(v.form).number("expect"))
	}
	job, err := v.BulkEditor.Start(v.ctx, v.actor, e, expect)
	if err != nil {
		return err
	}
	return v.goTo("%s", address(fmt.Sprint("/bulk/", job.ID), v.listSearch()))
}
