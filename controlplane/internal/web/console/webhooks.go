package console

import (
	"net/url"
	"slices"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/receipts"
	"github.com/edgelink/edgelink/controlplane/internal/outbound/webhooks"
	"github.com/edgelink/edgelink/internal/patch"
	"github.com/edgelink/edgelink/internal/problem"
)

// webhooks returns the workspace's webhooks and, for an administrator, the installation's webhooks too.
func (r *request) webhooks() ([]webhooks.Webhook, error) {
	own, err := r.Webhooks.List(r.ctx, r.actor, false)
	if err != nil || !r.actor.Can(accounts.Administer) {
		return own, err
	}
	shared, err := r.Webhooks.List(r.ctx, r.actor, true)
	return append(own, shared...), err
}

func (r *request) webhooksPage() error {
	all, err := r.webhooks()
	if err != nil {
		return err
	}
	return r.render("webhooks", all)
}

// webhookFields reads the form. The URL and the secret are never shown, so an empty field keeps the stored value.
func (r *request) webhookFields(edited editedFields) webhooks.Fields {
	form := r.reader(r.form)
	typed := func(name string) patch.Field[string] {
		return patch.Field[string]{Value: form.text(name), Given: form.text(name) != ""}
	}
	return webhooks.Fields{
		URL:      typed("url"),
		Secret:   typed("secret"),
		Name:     ifEdited(edited, "name", form.text("name")),
		Events:   ifEdited(edited, "events", r.form["events"]),
		Disabled: ifEdited(edited, "disabled", form.Has("disabled")),
	}
}

func (r *request) addWebhook() error {
	fields := r.webhookFields(editedFields{"name": true, "events": true})
	newHook := webhooks.NewWebhook{
		Fields:       fields,
		Format:       r.form.Get("format"),
		Installation: r.form.Has("installation"),
	}
	newHook.URL.Given = true
	if !slices.Contains([]string{"standard", "slack", "dingtalk", "wecom"}, newHook.Format) {
		return problem.Invalid("format", "request_invalid", "the format is standard, slack, dingtalk or wecom")
	}
	hook, err := r.Webhooks.Add(r.ctx, r.actor, newHook)
	if err != nil || hook.Secret == "" {
		return r.finish("saved", err)
	}
	return r.showSecret(secret{Kind: "webhook", Text: hook.Secret})
}

func (r *request) webhook() (webhooks.Webhook, error) {
	all, err := r.webhooks()
	if err != nil {
		return webhooks.Webhook{}, err
	}
	for _, hook := range all {
		if hook.ID == r.pathID() {
			return hook, nil
		}
	}
	return webhooks.Webhook{}, webhooks.ErrNotFound
}

func webhookValues(hook webhooks.Webhook) url.Values {
	var events []string
	for _, name := range webhooks.EventTypes(hook.Workspace == 0) {
		if hook.SubscribesTo(name) {
			events = append(events, name)
		}
	}
	return valuesOf(map[string]any{"name": hook.Name, "events": events, "disabled": hook.Disabled})
}

func (r *request) webhookPage() error {
	hook, err := r.webhook()
	if err != nil {
		return err
	}
	deliveries, err := r.Webhooks.Deliveries(r.ctx, r.actor, hook.ID, pageSize)
	if err != nil {
		return err
	}
	return r.render("webhook", struct {
		webhooks.Webhook
		Values     url.Values
		Deliveries []webhooks.Delivery
	}{Webhook: hook, Values: webhookValues(hook), Deliveries: deliveries})
}

func (r *request) saveWebhook() error {
	edited, err := r.mergeForm(func() (url.Values, error) {
		hook, err := r.webhook()
		return webhookValues(hook), err
	})
	if err != nil {
		return err
	}
	_, err = r.Webhooks.Edit(r.ctx, r.actor, r.pathID(), r.webhookFields(edited))
	return r.finish("saved", err)
}

func (r *request) testWebhook() error {
	delivery, err := r.Webhooks.Test(r.ctx, r.actor, r.pathID())
	// The notice gives no reason for a failure, because the page's list of deliveries shows it.
	if err == nil && delivery.Error != "" {
		return r.finish("undelivered", nil)
	}
	return r.finish("delivered", err)
}

func (r *request) retryWebhook() error {
	_, err := r.Webhooks.Retry(r.ctx, r.actor, r.pathID())
	return r.finish("retrying", err)
}

func (r *request) removeWebhook() error {
	if _, err := r.Webhooks.Remove(r.ctx, r.actor, r.pathID()); err != nil {
		return err
	}
	r.setNotice("removed", receipts.Receipt{})
	return r.redirectInWorkspace("/settings/webhooks")
}
