package console

import (
	"cmp"
	"net/url"
	"strings"

	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/controlplane/internal/transfer"
	"github.com/edgelink/edgelink/internal/problem"
)

// A bulkEdit is the page between choosing links and changing them.
type bulkEdit struct {
	// Chosen is the links that were ticked. Without any, Filter selects them.
	Chosen []links.Link
	Filter url.Values
	// Selection has both, and the action, for the form's address.
	Selection []any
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
	switch {
	case v.query.Has("all"):
		page.Filter, page.Selection = only(v.query, filterNames...), append(page.Selection, "all", true)
		for name := range page.Filter {
			page.Selection = append(page.Selection, name, page.Filter[name])
		}
	case v.ids() == "":
		return problem.Invalid("", "nothing_chosen", "no link is ticked")
	default:
		if page.Chosen, _, err = v.Links.List(v.ctx, v.actor, links.Filter{IDs: v.ids()}, links.NewestFirst, "", links.MaxBatch); err != nil {
			return err
		}
	}
	if v.query.Get("action") == "export" {
		return v.goTo("%s", address("/api/links.csv", page.Filter, "ids", v.ids()))
	}
	return v.render("bulk", page)
}

// Form returns that of the edit.
func (b bulkEdit) Form(w view) *form { return w.Form("edit", b.Selection...) }

func (v *visit) bulkWish() (e transfer.Edit, err error) {
	if e.All, e.Filter.IDs = v.query.Has("all"), v.ids(); e.All {
		if e.Filter, err = bind[links.Filter](only(v.query, filterNames...)); err != nil {
			return e, err
		}
	}
	switch form := v.read(v.form); v.query.Get("action") {
	case "tag":
		e.AddTags, e.RemoveTags = form.list("tags"), form.list("remove_tags")
	case "expire":
		e.ExpiresAt = cmp.Or(form.moment("expires_at"), "never")
		err = form.err
	case "replace":
		e.Replace = &transfer.Replacement{From: form.text("replace.from"), To: form.text("replace.to")}
	case "disable":
		e.Disabled, e.Reason = new(true), form.text("reason")
	case "enable":
		e.Disabled = new(false)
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
		preview, err := v.Transfer.Preview(v.ctx, v.actor, e)
		if err == nil {
			v.outcome = preview
		}
		return err
	} else if e.All {
		expect = new(v.read(v.form).number("expect"))
	}
	job, err := v.Transfer.Edit(v.ctx, v.actor, e, expect)
	if err != nil {
		return err
	}
	return v.goTo("/bulk/%d", job.ID)
}
