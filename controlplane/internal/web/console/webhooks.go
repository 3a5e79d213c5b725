package console

import (
	"cmp"
	"net/url"
	"slices"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/receipts"
	"github.com/edgelink/edgelink/controlplane/internal/outbound/webhooks"
	"github.com/edgelink/edgelink/internal/patch"
	"github.com/edgelink/edgelink/internal/problem"
)

// webhooks returns the workspace's and, for its admins, the installation's.
func (v *visit) webhooks() ([]webhooks.Webhook, error) {
	own, err := v.Webhooks.List(v.ctx, v.actor, false)
	if err != nil || !v.actor.Can(accounts.Administer) {
		return own, err
	}
	shared, err := v.Webhooks.List(v.ctx, v.actor, true)
	return append(own, shared...), err
}

func (v *visit) webhooksPage() error {
	all, err := v.webhooks()
	if err != nil {
		return err
	}
	return v.render("webhooks", all)
}

// webhookFields leaves an address or a secret that is not typed anew as it is: neither is ever shown.
func (v *visit) webhookFields(edited edits) webhooks.Fields {
	form := v.read(v.form)
	typed := func(name string) patch.Field[string] {
		return patch.Field[string]{Value: form.text(name), Given: form.text(name) != ""}
	}
	return webhooks.Fields{
		URL:      typed("url"),
		Secret:   typed("secret"),
		Name:     ifEdited(edited, "name", form.text("name")),
		Events:   ifEdited(edited, "events", v.form["events"]),
		Disabled: ifEdited(edited, "disabled", form.Has("disabled")),
	}
}

func (v *visit) addWebhook() error {
	fields := v.webhookFields(edits{"name": true, "events": true})
	wish := webhooks.NewWebhook{Fields: fields, Format: v.form.Get("format"), Installation: v.form.Has("installation")}
	wish.URL.Given = true
	if !slices.Contains([]string{"standard", "slack", "dingtalk", "wecom"}, wish.Format) {
		return problem.Invalid("format", "request_invalid", "the format is standard, slack, dingtalk or wecom")
	}
	hook, err := v.Webhooks.Add(v.ctx, v.actor, wish)
	if err != nil || hook.Secret == "" {
		return v.done("saved", err)
	}
	return v.reveal(secret{Kind: "webhook", Text: hook.Secret})
}

func (v *visit) webhook() (webhooks.Webhook, error) {
	all, err := v.webhooks()
	at := slices.IndexFunc(all, func(h webhooks.Webhook) bool { return h.ID == v.id() })
	if at < 0 {
		return webhooks.Webhook{}, cmp.Or(err, webhooks.ErrNotFound)
	}
	return all[at], nil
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

func (v *visit) webhookPage() error {
	hook, err := v.webhook()
	if err != nil {
		return err
	}
	deliveries, err := v.Webhooks.Deliveries(v.ctx, v.actor, hook.ID, pageSize)
	if err != nil {
		return err
	}
	return v.render("webhook", struct {
		webhooks.Webhook
		Values     url.Values
		Deliveries []webhooks.Delivery
	}{hook, webhookValues(hook), deliveries})
}

func (v *visit) saveWebhook() error {
	edited, err := v.mergeForm(func() (url.Values, error) {
		hook, err := v.webhook()
		return webhookValues(hook), err
	})
	if err != nil {
		return err
	}
	_, err = v.Webhooks.Edit(v.ctx, v.actor, v.id(), v.webhookFields(edited))
	return v.done("saved", err)
}

func (v *visit) testWebhook() error {
	delivery, err := v.Webhooks.Test(v.ctx, v.actor, v.id())
	if err == nil && delivery.Error != "" { // The list of deliveries says why.
		return v.done("undelivered", nil)
	}
	return v.done("delivered", err)
}

func (v *visit) retryWebhook() error {
	_, err := v.Webhooks.Retry(v.ctx, v.actor, v.id())
	return v.done("retrying", err)
}

func (v *visit) removeWebhook() error {
	if _, err := v.Webhooks.Remove(v.ctx, v.actor, v.id()); err != nil {
		return err
	}
	v.announce("removed", receipts.Receipt{})
	return v.goTo("/settings/webhooks")
}
