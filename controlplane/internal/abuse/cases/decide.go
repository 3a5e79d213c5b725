package cases

import (
	"context"
	"net/http"

	"github.com/edgelink/edgelink/controlplane/internal/abuse"
	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/receipts"
	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/problem"
)

// An Outcome is a case, with the receipt that says which edges have its effect.
type Outcome struct {
	Case
	Receipt receipts.Receipt `json:"receipt"`
}

// A Ruling has the details that a moderator sends with a decision.
type Ruling struct {
	Reason string `json:"reason,omitempty"`
	Expect *int   `json:"expect,omitempty" doc:"The number of links that the moderator saw. If the case now has a different number, nothing is decided."`
}

// Decide applies a moderator's action to a case. The actions approve, warn and block close the case, and undo takes
// its last decision back. A repeated action changes nothing.
func (s *Store) Decide(ctx context.Context, actor accounts.Actor, id int64, action string, r Ruling) (Outcome, error) {
	if err := actor.Need(accounts.Moderate); err != nil {
		return Outcome{}, err
	}
	if err := abuse.CheckReason(r.Reason); err != nil {
		return Outcome{}, err
	}
	var c Record
	err := s.Commit(ctx, func(ctx context.Context, tx Tx) (err error) {
		c, err = Read(ctx, tx.Log, id)
		if err != nil {
			return err
		}
		if r.Expect != nil && *r.Expect != c.Links {
			return problem.New(http.StatusConflict, "count_changed",
				"the case has %d links now, and not %d; nothing was decided", c.Links, *r.Expect)
		}
		next, err := c.decisionFor(action)
		if err != nil {
			return err
		}
		if next.Effect == c.Effect && next.Open == c.Open && action != "undo" {
			return nil
		}
		next.Reason = r.Reason
		next.Who = actor.Who
		c.Decide(next, tx.Log.Now)
		return tx.Save(ctx, &c, nil)
	})
	if err != nil {
		return Outcome{}, err
	}
	return s.Apply(ctx, c)
}

// decisionFor returns the state to which an action leads. Approving a case, or undoing its only decision, closes it
// with no effect.
func (c *Record) decisionFor(action string) (Decision, error) {
	next := Decision{Action: action}
	switch action {
	case "warn":
		next.Effect = link.ModerationWarn
	case "block":
		next.Effect = link.ModerationBlock
	case "undo":
		if c.LastDecision().Action == "undo" {
			return Decision{}, problem.New(http.StatusConflict, "nothing_to_undo",
				"the last decision has been undone already; approve, warn or block instead")
		}
		if len(c.Decisions) > 1 {
			previous := c.Decisions[len(c.Decisions)-2]
			next.Effect = previous.Effect
			next.Open = previous.Open
		}
	}
	return next, nil
}

// Apply propagates a committed decision, and waits for its receipt. It settles a small case before it returns, and
// leaves a large one to the job.
func (s *Store) Apply(ctx context.Context, c Record) (Outcome, error) {
	if c.isCollecting() {
		found, err := s.links.FindBanned(ctx, *c.Ban)
		if err != nil {
			return Outcome{}, err
		}
		c.Links = max(c.Links, len(found))
	}
	for !c.Settled && c.Links < links.MaxBatch {
		err := s.propagateStep(ctx, c)
		if err != nil {
			return Outcome{}, err
		}
		c, err = Read(ctx, s.db, c.ID)
		if err != nil {
			return Outcome{}, err
		}
	}
	s.Wake()
	return s.outcome(ctx, c)
}

func (s *Store) outcome(ctx context.Context, c Record) (Outcome, error) {
	point, err := s.changes.SyncPointAt(ctx, c.Seq)
	if err != nil {
		return Outcome{}, err
	}
	return Outcome{Case: c.Case, Receipt: s.receipts.Await(ctx, point)}, nil
}
