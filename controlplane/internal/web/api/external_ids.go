package api

import (
	"context"
	"net/http"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
)

func (a *API) externalIDRoutes(r router) {
	const path = "/links/external/{external_id}"
	linkRoute(r.get("get-link-by-external-id", path, "Read the link that has an external id"), a.getLinkByExternalID)
	upsert := r.put("upsert-link", path, "Edit the link that has an external id, or create it")
	upsert.Description = "Fields that are left out stay as they are. Concurrent requests create one link."
	upsert.alsoRespondsWithLink(http.StatusCreated, "No link had the external id, so one was created.")
	register(upsert.needs(accounts.WriteLinks), a.upsertLink, newUpsertResponse)
}

// ExternalIDPath names a link in a route by its id in another system.
type ExternalIDPath struct {
	ExternalID string `path:"external_id"`
}

func (a *API) getLinkByExternalID(ctx context.Context, actor accounts.Actor, in *ExternalIDPath) (Link, error) {
	l, err := a.Links.GetByExternalID(ctx, actor, in.ExternalID)
	return showLink(l), err
}

type upsertRequest struct {
	ExternalIDPath
	Conditional
	IfNoneMatch string `header:"If-None-Match" enum:"*" doc:"With *, a link that exists is not edited, and the request is refused with 412."`
	Body        LinkEdit
}

func (a *API) upsertLink(ctx context.Context, actor accounts.Actor, in *upsertRequest) (WrittenLink, error) {
	op := in.Body.op(0)
	op.IfMatch = in.IfMatch
	op.IfAbsent = in.IfNoneMatch != ""
	return showWrittenLink(a.Links.Upsert(ctx, actor, in.ExternalID, op))
}

func newUpsertResponse(l WrittenLink) *createResponse {
	if l.created {
		return &createResponse{Status: http.StatusCreated, ETag: l.ETag, Body: l}
	}
	return &createResponse{Status: http.StatusOK, ETag: l.ETag, Body: l}
}
