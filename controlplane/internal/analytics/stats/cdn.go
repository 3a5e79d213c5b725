package stats

import (
	"context"
	"database/sql"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/analytics/clicks"
	"github.com/edgelink/edgelink/controlplane/internal/outbound/cdn"
	"github.com/edgelink/edgelink/internal/plainjson"
	"github.com/edgelink/edgelink/internal/sqlscan"
	"github.com/edgelink/edgelink/internal/wire"
)

// appendedLog begins the id of the log that [Store.Append] keeps in each epoch. Its batches are in the stream only
// for other readers: counted from there after a restore, they would lack the record that tells a repeated request.
const appendedLog = "cdn-"

// Append counts clicks that no edge has logged, as the next of a log of their own. next makes
// them in the transaction, which holds that log's lock. The batch's bytes come back.
func (s *Reporter) Append(
	ctx context.Context,
	epoch string,
	next func(context.Context, *sql.Tx) (*wire.ClickBatch, error),
) (data []byte, _ error) {
	if err := s.awaitRoom(ctx); err != nil {
		return nil, err
	}
	err := s.db.LongTx(ctx, func(ctx context.Context, tx *sql.Tx) error {
		log := appendedLog + epoch
		state, err := s.lockLog(ctx, tx, log)
		if err != nil {
			return err
		}
		b, err := next(ctx, tx)
		if err != nil {
			return err
		}
		from := state.Applied.FirstUncovered(0)
		for i := range b.Clicks {
			b.Clicks[i].Offset = from + int64(i)
		}
		b.LogID, b.Range = log, wire.Range{From: from, To: from + int64(len(b.Clicks))}
		owners, err := s.catalog.Workspaces(ctx, tx, b.Links)
		data = b.Encode()
		if err == nil {
			_, err = s.apply(ctx, tx, []arrival{{clicks.Delivery{ClickBatch: b, Data: data}, owners}})
		}
		return err
	})
	return data, err
}

// NoteLogged records the times, in Unix milliseconds, for which domains' CDNs have sent their logs.
func (s *Reporter) NoteLogged(ctx context.Context, times map[int64]wire.Ranges) error {
	err := s.db.Tx(ctx, func(ctx context.Context, tx *sql.Tx) error {
		for _, domain := range slices.Sorted(maps.Keys(times)) {
			if err := s.db.Upsert(
				ctx,
				tx,
				"cdn_logs (domain_id, logged)",
				[][]any{{domain, "[]"}},
				"logged = logged",
			); err != nil {
				return err
			}
			logged, err := readLogged(ctx, tx, domain)
			for _, r := range times[domain] {
				logged = logged.Add(r)
			}
			if err == nil {
				_, err = tx.ExecContext(
					ctx,
					`UPDATE cdn_logs SET logged = ? WHERE domain_id = ?`,
					string(plainjson.Encode(logged)),
					domain,
				)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("note a CDN's log: %w", err)
	}
	return nil
}

func readLogged(ctx context.Context, q sqlscan.Querier, domain int64) (logged wire.Ranges, err error) {
	err = q.QueryRowContext(ctx, `SELECT (SELECT logged FROM cdn_logs WHERE domain_id = ?)`, domain).
		Scan(sqlscan.JSON(&logged))
	return logged, err
}

// Unlogged reports whether a domain's CDN may have answered by itself at some time of a range,
// for which it has sent no log.
func Unlogged(
	ctx context.Context,
	q sqlscan.Querier,
	domain int64,
	c cdn.CacheState,
	within wire.Range,
) (bool, error) {
	logged, err := readLogged(ctx, q, domain)
	if err != nil {
		return false, fmt.Errorf("read which of a CDN's logs have come: %w", err)
	}
	return slices.ContainsFunc(c.Periods, func(cached wire.Range) bool {
		from := max(cached.From, within.From)
		to := min(cached.To, within.To, time.Now().UnixMilli()+1)
		return from < to && logged.FirstUncovered(from) < to
	}), nil
}

// partial reports whether that is so for the frame, on any domain that the scope may have links on.
func (v *view) partial(ctx context.Context) (bool, error) {
	cachings, err := cdn.ReadCacheStates(ctx, v.tx)
	if len(cachings) == 0 {
		return false, err
	}
	query := `SELECT id FROM domains WHERE workspace_id IN (0, ?) AND ? IN (0, id)`
	args := []any{v.scope.Workspace, v.scope.Domain}
	if v.scope.Link != 0 {
		query = `SELECT domain_id FROM links WHERE id = ?`
		args = []any{v.scope.Link}
	}
	ids, err := sqlscan.Select(ctx, v.tx, sqlscan.One[int64], query, args...)
	for _, id := range ids {
		if c := cachings[id]; len(c.Periods) > 0 {
			frame := wire.Range{From: int64(v.frame.From) * 60_000, To: int64(v.frame.To) * 60_000}
			if missing, err := Unlogged(ctx, v.tx, id, c, frame); missing || err != nil {
				return missing, err
			}
		}
	}
	return false, err
}
