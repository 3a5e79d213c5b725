package changelog

import (
	"context"
	"fmt"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/jobs"
	"github.com/edgelink/edgelink/internal/wire"
)

// pruneStep is the most changes that one transaction prunes, so that it holds the log's lock only briefly.
const pruneStep = wire.MaxBatch

// PruneJob returns the job that deletes the changes that are older than the retention, or of an earlier epoch.
func (l *Log) PruneJob(retention time.Duration) jobs.Job {
	return jobs.Job{
		Name:  "prune the change log",
		Every: min(retention, time.Minute),
		Do:    jobs.OlderThan(retention, l.prune),
	}
}

func (l *Log) prune(ctx context.Context, before time.Time) (more bool, err error) {
	err = l.WithLock(ctx, func(ctx context.Context, tx *Tx) error {
		var upTo int64
		err := tx.QueryRowContext(ctx, `SELECT COALESCE(MAX(seq), 0) FROM changes
			WHERE seq <= (SELECT MIN(seq) FROM changes) + ? AND (committed_at < ? OR seq <= ?)`,
			pruneStep, before.UnixMilli(), tx.head.Pruned).Scan(&upTo)
		more = upTo > 0
		if err != nil || !more {
			return err
		}
		if _, err := tx.ExecContext(ctx, `DELETE FROM changes WHERE seq <= ?`, upTo); err != nil {
			return err
		}
		_, err = tx.ExecContext(ctx, `UPDATE change_head SET pruned = ? WHERE id = 1`, max(upTo, tx.head.Pruned))
		return err
	})
	if err != nil {
		return false, fmt.Errorf("prune: %w", err)
	}
	return more, nil
}
