package links

import (
	"context"
	"fmt"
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
		locked, hold, max_clicks, used_up, state, due_at, digest, folded_code)`
	updatedColumns = `url = new.url, title = new.title, notes = new.notes, expires_at = new.expires_at,
		behaviour = new.behaviour, disabled = new.disabled, disabled_reason = new.disabled_reason,
		updated_at = new.updated_at, deleted_seq = new.deleted_seq, locked = new.locked, hold = new.hold,
		max_clicks = new.max_clicks, used_up = new.used_up, state = new.state, due_at = new.due_at,
		digest = new.digest, domain_id = new.domain_id, code = new.code, custom = new.custom,
		folded_code = new.folded_code`
	// The row of an alias belongs to no workspace and has no state, so that no list or job takes it for a link.
	aliasesTable = `links (id, alias_of, domain_id, code, folded_code, custom, created_at, updated_at, deleted_seq,
		url, title, notes, behaviour, disabled_reason, state,
		workspace_id, creator, key_id, expires_at, disabled, locked, hold, max_clicks, used_up, due_at, digest)`
	updatedAliasColumns = `updated_at = new.updated_at, deleted_seq = new.deleted_seq`
)

// save writes what a group has decided, in a few statements for any number of links.
func (s *Store) save(ctx context.Context, g *group) error {
	var before, after []Link
	for _, id := range slices.Sorted(maps.Keys(g.edited)) {
		before = append(before, g.edited[id])
		after = append(after, g.links[id])
	}
	if err := s.saveRows(ctx, g, before, after); err != nil {
		return err
	}
	if err := g.saveExternalData(ctx, before, after); err != nil {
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
	if err := s.saveLookups(ctx, g.tx, after, g.created); err != nil {
		return err
	}
	if err := s.saveImageUses(ctx, g.tx.Tx, before, after, g.created); err != nil {
		return err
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

// saveRows writes the table of links. New links come last, because an edit may have freed their codes.
func (s *Store) saveRows(ctx context.Context, g *group, before, after []Link) error {
	if err := g.vacateKeys(ctx, before, after); err != nil {
		return err
	}
	if err := s.db.Upsert(ctx, g.tx.Tx, linksTable, g.rows(after), updatedColumns); err != nil {
		return err
	}
	if err := s.db.Upsert(ctx, g.tx.Tx, aliasesTable, g.aliasRows(), updatedAliasColumns); err != nil {
		return err
	}
	return db.Insert(ctx, g.tx.Tx, linksTable, g.rows(g.created))
}

// vacateKeys moves the rows whose keys change out of each other's way in the unique index. Otherwise an upsert could
// meet a row that has not yet given up the key, and MySQL would update that row instead.
func (g *group) vacateKeys(ctx context.Context, before, after []Link) error {
	moving := slices.Collect(maps.Keys(g.aliases))
	onlyDeletes := len(moving) == 0
	for i, l := range after {
		if l.key() != before[i].key() || l.deletedSeq != before[i].deletedSeq {
			moving = append(moving, l.ID)
			onlyDeletes = onlyDeletes && l.Deleted()
		}
	}
	if onlyDeletes {
		return nil
	}
	for some := range slices.Chunk(moving, db.MaxIn) {
		list, args := db.In(some)
		if _, err := g.tx.ExecContext(
			ctx,
			`UPDATE links SET deleted_seq = -id WHERE id IN `+list,
			args...); err != nil {
			return fmt.Errorf("vacate the codes of links: %w", err)
		}
	}
	return nil
}

// aliasRows returns the values of the changed aliases in the order of aliasesTable.
func (g *group) aliasRows() (rows [][]any) {
	unusedColumns := slices.Concat(slices.Repeat([]any{""}, 6), slices.Repeat([]any{0}, 11))
	for _, id := range slices.Sorted(maps.Keys(g.aliases)) {
		a := g.aliases[id]
		address := []any{id, a.link, a.Domain.ID, a.Code, storedFold(a.Code), a.Custom}
		lifetime := []any{a.since.UnixMilli(), g.now().UnixMilli(), a.deletedSeq}
		rows = append(rows, slices.Concat(address, lifetime, unusedColumns))
	}
	return rows
}

// storedFold returns the column folded_code, which is empty for a code that is in lower case already.
func storedFold(code string) string {
	if folded := link.FoldCode(code); folded != code {
		return folded
	}
	return ""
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
			storedFold(l.Code),
		}
	}
	return rows
}
