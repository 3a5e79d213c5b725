package changelog

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/jobs"
	"github.com/edgelink/edgelink/internal/problem"
	"github.com/edgelink/edgelink/internal/sqlscan"
	"github.com/edgelink/edgelink/internal/wire"
)

// An Edge is an entry of the register.
type Edge struct {
	ID       string          `json:"id"`
	Name     string          `json:"name"`
	Live     bool            `json:"live" doc:"Whether it has reported in the last 2 s."`
	Acked    int64           `json:"acked" doc:"The last change that it has applied."`
	Lag      int64           `json:"lag" doc:"How many changes it has yet to apply."`
	LastSeen time.Time       `json:"last_seen"`
	Answers  wire.TierCounts `json:"answers" doc:"By tier, in the last five to ten minutes. A control plane that is younger gives those since the edge's start."`
	wire.ShippingStats

	// These are known once it has been heard.
	Software    string `json:"software,omitempty" doc:"Its release."`
	WireVersion int    `json:"wire_version,omitempty" doc:"The highest version of changes that it reads."`
	Connections int    `json:"mysql_connections,omitempty" doc:"The most that it opens."`
	ClockOffset int64  `json:"clock_offset_ms,omitempty" doc:"How far its clock is ahead of this control plane's, less the time that a report takes."`
}

// Edges returns the register, by name.
func (l *Log) Edges(ctx context.Context) ([]Edge, error) {
	head, err := l.ticket(ctx)
	if err != nil {
		return nil, err
	}
	heard, _ := l.reports.update(head.edges)
	edges := make([]Edge, len(heard))
	for i, r := range heard {
		e := Edge{
			ID:            r.Edge,
			Name:          r.Name,
			Live:          r.live(),
			LastSeen:      r.at.UTC().Truncate(time.Millisecond),
			Answers:       r.TierCounts.Sub(r.older),
			ShippingStats: r.Shipping,
		}
		e.Acked = r.acked(head.epoch)
		if !r.Time.IsZero() {
			e.Software = r.Release
			e.WireVersion = r.Version
			e.Connections = r.MaxDBConnections
			e.ClockOffset = r.Time.Sub(r.at).Milliseconds()
		}
		e.Lag = max(0, head.seq-e.Acked)
		edges[i] = e
	}
	return edges, nil
}

// SilentEdge returns an edge that may be taken off the register.
func (l *Log) SilentEdge(ctx context.Context, id string) (Edge, error) {
	edges, err := l.Edges(ctx)
	if err != nil {
		return Edge{}, err
	}
	switch i := slices.IndexFunc(edges, func(e Edge) bool { return e.ID == id }); {
	case i < 0:
		return Edge{}, problem.New(http.StatusNotFound, "edge_not_found", "no registered edge has this id")
	case edges[i].Live:
		return Edge{}, problem.New(
			http.StatusConflict,
			"edge_live",
			"the edge %s is running and would join again; stop it first",
			edges[i].Name,
		)
	default:
		return edges[i], nil
	}
}

// RegisterJob stores the edges' acknowledgements, so that they outlive this
// process, and removes the edges that have been silent for longer than they
// serve without their origin. One that still reads the database stops serving
// when it finds itself removed.
func (l *Log) RegisterJob() jobs.Job {
	deaf := time.Now()
	return jobs.Job{Name: "keep the register of edges", Every: time.Second, Do: func(ctx context.Context) error {
		// Without NATS all edges seem silent, and are not.
		if l.nats.FlushTimeout(time.Second) != nil {
			deaf = time.Now()
		}
		listening := time.Since(deaf) > 2*silentAfter

		stored, err := readRegister(ctx, l.db)
		if err != nil || len(stored) == 0 {
			return err
		}
		heard, _ := l.reports.update(stored)
		// An acknowledgement of a lost commit must not be stored in the log's new history.
		if _, err := l.verify(ctx); err != nil {
			return err
		}
		return l.db.Tx(ctx, func(ctx context.Context, tx *sql.Tx) error {
			for _, r := range heard {
				if err := l.keep(ctx, tx, r, listening); err != nil {
					return fmt.Errorf("update the edge %s: %w", r.Name, err)
				}
			}
			return nil
		})
	}}
}

func (l *Log) keep(ctx context.Context, tx *sql.Tx, r report, listening bool) (err error) {
	if listening && time.Since(r.at) > r.MaxStale+silentAfter {
		l.log.Warn("removing an edge that has been silent for longer than its --max-stale", "edge", r.Name)
		_, err = tx.ExecContext(ctx, `DELETE FROM edges WHERE id = ? AND seen_at <= ?`, r.Edge, r.at.UnixMilli())
		return err
	}
	// An edge can be started again with an older release.
	if err := refuseUnsafeEdge(ctx, tx, r.Heartbeat); errors.Is(err, errUnsafeEdge) {
		l.log.Warn("removing an edge", "edge", r.Name, "error", err)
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
		r.at.UnixMilli(),
		r.Edge,
		r.at.UnixMilli(),
	)
	return err
}

func readRegister(ctx context.Context, q sqlscan.Querier) ([]report, error) {
	type row struct {
		report
		maxStale, seenAt int64
		features         string
	}
	columns := func(r *row) []any {
		return []any{&r.Edge, &r.Name, &r.maxStale, &r.ack.Epoch, &r.ack.Seq, &r.features, &r.seenAt}
	}
	rows, err := sqlscan.Select(ctx, q, columns,
		`SELECT id, name, max_stale, acked_epoch, acked, features, seen_at FROM edges ORDER BY name, id`)
	if err != nil {
		return nil, fmt.Errorf("read the register of edges: %w", err)
	}
	register := make([]report, len(rows))
	for i, r := range rows {
		r.MaxStale = time.Duration(r.maxStale) * time.Millisecond
		r.Features = strings.Fields(r.features)
		r.at = time.UnixMilli(r.seenAt)
		register[i] = r.report
	}
	return register, nil
}
