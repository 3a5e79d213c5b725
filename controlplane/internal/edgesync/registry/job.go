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

// Job returns the job that stores the edges' acknowledgements, so that they outlive this process. The job also removes
// the edges that have been silent for longer than their MaxStale. A silent edge that can still read the database stops
// serving when it finds itself removed.
func (reg *Registry) Job() jobs.Job {
	disconnectedAt := time.Now()
	run := func(ctx context.Context) error {
		// While NATS is unreachable, all edges seem silent although they are not.
		if err := reg.nats.FlushTimeout(time.Second); err != nil {
			disconnectedAt = time.Now()
		}
		receiving := time.Since(disconnectedAt) > 2*silentAfter
		return reg.persistAll(ctx, receiving)
	}
	return jobs.Job{Name: "keep the register of edges", Every: time.Second, Do: run}
}

func (reg *Registry) persistAll(ctx context.Context, receiving bool) error {
	registered, err := changelog.ReadEdges(ctx, reg.db)
	if err != nil || len(registered) == 0 {
		return err
	}
	statuses := reg.Statuses(registered)
	// An acknowledgement of a lost commit must not be stored in the log's new history.
	if _, err := reg.changes.Verify(ctx); err != nil {
		return err
	}
	return reg.db.Tx(ctx, func(ctx context.Context, tx *sql.Tx) error {
		for _, s := range statuses {
			if err := reg.persist(ctx, tx, s, receiving); err != nil {
				return fmt.Errorf("update the edge %s: %w", s.Name, err)
			}
		}
		return nil
	})
}

// persist stores an edge's status, or removes the edge. A silent edge is removed only while this control plane is
// receiving heartbeats.
func (reg *Registry) persist(ctx context.Context, tx *sql.Tx, s Status, receiving bool) error {
	seenAt := s.seenAt.UnixMilli()
	if receiving && time.Since(s.seenAt) > s.MaxStale+silentAfter {
		reg.log.Warn("removing an edge that has been silent for longer than its --max-stale", "edge", s.Name)
		_, err := tx.ExecContext(ctx, `DELETE FROM edges WHERE id = ? AND seen_at <= ?`, s.Edge, seenAt)
		return err
	}
	// A registered edge may have been restarted with an older release.
	err := changelog.RefuseUnsafeEdge(ctx, tx, s.Features)
	if errors.Is(err, changelog.ErrUnsafeEdge) {
		reg.log.Warn("removing an edge", "edge", s.Name, "error", err)
		_, err = tx.ExecContext(ctx, `DELETE FROM edges WHERE id = ?`, s.Edge)
		return err
	}
	if err != nil {
		return err
	}
	const update = `UPDATE edges SET name = ?, max_stale = ?, acked_epoch = ?, acked = ?, features = ?, seen_at = ?
		WHERE id = ? AND seen_at < ?`
	_, err = tx.ExecContext(ctx, update,
		s.Name, s.MaxStale.Milliseconds(), s.ack.Epoch, s.ack.Seq, strings.Join(s.Features, " "), seenAt,
		s.Edge, seenAt)
	return err
}
