package api

import (
	"cmp"
	"context"

	"github.com/edgelink/edgelink/controlplane/internal/abuse/cases"
	"github.com/edgelink/edgelink/controlplane/internal/abuse/reports"
	"github.com/edgelink/edgelink/controlplane/internal/abuse/takedown"
	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/links"
)

func (a *API) caseRoutes(r router) {
	op := r.post("take-down", "/takedowns", "Take down all links of a host, a creator, a key or a workspace").
		needs(accounts.Moderate).
		slow()
	route(op, a.takeDown)
	op = r.post("preview-takedown", "/takedowns/preview", "Preview the links that a takedown would stop").
		needs(accounts.Moderate).
		slow()
	route(op, a.previewTakedown)
	route(r.get("list-cases", "/cases", "List the review queue, or all cases"), a.listCases)
	route(r.get("get-case", "/cases/{id}", "Read a case and its current receipt"), a.getCase)
	route(r.get("list-case-links", "/cases/{id}/links", "List the links of a case"), a.listCaseLinks)
	route(r.get("list-case-reports", "/cases/{id}/reports", "List the visitors' reports in a case"), a.listCaseReports)
	decisions := []struct{ action, summary string }{
		{action: "approve", summary: "Close a case, and let its links redirect"},
		{action: "warn", summary: "Show a warning page before the links of a case"},
		{action: "block", summary: "Block the links of a case"},
		{action: "undo", summary: "Undo the last decision on a case"},
	}
	for _, d := range decisions {
		decide := r.post(d.action+"-case", "/cases/{id}/"+d.action, d.summary)
		route(decide.needs(accounts.Moderate).slow(), a.decideCase(d.action))
	}
	route(r.get("look-up", "/lookup", "Find links in all workspaces, including deleted and edited ones"), a.lookUp)
}

type takedownRequest struct{ Body takedown.Takedown }

func (a *API) takeDown(ctx context.Context, actor accounts.Actor, in *takedownRequest) (cases.Outcome, error) {
	return a.Moderation.TakeDown(ctx, actor, in.Body)
}

// TakedownPreview describes what a takedown would stop.
type TakedownPreview struct {
	Subject    string   `json:"subject"`
	Links      int      `json:"links"`
	Workspaces int      `json:"workspaces"`
	Domains    []string `json:"domains,omitempty" doc:"The short domains whose root URL or not-found URL the takedown would stop."`
	Hottest    []Link   `json:"hottest" nullable:"false" doc:"The affected links with the most clicks."`
}

func (a *API) previewTakedown(ctx context.Context, actor accounts.Actor, in *takedownRequest) (TakedownPreview, error) {
	preview, err := a.Moderation.Preview(ctx, actor, in.Body)
	return TakedownPreview{
		Subject:    preview.Subject,
		Links:      preview.Links,
		Workspaces: preview.Workspaces,
		Domains:    preview.Domains,
		Hottest:    mapSlice(preview.Hottest, showLink),
	}, err
}

type casesRequest struct {
	cases.Query
	Paging
}

// CasePage is a page of cases, the newest first.
type CasePage struct {
	Cases []cases.Case `json:"cases" nullable:"false"`
	Next  *string      `json:"next" doc:"The cursor of the next page, or null on the last page."`
}

func (a *API) listCases(ctx context.Context, actor accounts.Actor, in *casesRequest) (CasePage, error) {
	page, next, err := a.CaseStore.Cases(ctx, actor, in.Query, in.Cursor, in.Limit)
	return CasePage{Cases: orEmpty(page), Next: orNull(next)}, err
}

func (a *API) getCase(ctx context.Context, actor accounts.Actor, in *IDPath) (cases.Outcome, error) {
	return a.CaseStore.Case(ctx, actor, db.ParseID(in.ID))
}

type caseLinksRequest struct {
	IDPath
	Paging
}

func (a *API) listCaseLinks(ctx context.Context, actor accounts.Actor, in *caseLinksRequest) (LinkPage, error) {
	page, next, err := a.CaseStore.Links(ctx, actor, db.ParseID(in.ID), in.Cursor, in.Limit)
	return LinkPage{Links: mapSlice(page, showLink), Next: orNull(next)}, err
}

// ReportList lists the visitors' reports in a case, the newest first.
type ReportList struct {
	Reports []reports.Complaint `json:"reports" nullable:"false"`
}

func (a *API) listCaseReports(ctx context.Context, actor accounts.Actor, in *IDPath) (ReportList, error) {
	all, err := a.AbuseReports.Reports(ctx, actor, db.ParseID(in.ID))
	return ReportList{Reports: orEmpty(all)}, err
}

type decisionRequest struct {
	IDPath
	Body *cases.Ruling
}

func (a *API) decideCase(action string) handler[decisionRequest, cases.Outcome] {
	return func(ctx context.Context, actor accounts.Actor, in *decisionRequest) (cases.Outcome, error) {
		ruling := cmp.Or(in.Body, new(cases.Ruling))
		return a.CaseStore.Decide(ctx, actor, db.ParseID(in.ID), action, *ruling)
	}
}

type lookUpRequest struct {
	Text  string `query:"q" required:"true" maxLength:"8192" doc:"A short URL, a link's id, a destination or a pattern. It may be defanged, as in hxxps://example[.]com."`
	Limit int    `query:"limit" default:"20" minimum:"1" maximum:"200"`
}

// FoundLink is a link with its past destinations and its cases.
type FoundLink struct {
	Link
	Past  []links.PastDestination `json:"past_destinations" nullable:"false"`
	Cases []cases.Case            `json:"cases" nullable:"false"`
}

// LookupResult is the response to a lookup.
type LookupResult struct {
	Total   int         `json:"total"`
	Links   []FoundLink `json:"links" nullable:"false" doc:"The newest of the matching links."`
	Refusal string      `json:"refusal,omitempty" doc:"Why a new link to the destination would be refused."`
}

func (a *API) lookUp(ctx context.Context, actor accounts.Actor, in *lookUpRequest) (LookupResult, error) {
	found, err := a.Moderation.LookUp(ctx, actor, in.Text, takedown.LookupOptions{Limit: in.Limit})
	shown := mapSlice(found.Histories, showFoundLink)
	return LookupResult{Total: found.Total, Links: shown, Refusal: found.Refusal}, err
}

func showFoundLink(history takedown.LinkHistory) FoundLink {
	return FoundLink{Link: showLink(history.Link), Past: orEmpty(history.Past), Cases: orEmpty(history.Cases)}
}
