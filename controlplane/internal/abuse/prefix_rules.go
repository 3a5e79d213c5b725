package abuse

import (
	"context"
	"fmt"

	"github.com/edgelink/edgelink/controlplane/internal/edgesync/changelog"
	"github.com/edgelink/edgelink/internal/link"
)

// A PrefixRule is the edges' copy of a takedown or a list entry; see [link.PrefixRules]. Edges may not read the cases
// and the lists themselves, which name moderators and their reasons.
type PrefixRule struct {
	IsTakedown bool
	// ID is the id of the case, or the digest of the list entry.
	ID      int64
	Pattern link.Pattern
	Effect  link.ModerationState
}

// Save stores the rule, and tells the edges. It does nothing if the pattern is not a prefix.
func (r PrefixRule) Save(ctx context.Context, tx *changelog.Tx) error {
	const statement = `REPLACE INTO prefix_rules (is_takedown, id, pattern, effect) VALUES (?, ?, ?, ?)`
	return r.write(ctx, tx, statement, r.IsTakedown, r.ID, string(r.Pattern), int8(r.Effect))
}

// Delete is the inverse of [PrefixRule.Save].
func (r PrefixRule) Delete(ctx context.Context, tx *changelog.Tx) error {
	return r.write(ctx, tx, `DELETE FROM prefix_rules WHERE is_takedown = ? AND id = ?`, r.IsTakedown, r.ID)
}

func (r PrefixRule) write(ctx context.Context, tx *changelog.Tx, statement string, args ...any) error {
	if !r.Pattern.IsPrefix() {
		return nil
	}
	if _, err := tx.ExecContext(ctx, statement, args...); err != nil {
		return fmt.Errorf("write a prefix rule: %w", err)
	}
	tx.AppendPrefixRulesChanged()
	return nil
}
