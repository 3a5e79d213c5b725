package rollupstore

import (
	"context"
	"database/sql"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/edgelink/edgelink/controlplane/internal/analytics/clicks"
	"github.com/edgelink/edgelink/controlplane/internal/analytics/rollup"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/erasure/redact"
	"github.com/edgelink/edgelink/internal/wire"
)

// rowsPerErasure is how many rollups one transaction of an erasure rewrites.
const rowsPerErasure = 100

// EraseTargets removes the destinations from a link's rollups. The rollups of tags, domains and workspaces have none.
func (s *Store) EraseTargets(ctx context.Context, workspace, id int64) error {
	name := keyOfLink(workspace, id).name
	// Ageing moves clicks to a rollup that starts earlier, so the walk goes back in time and misses none.
	upTo := rollup.Minute(math.MaxInt32)
	err := redact.Repeat(ctx, func(ctx context.Context) (more bool, _ error) {
		var rows []Row
		err := s.withLock(ctx, func(ctx context.Context, tx *sql.Tx, _ int64) error {
			rows = nil
			collect := func(r Row) error {
				rows = append(rows, r)
				return nil
			}
			const clauses = `WHERE shelf = ? AND starts <= ? ORDER BY starts DESC LIMIT ?`
			if err := scanRows(ctx, tx, collect, clauses, name, upTo, rowsPerErasure); err != nil {
				return err
			}
			return forgetTargets(ctx, tx, rows)
		})
		if len(rows) < rowsPerErasure {
			return false, err
		}
		upTo = rows[len(rows)-1].From
		return true, err
	})
	if err != nil {
		return err
	}
	_, err = s.db.ExecContext(ctx, `UPDATE quarantine SET data = '' WHERE queue = ? AND INSTR(item, ?) = 1`,
		badRollups.Name, name+"\t")
	return err
}

// forgetTargets rewrites rollups without their targets. A damaged rollup loses its details, which nothing can read.
func forgetTargets(ctx context.Context, tx *sql.Tx, rows []Row) error {
	interner := rollup.NewInterner()
	for _, row := range rows {
		decoded := interner.New()
		details := []byte{0}
		merged, err := new(DamagedRows).MergeOrCollect(decoded, row)
		if err != nil {
			return err
		}
		if merged {
			decoded.ForgetTargets()
			stored, err := decoded.Encode()
			if err != nil {
				return err
			}
			details = stored.Details
		}
		const update = `UPDATE tallies SET details = ? WHERE shelf = ? AND starts = ? AND ends = ?`
		if _, err := tx.ExecContext(ctx, update, details, row.scope.name, row.From, row.To); err != nil {
			return fmt.Errorf("rewrite a rollup: %w", err)
		}
	}
	return nil
}

// EraseLinks deletes the totals and the rollups of some links of an erased workspace.
func (s *Store) EraseLinks(ctx context.Context, workspace int64, ids []int64) error {
	idList, idArgs := db.In(ids)
	for _, table := range []string{"link_totals", "top_links"} {
		if err := s.deleteAll(ctx, table, `link_id IN `+idList, idArgs...); err != nil {
			return err
		}
	}
	nameList, nameArgs := db.In(slices.Collect(maps.Keys(linksByKeyName(workspace, ids))))
	if err := s.deleteAll(ctx, "tallies", `shelf IN `+nameList, nameArgs...); err != nil {
		return err
	}
	isOfLinks := `SUBSTR(item, 1, INSTR(item, ?) - 1) IN ` + nameList
	return s.deleteAll(
		ctx,
		"quarantine",
		`queue = ? AND `+isOfLinks,
		append([]any{badRollups.Name, "\t"}, nameArgs...)...)
}

// EraseWorkspace deletes the rollups of an erased workspace, and those of its domains and tags.
func (s *Store) EraseWorkspace(ctx context.Context, workspace int64) error {
	if err := s.deleteAll(ctx, "recounts", `workspace_id = ?`, workspace); err != nil {
		return err
	}
	key := keyOf(clicks.Scope{Workspace: workspace})
	for _, name := range []string{key.name, key.draft().name} {
		// The names of the domains' and tags' keys continue with "d" and "t", which come before "z".
		const where = `shelf >= ? AND shelf < ? AND workspace_id = ?`
		if err := s.deleteAll(ctx, "tallies", where, name, name+"z", workspace); err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) deleteAll(ctx context.Context, table, where string, args ...any) error {
	return redact.Repeat(ctx, func(ctx context.Context) (more bool, _ error) {
		err := s.withLock(ctx, func(ctx context.Context, tx *sql.Tx, _ int64) (err error) {
			more, err = s.db.DeleteSome(ctx, tx, table, where, args...)
			return err
		})
		return more, err
	})
}

// AwaitRetagging returns [redact.ErrNotYet] until the changes up to seq have been checked for recounts. Only then may
// an erasure take the tags out of those changes.
func (s *Store) AwaitRetagging(ctx context.Context, seq int64) error {
	var watermark int64
	err := s.db.QueryRowContext(ctx, `SELECT followed FROM tally_state WHERE id = 1`).Scan(&watermark)
	if err == nil && watermark < seq {
		return redact.ErrNotYet
	}
	return err
}

// readErased reads what is erased of a pass. It must be called under the lock, so that an erasure either finds the
// pass's rollups or is found here.
func (p *pass) readErased(ctx context.Context, tx *sql.Tx) (clicks.Erased, error) {
	batches := make([]*wire.ClickBatch, len(p.batches))
	for i, b := range p.batches {
		batches[i] = b.ClickBatch
	}
	return clicks.ReadErased(ctx, tx, batches...)
}
