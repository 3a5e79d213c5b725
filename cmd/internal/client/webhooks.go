package client

import (
	"context"
	"fmt"
	"maps"
	"strconv"
	"strings"

	"github.com/edgelink/edgelink/internal/plainjson"
)

type webhooks struct {
	List       listWebhooks   `cmd:"" default:"withargs" help:"List the webhooks."`
	Add        addWebhook     `cmd:"" help:"Add a webhook, and print its secret."`
	Edit       editWebhook    `cmd:"" help:"Change, disable or enable a webhook."`
	Remove     removeWebhook  `cmd:"" help:"Remove a webhook."`
	Test       testWebhook    `cmd:"" help:"Send a test event now."`
	Deliveries listDeliveries `cmd:"" help:"List a webhook's newest deliveries."`
	Retry      retryWebhook   `cmd:"" help:"Retry a webhook's failed deliveries now."`
}

var webhookDetails = detailsPrinter("id", "name", "host", "url_end", "format", "events", "disabled", "secret")

type listWebhooks struct {
	Installation bool `help:"List the installation's webhooks instead of the workspace's."`
	apiClient
}

func (c *listWebhooks) Run(ctx context.Context) error {
	return c.callAndPrint(ctx, get("/webhooks", map[string]string{"installation": strconv.FormatBool(c.Installation)}),
		tablePrinter("webhooks", "id", "host", "format", "disabled", "dropped", "events", "name", "url_end"))
}

type webhookFlags struct {
	Name       *string  `help:"A name that identifies the webhook."`
	Events     []string `placeholder:"TYPE" help:"The event types to send, as link.disabled,case.*. By default all are sent."`
	SecretFile string   `placeholder:"FILE" predictor:"file" help:"A file with the signing secret, such as a DingTalk robot's, or - for standard input."`
}

func (f webhookFlags) body() (_ fields, err error) {
	body := fields{}
	setIfGiven(body, "name", f.Name)
	if f.Events != nil {
		body["events"] = f.Events
	}
	if f.SecretFile != "" {
		var secret string
		secret, err = readText(f.SecretFile)
		body["secret"] = strings.TrimSpace(secret)
	}
	return body, err
}

type addWebhook struct {
	URL          string `arg:""`
	Format       string `default:"standard" enum:"standard,slack,dingtalk,wecom" help:"standard, slack, dingtalk or wecom (${default})."`
	Installation bool   `help:"Send the events of all workspaces, and moderation events."`
	webhookFlags
	apiClient
}

func (c *addWebhook) Run(ctx context.Context) error {
	body, err := c.body()
	if err != nil {
		return err
	}
	maps.Copy(body, fields{"url": c.URL, "format": c.Format, "installation": c.Installation})
	return c.callAndPrint(ctx, post("/webhooks", body), webhookDetails)
}

type webhookArg struct {
	ID string `arg:""`
	apiClient
}

type editWebhook struct {
	webhookArg
	URL      *string `help:"The webhook's new URL."`
	Disabled *bool   `negatable:"enabled" help:"Pause the webhook's deliveries, and queue no new events for it."`
	webhookFlags
}

func (c *editWebhook) Run(ctx context.Context) error {
	body, err := c.body()
	if err != nil {
		return err
	}
	setIfGiven(body, "url", c.URL)
	setIfGiven(body, "disabled", c.Disabled)
	return c.callAndPrint(ctx, patch(apiPath("webhooks", c.ID), body), webhookDetails)
}

type removeWebhook struct{ webhookArg }

func (c *removeWebhook) Run(ctx context.Context) error {
	return c.callAndPrint(ctx, del(apiPath("webhooks", c.ID)), linePrinter("id"))
}

type testWebhook struct{ webhookArg }

func (c *testWebhook) Run(ctx context.Context) error {
	var delivery object
	if err := c.call(ctx, post(apiPath("webhooks", c.ID, "test"), nil), &delivery); err != nil {
		return err
	}
	if c.JSON {
		fmt.Printf("%s\n", plainjson.Encode(delivery))
	} else {
		linePrinter("state")(delivery)
	}
	if cause := delivery.text("error"); cause != "" {
		return exitErrorf(exitSomeFailed, "%s", cause)
	}
	return nil
}

type listDeliveries struct {
	webhookArg
	Limit string `default:"50" placeholder:"N" help:"The maximum number of deliveries to list (${default})."`
}

func (c *listDeliveries) Run(ctx context.Context) error {
	return c.callAndPrint(ctx, get(apiPath("webhooks", c.ID, "deliveries"), map[string]string{"limit": c.Limit}),
		tablePrinter("deliveries", "event.id", "event.type", "state", "attempts", "due_at", "error"))
}

type retryWebhook struct{ webhookArg }

func (c *retryWebhook) Run(ctx context.Context) error {
	return c.callAndPrint(ctx, post(apiPath("webhooks", c.ID, "retry"), nil), detailsPrinter("deliveries"))
}
