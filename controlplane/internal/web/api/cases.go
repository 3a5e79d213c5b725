package api

import (
	"cmp"
	"context"
	"net/http"

	"github.com/edgelink/edgelink/controlplane/internal/abuse/cases"
	"github.com/edgelink/edgelink/controlplane/internal/abuse/reports"
	"github.com/edgelink/edgelink/controlplane/internal/abuse/takedown"
	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/links"
)

func (a *API) caseRoutes(r router) {
	route(
		r,
		patient(
			operation(
				http.MethodPost,
				"take-down",
				"/takedowns",
				"Stop all links of a host, a creator, a key or a workspace",
			),
		),
		a.takeDown,
	)
	route(
		r,
		patient(operation(http.MethodPost, "preview-takedown", "/takedowns/preview", "Show what a takedown would hit")),
		a.previewTakedown,
	)
	route(r, get("list-cases", "/cases", "List the review queue, or all cases"), a.listCases)
	route(r, get("get-case", "/cases/{id}", "Read a case, with its receipt as it is now"), a.getCase)
	route(r, get("list-case-links", "/cases/{id}/links", "List the links of a case"), a.caseLinks)
	route(r, get("list-case-reports", "/cases/{id}/reports", "Read what visitors have reported"), a.caseReports)
	for _, d := range []struct{ action, summary string }{
		{"approve", "Close a case, and let its links redirect"}, {"warn", "Put a warning page before the links of a case"},
		{"block", "Block the links of a case"}, {"undo", "Take back the last decision on a case"},
	} {
		route(r, patient(operation(http.MethodPost, d.action+"-case", "/cases/{id}/"+d.action, d.summary)),
			func(ctx context.Context, actor accounts.Actor, in *decisionRequest) (cases.Outcome, error) {
				return a.CaseStore.Decide(ctx, actor, db.ParseID(in.ID), d.action, *cmp.Or(in.Body, new(cases.Ruling)))
			})
	}
	route(r, get("look-up", "/lookup", "Find links in all workspaces, deleted or edited since or not"), a.lookUp)
}

type takedownRequest struct{ Body takedown.Takedown }

func (a *API) takeDown(ctx context.Context, actor accounts.Actor, in *takedownRequest) (cases.Outcome, error) {
	return a.Moderation.TakeDown(ctx, actor, in.Body)
}

// TakedownPreview is what a takedown would hit.
type TakedownPreview struct {
	Subject    string   `json:"subject"`
	Links      int      `json:"links"`
	Workspaces int      `json:"workspaces"`
	Domains    []string `json:"domains,omitempty" doc:"Those whose root or not-found URL it would stop."`
	Hottest    []Link   `json:"hottest" nullable:"false" doc:"Those with the most clicks."`
}

func (a *API) previewTakedown(ctx context.Context, actor accounts.Actor, in *takedownRequest) (TakedownPreview, error) {
	r, err := a.Moderation.Preview(ctx, actor, in.Body)
	return TakedownPreview{r.Subject, r.Links, r.Workspaces, r.Domains, showAll(r.Hottest, showLink)}, err
}

type casesRequest struct {
	cases.Query
	Paging
}

// CasePage is a page of cases, the newest first.
type CasePage struct {
	Cases []cases.Case `json:"cases" nullable:"false"`
	Next  *string      `json:"next" doc:"The cursor of the next page, or null on the last."`
}

func (a *API) listCases(ctx context.Context, actor accounts.Actor, in *casesRequest) (CasePage, error) {
	page, next, err := a.CaseStore.Cases(ctx, actor, in.Query, in.Cursor, in.Limit)
	return CasePage{orEmpty(page), orNull(next)}, err
}

func (a *API) getCase(ctx context.Context, actor accounts.Actor, in *IDPath) (cases.Outcome, error) {
	return a.CaseStore.Case(ctx, actor, db.ParseID(in.ID))
}

type caseLinksRequest struct {
	IDPath
	Paging
}

func (a *API) caseLinks(ctx context.Context, actor accounts.Actor, in *caseLinksRequest) (LinkPage, error) {
	page, next, err := a.CaseStore.Links(ctx, actor, db.ParseID(in.ID), in.Cursor, in.Limit)
	return LinkPage{showAll(page, showLink), orNull(next)}, err
}

// ReportList is the reports of a case, the newest first.
type ReportList struct {
	Reports []reports.Complaint `json:"reports" nullable:"false"`
}

func (a *API) caseReports(ctx context.Context, actor accounts.Actor, in *IDPath) (ReportList, error) {
	all, err := a.AbuseReports.Reports(ctx, actor, db.ParseID(in.ID))
	return ReportList{orEmpty(all)}, err
}

type decisionRequest struct {
	IDPath
	Body *cases.Ruling
}

type lookUpRequest struct {
	Text  string `query:"q" required:"true" maxLength:"8192" doc:"A short URL, a link's id, a destination or a pattern, defanged or not."`
	Limit int    `query:"limit" default:"20" minimum:"1" maximum:"200"`
}

// FoundLink is a link with what the abuse desk knows of it.
type FoundLink struct {
	Link
	Past  []links.PastDestination `json:"past_destinations" nullable:"false"`
	Cases []cases.Case            `json:"cases" nullable:"false"`
}

// Findings answers a look-up.
type Findings struct {
	Total   int         `json:"total"`
	Links   []FoundLink `json:"links" nullable:"false" doc:"The newest."`
	Refusal string      `json:"refusal,omitempty" doc:"Why a new link to the destination would be refused."`
}

func (a *API) lookUp(ctx context.Context, actor accounts.Actor, in *lookUpRequest) (Findings, error) {
	f, err := a.Moderation.LookUp(ctx, actor, in.Text, takedown.LookupOptions{Limit: in.Limit})
	return Findings{f.Total, showAll(f.Histories, func(d takedown.LinkHistory) FoundLink {
		return FoundLink{showLink(d.Link), orEmpty(d.Past), orEmpty(d.Cases)}
	}), f.Refusal}, err
}
