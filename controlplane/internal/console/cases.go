package console

import (
	"slices"

	"github.com/edgelink/edgelink/controlplane/internal/abuse"
	"github.com/edgelink/edgelink/controlplane/internal/changes"
	"github.com/edgelink/edgelink/controlplane/internal/links"
)

func (v *visit) casesPage() error {
	q := abuse.Query{State: v.query.Get("state"), Kind: abuse.Kind(v.query.Get("kind"))}
	cases, next, err := v.Desk.Cases(v.ctx, v.actor, q, v.query.Get("after"), pageSize)
	if err != nil {
		return err
	}
	return v.render("cases", struct {
		Cases []abuse.Case
		Next  string
	}{cases, next})
}

type caseFile struct {
	abuse.Outcome
	Edges     []progress
	Reported  []abuse.Complaint
	Concerned []links.Link
	Next      string
}

// Last returns the decision that holds.
func (c caseFile) Last() abuse.Decision { return c.Decisions[len(c.Decisions)-1] }

// A progress is one edge's line of a receipt, with a receipt's status.
type progress struct{ Edge, Status string }

func (v *visit) casePage() (err error) {
	var page caseFile
	if page.Outcome, err = v.Desk.Case(v.ctx, v.actor, v.id()); err != nil {
		return err
	}
	if page.Reported, err = v.Desk.Reports(v.ctx, v.actor, v.id()); err != nil {
		return err
	}
	if page.Concerned, page.Next, err = v.Desk.Links(v.ctx, v.actor, v.id(), v.query.Get("after"), pageSize); err != nil {
		return err
	}
	edges, err := v.Fleet.Edges(v.ctx, v.actor)
	if err != nil {
		return err
	}
	for _, e := range edges {
		page.Edges = append(page.Edges, progress{e.Name, progressOf(e.Name, page.Receipt)})
	}
	return v.render("case", page)
}

// progressOf takes a receipt that is pending and names no edge as one that all wait for.
func progressOf(edge string, r changes.Receipt) string {
	switch {
	case slices.Contains(r.Unreachable, edge):
		return changes.Partial
	case slices.Contains(r.Pending, edge) || r.Status == changes.Pending && len(r.Pending) == 0:
		return changes.Pending
	}
	return changes.Confirmed
}

// decide approves no link that has joined the case since its page was shown.
func (v *visit) decide() error {
	action, ruling := v.query.Get("action"), abuse.Ruling{Reason: v.form.Get("reason")}
	if !slices.Contains([]string{"approve", "warn", "block", "undo"}, action) {
		return errNoPage
	}
	if action == "approve" {
		ruling.Expect = new(v.read(v.query).number("links"))
	}
	_, err := v.Desk.Decide(v.ctx, v.actor, v.id(), action, ruling)
	return v.done("decided", err)
}
