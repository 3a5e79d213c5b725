package cdn

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

// A stage is what a row of the purge queue waits for. Stages are stored by number, so their order must not change.
//
// Each accepted call moves its rows on. If some edge had not applied a row's change before the call, the row goes to
// awaitingAllEdges. Otherwise it goes to awaitingFinalPurge or, at a slow provider, to awaitingPropagation.
type stage int

const (
	// awaitingLiveEdges is a row that has never been purged. It is due when all live edges have applied its change, or
	// after maxEdgeWait.
	awaitingLiveEdges stage = iota
	// awaitingAllEdges is a row that was purged while some edge could still give the old answer. It is due when all
	// edges have applied its change.
	awaitingAllEdges
	// awaitingPropagation is a row that a slow provider has accepted. It is deleted when the purge has taken effect.
	awaitingPropagation
	// awaitingFinalPurge is a row that is purged once more after finalPurgeDelay, and then deleted.
	awaitingFinalPurge
)

const (
	// maxEdgeWait is how long a live edge that is stuck may delay a purge.
	maxEdgeWait = 2 * time.Second
	// finalPurgeDelay is the time in which all responses that were in flight during a purge have reached the CDN.
	finalPurgeDelay = 5 * time.Second
)

// A selection is an SQL condition that selects rows of the purge queue.
type selection struct {
	condition string
	args      []any
}

// selectDue selects the rows of a domain that are due, given the two watermarks of the edges.
func selectDue(domain, appliedByLive, appliedByAll int64, now time.Time) selection {
	return selection{
		condition: `domain_id = ? AND (failure = '' OR due_at <= ?) AND (
			stage = ? AND (seq <= ? OR made_at <= ?)
			OR stage = ? AND seq <= ?
			OR stage = ? AND due_at <= ?)`,
		args: []any{
			domain, now.UnixMilli(),
			int(awaitingLiveEdges), appliedByLive, now.Add(-maxEdgeWait).UnixMilli(),
			int(awaitingAllEdges), appliedByAll,
			int(awaitingFinalPurge), now.UnixMilli(),
		},
	}
}

// only narrows the selection to the rows of the given changes.
func (s selection) only(seqs []int64) selection {
	list, args := db.In(seqs)
	return selection{condition: s.condition + " AND seq IN " + list, args: slices.Concat(s.args, args)}
}

// read returns the first selected rows, with the urgent ones ahead of the others.
func (s selection) read(ctx context.Context, q sqlscan.Querier, limit int) ([]purgeRow, error) {
	query := `SELECT seq, code, urgent FROM purges WHERE ` + s.condition + ` ORDER BY urgent DESC, stage, seq LIMIT ?`
	columns := func(r *purgeRow) []any { return []any{&r.seq, &r.code, &r.urgent} }
	rows, err := sqlscan.Select(ctx, q, columns, query, slices.Concat(s.args, []any{limit})...)
	if err != nil {
		return nil, fmt.Errorf("read the queue of purges: %w", err)
	}
	return rows, nil
}

// exec runs a statement on the selected rows. The statement must end in a WHERE clause.
func (s selection) exec(ctx context.Context, tx *sql.Tx, statement string, args ...any) error {
	_, err := tx.ExecContext(ctx, statement+" AND "+s.condition, slices.Concat(args, s.args)...)
	return err
}

// advance moves the rows of an accepted call to their next stage.
func (b *batch) advance(ctx context.Context, tx *sql.Tx) error {
	lastStage := awaitingFinalPurge
	wait := finalPurgeDelay
	if b.provider.PropagationDelay > 0 {
		// A slow purge needs no final one, because no response is still in flight when it takes effect. The row waits
		// no longer than until the copies have expired by themselves.
		lastStage = awaitingPropagation
		expiry := max(b.target.CDN.TTL(), time.Until(b.target.OldCopiesExpireAt))
		wait = min(b.provider.PropagationDelay, expiry)
	}

	// A row that one statement has moved on is no longer due, so the later statements do not select it.
	if err := b.rows.exec(ctx, tx, `DELETE FROM purges WHERE stage = ?`, int(awaitingFinalPurge)); err != nil {
		return err
	}
	err := b.rows.exec(ctx, tx, `UPDATE purges SET failure = '', urgent = FALSE, stage = ?, due_at = ? WHERE seq <= ?`,
		int(lastStage), time.Now().Add(wait).UnixMilli(), b.appliedByAll)
	if err != nil {
		return err
	}
	return b.rows.exec(ctx, tx, `UPDATE purges SET failure = '', stage = ? WHERE TRUE`, int(awaitingAllEdges))
}

// deleteFinished deletes a domain's rows whose purge has taken effect, or all its rows if the domain can no longer be
// purged. It reports whether any rows remain.
func (p *Purger) deleteFinished(ctx context.Context, domain int64, purgeable bool, now time.Time) (bool, error) {
	_, err := p.db.ExecContext(ctx, `DELETE FROM purges WHERE domain_id = ? AND (NOT ? OR stage = ? AND due_at <= ?)`,
		domain, purgeable, int(awaitingPropagation), now.UnixMilli())
	if err != nil {
		return false, err
	}
	return hasRows(ctx, p.db, domain)
}

func hasRows(ctx context.Context, q sqlscan.Querier, domain int64) (found bool, err error) {
	err = q.QueryRowContext(ctx, `SELECT EXISTS (SELECT 1 FROM purges WHERE domain_id = ?)`, domain).Scan(&found)
	return found, err
}
