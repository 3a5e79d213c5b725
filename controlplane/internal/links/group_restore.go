package links

import (
	"context"
	"net/http"
	"slices"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/problem"
)

var (
	errLinkErased      = problem.New(http.StatusGone, "link_erased", "the link has been erased, and cannot be restored")
	errRestoreInReview = problem.New(http.StatusConflict, "link_in_review",
		"the link waits for approval, and comes back only with the destinations and the preview that it had")
)

// restore brings a deleted link back, with the op's edits. The link is screened as a new one is, because the policy,
// the domains and the cases may all have changed since its deletion.
func (g *group) restore(ctx context.Context, actor accounts.Actor, t *task, before Link) Result {
	if before.Erased() {
		return Result{Err: errLinkErased}
	}
	// The hold of a deleted link does not follow its cases.
	l := before
	l.Hold = g.moderation[l.ID]
	if err := g.checkEdit(actor, t, l); err != nil {
		return Result{Err: err}
	}
	l, err := g.applyFields(actor, t, l)
	if err != nil {
		return Result{Err: err}
	}
	// The link is still in its review case, whose approval must not cover what the moderator has not seen.
	showsMore := len(without(l.Destinations(), before.Destinations())) > 0 || l.Preview != before.Preview
	if l.Hold == link.ModerationReview && showsMore && !actor.Can(accounts.Moderate) {
		return Result{Err: errRestoreInReview}
	}
	l.deletedSeq = 0
	l.UpdatedAt = g.now()

	// An old address that is not available any more does not keep the link from coming back.
	var lost []Alias
	l.Aliases = slices.DeleteFunc(slices.Clone(l.Aliases), func(a Alias) bool {
		isLost := before.hasAddress(a.key()) && g.checkAvailable(actor, l.ID, a) != nil
		if isLost {
			lost = append(lost, a)
		}
		return isLost
	})
	if err := g.checkStoredDestinations(&l.Spec, t.schemes); err != nil {
		return Result{Err: err}
	}
	if err := g.accept(ctx, actor, Link{}, &l); err != nil {
		return Result{Err: err}
	}
	return Result{Link: g.recordEdit(actor, t, before, l), Changed: true, LostAliases: lost}
}

// checkStoredDestinations repeats the checks that destinations got when they were given.
func (g *group) checkStoredDestinations(s *Spec, schemes []string) error {
	for _, url := range s.RedirectTargets(s.URL) {
		destination, err := link.ParseDestination(url, schemes)
		if err == nil {
			err = g.domains.ValidateDestination(destination)
		}
		if err != nil {
			return problem.WithField(s.fieldOf(url), err)
		}
	}
	return g.checkDestinations(s)
}
