package console

import (
	"net/http"
	"net/url"
	"slices"

	"github.com/edgelink/edgelink/controlplane/internal/abuse/cases"
	"github.com/edgelink/edgelink/controlplane/internal/abuse/reports"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/receipts"
	"github.com/edgelink/edgelink/controlplane/internal/links"
)

func (v *visit) casesPage() error {
	q := cases.Query{State: v.query.Get("state"), Kind: cases.Kind(v.query.Get("kind"))}
	page, next, err := v.CaseStore.Cases(v.ctx, v.actor, q, v.query.Get("after"), pageSize)
	if err != nil {
		return err
	}
	return v.render("cases", struct {
		Cases []cases.Case
		Next  string
	}{page, next})
}

type caseFile struct {
	cases.Outcome
	Edges     []progress
	Reported  []reports.Complaint
	Concerned []links.Link
	Next      string
	// Others is the other cases that hold some of its links, whatever is decided here.
	Others []cases.Case
	// Domains is those whose root or not-found URL a block stops.
	Domains []string
}

// Last returns the decision that holds.
func (c caseFile) Last() cases.Decision { return c.Decisions[len(c.Decisions)-1] }

// Values returns what a user must have seen of the case before they decide on it.
func (c caseFile) Values() url.Values {
	last := c.Last()
	return valuesOf(map[string]any{"decision": last.Action, "effect": last.Effect, "at": last.Time.UnixMilli()})
}

// A progress is one edge's line of a receipt, with a receipt's status.
type progress struct{ Edge, Status string }

func (v *visit) casePage() (err error) {
	var page caseFile
	if page.Outcome, err = v.CaseStore.Case(v.ctx, v.actor, v.id()); err != nil {
		return err
	}
	if page.Reported, err = v.AbuseReports.Reports(v.ctx, v.actor, v.id()); err != nil {
		return err
	}
	if page.Concerned, page.Next, err = v.CaseStore.Links(
		v.ctx,
		v.actor,
		v.id(),
		v.query.Get("after"),
		pageSize,
	); err != nil {
		return err
	}
	if isRefresh := v.isSwap() && v.r.Method == http.MethodGet; !isRefresh {
		if page.Others, err = v.CaseStore.Overlapping(v.ctx, v.actor, page.Case); err != nil {
			return err
		}
		if page.Domains, err = v.CaseStore.Domains(v.ctx, v.actor, v.id()); err != nil {
			return err
		}
	}
	edges, err := v.Registry.List(v.ctx, v.actor)
	if err != nil {
		return err
	}
	for _, e := range edges {
		page.Edges = append(page.Edges, progress{e.Name, progressOf(e.Name, page.Receipt)})
	}
	return v.render("case", page)
}

// progressOf takes a receipt that is pending and names no edge as one that all wait for.
func progressOf(edge string, r receipts.Receipt) string {
	switch {
	case slices.Contains(r.Unreachable, edge):
		return receipts.Partial
	case slices.Contains(r.Pending, edge) || r.Status == receipts.Pending && len(r.Pending) == 0:
		return receipts.Pending
	}
	return receipts.Confirmed
}

// decide lifts no decision, and approves no link, that has come since the page was shown. A block is never refused.
func (v *visit) decide() error {
	action := v.query.Get("action")
	ruling := cases.Ruling{Reason: v.form.Get("reason")}
	if !slices.Contains([]string{"approve", "warn", "block", "undo"}, action) {
		return errNoPage
	}
	if action != "block" {
		if err := v.requireUnchanged(v.caseValues); err != nil {
			return err
		}
	}
	if action == "approve" {
		ruling.Expect = new(v.read(v.query).number("links"))
	}
	_, err := v.CaseStore.Decide(v.ctx, v.actor, v.id(), action, ruling)
	return v.done("decided", err)
}

func (v *visit) caseValues() (url.Values, error) {
	outcome, err := v.CaseStore.Case(v.ctx, v.actor, v.id())
	if err != nil {
		return nil, err
	}
	return caseFile{Outcome: outcome}.Values(), nil
}
