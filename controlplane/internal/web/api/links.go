package api

import (
	"context"
	"net/http"
	"reflect"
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
	createOrReuse := create(createLinkID, "/links", "Create a link, or with reuse find it (200)")
	createOrReuse.Responses["200"] = &huma.Response{
		Description: "An existing link is reused",
		Content: map[string]*huma.MediaType{
			jsonType: {Schema: r.OpenAPI().Components.Schemas.Schema(reflect.TypeFor[WrittenLink](), true, "")},
		},
	}
	register(r, createOrReuse, a.createLink, func(l WrittenLink) *createdLink {
		if l.Reused {
			return &createdLink{http.StatusOK, l}
		}
		return &createdLink{http.StatusCreated, l}
	})
	route(
		r,
		large(operation(http.MethodPost, "create-links", "/links/batch", "Create up to 1,000 links")),
		a.createLinks,
	)
	route(r, get("list-links", "/links", "Find links"), a.listLinks)
	route(r, get("list-tags", "/tags", "List the workspace's tags"), a.listTags)
	route(r, get("get-link", "/links/{id}", "Read a link"), a.getLink)
	route(r, operation(http.MethodPatch, "edit-link", "/links/{id}", "Edit a link"), a.editLink)
	route(r, operation(http.MethodDelete, "delete-link", "/links/{id}", "Delete a link"), a.deleteLink)
	route(r, operation(http.MethodPost, "disable-link", "/links/{id}/disable", "Disable a link"), a.disableLink)
	route(r, operation(http.MethodPost, "enable-link", "/links/{id}/enable", "Enable a link"), a.enableLink)
	route(r, get("explain-link", "/links/{id}/explain", "Say where a visitor would go, and why"), a.explainLink)
	stream(r, get("get-qr-png", "/links/{id}/qr.png", "Draw a link's QR code"), "image/png", a.drawQR(qr.PNG))
	stream(
		r,
		get("get-qr-svg", "/links/{id}/qr.svg", "Draw a link's QR code for print"),
		"image/svg+xml",
		a.drawQR(qr.SVG),
	)
}

// LinkPath names a link in a route.
type LinkPath struct {
	ID string `path:"id"`
}

func (p LinkPath) id() int64 { return db.ParseID(p.ID) }

// Retriable is a create that may be sent again.
type Retriable struct {
	Key string `header:"Idempotency-Key" maxLength:"255" doc:"For 24 hours, the same request with this key makes nothing and gets the same links."`
}

type createRequest struct {
	Retriable
	Body NewLink
}

type createdLink struct {
	Status int
	Body   WrittenLink
}

func (a *API) createLink(ctx context.Context, actor accounts.Actor, in *createRequest) (WrittenLink, error) {
	return written(a.Links.WriteOne(ctx, actor, in.Key, in.Body.op()))
}

type batchRequest struct {
	Retriable
	Body Batch
}

func (a *API) createLinks(ctx context.Context, actor accounts.Actor, in *batchRequest) (BatchResults, error) {
	results, receipt, err := a.Links.Write(
		ctx,
		actor,
		in.Key,
		showAll(in.Body.Links, func(n NewLink) links.Op { return n.op() })...)
	return BatchResults{Receipt: receipt, Results: showAll(results, func(r links.Result) any {
		if r.Err != nil {
			return a.explain(ctx, r.Err)
		}
		return showResult(r)
	})}, err
}

type editRequest struct {
	LinkPath
	Body LinkEdit
}

func (a *API) editLink(ctx context.Context, actor accounts.Actor, in *editRequest) (WrittenLink, error) {
	return written(a.Links.WriteOne(ctx, actor, "", links.Op{ID: in.id(), Fields: in.Body.Fields}))
}

type disableRequest struct {
	LinkPath
	Body *struct {
		Reason string `json:"reason,omitempty" nullable:"true" doc:"Kept with the link, and never shown to visitors."`
		Abuse  *bool  `json:"abuse,omitempty" doc:"True stops it for the abuse desk, so that its owner cannot enable it. False is an ordinary disable. Without it, true for moderators and admins."`
	}
}

func (a *API) disableLink(ctx context.Context, actor accounts.Actor, in *disableRequest) (WrittenLink, error) {
	op := links.Op{ID: in.id(), Disabled: patch.Set(true)}
	if in.Body != nil {
		op.Reason = in.Body.Reason
		op.Abuse = in.Body.Abuse
	}
	return written(a.Links.WriteOne(ctx, actor, "", op))
}

func (a *API) enableLink(ctx context.Context, actor accounts.Actor, in *LinkPath) (WrittenLink, error) {
	return written(a.Links.WriteOne(ctx, actor, "", links.Op{ID: in.id(), Disabled: patch.Set(false)}))
}

func (a *API) deleteLink(ctx context.Context, actor accounts.Actor, in *LinkPath) (WrittenLink, error) {
	return written(a.Links.WriteOne(ctx, actor, "", links.Op{ID: in.id(), Delete: true}))
}

func (a *API) getLink(ctx context.Context, actor accounts.Actor, in *LinkPath) (Link, error) {
	l, err := a.Links.Get(ctx, actor, in.id())
	return showLink(l), err
}

type listRequest struct {
	links.Filter
	Sort string `query:"sort" default:"created" enum:"created,clicks" doc:"The newest first, or those with the most clicks."`
	Paging
}

func (a *API) listLinks(ctx context.Context, actor accounts.Actor, in *listRequest) (LinkPage, error) {
	found, next, err := a.Links.List(ctx, actor, in.Filter, links.Order(in.Sort), in.Cursor, in.Limit)
	return LinkPage{showAll(found, showLink), orNull(next)}, err
}

// TagList is a workspace's tags.
type TagList struct {
	Tags []string `json:"tags" nullable:"false" doc:"Up to 10,000, in the order of their bytes."`
}

func (a *API) listTags(ctx context.Context, actor accounts.Actor, _ *struct{}) (TagList, error) {
	tags, err := a.Links.AllTags(ctx, actor)
	return TagList{append([]string{}, tags...)}, err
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
	Size int `query:"size" default:"512" minimum:"64" maximum:"2048" doc:"In pixels, rounded down to whole modules."`
}

type qrRequest struct {
	LinkPath
	QRSize
	Query string `query:"query" maxLength:"1000" doc:"Goes after the short URL." example:"channel=poster"`
}

func (a *API) drawQR(format qr.Format) handler[qrRequest, body] {
	return func(ctx context.Context, actor accounts.Actor, in *qrRequest) (body, error) {
		l, err := a.Links.Get(ctx, actor, in.id())
		if err != nil {
			return nil, err
		}
		image, err := qr.Draw(l.Domain.ShortURLWithQuery(l.Code, strings.TrimPrefix(in.Query, "?")), format, in.Size)
		return func(_ context.Context, w *flow) error {
			_, err := w.Write(image)
			return err
		}, err
	}
}
