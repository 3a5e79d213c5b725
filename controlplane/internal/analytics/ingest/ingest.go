// Package ingest counts each click exactly once, although the stream delivers it at least once.
//
// The aggregator is an idempotent consumer. For each edge's click log, the table click_logs holds the ranges of
// offsets that have been applied. One transaction extends those ranges, adds the new clicks to the link totals, and
// stages them for the rollup job. So batches may arrive in any order, overlap, and arrive again.
package ingest

import (
	"context"
	"database/sql"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/analytics/clicks"
	"github.com/edgelink/edgelink/controlplane/internal/analytics/linktotals"
	"github.com/edgelink/edgelink/controlplane/internal/analytics/staging"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/links/clicklimit"
	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/plainjson"
	"github.com/edgelink/edgelink/internal/wire"
)

// maxLinksPerCommit keeps a commit's locks short. The cost of a commit grows with its number of distinct links.
const maxLinksPerCommit = 20_000

// A TotalsHook is called in the aggregator's transaction, with what that transaction has added to the link totals.
type TotalsHook func(context.Context, *sql.Tx, linktotals.Totals) error

// An Aggregator counts batches of clicks. Any number of aggregators can run at once.
type Aggregator struct {
	db        *db.DB
	owners    *clicks.OwnerCache
	staged    *staging.Store
	onCounted TotalsHook
}

// New returns an aggregator.
func New(d *db.DB, owners *clicks.OwnerCache, staged *staging.Store, onCounted TotalsHook) *Aggregator {
	return &Aggregator{db: d, owners: owners, staged: staged, onCounted: onCounted}
}

// Consumer returns the consumer that feeds the aggregator from the click stream.
func (a *Aggregator) Consumer() clicks.Consumer {
	return clicks.Consumer{
		Name:       clicks.AggregatorName,
		Task:       "count clicks",
		DB:         a.db,
		Handle:     a.Count,
		Idempotent: true,
		Redact:     a.owners.RedactFunc(a.db),
	}
}

// A resolvedDelivery is a delivery with the workspace of each of its links.
type resolvedDelivery struct {
	clicks.Delivery
	workspaces []int64
}

// Count counts those clicks of the deliveries that have not been counted before. It is a group commit: as many
// deliveries share a transaction as [maxLinksPerCommit] allows.
func (a *Aggregator) Count(ctx context.Context, deliveries []clicks.Delivery) error {
	var group []resolvedDelivery
	linkIDs := map[int64]struct{}{}
	deliveries = slices.DeleteFunc(slices.Clone(deliveries), wasAppended)
	for i, d := range deliveries {
		workspaces, err := a.owners.Workspaces(ctx, a.db, d.Links)
		if err != nil {
			return err
		}
		group = append(group, resolvedDelivery{Delivery: d, workspaces: workspaces})
		for _, l := range d.Links {
			linkIDs[l.ID] = struct{}{}
		}
		if len(linkIDs) < maxLinksPerCommit && i < len(deliveries)-1 {
			continue
		}
		if err := a.commit(ctx, group); err != nil {
			return err
		}
		group = nil
		clear(linkIDs)
	}
	return nil
}

func (a *Aggregator) commit(ctx context.Context, group []resolvedDelivery) error {
	if err := a.staged.AwaitRoom(ctx); err != nil {
		return err
	}
	var batches []staging.Batch
	err := a.db.LongTx(ctx, func(ctx context.Context, tx *sql.Tx) (err error) {
		batches, err = a.apply(ctx, tx, group)
		return err
	})
	if err != nil {
		return err
	}
	a.staged.Cache(batches)
	return nil
}

// apply counts the clicks that are in no applied range, and records their ranges in the same transaction. It returns
// the batches that it has staged.
func (a *Aggregator) apply(ctx context.Context, tx *sql.Tx, group []resolvedDelivery) ([]staging.Batch, error) {
	logs, err := a.lockLogs(ctx, tx, group)
	if err != nil {
		return nil, err
	}
	erased, err := clicks.ReadErased(ctx, tx, batchesOf(group)...)
	if err != nil {
		return nil, err
	}
	now := time.Now()
	var unseen []clicks.Delivery
	added := linktotals.Totals{}
	for _, d := range group {
		log := logs[d.LogID]
		applied, batch := log.Applied.AddBatch(erased.Redact(d.ClickBatch, d.workspaces))
		logs[d.LogID] = origin.ClickLog{Applied: applied, Probe: max(log.Probe, d.Probe)}
		if len(batch.Clicks) == 0 {
			continue
		}
		added.AddBatch(batch, d.workspaces)
		data := d.Data
		if batch != d.ClickBatch { // A part of the batch has been applied before, or is erased.
			data = batch.Encode()
		}
		unseen = append(unseen, clicks.Delivery{ClickBatch: batch, Data: data})
	}

	if err := saveLogs(ctx, tx, logs); err != nil {
		return nil, err
	}
	batches, err := a.staged.Insert(ctx, tx, now, unseen)
	if err != nil {
		return nil, err
	}
	if err := linktotals.Add(ctx, a.db, tx, added); err != nil {
		return nil, err
	}
	counted := make([]*wire.ClickBatch, len(batches))
	for i, b := range batches {
		counted[i] = b.ClickBatch
	}
	if err := clicklimit.SpendReplayed(ctx, a.db, tx, counted); err != nil {
		return nil, err
	}
	return batches, a.onCounted(ctx, tx, added)
}

func batchesOf(group []resolvedDelivery) []*wire.ClickBatch {
	batches := make([]*wire.ClickBatch, len(group))
	for i, d := range group {
		batches[i] = d.ClickBatch
	}
	return batches
}

// lockLogs locks and reads the click logs of a group. It locks them in the order of their ids, so that aggregators
// cannot deadlock.
func (a *Aggregator) lockLogs(
	ctx context.Context,
	tx *sql.Tx,
	group []resolvedDelivery,
) (map[string]origin.ClickLog, error) {
	logs := map[string]origin.ClickLog{}
	for _, d := range group {
		logs[d.LogID] = origin.ClickLog{}
	}
	for _, id := range slices.Sorted(maps.Keys(logs)) {
		log, err := a.lockLog(ctx, tx, id)
		if err != nil {
			return nil, err
		}
		logs[id] = log
	}
	return logs, nil
}

// lockLog locks and reads a click log's row. The upsert takes the lock whether or not the row exists.
func (a *Aggregator) lockLog(ctx context.Context, tx *sql.Tx, id string) (origin.ClickLog, error) {
	err := a.db.Upsert(ctx, tx, "click_logs (id, applied, probe)", [][]any{{id, "[]", 0}}, "probe = probe")
	if err != nil {
		return origin.ClickLog{}, err
	}
	return origin.ReadClickLog(ctx, tx, id)
}

func saveLogs(ctx context.Context, tx *sql.Tx, logs map[string]origin.ClickLog) error {
	for id, log := range logs {
		applied := string(plainjson.Encode(log.Applied))
		_, err := tx.ExecContext(ctx,
			`UPDATE click_logs SET applied = ?, probe = ? WHERE id = ?`, applied, log.Probe, id)
		if err != nil {
			return fmt.Errorf("save the applied ranges: %w", err)
		}
	}
	return nil
}
