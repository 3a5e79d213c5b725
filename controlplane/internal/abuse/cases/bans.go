package cases

import (
	"context"
	"fmt"
	"slices"

	"github.com/edgelink/edgelink/controlplane/internal/abuse"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/links/domains"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/plainjson"
)

// maxBans bounds how many bans an edge compares each link with. A takedown past this limit reaches the edges link
// by link.
const maxBans = 200

// setBan sends the edges a takedown's ban, or withdraws it. It reports whether the ban is now published.
func (tx Tx) setBan(ctx context.Context, c *Record, wanted bool) (published bool, _ error) {
	before, err := origin.ReadBans(ctx, tx.Log)
	if err != nil {
		return false, err
	}
	if _, err := tx.Log.ExecContext(ctx, `DELETE FROM bans WHERE case_id = ?`, c.ID); err != nil {
		return false, fmt.Errorf("lift a ban: %w", err)
	}
	published = wanted && len(before) < maxBans
	if published {
		row := []any{c.ID, string(plainjson.Encode(c.Ban))}
		if err := db.Insert(ctx, tx.Log.Tx, "bans (case_id, ban)", [][]any{row}); err != nil {
			return false, err
		}
	}
	after, err := origin.ReadBans(ctx, tx.Log)
	if err != nil {
		return false, err
	}
	if !slices.Equal(before, after) {
		tx.Log.AppendBans(after)
	}
	return published, nil
}

// savePrefixRule has the edges apply a takedown to forwarded paths. Unlike the ban, the rule is not lifted once the
// case is settled.
func (tx Tx) savePrefixRule(ctx context.Context, c *Record) error {
	rule := abuse.PrefixRule{IsTakedown: true, ID: c.ID, Pattern: c.Ban.Pattern, Effect: c.Effect}
	if c.Effect == link.ModerationNone {
		return rule.Delete(ctx, tx.Log)
	}
	return rule.Save(ctx, tx.Log)
}

// syncStoppedDomains stops the domains' root and not-found redirects that any takedown blocks, and restores the rest.
// The takedown c is being decided, so its stored copy is out of date.
func (tx Tx) syncStoppedDomains(ctx context.Context, c *Record) error {
	const othersThatBlock = `WHERE kind = ? AND effect = ? AND id <> ?`
	others, err := Select(ctx, tx.Log, othersThatBlock, KindTakedown, int8(link.ModerationBlock), c.ID)
	if err != nil {
		return err
	}
	var bans link.Bans
	for _, t := range append(others, *c) {
		if t.Ban != nil && t.Effect == link.ModerationBlock {
			bans = append(bans, *t.Ban)
		}
	}
	return domains.ApplyBans(ctx, tx.db, tx.Log, bans)
}
