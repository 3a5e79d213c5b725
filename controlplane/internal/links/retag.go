package links

import (
	"context"
	"fmt"
	"iter"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/changelog"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

// TaggedIDs yields the id of each link of the actor's workspace, deleted or not, that has any of the tags. It yields up
// to [MaxBatch] at a time. An error ends the sequence.
func (s *Store) TaggedIDs(ctx context.Context, actor accounts.Actor, tags []string) iter.Seq2[[]int64, error] {
	list, tagArgs := db.In(tags)
	// A link with several of the tags is found by the first of them.
	query := `SELECT t.link_id FROM link_tags t` + s.db.UseIndex("link_tags_by_tag") + `
		WHERE t.tag = ? AND t.workspace_id = ? AND t.link_id > ? AND NOT EXISTS (
			SELECT 1 FROM link_tags other WHERE other.link_id = t.link_id AND other.tag < t.tag AND other.tag IN ` +
		list + `) ORDER BY t.link_id LIMIT ` + fmt.Sprint(MaxBatch)
	return func(yield func([]int64, error) bool) {
		if err := actor.Need(accounts.ReadLinks); err != nil {
			yield(nil, err)
			return
		}
		for _, tag := range tags {
			for after := int64(0); ; {
				args := append([]any{tag, actor.Workspace, after}, tagArgs...)
				ids, err := sqlscan.Select(ctx, s.db, sqlscan.One[int64], query, args...)
				if err != nil {
					yield(nil, fmt.Errorf("select links by tag: %w", err))
					return
				}
				if len(ids) == 0 {
					break
				}
				if !yield(ids, nil) {
					return
				}
				after = ids[len(ids)-1]
			}
		}
	}
}

// RetagDeleted gives deleted links the tags that retag returns for their present ones, so that a tag's statistics keep
// those links and a restore does not bring an old tag back. No [Op] edits a deleted link and no edge holds one, so a
// [Recorder] calls this in the commit that retags the other links, whose actor is authorised to do so.
//
// It returns the ids of the links that it has changed, and fails with [ErrChanged] if a link is no longer deleted.
func RetagDeleted(
	ctx context.Context, tx *changelog.Tx, ids []int64, retag func([]string) []string,
) (changed []int64, _ error) {
	columns := func(l *Link) []any { return []any{&l.ID, &l.Workspace, &l.deletedSeq} }
	const query = `SELECT id, workspace_id, deleted_seq FROM links WHERE id IN %s`
	found, err := db.SelectIn(ctx, tx, columns, query, ids)
	if err != nil {
		return nil, fmt.Errorf("read deleted links: %w", err)
	}
	tags, err := ReadTags(ctx, tx, ids)
	if err != nil {
		return nil, err
	}
	var before, after []Link
	for _, l := range found {
		if !l.Deleted() {
			return nil, ErrChanged
		}
		l.Tags = tags[l.ID]
		retagged := l
		retagged.Tags = retag(l.Tags)
		if len(without(l.Tags, retagged.Tags)) > 0 {
			before = append(before, l)
			after = append(after, retagged)
			changed = append(changed, l.ID)
		}
	}
	return changed, byTag.update(ctx, tx.Tx, before, after, nil)
}
