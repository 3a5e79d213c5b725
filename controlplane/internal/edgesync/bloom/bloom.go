// Package bloom builds the Bloom filter with which edges reject unknown codes, and
// stores its snapshots where edges can read them.
package bloom

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/jobs"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/wire"
)

// partBytes is the size of the rows into which a stored snapshot is split.
const partBytes = 1 << 20

// Job returns the job that stores a new snapshot whenever the newest one is too full, too large or too old.
func Job(d *db.DB, log *slog.Logger) jobs.Job {
	return jobs.Job{Name: "build the Bloom filter", Every: time.Second, Do: func(ctx context.Context) error {
		last, err := readNewest(ctx, d)
		if err != nil {
			return err
		}
		head, err := origin.ReadHead(ctx, d)
		if err != nil {
			return err
		}
		domains, err := origin.ReadDomains(ctx, d)
		if err != nil {
			return err
		}
		capacity, err := rebuildCapacity(ctx, d, last, head, domains)
		if err != nil {
			return err
		}
		var next draft
		switch {
		case capacity > 0:
			next, err = build(ctx, d, head, capacity)
		case last.needsTopUp(head, time.Now()):
			next, err = topUp(ctx, d, last, head, domains)
		default:
			return nil
		}
		if err != nil {
			return err
		}
		// The time in the generation keeps two builders apart, should one of them overrun its lease.
		next.generation = max(last.generation+1, time.Now().UnixMicro())
		if err := store(ctx, d, next, last.generation); err != nil {
			return fmt.Errorf("store the snapshot: %w", err)
		}
		log.Debug("built the Bloom filter", "links", next.links, "capacity", next.capacity)
		return nil
	}}
}

// rebuildCapacity returns the capacity of the filter to build from scratch, or zero if no rebuild is needed.
func rebuildCapacity(
	ctx context.Context,
	d *db.DB,
	last snapshot,
	head origin.Head,
	domains link.Domains,
) (int64, error) {
	// Edges take a snapshot to have the folded entries of each domain that ignored case at its sequence number. So no
	// snapshot may be topped up past the change that made a domain do so.
	lacksFoldedEntries := func(d link.Domain) bool { return last.seq < d.IgnoreCaseSeq && d.IgnoreCaseSeq <= head.Seq }
	if last.canCatchUpTo(head) && !slices.ContainsFunc(domains, lacksFoldedEntries) {
		if slices.ContainsFunc(domains, link.Domain.IgnoresCase) {
			last.links += head.Seq - last.seq // Each change may have added a folded entry as well.
		}
		return last.nextCapacity(head, time.Now()), nil
	}
	const query = `SELECT (SELECT COUNT(*) FROM links WHERE deleted_seq = 0) + (
		SELECT COUNT(*) FROM domains d JOIN links l ON l.domain_id = d.id
		WHERE d.ignore_case_seq <> 0 AND l.folded_code > '' AND l.deleted_seq = 0)`
	var entries int64
	if err := d.QueryRowContext(ctx, query).Scan(&entries); err != nil {
		return 0, fmt.Errorf("count the links: %w", err)
	}
	return capacityFor(entries, headroom), nil
}

// Fill returns an upper bound on how full the newest filter is, as a fraction of its capacity. It returns zero
// if there is no usable snapshot.
func Fill(ctx context.Context, d *db.DB) (float64, error) {
	last, err := readNewest(ctx, d)
	if err != nil {
		return 0, err
	}
	head, err := origin.ReadHead(ctx, d)
	if err != nil {
		return 0, err
	}
	if !last.canCatchUpTo(head) {
		return 0, nil
	}
	return float64(last.links+head.Seq-last.seq) / float64(last.capacity), nil
}

// readNewest returns the newest stored snapshot, or the zero value if there is none.
func readNewest(ctx context.Context, d *db.DB) (s snapshot, err error) {
	const query = `SELECT generation, epoch, seq, links, capacity, built_at FROM filters
		ORDER BY generation DESC LIMIT 1`
	err = d.QueryRowContext(ctx, query).Scan(&s.generation, &s.epoch, &s.seq, &s.links, &s.capacity, &s.builtAt)
	if err != nil && !errors.Is(err, sql.ErrNoRows) {
		return snapshot{}, fmt.Errorf("read the newest snapshot: %w", err)
	}
	return s, nil
}

// store writes a snapshot's parts, and then the row that publishes it. It deletes older snapshots, but keeps
// the previous generation, which an edge may be downloading.
func store(ctx context.Context, d *db.DB, s draft, previous int64) error {
	data, err := wire.Snapshot{Epoch: s.epoch, Seq: s.seq, Filter: s.filter}.Encode()
	if err != nil {
		return err
	}
	const insertPart = `INSERT INTO filter_parts (generation, part, data) VALUES (?, ?, ?)`
	for i, part := range slices.Collect(slices.Chunk(data, partBytes)) {
		if _, err := d.ExecContext(ctx, insertPart, s.generation, i, part); err != nil {
			return err
		}
	}
	return d.Tx(ctx, func(ctx context.Context, tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx,
			`INSERT INTO filters (generation, epoch, seq, links, capacity, built_at) VALUES (?, ?, ?, ?, ?, ?)`,
			s.generation, s.epoch, s.seq, s.links, s.capacity, s.builtAt)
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
