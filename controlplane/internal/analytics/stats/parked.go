package stats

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

	"github.com/edgelink/edgelink/controlplane/internal/analytics/rollup"
	"github.com/edgelink/edgelink/internal/cache"
	"github.com/edgelink/edgelink/internal/sqlscan"
	"github.com/edgelink/edgelink/internal/wire"
)

// Every report goes through all parked clicks. From half of maxParked on they are
// tallied at once, and past it the next ones wait in the stream.
const maxParked = 2_000_000

var errTaken = errors.New("another control plane has tallied these clicks")

// A ticket names a parked batch: when it was parked, and its first click.
type ticket struct {
	at    int64
	log   string
	first int64
}

// A parked batch is in the totals, and not yet in any tally.
type parked struct {
	ticket
	*wire.ClickBatch
}

// minute returns when a click was made. An edge's clock cannot put it off.
func (p parked) minute(c *wire.Click) rollup.Minute {
	return rollup.Minute(max(0, min(c.Time, p.at)) / 60_000)
}

// parking reads parked batches. They never change, so it keeps them decoded.
type parking struct {
	known cache.Of[ticket, *wire.ClickBatch]
}

func newParking() parking {
	return parking{otter.Must(&otter.Options[ticket, *wire.ClickBatch]{
		MaximumWeight:    maxParked,
		Weigher:          func(_ ticket, b *wire.ClickBatch) uint32 { return uint32(len(b.Clicks) + len(b.Strings)) },
		ExpiryCalculator: otter.ExpiryWriting[ticket, *wire.ClickBatch](tallyUpTo + 10*time.Second),
	})}
}

// size returns how many clicks are parked, and since when.
func (parking) size(ctx context.Context, q sqlscan.Querier) (clicks int64, since time.Time, _ error) {
	var at int64
	err := q.QueryRowContext(ctx, `SELECT COALESCE(SUM(clicks), 0), COALESCE(MIN(parked_at), 0) FROM parked_clicks`).
		Scan(&clicks, &at)
	if err != nil {
		return 0, since, fmt.Errorf("count the parked clicks: %w", err)
	}
	return clicks, time.UnixMilli(at), nil
}

// all returns the parked batches, oldest first.
func (p parking) all(ctx context.Context, q sqlscan.Querier) iter.Seq2[parked, error] {
	return func(yield func(parked, error) bool) {
		tickets, err := sqlscan.Select(ctx, q, func(t *ticket) []any { return []any{&t.at, &t.log, &t.first} },
			`SELECT parked_at, log, first_click FROM parked_clicks ORDER BY parked_at, log, first_click`)
		if err != nil {
			yield(parked{}, fmt.Errorf("list the parked clicks: %w", err))
		}
		for _, t := range tickets {
			if batch, err := p.read(ctx, q, t); !yield(parked{t, batch}, err) {
				return
			}
		}
	}
}

const byTicket = `(parked_at = ? AND log = ? AND first_click = ?)`

func (p parking) read(ctx context.Context, q sqlscan.Querier, t ticket) (*wire.ClickBatch, error) {
	if batch, ok := p.known.GetIfPresent(t); ok {
		return batch, nil
	}
	data, err := readParked(ctx, q, t)
	if err != nil {
		return nil, err
	}
	batch, err := wire.DecodeClicks(data)
	if err == nil {
		p.known.Set(t, batch)
	}
	return batch, err
}

func readParked(ctx context.Context, q sqlscan.Querier, t ticket) (data []byte, _ error) {
	err := q.QueryRowContext(ctx, `SELECT batch FROM parked_clicks WHERE `+byTicket, t.at, t.log, t.first).Scan(&data)
	if err != nil {
		return nil, fmt.Errorf("read parked clicks: %w", err)
	}
	return data, nil
}

// remove deletes batches, which must all still be there.
func (p parking) remove(ctx context.Context, tx *sql.Tx, batches []parked) error {
	for some := range slices.Chunk(batches, 100) {
		var args []any
		for _, b := range some {
			args = append(args, b.at, b.log, b.first)
		}
		res, err := tx.ExecContext(
			ctx,
			`DELETE FROM parked_clicks WHERE `+strings.Repeat(byTicket+" OR ", len(some)-1)+byTicket,
			args...)
		if err != nil {
			return fmt.Errorf("delete parked clicks: %w", err)
		}
		if n, err := res.RowsAffected(); err != nil || n != int64(len(some)) {
			return errors.Join(errTaken, err)
		}
	}
	return nil
}

func (p parking) remember(batches []parked) {
	for _, b := range batches {
		p.known.Set(b.ticket, b.ClickBatch)
	}
}

func (p parking) forget(batches []parked) {
	for _, b := range batches {
		p.known.Invalidate(b.ticket)
	}
}
