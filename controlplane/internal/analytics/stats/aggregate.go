package stats

import (
	"context"
	"database/sql"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/analytics/clicks"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/links/clicklimit"
	"github.com/edgelink/edgelink/internal/loop"
	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/plainjson"
	"github.com/edgelink/edgelink/internal/wire"
)

// maxLinks ends a commit, to keep its locks short: its cost is by the link.
const maxLinks = 20_000

// Aggregator returns the consumer that counts clicks. Any number can run at once.
func (s *Reporter) Aggregator() clicks.Consumer {
	return clicks.Consumer{Name: clicks.AggregatorName, Task: "count clicks", DB: s.db, Handle: s.aggregate}
}

// An arrival is a delivery, and the workspace of each of its links.
type arrival struct {
	clicks.Delivery
	owners []int64
}

func (s *Reporter) aggregate(ctx context.Context, deliveries []clicks.Delivery) error {
	var group []arrival
	links := map[int64]struct{}{}
	deliveries = slices.DeleteFunc(
		slices.Clone(deliveries),
		func(d clicks.Delivery) bool { return strings.HasPrefix(d.LogID, appendedLog) },
	)
	for i, d := range deliveries {
		owners, err := s.catalog.Workspaces(ctx, s.db, d.Links)
		if err != nil {
			return err
		}
		group = append(group, arrival{d, owners})
		for _, l := range d.Links {
			links[l.ID] = struct{}{}
		}
		if len(links) < maxLinks && i < len(deliveries)-1 {
			continue
		}
		if err := s.commit(ctx, group); err != nil {
			return err
		}
		group = nil
		clear(links)
	}
	return nil
}

func (s *Reporter) commit(ctx context.Context, group []arrival) error {
	if err := s.awaitRoom(ctx); err != nil {
		return err
	}
	var batches []parked
	err := s.db.LongTx(ctx, func(ctx context.Context, tx *sql.Tx) (err error) {
		batches, err = s.apply(ctx, tx, group)
		return err
	})
	if err == nil {
		s.parking.remember(batches)
	}
	return err
}

func (s *Reporter) awaitRoom(ctx context.Context) error {
	for {
		parked, _, err := s.parking.size(ctx, s.db)
		if err != nil {
			return err
		}
		if parked >= maxParked/2 {
			s.crowded.Wake()
		}
		if parked < maxParked || !loop.Sleep(ctx, 100*time.Millisecond) {
			return ctx.Err()
		}
	}
}

// apply counts the clicks that are in no range applied before, and commits their
// ranges with them. So batches may come in any order, overlap, and come again.
func (s *Reporter) apply(ctx context.Context, tx *sql.Tx, group []arrival) (batches []parked, _ error) {
	logs, err := s.lockLogs(ctx, tx, group)
	if err != nil {
		return nil, err
	}
	var rows [][]any
	now := time.Now().UnixMilli()
	sums := Totals{}
	for _, a := range group {
		log := logs[a.LogID]
		applied, fresh := log.Applied.AddBatch(a.ClickBatch)
		logs[a.LogID] = origin.ClickLog{Applied: applied, Probe: max(log.Probe, a.Probe)}
		if len(fresh.Clicks) == 0 {
			continue
		}
		sums.add(fresh, a.owners)
		if fresh != a.ClickBatch {
			a.Data = fresh.Encode()
		}
		p := parked{ticket{now, a.LogID, fresh.Clicks[0].Offset}, fresh}
		batches = append(batches, p)
		rows = append(rows, []any{p.at, p.log, p.first, len(p.Clicks), a.Data})
	}

	for id, log := range logs {
		_, err := tx.ExecContext(
			ctx,
			`UPDATE click_logs SET applied = ?, probe = ? WHERE id = ?`,
			string(plainjson.Encode(log.Applied)),
			log.Probe,
			id,
		)
		if err != nil {
			return nil, fmt.Errorf("note the applied ranges: %w", err)
		}
	}
	if err := db.Insert(ctx, tx, "parked_clicks (parked_at, log, first_click, clicks, batch)", rows); err != nil {
		return nil, err
	}
	if err := s.AddTotals(ctx, tx, sums); err != nil {
		return nil, err
	}
	counted := make([]*wire.ClickBatch, len(batches))
	for i, b := range batches {
		counted[i] = b.ClickBatch
	}
	if err := clicklimit.SpendReplayed(ctx, s.db, tx, counted); err != nil {
		return nil, err
	}
	return batches, s.counted(ctx, tx, sums)
}

func (s *Reporter) lockLogs(
	ctx context.Context,
	tx *sql.Tx,
	group []arrival,
) (_ map[string]origin.ClickLog, err error) {
	logs := map[string]origin.ClickLog{}
	for _, a := range group {
		logs[a.LogID] = origin.ClickLog{}
	}
	for _, id := range slices.Sorted(maps.Keys(logs)) {
		if logs[id], err = s.lockLog(ctx, tx, id); err != nil {
			return nil, err
		}
	}
	return logs, nil
}

func (s *Reporter) lockLog(ctx context.Context, tx *sql.Tx, id string) (origin.ClickLog, error) {
	if err := s.db.Upsert(
		ctx,
		tx,
		"click_logs (id, applied, probe)",
		[][]any{{id, "[]", 0}},
		"probe = probe",
	); err != nil {
		return origin.ClickLog{}, err
	}
	return origin.ReadClickLog(ctx, tx, id)
}
