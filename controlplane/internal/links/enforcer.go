package links

import (
	"context"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/changelog"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/problem"
)

// A Enforcer applies the abuse policy to the write path.
type Enforcer interface {
	// AllowRate counts n ops against the actor's rate limits, or refuses them.
	AllowRate(ctx context.Context, actor accounts.Actor, n int) error
	// BeginCommit returns the checks for one commit.
	BeginCommit(context.Context, *changelog.Tx) (CommitCheck, error)
}

// A CommitCheck applies the abuse policy during one commit. It writes nothing before Save.
type CommitCheck interface {
	// CheckDestination returns an error if the policy does not allow a destination.
	CheckDestination(url string) error
	// Admit makes the final check of a link that is created, edited or deleted, and returns the least moderation
	// state that the link must have. For a new link, before is zero.
	Admit(ctx context.Context, actor accounts.Actor, before, after *Link) (link.ModerationState, error)
	// ModerationStates returns each link's moderation state. Links without one are left out.
	ModerationStates(ctx context.Context, ids []int64) (map[int64]link.ModerationState, error)
	// Save writes what the checks have recorded, in the commit's transaction.
	Save(context.Context) error
}

func (g *group) checkDestinations(s *Spec) error {
	for _, url := range s.Destinations() {
		if err := g.check.CheckDestination(url); err != nil {
			return problem.WithField(s.fieldOf(url), err)
		}
	}
	return nil
}

// enforce checks that the edges support a link's new features and that the abuse policy admits the link. It may raise
// the link's hold.
func (g *group) enforce(ctx context.Context, actor accounts.Actor, before Link, l *Link) error {
	// A link may keep a feature that an edge is too old for, because that edge answers 503 for it already.
	if !l.IsPlain() {
		if err := g.tx.RequireFeatures(without(l.Features(), before.Features())...); err != nil {
			return err
		}
	}
	err := g.admit(ctx, actor, &before, l)
	if problem.Code(err) == "" {
		g.failure = err
	}
	return err
}

func (g *group) admit(ctx context.Context, actor accounts.Actor, before, l *Link) error {
	if err := g.checkPreviewImage(ctx, before, l); err != nil {
		return err
	}
	hold, err := g.check.Admit(ctx, actor, before, l)
	l.Hold = max(l.Hold, hold)
	return err
}
