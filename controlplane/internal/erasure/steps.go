package erasure

import (
	"context"
	"fmt"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/changelog"
	"github.com/edgelink/edgelink/controlplane/internal/erasure/redact"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/origin"
)

// A stepFunc does a part of a step. It is idempotent. It returns [redact.ErrNotYet] if it waits for something else.
type stepFunc = func(*Store, context.Context, Erasure) error

// A step is the unit of an erasure's progress. Its name is stored, and callers see it.
type step struct {
	name  string
	parts []stepFunc
}

// compactStep is taken by [Store.compact].
const compactStep = "free_space"

// stepsOf returns the steps of a kind of erasure. Those that need only the database come first, so that an outage of
// another server delays as little as possible.
func stepsOf(kind Kind) []step {
	switch kind {
	case KindUser:
		return []step{
			{"history", []stepFunc{(*Store).awaitCredentials, (*Store).erasePerson}},
			{"records", []stepFunc{(*Store).deleteTexts}},
			{compactStep, nil},
		}
	case KindWorkspace:
		return []step{
			{"links", []stepFunc{(*Store).awaitCredentials, (*Store).deleteLinks}},
			{"jobs", []stepFunc{(*Store).eraseWorkspaceJobs}},
			{"domains", []stepFunc{(*Store).eraseDomains, (*Store).announce}},
			{"history", []stepFunc{(*Store).eraseWorkspaceLinks, (*Store).eraseWorkspaceHistory}},
			{"change_log", []stepFunc{(*Store).eraseChanges}},
			{"clicks", []stepFunc{(*Store).eraseClicks}},
			{"statistics", []stepFunc{(*Store).eraseWorkspaceStatistics}},
			{"clickhouse", []stepFunc{(*Store).eraseClickHouse}},
			{compactStep, nil},
			{"redis", []stepFunc{(*Store).eraseRedis}},
			{"edges", []stepFunc{(*Store).awaitEdges}},
			{"cdn", []stepFunc{(*Store).awaitCDN}},
		}
	default:
		return []step{
			{"history", []stepFunc{(*Store).eraseLinkHistory}},
			{"change_log", []stepFunc{(*Store).eraseChanges}},
			{"statistics", []stepFunc{(*Store).eraseLinkStatistics}},
			{"jobs", []stepFunc{withTexts((*Store).eraseLinkFromJobs)}},
			{"clicks", []stepFunc{(*Store).eraseClicks}},
			{"deliveries", []stepFunc{withTexts((*Store).eraseLinkFromQueues)}},
			{"records", []stepFunc{(*Store).deleteTexts}},
			{"clickhouse", []stepFunc{(*Store).eraseClickHouse}},
			{compactStep, nil},
			{"redis", []stepFunc{(*Store).eraseRedis}},
			{"edges", []stepFunc{(*Store).awaitEdges}},
			{"cdn", []stepFunc{(*Store).awaitCDN}},
		}
	}
}

// covers reports whether a record is that of an erased link.
func (e Erasure) covers(r link.Record) bool {
	if e.Kind == KindWorkspace {
		return r.Workspace == e.Subject
	}
	return r.ID == e.Subject
}

// awaitCredentials waits until no control plane accepts the deleted keys and sessions any more.
func (s *Store) awaitCredentials(_ context.Context, e Erasure) error {
	if time.Since(e.CreatedAt).Abs() < accounts.CredentialTTL {
		return redact.ErrNotYet
	}
	return nil
}

// changesPerScan is how many changes one query looks through.
const changesPerScan = 20_000

// eraseChanges rewrites the batches of the change log that have a record of an erased link.
func (s *Store) eraseChanges(ctx context.Context, e Erasure) error {
	if err := s.cfg.Clicks.Rollups.AwaitRetagging(ctx, e.seq); err != nil {
		return err
	}
	domains, err := origin.ReadDomains(ctx, s.cfg.DB)
	if err != nil {
		return err
	}
	rewrite := func(values [][]byte) { values[0] = changelog.RedactBatch(values[0], e.covers, domains) }
	// A link's id is the sequence number of its first change.
	from := e.Subject
	mentions := fmt.Sprintf(`INSTR(body, '"i":%d,') > 0`, e.Subject)
	if e.Kind == KindWorkspace {
		from = 0
		mentions = fmt.Sprintf(`(INSTR(body, '"w":%d') > 0 OR INSTR(body, '"domains":') > 0)`, e.Subject)
	}
	for {
		const firstFrom = `SELECT COALESCE(MIN(seq), 0) FROM changes WHERE seq BETWEEN ? AND ?`
		if err := s.cfg.DB.QueryRowContext(ctx, firstFrom, from, e.seq).Scan(&from); err != nil || from == 0 {
			return err
		}
		rows := redact.Rows{
			Table:   "changes",
			Key:     []string{"seq"},
			Columns: []string{"body"},
			Where:   `seq BETWEEN ? AND ? AND ` + mentions,
			Args:    []any{from, min(from+changesPerScan-1, e.seq)},
		}
		if err := s.editor.Rewrite(ctx, rows, rewrite); err != nil {
			return err
		}
		from += changesPerScan
	}
}

func (s *Store) eraseClickHouse(ctx context.Context, e Erasure) error {
	stores := s.cfg.Clicks
	switch {
	case stores.ClickHouse == nil:
		return nil
	case e.Kind == KindWorkspace:
		return stores.ClickHouse.EraseWorkspace(ctx, stores.Stream, e.Subject)
	default:
		return stores.ClickHouse.EraseTargets(ctx, stores.Stream, e.Subject)
	}
}

// eraseRedis waits until the deletions have been copied to Redis, and removes the records of earlier epochs.
func (s *Store) eraseRedis(ctx context.Context, e Erasure) error {
	if s.cfg.Redis == nil {
		return nil
	}
	cache := origin.NewLinkCache(s.cfg.Redis)
	head, err := origin.ReadHead(ctx, s.cfg.DB)
	if err != nil {
		return err
	}
	copied, _, err := cache.Cursor(ctx, head.Epoch)
	if err != nil {
		return err
	}
	if max(copied, head.Pruned) < e.seq {
		return redact.ErrNotYet
	}
	return cache.EraseFromOtherEpochs(ctx, head.Epoch, e.covers)
}

// awaitEdges waits until each registered edge has applied the erasure and has replaced its files. An edge of a release
// without erasures counts once it has applied the deletion.
func (s *Store) awaitEdges(ctx context.Context, e Erasure) error {
	edges, err := s.cfg.Registry.Edges(ctx)
	if err != nil {
		return err
	}
	for _, edge := range edges {
		hasOldFiles := edge.ErasedSeq != nil && *edge.ErasedSeq < e.seq
		if !edge.Live || edge.Software == "" || edge.Acked < e.seq || hasOldFiles {
			return redact.ErrNotYet
		}
	}
	return nil
}

func (s *Store) awaitCDN(ctx context.Context, e Erasure) error {
	receipt, err := s.cfg.Receipts.Get(ctx, e.seq)
	if err == nil && receipt.CDN != "" && receipt.CDN != "purged" {
		return redact.ErrNotYet
	}
	return err
}
