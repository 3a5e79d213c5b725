package api

import (
	"context"
	"net/http"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/bulk"
	"github.com/edgelink/edgelink/controlplane/internal/links"
)

// tagRoutes names tags in bodies, because a tag such as "a/b" or ".." does not survive in a path.
func (a *API) tagRoutes(r router) {
	route(r.get("list-tags", "/tags", "List the workspace's tags, with their numbers of links"), a.listTags)
	startsJob := func(id, path, summary string) operation {
		op := r.post(id, path, summary).needs(accounts.WriteLinks).slow()
		op.Description = "The change runs as a bulk edit of all links with the tag, deleted ones included. " +
			"Read its progress and its receipt at /bulk-edits/{id}."
		op.DefaultStatus = http.StatusAccepted
		return op
	}
	route(startsJob("rename-tag", "/tags/rename", "Rename a tag"), a.renameTag)
	route(startsJob("merge-tags", "/tags/merge", "Merge tags into one"), a.mergeTags)
	route(startsJob("delete-tags", "/tags/delete", "Remove tags from all links"), a.deleteTags)
}

type tagsRequest struct {
	Counts bool `query:"counts" default:"true" doc:"If false, the links are not counted, which is faster."`
}

// TagList lists a workspace's tags.
type TagList struct {
	Tags   []string         `json:"tags" nullable:"false" doc:"Up to 10,000 tags, sorted by their bytes."`
	Counts []links.TagCount `json:"counts,omitzero" nullable:"false" doc:"The same tags, each with its number of links."`
}

func (a *API) listTags(ctx context.Context, actor accounts.Actor, in *tagsRequest) (TagList, error) {
	tags, err := a.Links.AllTags(ctx, actor)
	if err != nil || !in.Counts {
		return TagList{Tags: orEmpty(tags)}, err
	}
	counts, err := a.Links.CountTags(ctx, actor, tags)
	return TagList{Tags: orEmpty(tags), Counts: orEmpty(counts)}, err
}

// TagRename is the request body that renames a tag.
type TagRename struct {
	Tag string `json:"tag"`
	To  string `json:"to" doc:"The new name. If a link has that tag already, the two are merged, and the job's tag_action is merge."`
}

func (a *API) renameTag(ctx context.Context, actor accounts.Actor, in *struct{ Body TagRename }) (bulk.Job, error) {
	return a.BulkEditor.MergeTags(ctx, actor, []string{in.Body.Tag}, in.Body.To)
}

// TagMerge is the request body that merges tags.
type TagMerge struct {
	Tags []string `json:"tags" maxItems:"50"`
	To   string   `json:"to" doc:"The tag that replaces them. It may be new."`
}

func (a *API) mergeTags(ctx context.Context, actor accounts.Actor, in *struct{ Body TagMerge }) (bulk.Job, error) {
	return a.BulkEditor.MergeTags(ctx, actor, in.Body.Tags, in.Body.To)
}

// TagDeletion is the request body that deletes tags.
type TagDeletion struct {
	Tags []string `json:"tags" maxItems:"50"`
}

func (a *API) deleteTags(ctx context.Context, actor accounts.Actor, in *struct{ Body TagDeletion }) (bulk.Job, error) {
	return a.BulkEditor.DeleteTags(ctx, actor, in.Body.Tags)
}
