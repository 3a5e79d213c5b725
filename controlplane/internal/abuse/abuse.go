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
	"strconv"

	"github.com/edgelink/edgelink/controlplane/internal/edgesync/changelog"
	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

const maxReasonLength = 500

// CheckReason validates the reason that a moderator or an admin gives for a change.
func CheckReason(reason string) error { return links.CheckText("reason", reason, maxReasonLength) }

// Subject returns the name by which cases, standings and the audit log refer to an object, such as "link/12".
func Subject(kind string, id int64) string { return kind + "/" + strconv.FormatInt(id, 10) }

// SelectJSON runs a query that has one JSON column, and decodes each row.
func SelectJSON[T any](ctx context.Context, q sqlscan.Querier, query string, args ...any) ([]T, error) {
	found, err := sqlscan.Select(ctx, q, func(v *T) []any { return []any{sqlscan.JSON(v)} }, query, args...)
	if err != nil {
		return nil, fmt.Errorf("read the abuse desk's records: %w", err)
	}
	return found, nil
}

// InvalidateRules makes every control plane reload its cached rules, by giving the rules a new version. The version
// is random. A counter would repeat itself after the database had lost commits, and a control plane would then
// mistake its lost rules for the new ones.
func InvalidateRules(ctx context.Context, tx *changelog.Tx) error {
	version := 1 + rand.Int64N(1<<62)
	if _, err := tx.ExecContext(ctx, `UPDATE policy SET version = ? WHERE id = 1`, version); err != nil {
		return fmt.Errorf("advance the policy: %w", err)
	}
	return nil
}
