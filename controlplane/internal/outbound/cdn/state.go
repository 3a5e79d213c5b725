package cdn

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/sqlscan"
	"github.com/edgelink/edgelink/internal/wire"
)

// These are the states that a receipt shows for a change at the CDNs.
const (
	Purged  = "purged"
	Pending = "pending"
	Failing = "failing"
	// Partial means that the change has been purged, and will be purged again when the remaining edges have applied it.
	Partial = "partial"
)

// State returns how far the changes up to seq have been purged, from the CDNs that the change seq affects. It returns
// an empty string if the change affects no CDN.
func (p *Purger) State(ctx context.Context, epoch string, seq int64) (string, error) {
	targets, err := readTargets(ctx, p.db)
	if len(targets) == 0 {
		return "", err
	}
	// The cursor is stored after the rows, so it must be read before them.
	at, err := readCursor(ctx, p.db, epoch, targets)
	if err != nil {
		return "", err
	}
	commit, err := origin.ReadCommit(ctx, p.db, seq)
	if err != nil {
		return "", err
	}
	if len(commit) > 0 {
		maps.DeleteFunc(targets, func(_ int64, t target) bool { return !slices.ContainsFunc(commit, t.isAffectedBy) })
	}
	if len(targets) == 0 {
		return "", nil
	}
	groups, err := readStageGroups(ctx, p.db, seq)
	if err != nil {
		return "", err
	}
	groups = slices.DeleteFunc(groups, func(g stageGroup) bool { return targets[g.domain].ID == 0 })

	queued := at.Epoch == epoch && at.Seq >= seq
	switch {
	case slices.ContainsFunc(groups, func(g stageGroup) bool { return g.failing }):
		return Failing, nil
	case !queued || slices.ContainsFunc(groups, func(g stageGroup) bool { return g.stage != awaitingAllEdges }):
		return Pending, nil
	case len(groups) > 0:
		return Partial, nil
	}
	return Purged, nil
}

// A stageGroup is the rows of one domain that are in one stage.
type stageGroup struct {
	domain  int64
	stage   stage
	failing bool
}

// readStageGroups groups the rows that cover changes up to seq. A row that awaits only its final purge counts as
// purged, and is left out.
func readStageGroups(ctx context.Context, q sqlscan.Querier, seq int64) ([]stageGroup, error) {
	const query = `SELECT domain_id, stage, MAX(failure <> '') FROM purges
		WHERE first_seq <= ? AND stage <> ? GROUP BY domain_id, stage`
	columns := func(g *stageGroup) []any { return []any{&g.domain, (*int)(&g.stage), &g.failing} }
	groups, err := sqlscan.Select(ctx, q, columns, query, seq, int(awaitingFinalPurge))
	if err != nil {
		return nil, fmt.Errorf("read the queue of purges: %w", err)
	}
	return groups, nil
}

// isAffectedBy reports whether the target's CDN belongs in the receipt of a change. It keeps one workspace's CDN out of
// another's receipts. A link's change affects all domains that its workspace may use, because it may be the last change
// of a bulk edit.
func (t target) isAffectedBy(c wire.Change) bool {
	switch c.Kind {
	case wire.LinkChanged, wire.LinkAdded:
		return t.ID == c.Link.Domain || t.Workspace == 0 || t.Workspace == c.Link.Workspace
	case wire.DomainsChanged:
		return t.TTLReducedSeq == c.Seq
	case wire.BansChanged, wire.Deferred:
		return true
	case wire.SettingsChanged, wire.PrefixRulesChanged:
	}
	return false
}

// IsPurged reports whether the changes up to seq have been queued, and the domain has no purges left.
func IsPurged(ctx context.Context, q sqlscan.Querier, domain, seq int64) (bool, error) {
	at, err := checkpoint.Read(ctx, q)
	if err != nil || at.Seq < seq {
		return false, err
	}
	remaining, err := hasRows(ctx, q, domain)
	if err != nil {
		return false, err
	}
	return !remaining, nil
}
