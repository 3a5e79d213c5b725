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

func (r *request) casesPage() error {
	q := cases.Query{State: r.query.Get("state"), Kind: cases.Kind(r.query.Get("kind"))}
	page, next, err := r.CaseStore.Cases(r.ctx, r.actor, q, r.query.Get("after"), pageSize)
	if err != nil {
		return err
	}
	return r.render("cases", struct {
		Cases []cases.Case
		Next  string
	}{page, next})
}

type caseData struct {
	cases.Outcome
	Edges         []edgeReceipt
	Complaints    []reports.Complaint
	AffectedLinks []links.Link
	Next          string
	// Overlapping is the other cases that hold some of its links, whatever is decided here.
	Overlapping []cases.Case
	// Domains is those whose root or not-found URL a block stops.
	Domains []string
}

// Last returns the decision that holds.
func (c caseData) Last() cases.Decision { return c.Decisions[len(c.Decisions)-1] }

// Values returns what a user must have seen of the case before they decide on it.
func (c caseData) Values() url.Values {
	last := c.Last()
	return valuesOf(map[string]any{"decision": last.Action, "effect": last.Effect, "at": last.Time.UnixMilli()})
}

// A edgeReceipt is one edge's line of a receipt, with a receipt's status.
type edgeReceipt struct{ Edge, Status string }

func (r *request) casePage() (err error) {
	var page caseData
	if page.Outcome, err = r.CaseStore.Case(r.ctx, r.actor, r.pathID()); err != nil {
		return err
	}
	if page.Complaints, err = r.AbuseReports.Reports(r.ctx, r.actor, r.pathID()); err != nil {
		return err
	}
	if page.AffectedLinks, page.Next, err = r.CaseStore.Links(
		r.ctx,
		r.actor,
		r.pathID(),
		r.query.Get("after"),
		pageSize,
	); err != nil {
		return err
	}
	if isRefresh := r.isSwap() && r.http.Method == http.MethodGet; !isRefresh {
		if page.Overlapping, err = r.CaseStore.Overlapping(r.ctx, r.actor, page.Case); err != nil {
			return err
		}
		if page.Domains, err = r.CaseStore.Domains(r.ctx, r.actor, r.pathID()); err != nil {
			return err
		}
	}
	edges, err := r.Registry.List(r.ctx, r.actor)
	if err != nil {
		return err
	}
	for _, e := range edges {
		page.Edges = append(page.Edges, edgeReceipt{e.Name, edgeStatus(e.Name, page.Receipt)})
	}
	return r.render("case", page)
}

// edgeStatus takes a receipt that is pending and names no edge as one that all wait for.
func edgeStatus(edge string, r receipts.Receipt) string {
	switch {
	case slices.Contains(r.Unreachable, edge):
		return receipts.Partial
	case slices.Contains(r.Pending, edge) || r.Status == receipts.Pending && len(r.Pending) == 0:
		return receipts.Pending
	}
	return receipts.Confirmed
}

// decideCase lifts no decision, and approves no link, that has come since the page was shown. A block is never refused.
func (r *request) decideCase() error {
	action := r.query.Get("action")
	ruling := cases.Ruling{Reason: r.form.Get("reason")}
	if !slices.Contains([]string{"approve", "warn", "block", "undo"}, action) {
		return errNoPage
	}
	if action != "block" {
		if err := r.requireUnchanged(r.caseValues); err != nil {
			return err
		}
	}
	if action == "approve" {
		ruling.Expect = new(r.reader(r.query).number("links"))
	}
	_, err := r.CaseStore.Decide(r.ctx, r.actor, r.pathID(), action, ruling)
	return r.finish("decided", err)
}

func (r *request) caseValues() (url.Values, error) {
	outcome, err := r.CaseStore.Case(r.ctx, r.actor, r.pathID())
	if err != nil {
		return nil, err
	}
	return caseData{Outcome: outcome}.Values(), nil
}
