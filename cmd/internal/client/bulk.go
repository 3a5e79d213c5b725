package client

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"strings"

	"golang.org/x/term"
)

type bulk struct {
	Edit    bulkEdit    `cmd:"" help:"Set or clear any fields of the links."`
	Move    bulkMove    `cmd:"" help:"Move the links to another short domain. Their old addresses stay as aliases."`
	Tag     bulkTag     `cmd:"" help:"Add tags to the links."`
	Untag   bulkUntag   `cmd:"" help:"Remove tags from the links."`
	Expire  bulkExpire  `cmd:"" help:"Set when the links expire."`
	Replace bulkReplace `cmd:"" help:"Replace a prefix of the links' destinations. Each destination keeps its query."`
	Disable bulkDisable `cmd:"" help:"Disable the links."`
	Enable  bulkEnable  `cmd:"" help:"Enable the links again."`
	Delete  bulkDelete  `cmd:"" help:"Delete the links."`
	Restore bulkRestore `cmd:"" help:"Bring back the deleted links that match."`
	Undo    bulkUndo    `cmd:"" help:"Bring back the links of a bulk delete."`
	List    listEdits   `cmd:"" help:"List the newest bulk edits."`
	Cancel  cancelEdit  `cmd:"" help:"Stop a bulk edit. Links that it has already changed stay changed."`
}

// bulkFlags holds the flags of a command that edits all the links that match a filter.
type bulkFlags struct {
	All    bool `group:"Filter" help:"Edit all the workspace's links, instead of giving a filter."`
	Yes    bool `short:"y" xor:"ask" help:"Do not ask for confirmation."`
	DryRun bool `short:"n" xor:"ask" help:"Only show how many links match."`
	linkFilter
	apiClient
}

// edit previews a bulk edit, asks for confirmation, and runs the edit. The server refuses the edit if the number of
// matching links has changed since the preview.
func (c *bulkFlags) edit(ctx context.Context, edit fields) error {
	edit["filter"] = c.body()
	edit["all"] = c.All
	var (
		raw     json.RawMessage
		preview struct {
			Name     string
			Links    int
			Problems []object
		}
	)
	if err := c.call(ctx, post("/bulk-edits/preview", edit), &raw, &preview); err != nil {
		return err
	}
	if !c.JSON {
		printSamples(raw)
		printProblems(os.Stdout, preview.Problems, 0)
		fmt.Printf("%s: %s\n", plural(preview.Links, "link"), escapeControls(preview.Name))
	} else if !c.Yes || preview.Links == 0 {
		fmt.Printf("%s\n", raw)
	}
	if c.DryRun || preview.Links == 0 {
		return nil
	}
	if !c.Yes && !confirm(ctx) {
		return usageErrorf("nothing was changed; --yes goes ahead")
	}
	edit["expect"] = preview.Links
	return c.runBulkEdit(ctx, post("/bulk-edits", edit))
}

// runBulkEdit sends a request that starts a bulk edit, waits for the job, and prints its outcome.
func (s apiClient) runBulkEdit(ctx context.Context, r request) error {
	j, err := s.callJob(ctx, r)
	if err != nil {
		return err
	}
	j, err = s.waitForJob(ctx, "bulk-edits", j)
	if err != nil {
		return err
	}
	if s.JSON {
		fmt.Printf("%s\n", j.raw)
		return j.err("link")
	}
	printProblems(os.Stderr, j.Problems, j.Failed)
	j.printWarnings()
	if j.TagAction != "" {
		fmt.Println(escapeControls(j.Name))
	}
	fmt.Println(j.counts("link"))
	if j.Edit.Delete && j.Updated > 0 && term.IsTerminal(int(os.Stderr.Fd())) {
		fmt.Fprintln(os.Stderr, "To bring them back: edgelink bulk undo", j.ID)
	}
	return j.err("link")
}

// confirm asks the user whether to go ahead. It returns false if standard input is not a terminal.
func confirm(ctx context.Context) bool {
	if !term.IsTerminal(int(os.Stdin.Fd())) {
		return false
	}
	fmt.Fprint(os.Stderr, "Go ahead? [y/N] ")
	answer := make(chan string, 1)
	go func() { // After an interrupt, this goroutine stays blocked until the program exits.
		text, _ := bufio.NewReader(os.Stdin).ReadString('\n')
		answer <- strings.ToLower(strings.TrimSpace(text))
	}()
	select {
	case text := <-answer:
		return text == "y" || text == "yes"
	case <-ctx.Done():
		return false
	}
}

func printSamples(answer json.RawMessage) {
	var o object
	if json.Unmarshal(answer, &o) == nil && len(o.list("samples")) > 0 {
		tablePrinter("samples", "short_url", "state", "created_at", "expires_at", "clicks", "tags", "title", "url")(o)
	}
}

// bulkEdit has the flags of a link's fields with a prefix, because the filter has flags of the same names.
type bulkEdit struct {
	SetURL *string   `name:"set-url" placeholder:"URL" help:"The new destination."`
	Fields linkFlags `embed:"" prefix:"set-"`
	bulkFlags
}

func (c *bulkEdit) Run(ctx context.Context) error {
	values, err := c.Fields.body(nil)
	if err != nil {
		return err
	}
	setIfGiven(values, "url", c.SetURL)
	if len(values) == 0 {
		return usageErrorf("say what to change, as with --set-title or --set-utm-campaign")
	}
	return c.edit(ctx, fields{"set": values})
}

type bulkMove struct {
	Target string `arg:"" name:"host" help:"The short domain to move the links to."`
	bulkFlags
}

func (c *bulkMove) Run(ctx context.Context) error { return c.edit(ctx, fields{"domain": c.Target}) }

type bulkTag struct {
	Tags []string `arg:""`
	bulkFlags
}

func (c *bulkTag) Run(ctx context.Context) error { return c.edit(ctx, fields{"add_tags": c.Tags}) }

type bulkUntag struct {
	Tags []string `arg:""`
	bulkFlags
}

func (c *bulkUntag) Run(ctx context.Context) error { return c.edit(ctx, fields{"remove_tags": c.Tags}) }

type bulkExpire struct {
	When string `arg:"" help:"A date or a time in the workspace's zone, a span such as 30d, or never."`
	bulkFlags
}

func (c *bulkExpire) Run(ctx context.Context) error { return c.edit(ctx, fields{"expires_at": c.When}) }

type bulkReplace struct {
	Old string `arg:"" help:"The prefix to replace, as https://example.com/sale."`
	New string `arg:"" help:"The new prefix."`
	bulkFlags
}

func (c *bulkReplace) Run(ctx context.Context) error {
	return c.edit(ctx, fields{"replace": fields{"from": c.Old, "to": c.New}})
}

type bulkDisable struct {
	Reason string `help:"The reason, which is stored with each link and never shown to visitors."`
	Abuse  *bool  `negatable:"" help:"Disable the links as a moderator, so that their owners cannot enable them. This is the default for moderators and admins."`
	bulkFlags
}

func (c *bulkDisable) Run(ctx context.Context) error {
	body := fields{"disabled": true, "reason": c.Reason}
	setIfGiven(body, "abuse", c.Abuse)
	return c.edit(ctx, body)
}

type bulkEnable struct{ bulkFlags }

func (c *bulkEnable) Run(ctx context.Context) error { return c.edit(ctx, fields{"disabled": false}) }

type bulkDelete struct{ bulkFlags }

func (c *bulkDelete) Run(ctx context.Context) error { return c.edit(ctx, fields{"delete": true}) }

type bulkRestore struct{ bulkFlags }

func (c *bulkRestore) Run(ctx context.Context) error { return c.edit(ctx, fields{"restore": true}) }

type bulkUndo struct {
	ID string `arg:"" help:"The id of the bulk delete, as in bulk list."`
	apiClient
}

func (c *bulkUndo) Run(ctx context.Context) error {
	return c.runBulkEdit(ctx, post(apiPath("bulk-edits", c.ID, "undo"), nil))
}

type listEdits struct{ jobListFlags }

func (c *listEdits) Run(ctx context.Context) error { return c.print(ctx, "bulk-edits") }

type cancelEdit struct {
	ID string `arg:""`
	apiClient
}

func (c *cancelEdit) Run(ctx context.Context) error {
	return c.callAndPrint(ctx, post(apiPath("bulk-edits", c.ID, "cancel"), nil), jobStateLine)
}
