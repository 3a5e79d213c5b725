package cases

import (
	"context"
	"fmt"
	"slices"

	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/links/domains"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/plainjson"
)

// syncStoppedDomains brings the domains in line with the takedowns, of which c is being decided.
func (d Tx) syncStoppedDomains(ctx context.Context, c *Record) error {
	blocking, err := Select(
		ctx,
		d.Tx,
		`WHERE kind = ? AND effect = ? AND id <> ?`,
		KindTakedown,
		int8(link.ModerationBlock),
		c.ID,
	)
	if err != nil {
		return err
	}
	var bans link.Bans
	for _, t := range append(blocking, *c) {
		if t.Ban != nil && t.Effect == link.ModerationBlock {
			bans = append(bans, *t.Ban)
		}
	}
	return domains.Stop(ctx, d.DB, d.Tx, bans)
}

// maxBans bounds what edges compare each link with. A takedown past it reaches them
// link by link.
const maxBans = 200

// setBan gives edges a takedown's ban or takes it back, and reports whether they have it.
func (d Tx) setBan(ctx context.Context, c *Record, wanted bool) (set bool, _ error) {
	before, err := origin.ReadBans(ctx, d.Tx)
	if err != nil {
		return false, err
	}
	if _, err = d.Tx.ExecContext(ctx, `DELETE FROM bans WHERE case_id = ?`, c.ID); err != nil {
		return false, fmt.Errorf("lift a ban: %w", err)
	}
	if set = wanted && len(before) < maxBans; set {
		if err := db.Insert(
			ctx,
			d.Tx.Tx,
			"bans (case_id, ban)",
			[][]any{{c.ID, string(plainjson.Encode(c.Ban))}},
		); err != nil {
			return false, err
		}
	}
	after, err := origin.ReadBans(ctx, d.Tx)
	if !slices.Equal(before, after) {
		d.Tx.AppendBans(after)
	}
	return set, err
}
