package edits

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/bulk"
	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/internal/patch"
	"github.com/edgelink/edgelink/internal/problem"
)

const never = "never"

// settle checks the edit, writes it in one way, and returns what it does in words.
func normalize(e *bulk.Edit, actor accounts.Actor, zone *time.Location) (_ string, err error) {
	var does []string
	if e.AddTags, err = links.CleanTags(e.AddTags); len(e.AddTags) > 0 {
		does = append(does, "tag "+strings.Join(e.AddTags, ", "))
	}
	var errs [3]error
	if e.RemoveTags, errs[0] = links.CleanTags(e.RemoveTags); len(e.RemoveTags) > 0 {
		does = append(does, "untag "+strings.Join(e.RemoveTags, ", "))
	}
	if e.ExpiresAt != "" {
		if e.ExpiresAt != never {
			var expiry time.Time
			expiry, errs[1] = bulk.ParseExpiry(e.ExpiresAt, zone)
			e.ExpiresAt = expiry.Format(time.RFC3339Nano)
		}
		does = append(does, "expire "+e.ExpiresAt)
	}
	if e.Replace != nil {
		errs[2] = normalizeReplacement(e.Replace)
		does = append(does, "replace "+e.Replace.From+" by "+e.Replace.To)
	}
	if e.Delete {
		does = append(does, "delete")
	}
	if len(does) > 0 {
		err = cmp.Or(actor.Need(accounts.WriteLinks), err, cmp.Or(errs[:]...))
	}
	if err == nil && e.Abuse != nil && *e.Abuse {
		err = actor.Need(accounts.Moderate)
	}
	if e.Disabled != nil {
		does = append(does, map[bool]string{true: "disable", false: "enable"}[*e.Disabled])
	}
	switch {
	case err != nil:
	case len(does) == 0 || e.Delete && len(does) > 1:
		err = problem.Invalid("", "edit_invalid", "say what to change, or else to delete")
	case e.Filter.Empty() && e.Replace == nil && !e.All:
		err = problem.Invalid(
			"filter",
			"filter_missing",
			"there is no filter; to edit every link of the workspace, add --all",
		)
	}
	return bulk.TruncateName(strings.Join(does, "; ")), err
}

// op returns the edit of one link. What it has worked out from the link holds only if
// that is still the same when it is committed.
func editOp(e *bulk.Edit, l links.Link) links.Op {
	op := links.Op{ID: l.ID, Delete: e.Delete, Expects: &l.Spec, SelectedBy: &e.Filter}
	if len(e.AddTags)+len(e.RemoveTags) > 0 {
		op.Tags = patch.Set(append(slices.DeleteFunc(slices.Clone(l.Tags), func(tag string) bool {
			return slices.Contains(e.RemoveTags, tag) || slices.Contains(e.AddTags, tag)
		}), e.AddTags...))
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
		}
		for i, v := range l.Split {
			op.Split.Value[i].URL = replacePrefix(r, v.URL)
		}
	}
	return op
}
