package cases

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/abuse"
	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/audit"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/changelog"
	"github.com/edgelink/edgelink/controlplane/internal/jobs/quarantine"
	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

// A round of propagation begins with these steps. After them it goes through the links in the order of their ids, and
// [Record.Step] is the id of the last link that is done.
const (
	// stepCollect finds the links of a takedown. Meanwhile the policy refuses new matches, or adds them to the case.
	stepCollect = -2
	// stepHottest updates the busiest links of a large case before the others.
	stepHottest = -1
)

// maxStepsPerPass is how many cases take a step before the list is read again, which puts the newest cases first.
const maxStepsPerPass = 500

// propagatorName is the actor under which propagation appears in audit logs.
const propagatorName = "abuse desk"

var caseQuarantine = quarantine.Queue{Name: "cases", MaxWait: 30 * time.Second}

// A roundKey identifies one round of propagation of one case.
type roundKey struct {
	caseID int64
	round  int
}

// propagateAll advances the unsettled cases round-robin, so that a small case never waits for a large one.
func (s *Store) propagateAll(ctx context.Context) error {
	for {
		steps, err := s.propagatePass(ctx)
		if err != nil || steps == 0 {
			return err
		}
	}
}

// propagatePass takes one step in each unsettled case, and returns how many steps succeeded.
func (s *Store) propagatePass(ctx context.Context) (steps int, _ error) {
	const query = `SELECT id FROM cases WHERE settled = FALSE ORDER BY id DESC`
	ids, err := sqlscan.Select(ctx, s.db, sqlscan.One[int64], query)
	if err != nil {
		return 0, fmt.Errorf("list the cases that are not settled: %w", err)
	}
	for _, id := range ids {
		done, err := caseQuarantine.Try(ctx, s.db, strconv.FormatInt(id, 10), func() error {
			c, err := Read(ctx, s.db, id)
			if err != nil || c.Settled {
				return err
			}
			return s.propagateSkippingDamagedLinks(ctx, c)
		})
		if err != nil {
			return 0, err
		}
		if done {
			steps++
		}
		if steps == maxStepsPerPass {
			break
		}
	}
	return steps, nil
}

// propagateSkippingDamagedLinks takes one step. If a damaged link makes the step fail, all other links of the case
// still get their moderation state. The case then stays unsettled, and keeps its ban and its pending receipts, because
// an edge may have cached the damaged link's old record.
func (s *Store) propagateSkippingDamagedLinks(ctx context.Context, c Record) error {
	cause := s.propagateStep(ctx, c)
	round := roundKey{caseID: c.ID, round: c.Round}
	if !quarantine.IsPoison(cause) || s.skippedDamage[round] {
		return cause
	}
	const query = `SELECT link_id FROM case_links WHERE case_id = ? AND link_id > ? ORDER BY link_id`
	remaining, err := s.selectLinkIDs(ctx, query, c.ID, c.Step)
	if err != nil {
		return err
	}
	refresh := func(batch []int64) error {
		return s.refreshLinks(ctx, batch, func(context.Context, *changelog.Tx, []links.Result) error { return nil })
	}
	for batch := range slices.Chunk(remaining, links.MaxBatch) {
		err := quarantine.Isolate(batch, refresh, func(id int64, damage error) error {
			cause = fmt.Errorf("link %d: %w", id, damage)
			return nil
		})
		if err != nil {
			return err
		}
	}
	s.skippedDamage[round] = true
	return cause
}

// refreshLinks recomputes the moderation state of links from their cases. record runs in the same commit.
func (s *Store) refreshLinks(ctx context.Context, ids []int64, record links.Recorder) error {
	ops := make([]links.Op, len(ids))
	for i, id := range ids {
		ops[i] = links.Op{ID: id, RecomputeHold: true}
	}
	return s.links.WriteStep(ctx, accounts.SystemActor(propagatorName), ops, record)
}

// propagateStep takes one step. It is idempotent: links get the state that their cases give at the time of the
// commit, so a step does no harm if it is repeated or a later decision has overtaken it.
func (s *Store) propagateStep(ctx context.Context, c Record) error {
	if c.Step == stepCollect {
		return s.collectLinks(ctx, c)
	}
	ids, record, err := s.nextBatch(ctx, c)
	if err != nil {
		return err
	}
	return s.refreshLinks(ctx, ids, func(ctx context.Context, tx *changelog.Tx, _ []links.Result) error {
		return NewTx(s.db, tx).advance(ctx, c, record)
	})
}

// A stepRecorder notes in a case that a step is done.
type stepRecorder func(context.Context, Tx, *Record) error

func moveToStep(step int64) stepRecorder {
	return func(_ context.Context, _ Tx, c *Record) error {
		c.Step = step
		return nil
	}
}

// nextBatch returns the links of a case's next step, and how to record that step.
func (s *Store) nextBatch(ctx context.Context, c Record) ([]int64, stepRecorder, error) {
	if c.Step == stepHottest && c.Links >= links.MaxBatch {
		const hottest = `SELECT m.link_id FROM case_links m JOIN link_totals c ON c.link_id = m.link_id
			LEFT JOIN top_links t ON t.link_id = m.link_id
			WHERE m.case_id = ? ORDER BY COALESCE(t.heat, 0) DESC, c.clicks DESC LIMIT ?`
		ids, err := s.selectLinkIDs(ctx, hottest, c.ID, links.MaxBatch)
		return ids, moveToStep(0), err
	}
	const byID = `SELECT link_id FROM case_links WHERE case_id = ? AND link_id > ? ORDER BY link_id LIMIT ?`
	ids, err := s.selectLinkIDs(ctx, byID, c.ID, c.Step, links.MaxBatch)
	if err != nil {
		return nil, nil, err
	}
	if len(ids) == links.MaxBatch {
		return ids, moveToStep(ids[len(ids)-1]), nil
	}
	settle, err := s.prepareSettle(ctx, c)
	return ids, settle, err
}

// advance records a step as a compare-and-swap. It does nothing if the case has moved on since it was read.
func (tx Tx) advance(ctx context.Context, seen Record, record stepRecorder) error {
	c, err := Read(ctx, tx.Log, seen.ID)
	if err != nil {
		return err
	}
	if c.Settled || c.Round != seen.Round || c.Step != seen.Step {
		return nil
	}
	if err := record(ctx, tx, &c); err != nil {
		return err
	}
	return tx.Save(ctx, &c, nil)
}

// collectLinks adds all links that match a takedown's ban to its case.
func (s *Store) collectLinks(ctx context.Context, seen Record) error {
	found, err := s.links.FindBanned(ctx, *seen.Ban)
	if err != nil {
		return err
	}
	for batch := range slices.Chunk(IDsOf(found), 10*links.MaxBatch) {
		err := s.db.Tx(ctx, func(ctx context.Context, tx *sql.Tx) error {
			return addLinks(ctx, s.db, tx, seen.ID, batch)
		})
		if err != nil {
			return err
		}
	}
	return s.Commit(ctx, func(ctx context.Context, tx Tx) error {
		c, err := Read(ctx, tx.Log, seen.ID)
		if err != nil {
			return err
		}
		switch {
		case c.Round == seen.Round && c.Step != stepCollect: // Another caller has finished this step.
			return nil
		case c.Round == seen.Round:
			c.Step = stepHottest
		case c.Step != stepCollect: // A decision that was made meanwhile must reach these links too.
			c.Settled = false
			c.Round++
			c.Step = stepHottest
		}
		err = tx.Log.QueryRowContext(ctx, `SELECT COUNT(*) FROM case_links WHERE case_id = ?`, c.ID).Scan(&c.Links)
		if err != nil {
			return fmt.Errorf("count the links of a case: %w", err)
		}
		return tx.Save(ctx, &c, nil)
	})
}

// IDsOf returns the ids of links.
func IDsOf(refs []links.Ref) []int64 {
	ids := make([]int64, len(refs))
	for i, r := range refs {
		ids[i] = r.ID
	}
	return ids
}

// A workspaceShare is the part of a case's links that is in one workspace.
type workspaceShare struct {
	workspace int64
	links     int64
	firstLink int64
}

// prepareSettle returns the recorder of a round's last step, which settles the case and withdraws its ban. That step
// also writes to each workspace's audit log how many of its links are affected, but not why.
func (s *Store) prepareSettle(ctx context.Context, c Record) (stepRecorder, error) {
	query := `SELECT l.workspace_id, COUNT(*), MIN(l.id) FROM case_links m` + s.db.OrderedJoin() +
		`links l ON l.id = m.link_id WHERE m.case_id = ? GROUP BY l.workspace_id`
	columns := func(w *workspaceShare) []any { return []any{&w.workspace, &w.links, &w.firstLink} }
	shares, err := sqlscan.Select(ctx, s.db, columns, query, c.ID)
	if err != nil {
		return nil, fmt.Errorf("count the links of a case: %w", err)
	}
	return func(ctx context.Context, tx Tx, c *Record) error {
		var entries []audit.Change
		if c.Effect != c.NotifiedEffect {
			for _, share := range shares {
				entries = append(entries, share.auditEntry(c))
			}
		}
		c.Settled = true
		c.NotifiedEffect = c.Effect
		if c.Ban != nil {
			if _, err := tx.setBan(ctx, c, false); err != nil {
				return err
			}
		}
		return audit.Record(ctx, tx.Log, entries...)
	}, nil
}

func (w workspaceShare) auditEntry(c *Record) audit.Change {
	return audit.Change{
		Who:       audit.Who{Name: propagatorName},
		Workspace: w.workspace,
		Action:    "links.moderate",
		Subject:   abuse.Subject("case", c.ID),
		After:     map[string]any{"effect": c.Effect, "links": w.links, "first_id": strconv.FormatInt(w.firstLink, 10)},
	}
}
