package api

import (
	"context"
	"net/http"
	"strconv"

	"github.com/danielgtaylor/huma/v2"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/internal/patch"
)

// createLinkID is the one operation that the policy may open to callers without a key.
const createLinkID = "create-link"

func (a *API) linkRoutes(r router) {
	const writeOrModerate = accounts.WriteLinks | accounts.Moderate

	create := r.create(createLinkID, "/links", "Create a link, or reuse an existing one").needs(accounts.WriteLinks)
	create.alsoRespondsWithLink(http.StatusOK, "The request set reuse, and an existing link matches it.")
	register(create, a.createLink, newCreateResponse)
	batch := r.post("create-links", "/links/batch", "Create up to 1,000 links")
	route(batch.needs(accounts.WriteLinks).largeBody(), a.createLinks)
	route(r.get("list-links", "/links", "List or search links"), a.listLinks)
	linkRoute(r.get("get-link", "/links/{id}", "Read a link"), a.getLink)
	linkRoute(r.patch("edit-link", "/links/{id}", "Edit or rename a link").needs(writeOrModerate), a.editLink)
	linkRoute(r.delete("delete-link", "/links/{id}", "Delete a link"), a.deleteLink)
	restore := r.post("restore-link", "/links/{id}/restore", "Bring a deleted link back, with any edits")
	linkRoute(restore.needs(accounts.WriteLinks), a.restoreLink)
	duplicate := r.create("duplicate-link", "/links/{id}/duplicate", "Create a copy of a link, with any edits")
	linkRoute(duplicate.needs(accounts.WriteLinks), a.duplicateLink)
	linkRoute(r.post("disable-link", "/links/{id}/disable", "Disable a link").needs(writeOrModerate), a.disableLink)
	linkRoute(r.post("enable-link", "/links/{id}/enable", "Enable a link"), a.enableLink)
	route(r.get("explain-link", "/links/{id}/explain", "Explain where a link sends a visitor"), a.explainLink)
	a.aliasRoutes(r)
	a.externalIDRoutes(r)
}

// alsoRespondsWithLink describes another status with which the operation returns a link.
func (op operation) alsoRespondsWithLink(status int, description string) {
	op.Responses[strconv.Itoa(status)] = &huma.Response{
		Description: description,
		Content:     map[string]*huma.MediaType{jsonType: {Schema: schemaRef[WrittenLink](op.router)}},
	}
}

type taggedResponse[Body any] struct {
	ETag string `header:"ETag"`
	Body Body
}

func (l Link) entityTag() string { return l.ETag }

// linkRoute adds an operation that responds with a link and its ETag.
func linkRoute[In any, Body interface{ entityTag() string }](op operation, handle handler[In, Body]) {
	register(op, handle, func(body Body) *taggedResponse[Body] {
		return &taggedResponse[Body]{ETag: body.entityTag(), Body: body}
	})
}

// Conditional is part of a request that a client may make depend on the version of the link that it has read.
type Conditional struct {
	IfMatch string `header:"If-Match" maxLength:"1000" doc:"The link's ETag. If the link has been changed since, the request is refused with 412."`
}

// A linkWriteRequest names the link of a write, and the write's precondition.
type linkWriteRequest struct {
	LinkPath
	Conditional
}

func (a *API) writeLink(ctx context.Context, actor accounts.Actor, c Conditional, op links.Op) (WrittenLink, error) {
	op.IfMatch = c.IfMatch
	return showWrittenLink(a.Links.WriteOne(ctx, actor, "", op))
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

// A createResponse is the response of an operation that may or may not create a link.
type createResponse struct {
	Status int
	ETag   string `header:"ETag"`
	Body   WrittenLink
}

func newCreateResponse(l WrittenLink) *createResponse {
	if l.Reused {
		return &createResponse{Status: http.StatusOK, ETag: l.ETag, Body: l}
	}
	return &createResponse{Status: http.StatusCreated, ETag: l.ETag, Body: l}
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
	Conditional
	Body LinkEdit
}

func (a *API) editLink(ctx context.Context, actor accounts.Actor, in *editRequest) (WrittenLink, error) {
	return a.writeLink(ctx, actor, in.Conditional, in.Body.op(in.id()))
}

type restoreRequest struct {
	LinkPath
	Conditional
	Body *LinkEdit
}

func (a *API) restoreLink(ctx context.Context, actor accounts.Actor, in *restoreRequest) (WrittenLink, error) {
	op := in.Body.op(in.id())
	op.Restore = true
	return a.writeLink(ctx, actor, in.Conditional, op)
}

type duplicateRequest struct {
	LinkPath
	Idempotent
	Body *LinkEdit
}

func (a *API) duplicateLink(ctx context.Context, actor accounts.Actor, in *duplicateRequest) (WrittenLink, error) {
	return showWrittenLink(a.Links.Duplicate(ctx, actor, in.Key, in.id(), in.Body.op(0)))
}

type disableRequest struct {
	LinkPath
	Conditional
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
	return a.writeLink(ctx, actor, in.Conditional, op)
}

func (a *API) enableLink(ctx context.Context, actor accounts.Actor, in *linkWriteRequest) (WrittenLink, error) {
	return a.writeLink(ctx, actor, in.Conditional, links.Op{ID: in.id(), Disabled: patch.Set(false)})
}

func (a *API) deleteLink(ctx context.Context, actor accounts.Actor, in *linkWriteRequest) (WrittenLink, error) {
	return a.writeLink(ctx, actor, in.Conditional, links.Op{ID: in.id(), Delete: true})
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
