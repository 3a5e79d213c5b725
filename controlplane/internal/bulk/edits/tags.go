package edits

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/analytics/rollupstore"
	"github.com/edgelink/edgelink/controlplane/internal/bulk"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/changelog"
	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/internal/problem"
)

// MergeTags starts a job that replaces some tags with another on all links, deleted ones included. The job is a rename
// if it replaces one tag with a tag that no link has yet, and otherwise a merge.
func (ed *Editor) MergeTags(ctx context.Context, actor accounts.Actor, tags []string, to string) (bulk.Job, error) {
	tags, err := ed.existingTags(ctx, actor, tags)
	if err != nil {
		return bulk.Job{}, err
	}
	added, err := links.CleanTags([]string{to})
	if err != nil {
		return bulk.Job{}, problem.WithField("to", err)
	}
	if len(added) == 0 {
		return bulk.Job{}, problem.Invalid("to", "tag_invalid", "the new tag is empty")
	}
	to = added[0]
	tags = slices.DeleteFunc(tags, func(tag string) bool { return tag == to })
	if len(tags) == 0 {
		return bulk.Job{}, problem.Invalid("to", "tag_invalid", "the new tag is the same as the old one")
	}
	exists, err := ed.links.HasTag(ctx, actor, to)
	if err != nil {
		return bulk.Job{}, err
	}
	edit := &bulk.Edit{RemoveTags: tags, AddTags: added}
	if exists || len(tags) > 1 {
		return ed.startTagJob(ctx, actor, bulk.MergeTags, "merge tag "+strings.Join(tags, ", ")+" into "+to, edit)
	}
	return ed.startTagJob(ctx, actor, bulk.RenameTag, "rename tag "+tags[0]+" to "+to, edit)
}

// DeleteTags starts a job that removes some tags from all links, deleted ones included.
func (ed *Editor) DeleteTags(ctx context.Context, actor accounts.Actor, tags []string) (bulk.Job, error) {
	tags, err := ed.existingTags(ctx, actor, tags)
	if err != nil {
		return bulk.Job{}, err
	}
	name := "delete tag " + strings.Join(tags, ", ")
	return ed.startTagJob(ctx, actor, bulk.DeleteTags, name, &bulk.Edit{RemoveTags: tags})
}

// existingTags authorises a change of tags, and returns them as links store them. It refuses a tag that no link has.
func (ed *Editor) existingTags(ctx context.Context, actor accounts.Actor, given []string) ([]string, error) {
	if err := actor.Need(accounts.WriteLinks); err != nil {
		return nil, err
	}
	tags, err := links.CleanTags(given)
	if err != nil {
		return nil, err
	}
	if len(tags) == 0 {
		return nil, problem.Invalid("tags", "tag_invalid", "name a tag")
	}
	for _, tag := range tags {
		exists, err := ed.links.HasTag(ctx, actor, tag)
		if err != nil {
			return nil, err
		}
		if !exists {
			return nil, problem.New(http.StatusNotFound, "tag_not_found", "no link has the tag %q", tag)
		}
	}
	return tags, nil
}

func (ed *Editor) startTagJob(
	ctx context.Context, actor accounts.Actor, action bulk.TagAction, name string, e *bulk.Edit,
) (bulk.Job, error) {
	d := newDraft(actor, name, e)
	d.TagAction = action
	return ed.start(ctx, d, ed.links.TaggedIDs(ctx, actor, e.RemoveTags), nil)
}

// stepTags is the step of a job that renames, merges or deletes tags. It is repeated if one of its links has been
// edited, deleted or restored since the step read it.
func (ed *Editor) stepTags(ctx context.Context, actor accounts.Actor, j bulk.Job, selected part) error {
	e := j.Edit
	isRemoved := func(tag string) bool { return slices.Contains(e.RemoveTags, tag) }
	var live []links.Link
	var deletedIDs []int64
	for _, l := range selected.links {
		switch {
		case !slices.ContainsFunc(l.Tags, isRemoved):
		case l.Deleted():
			deletedIDs = append(deletedIDs, l.ID)
		default:
			live = append(live, l)
		}
	}
	ops, err := buildOps(e, "", live)
	if err != nil {
		return err
	}
	isStale := func(r links.Result) bool { return wasEdited(r) || problem.Code(r.Err) == "link_not_found" }
	record := func(ctx context.Context, tx *changelog.Tx, results []links.Result) error {
		if slices.ContainsFunc(results, isStale) {
			return errEditedMeanwhile
		}
		retagged, err := ed.retagDeleted(ctx, tx, j, deletedIDs)
		if err != nil {
			return err
		}
		next := j.Clone()
		next.Updated += retagged
		next.Unchanged += selected.size - len(live) - retagged
		return saveStep(ctx, tx, next, live, results)
	}
	return ed.links.WriteStep(ctx, actor, ops, record)
}

// retagDeleted applies a job's change of tags to deleted links, and returns how many of them it has changed.
func (ed *Editor) retagDeleted(ctx context.Context, tx *changelog.Tx, j bulk.Job, ids []int64) (int, error) {
	changed, err := links.RetagDeleted(ctx, tx, ids, func(tags []string) []string { return retag(j.Edit, tags) })
	if errors.Is(err, links.ErrChanged) {
		return 0, errEditedMeanwhile
	}
	if err != nil {
		return 0, err
	}
	tags := slices.Concat(j.Edit.RemoveTags, j.Edit.AddTags)
	return len(changed), rollupstore.ScheduleRecounts(ctx, ed.db, tx.Tx, j.Workspace, tags, changed)
}
