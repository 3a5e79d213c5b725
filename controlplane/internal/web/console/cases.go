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
	}{Cases: page, Next: next})
}

type caseData struct {
	cases.Outcome
	Edges         []edgeReceipt
	Complaints    []reports.Complaint
	AffectedLinks []links.Link
	Next          string
	// Overlapping lists the other cases that restrict some of the same links, whatever is decided in this case.
	Overlapping []cases.Case
	// Domains lists the domains whose root URL or not-found URL a block would stop.
	Domains []string
}

// Last returns the decision that is in effect.
func (c caseData) Last() cases.Decision { return c.Decisions[len(c.Decisions)-1] }

// Values returns the facts about the case that a user must have seen before deciding it.
func (c caseData) Values() url.Values {
	last := c.Last()
	return valuesOf(map[string]any{"decision": last.Action, "effect": last.Effect, "at": last.Time.UnixMilli()})
}

// An edgeReceipt is the receipt status of one edge.
type edgeReceipt struct{ Edge, Status string }

func (r *request) casePage() (err error) {
	var page caseData
	if page.Outcome, err = r.CaseStore.Case(r.ctx, r.actor, r.pathID()); err != nil {
		return err
	}
	if page.Complaints, err = r.AbuseReports.Reports(r.ctx, r.actor, r.pathID()); err != nil {
		return err
	}
	cursor := r.query.Get("after")
	page.AffectedLinks, page.Next, err = r.CaseStore.Links(r.ctx, r.actor, r.pathID(), cursor, pageSize)
	if err != nil {
		return err
	}
	isRefresh := r.isSwap() && r.http.Method == http.MethodGet
	if !isRefresh {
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
		page.Edges = append(page.Edges, edgeReceipt{Edge: e.Name, Status: edgeStatus(e.Name, page.Receipt)})
	}
	return r.render("case", page)
}

// edgeStatus returns one edge's status in a receipt. A pending receipt that names no edge is pending on every edge.
func edgeStatus(edge string, r receipts.Receipt) string {
	switch {
	case slices.Contains(r.Unreachable, edge):
		return receipts.Partial
	case slices.Contains(r.Pending, edge) || r.Status == receipts.Pending && len(r.Pending) == 0:
		return receipts.Pending
	}
	return receipts.Confirmed
}

// decideCase records a decision. It refuses to lift a decision, or to approve a link, that was added after the page was
// shown. A block is never refused.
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
