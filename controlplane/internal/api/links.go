package api

import (
	"context"
	"net/http"
	"strconv"

	"github.com/danielgtaylor/huma/v2"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/internal/link"
)

func (a *API) linkRoutes(r router) {
	route(r, huma.Operation{
		OperationID: "create-link", Method: http.MethodPost, Path: "/links", Summary: "Create a link",
		DefaultStatus: http.StatusCreated,
	}, a.createLink)
	route(r, huma.Operation{
		OperationID: "create-links", Method: http.MethodPost, Path: "/links/batch", Summary: "Create up to 1,000 links",
		MaxBodyBytes: maxBatchBytes,
	}, a.createLinks)
	route(r, get("list-links", "/links", "List links"), a.listLinks)
	route(r, get("get-link", "/links/{id}", "Read a link"), a.getLink)
	route(r, huma.Operation{OperationID: "edit-link", Method: http.MethodPatch, Path: "/links/{id}", Summary: "Edit a link"}, a.editLink)
	route(r, huma.Operation{OperationID: "delete-link", Method: http.MethodDelete, Path: "/links/{id}", Summary: "Delete a link"}, a.deleteLink)
	route(r, huma.Operation{OperationID: "disable-link", Method: http.MethodPost, Path: "/links/{id}/disable", Summary: "Disable a link"}, a.disableLink)
	route(r, huma.Operation{OperationID: "enable-link", Method: http.MethodPost, Path: "/links/{id}/enable", Summary: "Enable a link"}, a.enableLink)
}

// LinkPath names a link in a route.
type LinkPath struct {
	ID string `path:"id"`
}

func (p LinkPath) parse() (int64, error) {
	id, err := strconv.ParseInt(p.ID, 10, 64)
	if err != nil || id < 1 {
		return 0, links.NotFound()
	}
	return id, nil
}

func (a *API) write(ctx context.Context, actor accounts.Actor, op links.Op) (WrittenLink, error) {
	l, receipt, err := a.Links.WriteOne(ctx, actor, op)
	return WrittenLink{showLink(l), receipt}, err
}

func (a *API) writeTo(ctx context.Context, actor accounts.Actor, path LinkPath, op links.Op) (_ WrittenLink, err error) {
	if op.ID, err = path.parse(); err != nil {
		return WrittenLink{}, err
	}
	return a.write(ctx, actor, op)
}

func (a *API) createLink(ctx context.Context, actor accounts.Actor, in *struct{ Body NewLink }) (WrittenLink, error) {
	return a.write(ctx, actor, in.Body.op())
}

func (a *API) createLinks(ctx context.Context, actor accounts.Actor, in *struct{ Body Batch }) (BatchResults, error) {
	ops := make([]links.Op, len(in.Body.Links))
	for i := range ops {
		ops[i] = in.Body.Links[i].op()
	}
	results, receipt, err := a.Links.Write(ctx, actor, ops...)
	out := BatchResults{Results: make(linksOrProblems, len(results)), Receipt: receipt}
	for i, r := range results {
		if r.Err != nil {
			out.Results[i] = a.explain(ctx, r.Err)
		} else {
			out.Results[i] = showLink(r.Link)
		}
	}
	return out, err
}

type editRequest struct {
	LinkPath
	Body LinkEdit
}

func (a *API) editLink(ctx context.Context, actor accounts.Actor, in *editRequest) (WrittenLink, error) {
	e := in.Body
	return a.writeTo(ctx, actor, in.LinkPath, links.Op{URL: e.URL.value, Title: e.Title.value, Tags: e.Tags.value, ExpiresAt: e.ExpiresAt.value})
}

type disableRequest struct {
	LinkPath
	Body *struct {
		Reason string `json:"reason,omitempty" nullable:"true" doc:"Kept with the link, and never shown to visitors."`
	}
}

func (a *API) disableLink(ctx context.Context, actor accounts.Actor, in *disableRequest) (WrittenLink, error) {
	op := links.Op{Disabled: new(true)}
	if in.Body != nil {
		op.Reason = in.Body.Reason
	}
	return a.writeTo(ctx, actor, in.LinkPath, op)
}

func (a *API) enableLink(ctx context.Context, actor accounts.Actor, in *LinkPath) (WrittenLink, error) {
	return a.writeTo(ctx, actor, *in, links.Op{Disabled: new(false)})
}

func (a *API) deleteLink(ctx context.Context, actor accounts.Actor, in *LinkPath) (WrittenLink, error) {
	return a.writeTo(ctx, actor, *in, links.Op{Delete: true})
}

func (a *API) getLink(ctx context.Context, actor accounts.Actor, in *LinkPath) (Link, error) {
	id, err := in.parse()
	if err != nil {
		return Link{}, err
	}
	l, err := a.Links.Get(ctx, actor, id)
	return showLink(l), err
}

type listRequest struct {
	Domain string `query:"domain"`
	Code   string `query:"code"`
	Tag    string `query:"tag"`
	State  string `query:"state" doc:"active, disabled or expired."`
	Sort   string `query:"sort" default:"created" enum:"created,clicks" doc:"The newest first, or those with the most clicks."`
	Cursor string `query:"cursor" doc:"The next of the page before."`
	Limit  int    `query:"limit" default:"50" minimum:"1" maximum:"1000"`
}

func (a *API) listLinks(ctx context.Context, actor accounts.Actor, in *listRequest) (LinkPage, error) {
	filter := links.Filter{Domain: in.Domain, Code: in.Code, Tag: in.Tag, State: link.State(in.State)}
	found, next, err := a.Links.List(ctx, actor, filter, links.Order(in.Sort), in.Cursor, in.Limit)
	page := LinkPage{Links: make([]Link, len(found))}
	for i, l := range found {
		page.Links[i] = showLink(l)
	}
	if next != "" {
		page.Next = &next
	}
	return page, err
}
