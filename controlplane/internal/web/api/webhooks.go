package api

import (
	"context"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/outbound/webhooks"
)

func (a *API) webhookRoutes(r router) {
	route(r.get("list-webhooks", "/webhooks", "List the webhooks"), a.listWebhooks)
	route(r.create("add-webhook", "/webhooks", "Add a webhook").needs(accounts.ManageWorkspace), a.addWebhook)
	route(
		r.patch("edit-webhook", "/webhooks/{id}", "Edit, disable or enable a webhook").needs(accounts.ManageWorkspace),
		a.editWebhook,
	)
	route(r.delete("remove-webhook", "/webhooks/{id}", "Remove a webhook"), a.removeWebhook)
	route(r.post("test-webhook", "/webhooks/{id}/test", "Send a test event to a webhook"), a.testWebhook)
	route(r.get("list-deliveries", "/webhooks/{id}/deliveries", "List a webhook's newest deliveries"), a.listDeliveries)
	op := r.post("retry-deliveries", "/webhooks/{id}/retry", "Retry a webhook's failed deliveries now")
	route(op, a.retryDeliveries)
}

type webhooksRequest struct {
	Installation bool `query:"installation" doc:"If true, the installation's webhooks are listed instead of the workspace's."`
}

// WebhookList lists the webhooks of a workspace or of the installation.
type WebhookList struct {
	Webhooks []webhooks.Webhook `json:"webhooks" nullable:"false"`
}

func (a *API) listWebhooks(ctx context.Context, actor accounts.Actor, in *webhooksRequest) (WebhookList, error) {
	all, err := a.Webhooks.List(ctx, actor, in.Installation)
	return WebhookList{Webhooks: orEmpty(all)}, err
}

type addWebhookRequest struct{ Body webhooks.NewWebhook }

func (a *API) addWebhook(ctx context.Context, actor accounts.Actor, in *addWebhookRequest) (webhooks.Webhook, error) {
	return a.Webhooks.Add(ctx, actor, in.Body)
}

// WebhookEdit is the request body that edits a webhook.
type WebhookEdit struct{ webhooks.Fields }

type editWebhookRequest struct {
	IDPath
	Body WebhookEdit
}

func (a *API) editWebhook(ctx context.Context, actor accounts.Actor, in *editWebhookRequest) (webhooks.Webhook, error) {
	return a.Webhooks.Edit(ctx, actor, db.ParseID(in.ID), in.Body.Fields)
}

func (a *API) removeWebhook(ctx context.Context, actor accounts.Actor, in *IDPath) (webhooks.Webhook, error) {
	return a.Webhooks.Remove(ctx, actor, db.ParseID(in.ID))
}

func (a *API) testWebhook(ctx context.Context, actor accounts.Actor, in *IDPath) (webhooks.Delivery, error) {
	return a.Webhooks.Test(ctx, actor, db.ParseID(in.ID))
}

type deliveriesRequest struct {
	IDPath
	Limit int `query:"limit" default:"50" minimum:"1" maximum:"1000"`
}

// DeliveryList lists a webhook's newest deliveries.
type DeliveryList struct {
	Deliveries []webhooks.Delivery `json:"deliveries" nullable:"false"`
}

func (a *API) listDeliveries(ctx context.Context, actor accounts.Actor, in *deliveriesRequest) (DeliveryList, error) {
	all, err := a.Webhooks.Deliveries(ctx, actor, db.ParseID(in.ID), in.Limit)
	return DeliveryList{Deliveries: orEmpty(all)}, err
}

// RetryCount counts the deliveries that a retry has made due again.
type RetryCount struct {
	Deliveries int64 `json:"deliveries"`
}

func (a *API) retryDeliveries(ctx context.Context, actor accounts.Actor, in *IDPath) (RetryCount, error) {
	n, err := a.Webhooks.Retry(ctx, actor, db.ParseID(in.ID))
	return RetryCount{Deliveries: n}, err
}
