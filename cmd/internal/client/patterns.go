package client

import (
	"context"
	"strings"

	"github.com/alecthomas/kong"
)

// patternList implements both blocklist and allowlist. The command's name selects the list.
type patternList struct {
	List   listPatterns `cmd:"" default:"withargs" help:"Show the list."`
	Add    editPatterns `cmd:"" help:"Add patterns to the list. Existing links are not affected."`
	Remove editPatterns `cmd:"" help:"Remove patterns from the list."`
}

func listPath(parsed *kong.Context) string {
	return apiPath("lists", strings.TrimSuffix(parsed.Selected().Parent.Name, "list"))
}

var patternTable = tablePrinter("entries", "pattern", "time", "actor.name", "reason")

type listPatterns struct{ apiClient }

func (c *listPatterns) Run(ctx context.Context, parsed *kong.Context) error {
	return c.callAndPrint(ctx, get(listPath(parsed), nil), patternTable)
}

type editPatterns struct {
	Patterns []string `arg:"" sep:"none" help:"Patterns such as example.com, *.example.com or example.com/path."`
	Reason   string   `help:"The reason, which is stored in the audit log."`
	apiClient
}

func (c *editPatterns) Run(ctx context.Context, parsed *kong.Context) error {
	return c.callAndPrint(
		ctx,
		post(listPath(parsed)+apiPath(parsed.Selected().Name), fields{"patterns": c.Patterns, "reason": c.Reason}),
		patternTable,
	)
}
