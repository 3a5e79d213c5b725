package client

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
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
	Deliveries listDeliveries `cmd:"" help:"List its newest deliveries."`
	Retry      retryWebhook   `cmd:"" help:"Try those that have failed again now."`
}

var webhookDetails = details("id", "name", "host", "url_end", "format", "events", "disabled", "secret")

type listWebhooks struct {
	Installation bool `help:"Those of the installation, in place of the workspace's."`
	server
}

func (c *listWebhooks) Run(ctx context.Context) error {
	return c.do(ctx, get("/webhooks", map[string]string{"installation": strconv.FormatBool(c.Installation)}),
		table("webhooks", "id", "host", "format", "disabled", "dropped", "events", "name", "url_end"))
}

type webhookFlags struct {
	Name       *string  `help:"To tell it from others."`
	Events     []string `placeholder:"TYPE" help:"As link.disabled,case.*. Without any, all."`
	SecretFile string   `placeholder:"FILE" predictor:"file" help:"Has the secret to sign with, such as a DingTalk robot's; - for standard input."`
}

func (f webhookFlags) body() (_ fields, err error) {
	body := fields{}
	set(body, "name", f.Name)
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
	Installation bool   `help:"For the events of all workspaces and of the abuse desk."`
	webhookFlags
	server
}

func (c *addWebhook) Run(ctx context.Context) error {
	body, err := c.body()
	if err != nil {
		return err
	}
	maps.Copy(body, fields{"url": c.URL, "format": c.Format, "installation": c.Installation})
	return c.do(ctx, post("/webhooks", body), webhookDetails)
}

type oneWebhook struct {
	ID string `arg:""`
	server
}

type editWebhook struct {
	oneWebhook
	URL      *string `help:"The new address."`
	Disabled *bool   `negatable:"enabled" help:"Hold its deliveries, and give it no new events."`
	webhookFlags
}

func (c *editWebhook) Run(ctx context.Context) error {
	body, err := c.body()
	if err != nil {
		return err
	}
	set(body, "url", c.URL)
	set(body, "disabled", c.Disabled)
	return c.do(ctx, request{method: http.MethodPatch, path: at("webhooks", c.ID), body: body}, webhookDetails)
}

type removeWebhook struct{ oneWebhook }

func (c *removeWebhook) Run(ctx context.Context) error {
	return c.do(ctx, request{method: http.MethodDelete, path: at("webhooks", c.ID)}, line("id"))
}

type testWebhook struct{ oneWebhook }

func (c *testWebhook) Run(ctx context.Context) error {
	var delivery object
	if err := c.call(ctx, post(at("webhooks", c.ID, "test"), nil), &delivery); err != nil {
		return err
	}
	if c.JSON {
		fmt.Printf("%s\n", plainjson.Encode(delivery))
	} else {
		line("state")(delivery)
	}
	if cause := delivery.text("error"); cause != "" {
		return failure{errors.New(cause), exitSomeFailed}
	}
	return nil
}

type listDeliveries struct {
	oneWebhook
	Limit string `default:"50" placeholder:"N" help:"How many at most (${default})."`
}

func (c *listDeliveries) Run(ctx context.Context) error {
	return c.do(ctx, get(at("webhooks", c.ID, "deliveries"), map[string]string{"limit": c.Limit}),
		table("deliveries", "event.id", "event.type", "state", "attempts", "due_at", "error"))
}

type retryWebhook struct{ oneWebhook }

func (c *retryWebhook) Run(ctx context.Context) error {
	return c.do(ctx, post(at("webhooks", c.ID, "retry"), nil), details("deliveries"))
}
