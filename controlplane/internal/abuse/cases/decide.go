package cases

import (
	"cmp"
	"context"
	"net/http"

	"github.com/edgelink/edgelink/controlplane/internal/abuse"
	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/receipts"
	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/problem"
)

// An Outcome is a case, and how far its effect has come.
type Outcome struct {
	Case
	Receipt receipts.Receipt `json:"receipt"`
}

// A Ruling goes with a person's decision.
type Ruling struct {
	Reason string `json:"reason,omitempty"`
	Expect *int   `json:"expect,omitempty" doc:"The number of links that was seen. If the case has another by now, nothing is decided."`
}

// Decide closes a case with approve, warn or block, or takes its last decision back with undo.
func (d *Store) Decide(
	ctx context.Context,
	actor accounts.Actor,
	id int64,
	action string,
	r Ruling,
) (Outcome, error) {
	if err := cmp.Or(actor.Need(accounts.Moderate), abuse.CheckReason(r.Reason)); err != nil {
		return Outcome{}, err
	}
	var c Record
	err := d.Commit(ctx, func(ctx context.Context, docket Tx) (err error) {
		if c, err = Read(ctx, docket.Tx, id); err != nil {
			return err
		}
		if r.Expect != nil && *r.Expect != c.Links {
			return problem.New(
				http.StatusConflict,
				"count_changed",
				"the case has %d links now, and not %d; nothing was decided",
				c.Links,
				*r.Expect,
			)
		}
		next := Decision{Action: action, Reason: r.Reason, Who: actor.Who}
		switch n := len(c.Decisions); {
		case action == "warn":
			next.Effect = link.ModerationWarn
		case action == "block":
			next.Effect = link.ModerationBlock
		case action == "undo" && c.LastDecision().Action == "undo":
			return problem.New(
				http.StatusConflict,
				"nothing_to_undo",
				"the last decision has been undone already; approve, warn or block instead",
			)
		case action == "undo" && n > 1:
			next.Effect = c.Decisions[n-2].Effect
			next.Open = c.Decisions[n-2].Open
		}
		if next.Effect == c.Effect && next.Open == c.Open && action != "undo" {
			return nil
		}
		c.Decide(next, docket.Tx.Now)
		return docket.Save(ctx, &c, nil)
	})
	if err != nil {
		return Outcome{}, err
	}
	return d.Apply(ctx, c)
}

// Apply settles a small case at once, and leaves a large one to the job.
func (d *Store) Apply(ctx context.Context, c Record) (_ Outcome, err error) {
	if c.Step == stepCollect && !c.Settled {
		found, err := d.links.Banned(ctx, *c.Ban)
		if err != nil {
			return Outcome{}, err
		}
		c.Links = max(c.Links, len(found))
	}
	for !c.Settled && c.Links < links.MaxBatch {
		if err = d.propagateStep(ctx, c); err == nil {
			c, err = Read(ctx, d.db, c.ID)
		}
		if err != nil {
			return Outcome{}, err
		}
	}
	d.unsettled.Wake()
	return d.outcome(ctx, c)
}

func (d *Store) outcome(ctx context.Context, c Record) (Outcome, error) {
	ticket, err := d.changes.SyncPointAt(ctx, c.Seq)
	if err != nil {
		return Outcome{}, err
	}
	return Outcome{c.Case, d.receipts.Await(ctx, ticket)}, nil
}
