package client

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
)

type audit struct {
	Subject      string `help:"Only entries about this subject, as link/12."`
	Action       string `help:"Only entries with this action, as link.disable."`
	Actor        string `placeholder:"NAME" help:"Only entries made by this user or key."`
	Search       string `short:"q" placeholder:"WORDS" help:"Only entries that contain all these words. The newest 20,000 entries are searched."`
	Installation bool   `help:"Show the installation's log (users, shared domains and edges) instead of the workspace's."`
	Limit        string `default:"50" help:"The maximum number of entries to show."`
	apiClient
}

func (c *audit) Run(ctx context.Context) error {
	query := map[string]string{
		"subject": c.Subject,
		"action":  c.Action,
		"actor":   c.Actor,
		"q":       c.Search,
		"limit":   c.Limit,
	}
	if c.Installation {
		query["installation"] = "true"
	}
	return c.callAndPrint(ctx, get("/audit", query), printAuditEntries)
}

// printAuditEntries prints a page of the audit log.
func printAuditEntries(answer object) {
	for _, e := range answer.list("entries") {
		id := cmp.Or(e.text("id"), "-")
		heading := []string{id, e.text("time"), e.text("actor.name"), e.text("action"), e.text("subject")}
		fmt.Println(strings.Join(heading, "  "))
		before := e.object("before")
		after := e.object("after")
		var names []string
		for _, values := range []object{before, after} {
			for name := range values {
				names = append(names, name)
			}
		}
		slices.Sort(names)
		for _, name := range slices.Compact(names) {
			value := func(o object) string { return cmp.Or(object{"v": o[name]}.text("v"), "-") }
			fmt.Printf("    %s: %.200s -> %.200s\n", escapeControls(name), value(before), value(after))
		}
	}
}
