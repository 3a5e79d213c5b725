package cases

import (
	"context"
	"fmt"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/audit"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/internal/link"
)

// A Finding is the grounds for a case. Its first four fields identify it, and become the case's fields.
type Finding struct {
	Kind      Kind
	Subject   string
	Source    string
	Workspace int64

	// Detector, Reason and Effect make up the decision that opens the case.
	Detector string
	Reason   string
	Effect   link.ModerationState
}

// Topic returns the deduplication key of the finding. Findings with the same topic share an open case.
func (f Finding) Topic() int64 {
	return db.Digest(fmt.Sprintf("%s %q %q %d", f.Kind, f.Subject, f.Source, f.Workspace))
}

// NewRecord returns an unsaved case for the finding, which has no decision yet.
func (f Finding) NewRecord() Record {
	return Record{
		Case:   Case{Kind: f.Kind, Subject: f.Subject, Workspace: f.Workspace, Settled: true},
		Topic:  f.Topic(),
		Source: f.Source,
	}
}

// OpenCase returns an unsaved, open case that has the finding's effect.
func (f Finding) OpenCase(now time.Time) Record {
	c := f.NewRecord()
	first := Decision{Action: "open", Effect: f.Effect, Open: true, Reason: f.Reason, Who: audit.Who{Name: f.Detector}}
	c.Decide(first, now)
	return c
}

// AddFindingOnce commits [Tx.AddFinding] for those links that have never been in a case on the finding's topic.
// A moderator's decision about a link therefore stands when a detector finds the same thing again.
func (s *Store) AddFindingOnce(ctx context.Context, f Finding, linkIDs []int64) error {
	defer s.Wake()
	return s.Commit(ctx, func(ctx context.Context, tx Tx) error {
		unseen, err := tx.linksNotInCases(ctx, linkIDs, "c.topic = ?", f.Topic())
		if err != nil || len(unseen) == 0 {
			return err
		}
		return tx.AddFinding(ctx, f, unseen)
	})
}

// AddFinding adds links to the open case on a finding's topic. If there is no open case, it opens one.
func (tx Tx) AddFinding(ctx context.Context, f Finding, linkIDs []int64) error {
	c, err := tx.Latest(ctx, f.Topic())
	if err != nil {
		return err
	}
	switch {
	case !c.Open:
		c = f.OpenCase(tx.Log.Now)
	case c.Effect != link.ModerationNone: // The effect must reach the new links, and their workspaces must hear of it.
		c.restartPropagation()
		c.NotifiedEffect = link.ModerationNone
	}
	return tx.Save(ctx, &c, linkIDs)
}
