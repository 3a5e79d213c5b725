package api

import (
	"context"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/audit"
	"github.com/edgelink/edgelink/controlplane/internal/db"
)

func (a *API) historyRoutes(r router) {
	route(r.get("get-link-history", "/links/{id}/history", "Read a link's change history"), a.linkHistory)
	route(
		r.post("undo-link-edit", "/links/{id}/undo", "Undo an edit of a link").
			needs(accounts.WriteLinks|accounts.Moderate),
		a.undo,
	)
	route(r.get("read-audit-log", "/audit", "Read the audit log"), a.readAudit)
}

// EntryPage is a page of the audit log, the newest first.
type EntryPage struct {
	Entries []audit.Entry `json:"entries" nullable:"false"`
	Next    *string       `json:"next" doc:"The cursor of the next page, or null on the last page."`
}

func showEntryPage(entries []audit.Entry, next string, err error) (EntryPage, error) {
	return EntryPage{Entries: mapSlice(entries, audit.Entry.Shown), Next: orNull(next)}, err
}

type historyRequest struct {
	LinkPath
	Paging
}

func (a *API) linkHistory(ctx context.Context, actor accounts.Actor, in *historyRequest) (EntryPage, error) {
	return showEntryPage(a.Links.History(ctx, actor, in.id(), in.Cursor, in.Limit))
}

type undoRequest struct {
	LinkPath
	Body *struct {
		Entry string `json:"entry,omitempty" doc:"The id of the history entry to undo. The default is the link's newest entry."`
	}
}

func (a *API) undo(ctx context.Context, actor accounts.Actor, in *undoRequest) (WrittenLink, error) {
	var entry int64 // Zero selects the newest entry.
	if in.Body != nil && in.Body.Entry != "" {
		entry = db.ParseID(in.Body.Entry)
	}
	return showWrittenLink(a.Links.Undo(ctx, actor, in.id(), entry))
}

type auditRequest struct {
	Subject      string `query:"subject" example:"link/12"`
	Action       string `query:"action" example:"link.disable"`
	Actor        string `query:"actor" doc:"Selects the entries of this actor, named as in the entries."`
	Words        string `query:"q" maxLength:"500" doc:"Selects the entries that contain all of these words. A page may then be short or empty, and still have a next page."`
	Installation bool   `query:"installation" doc:"If true, the installation's log of users, shared domains and edges is read instead of the workspace's log."`
	Paging
}

func (a *API) readAudit(ctx context.Context, actor accounts.Actor, in *auditRequest) (EntryPage, error) {
	q := audit.Query{
		Subject: in.Subject,
		Action:  in.Action,
		Actor:   in.Actor,
		Words:   in.Words,
		Cursor:  in.Cursor,
		Limit:   in.Limit,
	}
	return showEntryPage(a.Accounts.Audit(ctx, actor, q, in.Installation))
}
