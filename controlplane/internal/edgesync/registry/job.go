package registry

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/edgesync/changelog"
	"github.com/edgelink/edgelink/controlplane/internal/jobs"
)

// Job stores the edges' acknowledgements, so that they outlive this
// process, and removes the edges that have been silent for longer than they
// serve without their origin. One that still reads the database stops serving
// when it finds itself removed.
func (reg *Registry) Job() jobs.Job {
	disconnectedAt := time.Now()
	return jobs.Job{Name: "keep the register of edges", Every: time.Second, Do: func(ctx context.Context) error {
		// Without NATS all edges seem silent, and are not.
		if reg.nats.FlushTimeout(time.Second) != nil {
			disconnectedAt = time.Now()
		}
		listening := time.Since(disconnectedAt) > 2*silentAfter

		stored, err := changelog.ReadEdges(ctx, reg.db)
		if err != nil || len(stored) == 0 {
			return err
		}
		heard, _ := reg.statuses.merge(stored)
		// An acknowledgement of a lost commit must not be stored in the log's new history.
		if _, err := reg.changes.Verify(ctx); err != nil {
			return err
		}
		return reg.db.Tx(ctx, func(ctx context.Context, tx *sql.Tx) error {
			for _, r := range heard {
				if err := reg.persist(ctx, tx, r, listening); err != nil {
					return fmt.Errorf("update the edge %s: %w", r.Name, err)
				}
			}
			return nil
		})
	}}
}

func (reg *Registry) persist(ctx context.Context, tx *sql.Tx, r Status, listening bool) (err error) {
	if listening && time.Since(r.seenAt) > r.MaxStale+silentAfter {
		reg.log.Warn("removing an edge that has been silent for longer than its --max-stale", "edge", r.Name)
		_, err = tx.ExecContext(ctx, `DELETE FROM edges WHERE id = ? AND seen_at <= ?`, r.Edge, r.seenAt.UnixMilli())
		return err
	}
	// An edge can be started again with an older release.
	if err := changelog.RefuseUnsafeEdge(ctx, tx, r.Features); errors.Is(err, changelog.ErrUnsafeEdge) {
		reg.log.Warn("removing an edge", "edge", r.Name, "error", err)
		_, err = tx.ExecContext(ctx, `DELETE FROM edges WHERE id = ?`, r.Edge)
		return err
	} else if err != nil {
		return err
	}
	_, err = tx.ExecContext(
		ctx,
		`UPDATE edges SET name = ?, max_stale = ?, acked_epoch = ?, acked = ?, features = ?, seen_at = ?
		WHERE id = ? AND seen_at < ?`,
		r.Name,
		r.MaxStale.Milliseconds(),
		r.ack.Epoch,
		r.ack.Seq,
		strings.Join(r.Features, " "),
		r.seenAt.UnixMilli(),
		r.Edge,
		r.seenAt.UnixMilli(),
	)
	return err
}
