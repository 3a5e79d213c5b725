package abuse

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strconv"
	"time"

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
	// gathering finds the links of a takedown. None can be added meanwhile.
	gathering = -2
	hottest   = -1
)

// casesAtOnce is how many cases take a step before the newest come first again.
const casesAtOnce = 500

var badCases = quarantine.Queue{Name: "cases", MaxWait: 30 * time.Second}

// spreadAll takes a step of each case in turn, so that a small one never waits for a large.
func (d *CaseStore) spreadAll(ctx context.Context) error {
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
			done, err := badCases.Try(ctx, d.db, strconv.FormatInt(id, 10), func() error {
				c, err := readCase(ctx, d.db, id)
				if err != nil || c.Settled {
					return err
				}
				return d.spreadPastDamage(ctx, c)
			})
			if err != nil {
				return err
			}
			if done {
				steps++
			}
			if steps == casesAtOnce {
				break
			}
		}
		if steps == 0 {
			return nil
		}
	}
}

// spreadPastDamage takes one step. If a damaged link fails it, all other links of the case still get their holds.
// The case stays unsettled, with its ban and its pending receipts, as an edge may hold the damaged link's old record.
func (d *CaseStore) spreadPastDamage(ctx context.Context, c caseRecord) error {
	cause := d.spread(ctx, c)
	round := [2]int64{c.ID, int64(c.Round)}
	if !quarantine.IsPoison(cause) || d.pastDamage[round] {
		return cause
	}
	ids, err := sqlscan.Select(ctx, d.db, sqlscan.One[int64],
		`SELECT link_id FROM case_links WHERE case_id = ? AND link_id > ? ORDER BY link_id`, c.ID, c.Step)
	if err != nil {
		return fmt.Errorf("read the links of a case: %w", err)
	}
	rehold := func(some []int64) error {
		return d.rehold(ctx, some, func(context.Context, *changelog.Tx, []links.Result) error { return nil })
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
	d.pastDamage[round] = true
	return cause
}

func (d *CaseStore) rehold(ctx context.Context, ids []int64, record links.Recorder) error {
	ops := make([]links.Op, len(ids))
	for i, id := range ids {
		ops[i] = links.Op{ID: id, Rehold: true}
	}
	return d.links.WriteStep(ctx, accounts.Job("abuse desk"), ops, record)
}

// spread takes one step. Links get the hold that their cases give at the commit, so a
// step that is repeated or overtaken does no harm.
func (d *CaseStore) spread(ctx context.Context, c caseRecord) error {
	if c.Step == gathering {
		return d.gather(ctx, c)
	}
	query := `SELECT link_id FROM case_links WHERE case_id = ? AND link_id > ? ORDER BY link_id LIMIT ?`
	args := []any{c.ID, c.Step, links.MaxBatch}
	byHeat := c.Step == hottest && c.Links >= links.MaxBatch
	if byHeat {
		query = `SELECT m.link_id FROM case_links m JOIN link_totals c ON c.link_id = m.link_id LEFT JOIN top_links t ON t.link_id = m.link_id
			WHERE m.case_id = ? ORDER BY COALESCE(t.heat, 0) DESC, c.clicks DESC LIMIT ?`
		args = []any{c.ID, links.MaxBatch}
	}
	ids, err := sqlscan.Select(ctx, d.db, sqlscan.One[int64], query, args...)
	if err != nil {
		return fmt.Errorf("read the links of a case: %w", err)
	}
	then := progress(func(_ context.Context, _ docket, c *caseRecord) error {
		c.Step = 0
		if !byHeat {
			c.Step = ids[len(ids)-1]
		}
		return nil
	})
	if !byHeat && len(ids) < links.MaxBatch {
		if then, err = d.settling(ctx, c); err != nil {
			return err
		}
	}
	return d.rehold(ctx, ids, func(ctx context.Context, tx *changelog.Tx, _ []links.Result) error {
		return docket{d.db, tx}.advance(ctx, c, then)
	})
}

// A progress notes a step in its case.
type progress func(context.Context, docket, *caseRecord) error

// advance does nothing if the case is no longer at the step that was taken.
func (d docket) advance(ctx context.Context, was caseRecord, then progress) error {
	c, err := readCase(ctx, d.tx, was.ID)
	if err != nil || c.Settled || c.Round != was.Round || c.Step != was.Step {
		return err
	}
	if err := then(ctx, d, &c); err != nil {
		return err
	}
	return d.file(ctx, &c, nil)
}

func (d *CaseStore) gather(ctx context.Context, c caseRecord) error {
	found, err := d.links.Banned(ctx, *c.Ban)
	if err != nil {
		return err
	}
	for some := range slices.Chunk(idsOf(found), 10*links.MaxBatch) {
		if err := d.db.Tx(
			ctx,
			func(ctx context.Context, tx *sql.Tx) error { return addLinks(ctx, d.db, tx, c.ID, some) },
		); err != nil {
			return err
		}
	}
	return d.commit(ctx, func(ctx context.Context, docket docket) error {
		now, err := readCase(ctx, docket.tx, c.ID)
		if err != nil || now.Round == c.Round && now.Step != gathering {
			return err
		}
		// Whatever was decided meanwhile, it is for these links too.
		if now.Round == c.Round {
			now.Step = hottest
		} else if now.Step != gathering {
			now.Settled, now.Round, now.Step = false, now.Round+1, hottest
		}
		if err := docket.tx.QueryRowContext(ctx, `SELECT COUNT(*) FROM case_links WHERE case_id = ?`, c.ID).
			Scan(&now.Links); err != nil {
			return fmt.Errorf("count the links of a case: %w", err)
		}
		return docket.file(ctx, &now, nil)
	})
}

func idsOf(refs []links.Ref) []int64 {
	ids := make([]int64, len(refs))
	for i, r := range refs {
		ids[i] = r.ID
	}
	return ids
}

// settling returns the last step, which ends the ban and tells each workspace how many
// of its links are affected, but not why.
func (d *CaseStore) settling(ctx context.Context, c caseRecord) (progress, error) {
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
	return func(ctx context.Context, d docket, c *caseRecord) error {
		var entries []audit.Change
		for _, s := range shares {
			if c.Effect != c.Told {
				entries = append(entries, audit.Change{
					Who: audit.Who{
						Name: "abuse desk",
					},
					Workspace: s.workspace,
					Action:    "links.moderate",
					Subject:   subjectOf("case", c.ID),
					After: map[string]any{
						"effect":   c.Effect,
						"links":    s.links,
						"first_id": strconv.FormatInt(s.first, 10),
					},
				})
			}
		}
		c.Settled, c.Told = true, c.Effect
		if c.Ban != nil {
			if _, err := d.setBan(ctx, c, false); err != nil {
				return err
			}
		}
		return audit.Record(ctx, d.tx, entries...)
	}, nil
}
