// Package abuse has what its subpackages share. Together they keep bad links off the short domains:
//
//   - policy screens every write against the policy, the lists and the standings.
//   - cases records each decision about links, and applies its effect to them.
//   - takedown is the moderators' look-up and takedown.
//   - feeds, scanners, traffic and reports are the detectors that open cases.
package abuse

import (
	"context"
	"fmt"
	"math/rand/v2"

	"github.com/edgelink/edgelink/controlplane/internal/edgesync/changelog"
	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

const maxReasonLength = 500

func CheckReason(reason string) error { return links.CheckText("reason", reason, maxReasonLength) }

// SelectJSON returns the JSON in the one column of a query.
func SelectJSON[T any](ctx context.Context, q sqlscan.Querier, query string, args ...any) ([]T, error) {
	found, err := sqlscan.Select(ctx, q, func(v *T) []any { return []any{sqlscan.JSON(v)} }, query, args...)
	if err != nil {
		return nil, fmt.Errorf("read the abuse desk's records: %w", err)
	}
	return found, nil
}

// InvalidateRules gives the rules a random version. A counter would repeat itself after the
// database had lost commits, and a control plane would take its lost rules for the new ones.
func InvalidateRules(ctx context.Context, tx *changelog.Tx) error {
	if _, err := tx.ExecContext(ctx, `UPDATE policy SET version = ? WHERE id = 1`, 1+rand.Int64N(1<<62)); err != nil {
		return fmt.Errorf("advance the policy: %w", err)
	}
	return nil
}
