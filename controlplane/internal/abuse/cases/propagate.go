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

// The steps by which a case's effect reaches its links. After these two, a step is the
// id of the last link that is done.
const (
	// stepCollect finds the links of a takedown. None can be added meanwhile.
	stepCollect = -2
	stepHottest = -1
)

// maxStepsPerPass is how many cases take a step before the newest come first again.
const maxStepsPerPass = 500

var caseQuarantine = quarantine.Queue{Name: "cases", MaxWait: 30 * time.Second}

// propagateAll takes a step of each case in turn, so that a small one never waits for a large.
func (d *Store) propagateAll(ctx context.Context) error {
	for {
		ids, err := sqlscan.Select(
			ctx,
			d.db,
			sqlscan.One[int64],
			`SELECT id FROM cases WHERE settled = FALSE ORDER BY id DESC`,
		)
		if err != nil {
			return fmt.Errorf("list the cases that are not settled: %w", err)
		}
		steps := 0
		for _, id := range ids {
			done, err := caseQuarantine.Try(ctx, d.db, strconv.FormatInt(id, 10), func() error {
				c, err := Read(ctx, d.db, id)
				if err != nil || c.Settled {
					return err
				}
				return d.propagateAroundDamage(ctx, c)
			})
			if err != nil {
				return err
			}
			if done {
				steps++
			}
			if steps == maxStepsPerPass {
				break
			}
		}
		if steps == 0 {
			return nil
		}
	}
}

// propagateAroundDamage takes one step. If a damaged link fails it, all other links of the case still get their holds.
// The case stays unsettled, with its ban and its pending receipts, as an edge may hold the damaged link's old record.
func (d *Store) propagateAroundDamage(ctx context.Context, c Record) error {
	cause := d.propagateStep(ctx, c)
	round := [2]int64{c.ID, int64(c.Round)}
	if !quarantine.IsPoison(cause) || d.skippedDamage[round] {
		return cause
	}
	ids, err := sqlscan.Select(ctx, d.db, sqlscan.One[int64],
		`SELECT link_id FROM case_links WHERE case_id = ? AND link_id > ? ORDER BY link_id`, c.ID, c.Step)
	if err != nil {
		return fmt.Errorf("read the links of a case: %w", err)
	}
	rehold := func(some []int64) error {
		return d.refreshLinks(ctx, some, func(context.Context, *changelog.Tx, []links.Result) error { return nil })
	}
	for page := range slices.Chunk(ids, links.MaxBatch) {
		err := quarantine.Isolate(page, rehold, func(id int64, err error) error {
			cause = fmt.Errorf("link %d: %w", id, err)
			return nil
		})
		if err != nil {
			return err
		}
	}
	d.skippedDamage[round] = true
	return cause
}

func (d *Store) refreshLinks(ctx context.Context, ids []int64, record links.Recorder) error {
	ops := make([]links.Op, len(ids))
	for i, id := range ids {
		ops[i] = links.Op{ID: id, Rehold: true}
	}
	return d.links.WriteStep(ctx, accounts.SystemActor("abuse desk"), ops, record)
}

// propagateStep takes one step. Links get the hold that their cases give at the commit, so a
// step that is repeated or overtaken does no harm.
func (d *Store) propagateStep(ctx context.Context, c Record) error {
	if c.Step == stepCollect {
		return d.collectLinks(ctx, c)
	}
	query := `SELECT link_id FROM case_links WHERE case_id = ? AND link_id > ? ORDER BY link_id LIMIT ?`
	args := []any{c.ID, c.Step, links.MaxBatch}
	byHeat := c.Step == stepHottest && c.Links >= links.MaxBatch
	if byHeat {
		query = `SELECT m.link_id FROM case_links m JOIN link_totals c ON c.link_id = m.link_id LEFT JOIN top_links t ON t.link_id = m.link_id
			WHERE m.case_id = ? ORDER BY COALESCE(t.heat, 0) DESC, c.clicks DESC LIMIT ?`
		args = []any{c.ID, links.MaxBatch}
	}
	ids, err := sqlscan.Select(ctx, d.db, sqlscan.One[int64], query, args...)
	if err != nil {
		return fmt.Errorf("read the links of a case: %w", err)
	}
	then := stepRecorder(func(_ context.Context, _ Tx, c *Record) error {
		c.Step = 0
		if !byHeat {
			c.Step = ids[len(ids)-1]
		}
		return nil
	})
	if !byHeat && len(ids) < links.MaxBatch {
		if then, err = d.prepareSettle(ctx, c); err != nil {
			return err
		}
	}
	return d.refreshLinks(ctx, ids, func(ctx context.Context, tx *changelog.Tx, _ []links.Result) error {
		return Tx{d.db, tx}.advance(ctx, c, then)
	})
}

// A stepRecorder notes a step in its case.
type stepRecorder func(context.Context, Tx, *Record) error

// advance does nothing if the case is no longer at the step that was taken.
func (d Tx) advance(ctx context.Context, was Record, then stepRecorder) error {
	c, err := Read(ctx, d.Tx, was.ID)
	if err != nil || c.Settled || c.Round != was.Round || c.Step != was.Step {
		return err
	}
	if err := then(ctx, d, &c); err != nil {
		return err
	}
	return d.Save(ctx, &c, nil)
}

func (d *Store) collectLinks(ctx context.Context, c Record) error {
	found, err := d.links.Banned(ctx, *c.Ban)
	if err != nil {
		return err
	}
	for some := range slices.Chunk(IDsOf(found), 10*links.MaxBatch) {
		if err := d.db.Tx(
			ctx,
			func(ctx context.Context, tx *sql.Tx) error { return addLinks(ctx, d.db, tx, c.ID, some) },
		); err != nil {
			return err
		}
	}
	return d.Commit(ctx, func(ctx context.Context, docket Tx) error {
		now, err := Read(ctx, docket.Tx, c.ID)
		if err != nil || now.Round == c.Round && now.Step != stepCollect {
			return err
		}
		// Whatever was decided meanwhile, it is for these links too.
		if now.Round == c.Round {
			now.Step = stepHottest
		} else if now.Step != stepCollect {
			now.Settled, now.Round, now.Step = false, now.Round+1, stepHottest
		}
		if err := docket.Tx.QueryRowContext(ctx, `SELECT COUNT(*) FROM case_links WHERE case_id = ?`, c.ID).
			Scan(&now.Links); err != nil {
			return fmt.Errorf("count the links of a case: %w", err)
		}
		return docket.Save(ctx, &now, nil)
	})
}

func IDsOf(refs []links.Ref) []int64 {
	ids := make([]int64, len(refs))
	for i, r := range refs {
		ids[i] = r.ID
	}
	return ids
}

// prepareSettle returns the last step, which ends the ban and tells each workspace how many
// of its links are affected, but not why.
func (d *Store) prepareSettle(ctx context.Context, c Record) (stepRecorder, error) {
	type share struct{ workspace, links, first int64 }
	shares, err := sqlscan.Select(
		ctx,
		d.db,
		func(s *share) []any { return []any{&s.workspace, &s.links, &s.first} },
		`SELECT l.workspace_id, COUNT(*), MIN(l.id) FROM case_links m`+d.db.Then()+`links l ON l.id = m.link_id WHERE m.case_id = ? GROUP BY l.workspace_id`,
		c.ID,
	)
	if err != nil {
		return nil, fmt.Errorf("count the links of a case: %w", err)
	}
	return func(ctx context.Context, d Tx, c *Record) error {
		var entries []audit.Change
		for _, s := range shares {
			if c.Effect != c.NotifiedEffect {
				entries = append(entries, audit.Change{
					Who: audit.Who{
						Name: "abuse desk",
					},
					Workspace: s.workspace,
					Action:    "links.moderate",
					Subject:   abuse.Subject("case", c.ID),
					After: map[string]any{
						"effect":   c.Effect,
						"links":    s.links,
						"first_id": strconv.FormatInt(s.first, 10),
					},
				})
			}
		}
		c.Settled, c.NotifiedEffect = true, c.Effect
		if c.Ban != nil {
			if _, err := d.setBan(ctx, c, false); err != nil {
				return err
			}
		}
		return audit.Record(ctx, d.Tx, entries...)
	}, nil
}
