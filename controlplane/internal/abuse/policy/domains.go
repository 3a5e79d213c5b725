package policy

import (
	"cmp"
	"context"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/changelog"
	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/problem"
)

// A domain's root and not-found URLs redirect as links do, but are in no case.

// ScreenSite implements [domains.Screen]. It refuses what a link would have to wait with.
func (w *Enforcer) ScreenSite(ctx context.Context, tx *changelog.Tx, actor accounts.Actor, url string) error {
	watch, err := w.newCommitCheck(ctx, tx)
	if err != nil {
		return err
	}
	if watch.rules.isOwnerBlocked(link.Owner{Workspace: actor.Workspace}) {
		return errCreatorBlocked
	}
	reviews, err := watch.reviewFindings(ctx, actor, new(links.Link), new(links.Link), []string{url})
	if err = cmp.Or(err, watch.rules.checkWriter(actor), watch.Refuse(url)); err != nil || len(reviews) == 0 {
		return err
	}
	return problem.Invalid(
		"url",
		"destination_needs_review",
		"a link to it would wait for approval, so an admin of the installation must set it",
	)
}
