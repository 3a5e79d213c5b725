package api

import (
	"context"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/controlplane/internal/links/qr"
	"github.com/edgelink/edgelink/internal/patch"
)

// createLinkID is the one operation that the policy may open to callers without a key.
const createLinkID = "create-link"

func (a *API) linkRoutes(r router) {
	create := r.create(createLinkID, "/links", "Create a link, or reuse an existing one")
	create.Responses["200"] = &huma.Response{
		Description: "The request set reuse, and an existing link matches it.",
		Content:     map[string]*huma.MediaType{jsonType: {Schema: schemaRef[WrittenLink](r)}},
	}
	register(create, a.createLink, newCreateResponse)
	route(r.post("create-links", "/links/batch", "Create up to 1,000 links").largeBody(), a.createLinks)
	route(r.get("list-links", "/links", "List or search links"), a.listLinks)
	route(r.get("list-tags", "/tags", "List the workspace's tags"), a.listTags)
	route(r.get("get-link", "/links/{id}", "Read a link"), a.getLink)
	route(r.patch("edit-link", "/links/{id}", "Edit a link"), a.editLink)
	route(r.delete("delete-link", "/links/{id}", "Delete a link"), a.deleteLink)
	route(r.post("disable-link", "/links/{id}/disable", "Disable a link"), a.disableLink)
	route(r.post("enable-link", "/links/{id}/enable", "Enable a link"), a.enableLink)
	route(r.get("explain-link", "/links/{id}/explain", "Explain where a link sends a visitor"), a.explainLink)
	stream(r.get("get-qr-png", "/links/{id}/qr.png", "Get a link's QR code as PNG"), "image/png", a.drawQR(qr.PNG))
	stream(r.get("get-qr-svg", "/links/{id}/qr.svg", "Get a link's QR code as SVG"), "image/svg+xml", a.drawQR(qr.SVG))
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

// TagList lists a workspace's tags.
type TagList struct {
	Tags []string `json:"tags" nullable:"false" doc:"Up to 10,000 tags, sorted by their bytes."`
}

func (a *API) listTags(ctx context.Context, actor accounts.Actor, _ *struct{}) (TagList, error) {
	tags, err := a.Links.AllTags(ctx, actor)
	return TagList{Tags: orEmpty(tags)}, err
}

type explainRequest struct {
	LinkPath
	links.Visit
}

func (a *API) explainLink(ctx context.Context, actor accounts.Actor, in *explainRequest) (links.Explanation, error) {
	return a.Links.Explain(ctx, actor, in.id(), in.Visit)
}

// QRSize is the width of a QR code.
type QRSize struct {
	Size int `query:"size" default:"512" minimum:"64" maximum:"2048" doc:"The width of the QR code in pixels, rounded down to whole modules."`
}

type qrRequest struct {
	LinkPath
	QRSize
	Query string `query:"query" maxLength:"1000" doc:"A query string that is appended to the short URL in the QR code." example:"channel=poster"`
}

func (a *API) drawQR(format qr.Format) handler[qrRequest, streamBody] {
	return func(ctx context.Context, actor accounts.Actor, in *qrRequest) (streamBody, error) {
		l, err := a.Links.Get(ctx, actor, in.id())
		if err != nil {
			return nil, err
		}
		shortURL := l.Domain.ShortURLWithQuery(l.Code, strings.TrimPrefix(in.Query, "?"))
		image, err := qr.Draw(shortURL, format, in.Size)
		return func(_ context.Context, w *streamWriter) error {
			_, err := w.Write(image)
			return err
		}, err
	}
}
