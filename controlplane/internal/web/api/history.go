package api

import (
	"context"
	"net/http"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/audit"
	"github.com/edgelink/edgelink/controlplane/internal/db"
)

func (a *API) historyRoutes(r router) {
	route(r, get("get-link-history", "/links/{id}/history", "Read who changed a link, and how"), a.linkHistory)
	route(r, operation(http.MethodPost, "undo-link-edit", "/links/{id}/undo", "Undo an edit of a link"), a.undo)
	route(r, get("read-audit-log", "/audit", "Read who changed what"), a.readAudit)
}

// EntryPage is a page of the audit log, the newest first.
type EntryPage struct {
	Entries []audit.Entry `json:"entries" nullable:"false"`
	Next    *string       `json:"next" doc:"The cursor of the next page, or null on the last."`
}

func entryPage(entries []audit.Entry, next string, err error) (EntryPage, error) {
	return EntryPage{showAll(entries, audit.Entry.Shown), orNull(next)}, err
}

type historyRequest struct {
	LinkPath
	Paging
}

func (a *API) linkHistory(ctx context.Context, actor accounts.Actor, in *historyRequest) (EntryPage, error) {
	return entryPage(a.Links.History(ctx, actor, in.id(), in.Cursor, in.Limit))
}

type undoRequest struct {
	LinkPath
	Body *struct {
		Entry string `json:"entry,omitempty" doc:"The id of an entry of the link's history. Without it, the newest."`
	}
}

func (a *API) undo(ctx context.Context, actor accounts.Actor, in *undoRequest) (WrittenLink, error) {
	var entry int64
	if in.Body != nil && in.Body.Entry != "" {
		entry = db.ParseID(in.Body.Entry)
	}
	return written(a.Links.Undo(ctx, actor, in.id(), entry))
}

type auditRequest struct {
	Subject      string `query:"subject" example:"link/12"`
	Action       string `query:"action" example:"link.disable"`
	Actor        string `query:"actor" doc:"As entries name them."`
	Words        string `query:"q" maxLength:"500" doc:"Words that are all in what an entry shows. A page may then be short, or empty, and still have a next."`
	Installation bool   `query:"installation" doc:"In place of the workspace's log, that of users, shared domains and edges."`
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
	return entryPage(a.Accounts.Audit(ctx, actor, q, in.Installation))
}
