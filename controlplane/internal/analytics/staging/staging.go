// Package staging owns the click batches that are in the link totals but not yet in any rollup, in the table
// parked_clicks. The aggregator inserts batches, the rollup job removes them, and reports read them in between.
// Staging lets the rollups, which cost more to write than the totals, be written less often.
package staging

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/maypok86/otter/v2"

	"github.com/edgelink/edgelink/controlplane/internal/analytics/clicks"
	"github.com/edgelink/edgelink/controlplane/internal/analytics/rollup"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/jobs"
	"github.com/edgelink/edgelink/internal/cache"
	"github.com/edgelink/edgelink/internal/loop"
	"github.com/edgelink/edgelink/internal/sqlscan"
	"github.com/edgelink/edgelink/internal/wire"
)

const (
	// MaxDelay is the longest that the rollup job puts off staged clicks.
	MaxDelay = 30 * time.Second
	// maxClicks bounds the staged clicks, because every report reads all of them. Past this bound, new clicks wait in
	// the stream.
	maxClicks = 2_000_000
)

var errAlreadyRemoved = errors.New("another control plane has rolled up these clicks")

// A BatchID is the primary key of a staged batch.
type BatchID struct {
	// StagedAt is in Unix milliseconds.
	StagedAt int64
	// Log and FirstOffset identify the batch's first click.
	Log         string
	FirstOffset int64
}

const whereBatchID = `(parked_at = ? AND log = ? AND first_click = ?)`

// A Batch is a staged batch of clicks.
type Batch struct {
	ID BatchID
	*wire.ClickBatch
}

// Minute returns the minute in which a click of the batch is counted. A click's time is clamped to its arrival, so
// an edge with a fast clock cannot put clicks in the future.
func (b Batch) Minute(c *wire.Click) rollup.Minute {
	return rollup.Minute(max(0, min(c.Time, b.ID.StagedAt)) / 60_000)
}

// A Store reads and writes the staged batches. A staged batch never changes, so the store caches it decoded.
type Store struct {
	db      *db.DB
	decoded cache.Of[BatchID, *wire.ClickBatch]
	urgent  jobs.Waker
}

// New returns the staged batches of a database.
func New(d *db.DB) *Store {
	decoded := otter.Must(&otter.Options[BatchID, *wire.ClickBatch]{
		MaximumWeight:    maxClicks,
		Weigher:          func(_ BatchID, b *wire.ClickBatch) uint32 { return uint32(len(b.Clicks) + len(b.Strings)) },
		ExpiryCalculator: otter.ExpiryWriting[BatchID, *wire.ClickBatch](MaxDelay + 10*time.Second),
	})
	return &Store{db: d, decoded: decoded, urgent: jobs.NewWaker()}
}

// A Backlog is how many clicks are staged, and when the oldest batch was staged.
type Backlog struct {
	Clicks int64
	Since  time.Time
}

// IsUrgent reports whether so many clicks are staged that they should be rolled up at once.
func (b Backlog) IsUrgent() bool { return b.Clicks >= maxClicks/2 }

// Backlog measures the staged clicks.
func (s *Store) Backlog(ctx context.Context) (Backlog, error) {
	var count, oldest int64
	const query = `SELECT COALESCE(SUM(clicks), 0), COALESCE(MIN(parked_at), 0) FROM parked_clicks`
	if err := s.db.QueryRowContext(ctx, query).Scan(&count, &oldest); err != nil {
		return Backlog{}, fmt.Errorf("count the staged clicks: %w", err)
	}
	return Backlog{Clicks: count, Since: time.UnixMilli(oldest)}, nil
}

// Urgent returns the waker that [Store.AwaitRoom] signals when it finds the backlog urgent.
func (s *Store) Urgent() jobs.Waker { return s.urgent }

// AwaitRoom applies backpressure: it blocks for as long as the backlog is at its bound.
func (s *Store) AwaitRoom(ctx context.Context) error {
	for {
		backlog, err := s.Backlog(ctx)
		if err != nil {
			return err
		}
		if backlog.IsUrgent() {
			s.urgent.Wake()
		}
		if backlog.Clicks < maxClicks || !loop.Sleep(ctx, 100*time.Millisecond) {
			return ctx.Err()
		}
	}
}

// Insert stages batches, none of which may be empty, and returns them with their ids.
func (s *Store) Insert(ctx context.Context, tx *sql.Tx, now time.Time, deliveries []clicks.Delivery) ([]Batch, error) {
	batches := make([]Batch, len(deliveries))
	rows := make([][]any, len(deliveries))
	for i, d := range deliveries {
		id := BatchID{StagedAt: now.UnixMilli(), Log: d.LogID, FirstOffset: d.Clicks[0].Offset}
		batches[i] = Batch{ID: id, ClickBatch: d.ClickBatch}
		rows[i] = []any{id.StagedAt, id.Log, id.FirstOffset, len(d.Clicks), d.Data}
	}
	return batches, db.Insert(ctx, tx, "parked_clicks (parked_at, log, first_click, clicks, batch)", rows)
}

// All returns the staged batches, oldest first. A batch that cannot be decoded comes with its id and the error.
func (s *Store) All(ctx context.Context, q sqlscan.Querier) iter.Seq2[Batch, error] {
	return func(yield func(Batch, error) bool) {
		fields := func(id *BatchID) []any { return []any{&id.StagedAt, &id.Log, &id.FirstOffset} }
		ids, err := sqlscan.Select(ctx, q, fields,
			`SELECT parked_at, log, first_click FROM parked_clicks ORDER BY parked_at, log, first_click`)
		if err != nil {
			yield(Batch{}, fmt.Errorf("list the staged clicks: %w", err))
			return
		}
		for _, id := range ids {
			batch, err := s.read(ctx, q, id)
			if !yield(Batch{ID: id, ClickBatch: batch}, err) {
				return
			}
		}
	}
}

func (s *Store) read(ctx context.Context, q sqlscan.Querier, id BatchID) (*wire.ClickBatch, error) {
	if batch, ok := s.decoded.GetIfPresent(id); ok {
		return batch, nil
	}
	data, err := readEncoded(ctx, q, id)
	if err != nil {
		return nil, err
	}
	batch, err := wire.DecodeClicks(data)
	if err == nil {
		s.decoded.Set(id, batch)
	}
	return batch, err
}

func readEncoded(ctx context.Context, q sqlscan.Querier, id BatchID) (data []byte, _ error) {
	const query = `SELECT batch FROM parked_clicks WHERE ` + whereBatchID
	if err := q.QueryRowContext(ctx, query, id.StagedAt, id.Log, id.FirstOffset).Scan(&data); err != nil {
		return nil, fmt.Errorf("read staged clicks: %w", err)
	}
	return data, nil
}

// Remove deletes batches. It fails if any of them is gone already, so that two control planes cannot both roll up
// the same batch.
func (s *Store) Remove(ctx context.Context, tx *sql.Tx, batches []Batch) error {
	for chunk := range slices.Chunk(batches, 100) {
		var args []any
		for _, b := range chunk {
			args = append(args, b.ID.StagedAt, b.ID.Log, b.ID.FirstOffset)
		}
		condition := strings.Repeat(whereBatchID+" OR ", len(chunk)-1) + whereBatchID
		result, err := tx.ExecContext(ctx, `DELETE FROM parked_clicks WHERE `+condition, args...)
		if err != nil {
			return fmt.Errorf("delete staged clicks: %w", err)
		}
		deleted, err := result.RowsAffected()
		if err != nil || deleted != int64(len(chunk)) {
			return errors.Join(errAlreadyRemoved, err)
		}
	}
	return nil
}

// Cache puts batches whose insertion has been committed in the cache, which saves reading and decoding them.
func (s *Store) Cache(batches []Batch) {
	for _, b := range batches {
		s.decoded.Set(b.ID, b.ClickBatch)
	}
}

// Evict drops batches from the cache.
func (s *Store) Evict(batches []Batch) {
	for _, b := range batches {
		s.decoded.Invalidate(b.ID)
	}
}
