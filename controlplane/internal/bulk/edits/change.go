package edits

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/bulk"
	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/patch"
	"github.com/edgelink/edgelink/internal/problem"
)

// never is the value of [bulk.Edit.ExpiresAt] that removes the expiry.
const never = "never"

// normalize validates an edit, checks that the actor may make it, and rewrites its values in canonical form.
// Disabling and enabling are the only changes that do not need the scope links:write.
func normalize(e *bulk.Edit, actor accounts.Actor, zone *time.Location) error {
	var addTagsErr, removeTagsErr error
	e.AddTags, addTagsErr = links.CleanTags(e.AddTags)
	e.RemoveTags, removeTagsErr = links.CleanTags(e.RemoveTags)
	needsWriteLinks := len(e.AddTags)+len(e.RemoveTags) > 0 || e.ExpiresAt != "" || e.Replace != nil ||
		len(e.Set) > 0 || e.Domain != "" || e.Delete || e.Restore
	if needsWriteLinks {
		if err := actor.Need(accounts.WriteLinks); err != nil {
			return err
		}
	}
	if addTagsErr != nil {
		return addTagsErr
	}
	if removeTagsErr != nil {
		return removeTagsErr
	}
	if e.ExpiresAt != "" && e.ExpiresAt != never {
		expiry, err := bulk.ParseExpiry(e.ExpiresAt, zone)
		if err != nil {
			return err
		}
		e.ExpiresAt = expiry.Format(time.RFC3339Nano)
	}
	if e.Replace != nil {
		if err := normalizeReplacement(e.Replace); err != nil {
			return err
		}
	}
	if e.Abuse != nil && *e.Abuse {
		if err := actor.Need(accounts.Moderate); err != nil {
			return err
		}
	}
	var err error
	e.Set, err = normalizeValues(e.Set)
	if err != nil {
		return err
	}
	if err := checkConflicts(e); err != nil {
		return err
	}
	return normalizeSelection(e)
}

// normalizeSelection checks that an edit's changes go together and suit the links that its filter selects. It makes a
// restore select deleted links.
func normalizeSelection(e *bulk.Edit) error {
	changes := len(describeChanges(e))
	if e.Restore && changes > 1 {
		return problem.Invalid("restore", "edit_invalid", "restore the links first, and then change them")
	}
	if changes == 0 || e.Delete && changes > 1 {
		return problem.Invalid("", "edit_invalid", "say what to change, or else to delete")
	}
	if e.Filter.Empty() && e.Replace == nil && !e.All {
		return problem.Invalid("filter", "filter_missing",
			"there is no filter, and the edit does not ask for all links of the workspace")
	}
	if e.Restore && e.Filter.State == "" {
		e.Filter.State = string(link.Deleted)
	}
	if e.Restore != e.Filter.SelectsDeleted() {
		return problem.Invalid("filter.state", "edit_invalid",
			"deleted links can only be restored, and only deleted links can be")
	}
	return nil
}

// describeChanges returns a few words for each change that an edit makes.
func describeChanges(e *bulk.Edit) []string {
	var changes []string
	if len(e.Set) > 0 {
		changes = append(changes, "set "+strings.Join(slices.Sorted(maps.Keys(e.Set)), ", "))
	}
	if e.Domain != "" {
		changes = append(changes, "move to "+e.Domain)
	}
	if e.Restore {
		changes = append(changes, "restore")
	}
	if len(e.AddTags) > 0 {
		changes = append(changes, "tag "+strings.Join(e.AddTags, ", "))
	}
	if len(e.RemoveTags) > 0 {
		changes = append(changes, "untag "+strings.Join(e.RemoveTags, ", "))
	}
	if e.ExpiresAt != "" {
		changes = append(changes, "expire "+e.ExpiresAt)
	}
	if e.Replace != nil {
		changes = append(changes, "replace "+e.Replace.From+" by "+e.Replace.To)
	}
	if e.Delete {
		changes = append(changes, "delete")
	}
	switch {
	case e.Disabled == nil:
	case *e.Disabled:
		changes = append(changes, "disable")
	default:
		changes = append(changes, "enable")
	}
	return changes
}

func buildOps(e *bulk.Edit, passwordHash string, selected []links.Link) ([]links.Op, error) {
	var ops []links.Op
	for _, l := range selected {
		op, err := buildOp(e, l)
		if err != nil {
			return nil, err
		}
		if passwordHash != "" {
			op.Password = patch.Set(passwordHash)
			op.Hashed = true
		}
		ops = append(ops, op)
	}
	return ops, nil
}

// buildOp returns the operation that applies an edit to one link. The new values are derived from the link as it was
// read, so the operation expects the link to be unchanged at the commit.
func buildOp(e *bulk.Edit, l links.Link) (op links.Op, err error) {
	op = links.Op{
		ID:         l.ID,
		Domain:     e.Domain,
		Delete:     e.Delete,
		Restore:    e.Restore,
		Expects:    &l.Spec,
		SelectedBy: &e.Filter,
	}
	if len(e.Set) > 0 {
		op.Fields, err = fieldsFor(e.Set, &l.Spec)
		if err != nil {
			return op, err
		}
	}
	if len(e.AddTags)+len(e.RemoveTags) > 0 {
		op.Tags = patch.Set(retag(e, l.Tags))
	}
	if e.ExpiresAt != "" {
		op.ExpiresAt = patch.Set(strings.TrimPrefix(e.ExpiresAt, never))
	}
	if e.Disabled != nil {
		op.Disabled = patch.Set(*e.Disabled)
		if *e.Disabled {
			op.Reason = e.Reason
		}
		op.Abuse = e.Abuse
	}
	if r := e.Replace; r != nil {
		op.URL = patch.Set(replacePrefix(r, l.URL))
		op.FallbackURL = patch.Set(replacePrefix(r, l.FallbackURL))
		op.Rules = patch.Set(slices.Clone(l.Rules))
		op.Split = patch.Set(slices.Clone(l.Split))
		for i, rule := range l.Rules {
			op.Rules.Value[i].URL = replacePrefix(r, rule.URL)
			op.Rules.Value[i].FallbackURL = replacePrefix(r, rule.FallbackURL)
		}
		for i, v := range l.Split {
			op.Split.Value[i].URL = replacePrefix(r, v.URL)
		}
	}
	return op, nil
}

// retag returns a link's tags as an edit leaves them.
func retag(e *bulk.Edit, tags []string) []string {
	kept := slices.DeleteFunc(slices.Clone(tags), func(tag string) bool {
		return slices.Contains(e.RemoveTags, tag) || slices.Contains(e.AddTags, tag)
	})
	return append(kept, e.AddTags...)
}
