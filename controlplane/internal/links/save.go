package links

import (
	"context"
	"maps"
	"slices"

	"github.com/edgelink/edgelink/controlplane/internal/audit"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/plainjson"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

const (
	linksTable = `links (id, workspace_id, domain_id, code, custom, created_at, creator, key_id,
		url, title, notes, expires_at, behaviour, disabled, disabled_reason, updated_at, deleted_seq,
		locked, hold, max_clicks, used_up, state, due_at, digest)`
	updatedColumns = `url = new.url, title = new.title, notes = new.notes, expires_at = new.expires_at,
		behaviour = new.behaviour, disabled = new.disabled, disabled_reason = new.disabled_reason,
		updated_at = new.updated_at, deleted_seq = new.deleted_seq, locked = new.locked, hold = new.hold,
		max_clicks = new.max_clicks, used_up = new.used_up, state = new.state, due_at = new.due_at,
		digest = new.digest`
)

// save writes what a group has decided, in a few statements for any number of links.
func (s *Store) save(ctx context.Context, g *group) error {
	var before, after []Link
	for _, id := range slices.Sorted(maps.Keys(g.edited)) {
		before = append(before, g.edited[id])
		after = append(after, g.links[id])
	}
	// Edits come first: a deletion may have freed the code of a new link.
	if err := s.db.Upsert(ctx, g.tx.Tx, linksTable, g.rows(after), updatedColumns); err != nil {
		return err
	}
	if err := db.Insert(ctx, g.tx.Tx, linksTable, g.rows(g.created)); err != nil {
		return err
	}
	var started [][]any
	for _, written := range [][]Link{after, g.created} {
		for _, l := range written {
			started = appendStart(started, l.Record().State(g.tx.Now), l)
		}
	}
	if err := s.saveStarts(ctx, g.tx.Tx, started); err != nil {
		return err
	}
	for _, index := range indexes {
		if err := index.update(ctx, g.tx.Tx, before, after, g.created); err != nil {
			return err
		}
	}
	if err := s.savePastDestinations(ctx, g.tx, before, after); err != nil {
		return err
	}
	if err := g.saveResponses(ctx); err != nil {
		return err
	}
	if err := audit.Record(ctx, g.tx, g.entries...); err != nil {
		return err
	}
	return g.check.Save(ctx)
}

// rows returns the values of links in the order of linksTable.
func (g *group) rows(links []Link) [][]any {
	rows := make([][]any, len(links))
	for i, l := range links {
		rec := l.Record()
		behaviour := ""
		if !l.IsPlain() {
			behaviour = string(plainjson.Encode(l.Behaviour))
		}
		state := rec.State(g.tx.Now)
		// Only a link that a create may reuse has a digest.
		digest := int64(0)
		if rec.Exists() && !rec.Disabled && !rec.UsedUp && rec.Moderation != link.ModerationBlock {
			digest = l.digest()
		}
		rows[i] = []any{
			l.ID,
			l.Workspace,
			l.Domain.ID,
			l.Code,
			l.Custom,
			l.CreatedAt.UnixMilli(),
			l.Creator,
			l.Key,
			l.URL,
			l.Title,
			l.Notes,
			sqlscan.Millis(l.ExpiresAt),
			behaviour,
			l.Disabled,
			l.DisabledReason,
			l.UpdatedAt.UnixMilli(),
			l.deletedSeq,
			l.Locked,
			int8(l.Hold),
			l.MaxClicks,
			l.usedUp,
			string(state),
			dueAt(state, l),
			digest,
		}
	}
	return rows
}
