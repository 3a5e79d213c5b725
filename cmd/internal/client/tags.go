package client

import (
	"context"
	"encoding/json"
	"fmt"
)

type tags struct {
	List   listTags   `cmd:"" default:"withargs" help:"List the tags."`
	Rename renameTag  `cmd:"" help:"Rename a tag on all links. If the new tag exists, the two are merged."`
	Merge  mergeTags  `cmd:"" help:"Replace several tags with one on all links."`
	Delete deleteTags `cmd:"" help:"Remove tags from all links. The links stay."`
}

type listTags struct {
	Counts bool `short:"c" help:"Show how many links have each tag."`
	apiClient
}

func (c *listTags) Run(ctx context.Context) error {
	if c.Counts {
		return c.callAndPrint(ctx, get("/tags", nil), tablePrinter("counts", "tag", "links", "deleted_links"))
	}
	return c.callAndPrint(ctx, get("/tags", map[string]string{"counts": "false"}), func(answer object) {
		var names []string
		_ = json.Unmarshal(answer["tags"], &names) // The server sends a list of strings.
		for _, name := range names {
			fmt.Println(name)
		}
	})
}

type renameTag struct {
	Old string `arg:""`
	New string `arg:""`
	apiClient
}

func (c *renameTag) Run(ctx context.Context) error {
	return c.runBulkEdit(ctx, post("/tags/rename", fields{"tag": c.Old, "to": c.New}))
}

type mergeTags struct {
	Tags []string `arg:"" sep:"none"`
	Into string   `required:"" placeholder:"TAG" help:"The tag that replaces them. It may be new."`
	apiClient
}

func (c *mergeTags) Run(ctx context.Context) error {
	return c.runBulkEdit(ctx, post("/tags/merge", fields{"tags": c.Tags, "to": c.Into}))
}

type deleteTags struct {
	Tags []string `arg:"" sep:"none"`
	apiClient
}

func (c *deleteTags) Run(ctx context.Context) error {
	return c.runBulkEdit(ctx, post("/tags/delete", fields{"tags": c.Tags}))
}
