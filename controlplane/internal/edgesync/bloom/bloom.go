// Package bloom builds the filter with which edges turn away unknown codes, and
// stores its snapshots where edges can read them.
package bloom

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/jobs"
	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/wire"
)

const partBytes = 1 << 20

// Job stores a new snapshot whenever the newest no longer serves.
func Job(d *db.DB, log *slog.Logger) jobs.Job {
	return jobs.Job{Name: "build the Bloom filter", Every: time.Second, Do: func(ctx context.Context) error {
		last, err := newest(ctx, d)
		if err != nil {
			return err
		}
		head, err := origin.ReadHead(ctx, d)
		if err != nil {
			return err
		}
		var next draft
		switch capacity, unplanned := plan(ctx, d, last, head); {
		case unplanned != nil:
			return unplanned
		case capacity > 0:
			next, err = build(ctx, d, head, capacity)
		case last.lags(head, time.Now()):
			next, err = topUp(ctx, d, last, head)
		default:
			return nil
		}
		if err != nil {
			return err
		}
		// The clock keeps two builders, should a lease be overrun, apart.
		next.generation = max(last.generation+1, time.Now().UnixMicro())
		if err := store(ctx, d, next, last.generation); err != nil {
			return fmt.Errorf("store the snapshot: %w", err)
		}
		log.Debug("built the Bloom filter", "links", next.links, "capacity", next.capacity)
		return nil
	}}
}

// plan returns the capacity of the snapshot to build, or zero for none.
func plan(ctx context.Context, d *db.DB, last snapshot, head origin.Head) (int64, error) {
	if last.leadsTo(head) {
		return last.successor(head, time.Now()), nil
	}
	var links int64
	if err := d.QueryRowContext(ctx, `SELECT COUNT(*) FROM links WHERE deleted_seq = 0`).Scan(&links); err != nil {
		return 0, fmt.Errorf("count the links: %w", err)
	}
	return capacityFor(links, headroom), nil
}

// Fill returns at most how full the newest snapshot is by now, and zero if there is none.
func Fill(ctx context.Context, d *db.DB) (float64, error) {
	last, err := newest(ctx, d)
	head, headErr := origin.ReadHead(ctx, d)
	if err = cmp.Or(err, headErr); err != nil || !last.leadsTo(head) {
		return 0, err
	}
	return float64(last.links+head.Seq-last.seq) / float64(last.capacity), nil
}

func newest(ctx context.Context, d *db.DB) (s snapshot, err error) {
	err = d.QueryRowContext(ctx, `SELECT generation, epoch, seq, links, capacity, built_at FROM filters ORDER BY generation DESC LIMIT 1`).
		Scan(&s.generation, &s.epoch, &s.seq, &s.links, &s.capacity, &s.builtAt)
	if err != nil && !errors.Is(err, sql.ErrNoRows) {
		return snapshot{}, fmt.Errorf("read the newest snapshot: %w", err)
	}
	return s, nil
}

// store keeps the previous generation, which an edge may be downloading.
func store(ctx context.Context, d *db.DB, s draft, previous int64) error {
	data, err := wire.Snapshot{Epoch: s.epoch, Seq: s.seq, Filter: s.filter}.Encode()
	if err != nil {
		return err
	}
	for i, part := range slices.Collect(slices.Chunk(data, partBytes)) {
		if _, err := d.ExecContext(
			ctx,
			`INSERT INTO filter_parts (generation, part, data) VALUES (?, ?, ?)`,
			s.generation,
			i,
			part,
		); err != nil {
			return err
		}
	}
	return d.Tx(ctx, func(ctx context.Context, tx *sql.Tx) error {
		_, err := tx.ExecContext(
			ctx,
			`INSERT INTO filters (generation, epoch, seq, links, capacity, built_at) VALUES (?, ?, ?, ?, ?, ?)`,
			s.generation,
			s.epoch,
			s.seq,
			s.links,
			s.capacity,
			s.builtAt,
		)
		if err != nil {
			return err
		}
		if _, err := tx.ExecContext(ctx, `DELETE FROM filters WHERE generation < ?`, previous); err != nil {
			return err
		}
		_, err = tx.ExecContext(ctx, `DELETE FROM filter_parts WHERE generation < ?`, previous)
		return err
	})
}
