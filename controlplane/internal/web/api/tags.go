package api

import (
	"context"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
)

func (a *API) tagRoutes(r router) {
	route(r.get("list-tags", "/tags", "List the workspace's tags"), a.listTags)
}

// TagList lists a workspace's tags.
type TagList struct {
	Tags []string `json:"tags" nullable:"false" doc:"Up to 10,000 tags, sorted by their bytes."`
}

func (a *API) listTags(ctx context.Context, actor accounts.Actor, _ *struct{}) (TagList, error) {
	tags, err := a.Links.AllTags(ctx, actor)
	return TagList{Tags: orEmpty(tags)}, err
}
