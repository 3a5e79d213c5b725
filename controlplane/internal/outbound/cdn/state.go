package cdn

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/sqlscan"
	"github.com/edgelink/edgelink/internal/wire"
)

// The states of a change at the CDNs, in a receipt.
const (
	Purged  = "purged"
	Pending = "pending"
	Failing = "failing"
	// Partial has been purged, and will be again when the remaining edges have it.
	Partial = "partial"
)

// State says how far the CDNs that a change concerns are with the changes up to it. It is empty if there is none.
func (p *Purger) State(ctx context.Context, epoch string, seq int64) (string, error) {
	targets, err := readTargets(ctx, p.db)
	if len(targets) == 0 {
		return "", err
	}
	// The bookmark moves after the rows are in, so it is read before them.
	at, err := readCursor(ctx, p.db, epoch, targets)
	commit, commitErr := origin.ReadCommit(ctx, p.db, seq)
	if err = cmp.Or(err, commitErr); err != nil {
		return "", err
	}
	maps.DeleteFunc(
		targets,
		func(_ int64, t target) bool { return len(commit) > 0 && !slices.ContainsFunc(commit, t.concerns) },
	)
	if len(targets) == 0 {
		return "", nil
	}
	type group struct {
		domain  int64
		stage   stage
		failing bool
	}
	groups, err := sqlscan.Select(
		ctx,
		p.db,
		func(g *group) []any { return []any{&g.domain, (*int)(&g.stage), &g.failing} },
		`SELECT domain_id, stage, MAX(failure <> '') FROM purges WHERE first_seq <= ? AND stage <> ? GROUP BY domain_id, stage`,
		seq,
		int(awaitingFinalPurge),
	)
	groups = slices.DeleteFunc(groups, func(g group) bool { return targets[g.domain].ID == 0 })
	switch {
	case err != nil:
		return "", fmt.Errorf("read the queue of purges: %w", err)
	case slices.ContainsFunc(groups, func(g group) bool { return g.failing }):
		return Failing, nil
	case at.Epoch != epoch || at.Seq < seq || slices.ContainsFunc(groups, func(g group) bool { return g.stage != awaitingAllEdges }):
		return Pending, nil
	case len(groups) > 0:
		return Partial, nil
	}
	return Purged, nil
}

// concerns keeps one workspace's CDN out of another's receipts. A link's change speaks for all domains
// that its workspace may use, as it may end a bulk edit.
func (t target) concerns(c wire.Change) bool {
	switch c.Kind {
	case wire.LinkChanged, wire.LinkAdded:
		return t.ID == c.Link.Domain || t.Workspace == 0 || t.Workspace == c.Link.Workspace
	case wire.DomainsChanged:
		return t.TTLReducedSeq == c.Seq
	case wire.BansChanged, wire.Deferred:
		return true
	case wire.SettingsChanged:
	}
	return false
}

// IsPurged reports whether a domain's CDN has had all purges of the changes up to seq.
func IsPurged(ctx context.Context, q sqlscan.Querier, domain, seq int64) (done bool, _ error) {
	at, err := checkpoint.Read(ctx, q)
	if err != nil || at.Seq < seq {
		return false, err
	}
	err = q.QueryRowContext(ctx, `SELECT NOT EXISTS (SELECT 1 FROM purges WHERE domain_id = ?)`, domain).Scan(&done)
	return done, err
}
