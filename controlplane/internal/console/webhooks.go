package console

import (
	"cmp"
	"net/url"
	"slices"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/changes"
	"github.com/edgelink/edgelink/controlplane/internal/patch"
	"github.com/edgelink/edgelink/controlplane/internal/webhooks"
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
func (v *visit) webhookFields() webhooks.Fields {
	typed := func(name string) patch.Field[string] {
		text := v.read(v.form).text(name)
		return patch.Field[string]{Value: text, Given: text != ""}
	}
	return webhooks.Fields{URL: typed("url"), Secret: typed("secret"), Events: patch.To(v.form["events"]), Disabled: patch.To(v.form.Has("disabled"))}
}

func (v *visit) addWebhook() error {
	wish := webhooks.NewWebhook{Fields: v.webhookFields(), Format: v.form.Get("format"), Installation: v.form.Has("installation")}
	wish.URL.Given = true
	if !slices.Contains([]string{"standard", "slack", "dingtalk", "wecom"}, wish.Format) {
		return problem.Invalid("format", "request_invalid", "the format is standard, slack, dingtalk or wecom")
	}
	hook, err := v.Webhooks.Add(v.ctx, v.actor, wish)
	if err != nil || hook.Secret == "" {
		return v.done("saved", err)
	}
	v.reveal(v.t("Check signatures with this secret. It is not shown again."), hook.Secret)
	return nil
}

func (v *visit) webhookPage() error {
	all, err := v.webhooks()
	at := slices.IndexFunc(all, func(h webhooks.Webhook) bool { return h.ID == v.id() })
	if at < 0 {
		return cmp.Or[error](err, errNoPage)
	}
	deliveries, err := v.Webhooks.Deliveries(v.ctx, v.actor, v.id(), pageSize)
	if err != nil {
		return err
	}
	hook := all[at]
	var events []string
	for _, name := range webhooks.Types(hook.Workspace == 0) {
		if hook.Lists(name) {
			events = append(events, name)
		}
	}
	return v.render("webhook", struct {
		webhooks.Webhook
		Values     url.Values
		Deliveries []webhooks.Delivery
	}{hook, valuesOf(map[string]any{"events": events, "disabled": hook.Disabled}), deliveries})
}

func (v *visit) saveWebhook() error {
	_, err := v.Webhooks.Edit(v.ctx, v.actor, v.id(), v.webhookFields())
	return v.done("saved", err)
}

func (v *visit) testWebhook() error {
	delivery, err := v.Webhooks.Test(v.ctx, v.actor, v.id())
	if err == nil && delivery.Error != "" {
		err = problem.Invalid("", "delivery_failed", "the test did not arrive: %s", delivery.Error)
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
	v.announce("removed", changes.Receipt{})
	return v.goTo("/settings/webhooks")
}
