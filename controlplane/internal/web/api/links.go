package api

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/internal/patch"
)

// createLinkID is the one operation that the policy may open to callers without a key.
const createLinkID = "create-link"

func (a *API) linkRoutes(r router) {
	create := r.create(createLinkID, "/links", "Create a link, or reuse an existing one").needs(accounts.WriteLinks)
	create.Responses["200"] = &huma.Response{
		Description: "The request set reuse, and an existing link matches it.",
		Content:     map[string]*huma.MediaType{jsonType: {Schema: schemaRef[WrittenLink](r)}},
	}
	register(create, a.createLink, newCreateResponse)
	route(
		r.post("create-links", "/links/batch", "Create up to 1,000 links").needs(accounts.WriteLinks).largeBody(),
		a.createLinks,
	)
	route(r.get("list-links", "/links", "List or search links"), a.listLinks)
	route(r.get("get-link", "/links/{id}", "Read a link"), a.getLink)
	route(r.patch("edit-link", "/links/{id}", "Edit a link").needs(accounts.WriteLinks|accounts.Moderate), a.editLink)
	route(r.delete("delete-link", "/links/{id}", "Delete a link"), a.deleteLink)
	route(
		r.post("disable-link", "/links/{id}/disable", "Disable a link").needs(accounts.WriteLinks|accounts.Moderate),
		a.disableLink,
	)
	route(r.post("enable-link", "/links/{id}/enable", "Enable a link"), a.enableLink)
	route(r.get("explain-link", "/links/{id}/explain", "Explain where a link sends a visitor"), a.explainLink)
}

// LinkPath names a link in a route.
type LinkPath struct {
	ID string `path:"id"`
}

func (p LinkPath) id() int64 { return db.ParseID(p.ID) }

// Idempotent is part of a create request that a client may safely retry.
type Idempotent struct {
	Key string `header:"Idempotency-Key" maxLength:"255" doc:"For 24 hours, repeating the request with the same key creates nothing and returns the same links."`
}

type createRequest struct {
	Idempotent
	Body NewLink
}

type createResponse struct {
	Status int
	Body   WrittenLink
}

func newCreateResponse(l WrittenLink) *createResponse {
	if l.Reused {
		return &createResponse{Status: http.StatusOK, Body: l}
	}
	return &createResponse{Status: http.StatusCreated, Body: l}
}

func (a *API) createLink(ctx context.Context, actor accounts.Actor, in *createRequest) (WrittenLink, error) {
	return showWrittenLink(a.Links.WriteOne(ctx, actor, in.Key, in.Body.op()))
}

type batchRequest struct {
	Idempotent
	Body Batch
}

func (a *API) createLinks(ctx context.Context, actor accounts.Actor, in *batchRequest) (BatchResults, error) {
	ops := mapSlice(in.Body.Links, func(n NewLink) links.Op { return n.op() })
	results, receipt, err := a.Links.Write(ctx, actor, in.Key, ops...)
	shown := mapSlice(results, func(r links.Result) any {
		if r.Err != nil {
			return a.toProblem(ctx, r.Err)
		}
		return showResult(r)
	})
	return BatchResults{Results: shown, Receipt: receipt}, err
}

type editRequest struct {
	LinkPath
	Body LinkEdit
}

func (a *API) editLink(ctx context.Context, actor accounts.Actor, in *editRequest) (WrittenLink, error) {
	return showWrittenLink(a.Links.WriteOne(ctx, actor, "", links.Op{ID: in.id(), Fields: in.Body.Fields}))
}

type disableRequest struct {
	LinkPath
	Body *struct {
		Reason string `json:"reason,omitempty" nullable:"true" doc:"The reason for disabling the link. It is stored with the link, and never shown to visitors."`
		Abuse  *bool  `json:"abuse,omitempty" doc:"If true, the link is disabled for abuse, and its owner cannot enable it. If false, it is disabled in the ordinary way. The default is true for moderators and admins."`
	}
}

func (a *API) disableLink(ctx context.Context, actor accounts.Actor, in *disableRequest) (WrittenLink, error) {
	op := links.Op{ID: in.id(), Disabled: patch.Set(true)}
	if in.Body != nil {
		op.Reason = in.Body.Reason
		op.Abuse = in.Body.Abuse
	}
	return showWrittenLink(a.Links.WriteOne(ctx, actor, "", op))
}

func (a *API) enableLink(ctx context.Context, actor accounts.Actor, in *LinkPath) (WrittenLink, error) {
	return showWrittenLink(a.Links.WriteOne(ctx, actor, "", links.Op{ID: in.id(), Disabled: patch.Set(false)}))
}

func (a *API) deleteLink(ctx context.Context, actor accounts.Actor, in *LinkPath) (WrittenLink, error) {
	return showWrittenLink(a.Links.WriteOne(ctx, actor, "", links.Op{ID: in.id(), Delete: true}))
}

func (a *API) getLink(ctx context.Context, actor accounts.Actor, in *LinkPath) (Link, error) {
	l, err := a.Links.Get(ctx, actor, in.id())
	return showLink(l), err
}

type listRequest struct {
	links.Filter
	Sort string `query:"sort" default:"created" enum:"created,clicks" doc:"The order of the links: the newest first (created), or the most clicked first (clicks)."`
	Paging
}

func (a *API) listLinks(ctx context.Context, actor accounts.Actor, in *listRequest) (LinkPage, error) {
	found, next, err := a.Links.List(ctx, actor, in.Filter, links.Order(in.Sort), in.Cursor, in.Limit)
	return LinkPage{Links: mapSlice(found, showLink), Next: orNull(next)}, err
}

type explainRequest struct {
	LinkPath
	links.Visit
}

func (a *API) explainLink(ctx context.Context, actor accounts.Actor, in *explainRequest) (links.Explanation, error) {
	return a.Links.Explain(ctx, actor, in.id(), in.Visit)
}
