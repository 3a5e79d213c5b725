package links

import (
	"context"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/changelog"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/problem"
)

// A Warden guards the write path against abuse.
type Warden interface {
	// Allow counts n ops against the actor's rates, or refuses them.
	Allow(ctx context.Context, actor accounts.Actor, n int) error
	// Watch begins a commit.
	Watch(context.Context, *changelog.Tx) (Watch, error)
}

// A Watch is a warden during one commit. It writes nothing before Save.
type Watch interface {
	// Refuse returns the problem with a destination, if it has one.
	Refuse(url string) error
	// Admit has the last word on a link that is made, edited or deleted, and returns
	// the least hold that it must have. before is zero for a new link.
	Admit(ctx context.Context, actor accounts.Actor, before, after *Link) (link.ModerationState, error)
	// Holds returns those of the links that have any.
	Holds(ctx context.Context, ids []int64) (map[int64]link.ModerationState, error)
	Save(context.Context) error
}

func (g *group) refuseDestinations(s *Spec) error {
	for _, url := range s.Destinations() {
		if err := g.watch.Refuse(url); err != nil {
			return problem.WithField(s.fieldOf(url), err)
		}
	}
	return nil
}

// pass takes a link past the warden.
func (g *group) pass(ctx context.Context, actor accounts.Actor, before Link, l *Link) error {
	// A link may keep a feature that an edge is too old for, because that edge answers 503 for it already.
	if !l.IsPlain() {
		if err := g.tx.RequireFeatures(without(l.Features(), before.Features())...); err != nil {
			return err
		}
	}
	hold, err := g.watch.Admit(ctx, actor, &before, l)
	l.Hold = max(l.Hold, hold)
	if problem.Code(err) == "" {
		g.failure = err
	}
	return err
}
