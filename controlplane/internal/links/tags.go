package links

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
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
