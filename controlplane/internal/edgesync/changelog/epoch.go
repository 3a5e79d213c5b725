package changelog

import (
	"context"
	"crypto/rand"
	"database/sql"
	"fmt"
	"net/http"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/internal/problem"
)

func newEpoch() string { return rand.Text()[:10] }

// BeginEpoch starts a new epoch in a database that has lost the changes after seq, and skips the given number of
// sequence numbers. Edges then drop everything that they hold, and the old epoch's keys in Redis are never read again.
// The registered edges count as just seen, so that receipts wait for them.
func BeginEpoch(ctx context.Context, d *db.DB, tx *sql.Tx, seq, skip int64) error {
	if _, err := tx.ExecContext(ctx, `UPDATE edges SET seen_at = ?`, time.Now().UnixMilli()); err != nil {
		return err
	}
	start := seq + skip
	// The epoch's start does not count as lost. It is the receipt of any write that changes nothing, until the epoch
	// has its first change.
	lost := [][]any{{seq + 1, start - 1}}
	err := d.Upsert(ctx, tx, "lost_changes (first_seq, last_seq)", lost, "last_seq = new.last_seq")
	if err != nil {
		return err
	}
	var newestLink int64
	if err := tx.QueryRowContext(ctx, `SELECT COALESCE(MAX(id), 0) FROM links`).Scan(&newestLink); err != nil {
		return err
	}
	// The rows of the old epoch count as pruned, and the prune job deletes them. An existing newest_link is kept,
	// because a dump that is being loaded may not have replaced the table of links yet.
	return d.Upsert(ctx, tx, "change_head (id, epoch, seq, pruned, batch_id, newest_link)",
		[][]any{{1, newEpoch(), start, start, 0, newestLink}},
		`epoch = new.epoch, seq = new.seq, pruned = new.pruned, batch_id = new.batch_id,
		newest_link = COALESCE(NULLIF(change_head.newest_link, 0), new.newest_link)`)
}

// Epoch returns the newest epoch that this control plane has seen.
func (l *Log) Epoch() string { return l.verified.newest().Epoch }

// refuseLost returns a problem for the sequence number of a change that the database has lost.
func (l *Log) refuseLost(ctx context.Context, seq int64) error {
	var lost bool
	err := l.db.QueryRowContext(ctx,
		`SELECT EXISTS (SELECT 1 FROM lost_changes WHERE ? BETWEEN first_seq AND last_seq)`, seq).Scan(&lost)
	if err != nil {
		return fmt.Errorf("look for a lost change: %w", err)
	}
	if lost {
		return problem.New(http.StatusGone, "change_lost",
			"the database has lost the change %d in a failover or a restore; make the write again", seq)
	}
	return nil
}
