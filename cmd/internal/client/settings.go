package client

import (
	"context"
	"fmt"
)

type settings struct {
	Show     showSettings    `cmd:"" default:"withargs" help:"Show the allowed URL schemes and CORS origins."`
	Allow    allowEntries    `cmd:"" help:"Allow URL schemes in destinations, or let the pages of origins call the API."`
	Withdraw withdrawEntries `cmd:"" help:"Withdraw URL schemes or origins. Links that have the schemes keep redirecting."`
}

func printSettings(answer object) {
	if answer.text("allowed_schemes")+answer.text("server_schemes")+answer.text("cors_origins") == "" {
		fmt.Println("Only http and https are allowed, and no other origin may call the API.")
		return
	}
	detailsPrinter("allowed_schemes", "server_schemes", "cors_origins")(answer)
}

type showSettings struct{ apiClient }

func (c *showSettings) Run(ctx context.Context) error {
	return c.callAndPrint(ctx, get("/settings", nil), printSettings)
}

// settingEntries are the flags that name entries of the installation's lists.
type settingEntries struct {
	Scheme []string `placeholder:"SCHEME" help:"A URL scheme, such as mailto or myapp. The flag can be repeated."`
	Origin []string `placeholder:"ORIGIN" help:"A CORS origin, such as https://app.example.com. The flag can be repeated."`
	apiClient
}

// send passes the entries to the API under the name of an edit, which is "add" or "remove".
func (c settingEntries) send(ctx context.Context, edit string) error {
	entries := fields{}
	if len(c.Scheme) > 0 {
		entries["allowed_schemes"] = c.Scheme
	}
	if len(c.Origin) > 0 {
		entries["cors_origins"] = c.Origin
	}
	if len(entries) == 0 {
		return usageErrorf("name a scheme with --scheme, or an origin with --origin")
	}
	return c.callAndPrint(ctx, patch("/settings", fields{edit: entries}), printSettings)
}

type allowEntries struct{ settingEntries }

func (c *allowEntries) Run(ctx context.Context) error { return c.send(ctx, "add") }

type withdrawEntries struct{ settingEntries }

func (c *withdrawEntries) Run(ctx context.Context) error { return c.send(ctx, "remove") }
