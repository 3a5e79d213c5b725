package links

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

// maxListedTags is how many of a workspace's tags are listed, in alphabetical order.
const maxListedTags = 10_000

// AllTags returns the tags of the actor's workspace. Those of deleted links count, as they still have statistics.
func (s *Store) AllTags(ctx context.Context, actor accounts.Actor) ([]string, error) {
	if err := actor.Need(accounts.ReadLinks); err != nil {
		return nil, err
	}
	tags, err := sqlscan.Select(
		ctx,
		s.db,
		sqlscan.One[string],
		`SELECT tag FROM link_tags`+s.db.UseIndex("link_tags_by_tag")+`
		WHERE workspace_id = ? GROUP BY tag, workspace_id ORDER BY tag LIMIT ?`,
		actor.Workspace,
		maxListedTags,
	)
	if err != nil {
		return nil, fmt.Errorf("list the tags: %w", err)
	}
	return tags, nil
}

// A TagCount says how many links have a tag.
type TagCount struct {
	Tag          string `json:"tag"`
	Links        int    `json:"links" doc:"The number of links with the tag, without the deleted ones."`
	DeletedLinks int    `json:"deleted_links" doc:"The number of deleted links with the tag that are not erased."`
}

// CountTags returns a count for each of the tags, in their order.
func (s *Store) CountTags(ctx context.Context, actor accounts.Actor, tags []string) ([]TagCount, error) {
	if err := actor.Need(accounts.ReadLinks); err != nil || len(tags) == 0 {
		return nil, err
	}
	// The totals come from an index alone, so that only the deleted links are read.
	selectTotals := `SELECT tag, COUNT(*), 0 FROM link_tags` + s.db.UseIndex("link_tags_by_tag") + `
		WHERE tag IN %s AND workspace_id = ? GROUP BY tag`
	selectDeleted := `SELECT t.tag, -COUNT(*), COUNT(NULLIF(l.url, '')) FROM links l` + s.db.UseIndex(byAge) +
		s.db.OrderedJoin() + `link_tags t ON t.link_id = l.id
		WHERE l.workspace_id = ? AND l.deleted_seq > 0 GROUP BY t.tag`
	columns := func(c *TagCount) []any { return []any{&c.Tag, &c.Links, &c.DeletedLinks} }
	var totals, corrections []TagCount
	err := s.db.Snapshot(ctx, func(tx *sql.Tx) (err error) {
		totals, err = db.SelectIn(ctx, tx, columns, selectTotals, tags, actor.Workspace)
		if err != nil {
			return err
		}
		corrections, err = sqlscan.Select(ctx, tx, columns, selectDeleted, actor.Workspace)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("count the tags: %w", err)
	}
	sums := map[string]TagCount{}
	for _, c := range slices.Concat(totals, corrections) {
		c.Links += sums[c.Tag].Links
		sums[c.Tag] = c
	}
	counts := make([]TagCount, len(tags))
	for i, tag := range tags {
		counts[i] = sums[tag]
		counts[i].Tag = tag
	}
	return counts, nil
}

// HasTag reports whether any link of the actor's workspace has a tag.
func (s *Store) HasTag(ctx context.Context, actor accounts.Actor, tag string) (found bool, _ error) {
	if err := actor.Need(accounts.ReadLinks); err != nil {
		return false, err
	}
	err := s.db.QueryRowContext(ctx, `SELECT EXISTS (SELECT 1 FROM link_tags WHERE tag = ? AND workspace_id = ?)`,
		tag, actor.Workspace).Scan(&found)
	if err != nil {
		return false, fmt.Errorf("look for a tag: %w", err)
	}
	return found, nil
}

// SimilarTags returns up to limit tags of the workspace, those most similar to a text first.
func (s *Store) SimilarTags(ctx context.Context, actor accounts.Actor, text string, limit int) ([]string, error) {
	tags, err := s.AllTags(ctx, actor)
	if err != nil {
		return nil, err
	}
	similarity := make(map[string]float64, len(tags))
	for _, tag := range tags {
		similarity[tag] = bigramOverlap(tag, text) + bigramOverlap(text, tag)
	}
	slices.SortStableFunc(tags, func(a, b string) int { return cmp.Compare(similarity[b], similarity[a]) })
	return tags[:min(len(tags), limit)], nil
}

// bigramOverlap returns the fraction of the pairs of adjacent letters in a that also occur in b, ignoring case.
func bigramOverlap(a, b string) float64 {
	letters := []rune(" " + strings.ToLower(a) + " ")
	b = " " + strings.ToLower(b) + " "
	shared := 0
	for i := range len(letters) - 1 {
		if strings.Contains(b, string(letters[i:i+2])) {
			shared++
		}
	}
	return float64(shared) / float64(len(letters)-1)
}
