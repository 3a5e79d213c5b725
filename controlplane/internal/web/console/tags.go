package console

import (
	"slices"
	"strings"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/links"
)

// suggestedTags is how many similar tags are suggested for a tag that no link has.
const suggestedTags = 8

// An unknownTag is a tag in the query that no link has, with the most similar tags of the workspace.
type unknownTag struct {
	Name    string
	Similar []string
}

// findUnknownTag returns the first tag in the page's query that no link has, or nil if there is none.
func (r *request) findUnknownTag() (*unknownTag, error) {
	for _, tag := range nonEmpty(r.query["tag"]) {
		known, err := r.Links.HasTag(r.ctx, r.actor, tag)
		if err != nil {
			return nil, err
		}
		if !known {
			similar, err := r.Links.SimilarTags(r.ctx, r.actor, tag, suggestedTags)
			return &unknownTag{Name: tag, Similar: similar}, err
		}
	}
	return nil, nil
}

// URLReplacingTag returns the page's URL with one of its tags replaced.
func (f *frame) URLReplacingTag(old, replacement string) string {
	tags := f.QueryValues("tag")
	for i, tag := range tags {
		if tag == old {
			tags[i] = replacement
		}
	}
	return f.CurrentURL("tag", tags, "after", "")
}

// tagsPage lists one page of the tags that contain the search text. Its cursor is the last tag of the page before.
func (r *request) tagsPage() error {
	tags, err := r.Links.AllTags(r.ctx, r.actor)
	if err != nil {
		return err
	}
	search := strings.ToLower(strings.TrimSpace(r.query.Get("q")))
	tags = slices.DeleteFunc(tags, func(tag string) bool {
		return tag <= r.query.Get("after") || !strings.Contains(strings.ToLower(tag), search)
	})
	var page struct {
		Tags []links.TagCount
		Next string
	}
	if len(tags) > pageSize {
		tags = tags[:pageSize]
		page.Next = tags[pageSize-1]
	}
	page.Tags, err = r.Links.CountTags(r.ctx, r.actor, tags)
	if err != nil {
		return err
	}
	return r.render("tags", page)
}

func (r *request) renameTag() error {
	return r.showBulkEdit(r.BulkEditor.MergeTags(r.ctx, r.actor, r.query["tag"], r.form.Get("to")))
}

func (r *request) deleteTag() error {
	return r.showBulkEdit(r.BulkEditor.DeleteTags(r.ctx, r.actor, r.query["tag"]))
}

func (r router) addTagPages() {
	r.workspace("/tags", (*request).tagsPage, accounts.WriteLinks, actions{
		"rename": longRunning((*request).renameTag),
		"delete": longRunning((*request).deleteTag),
	})
}
