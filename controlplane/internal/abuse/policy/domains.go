package policy

import (
	"context"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/changelog"
	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/problem"
)

// CheckDomainURL checks a domain's root, not-found or support URL. Such a URL leads visitors on as a link does, but it
// cannot wait in a case. So a URL for which a link would need approval is refused.
func (e *Enforcer) CheckDomainURL(ctx context.Context, tx *changelog.Tx, actor accounts.Actor, url string) error {
	c, err := e.newCommitCheck(ctx, tx)
	if err != nil {
		return err
	}
	if c.rules.isOwnerBlocked(link.Owner{Workspace: actor.Workspace}) {
		return errCreatorBlocked
	}
	reviews, err := c.reviewFindings(ctx, actor, new(links.Link), new(links.Link), []string{url})
	if err != nil {
		return err
	}
	if err := c.rules.checkWriter(actor); err != nil {
		return err
	}
	if err := c.rules.CheckDestination(url); err != nil {
		return err
	}
	if len(reviews) > 0 {
		return problem.Invalid("url", "destination_needs_review",
			"a link to it would wait for approval, so an admin of the installation must set it")
	}
	return nil
}
