package stats

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/edgelink/edgelink/controlplane/internal/analytics/clicks"
	"github.com/edgelink/edgelink/controlplane/internal/analytics/rollup"
	"github.com/edgelink/edgelink/controlplane/internal/analytics/rollupstore"
	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/internal/packed"
	"github.com/edgelink/edgelink/internal/problem"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

// maxSummedLinks bounds a report on several tags. A combination of tags has no rollups, so its report adds up the
// rollups of its links.
const maxSummedLinks = 20_000

// A snapshot reads a scope's clicks in one transaction, so that it sees a click once even while the click is being
// moved from staging into the rollups.
type snapshot struct {
	*Reporter
	tx       *sql.Tx
	interner *rollup.Interner
	scope    clicks.Selection
	window   window

	// The remaining fields are filled in by sum.

	// estimated is true if the span cuts through a stored rollup.
	estimated bool
	// stagedSeries has the staged clicks of each link in the scope.
	stagedSeries map[int64]rollup.Series
	// summedLinks has the links whose own rollups were read. It is nil unless the scope has several tags.
	summedLinks *rollupstore.LinkSet
	// damaged has the rollups that were left out.
	damaged rollupstore.DamagedRows
	// skippedDamagedBatch is true if a staged batch was left out.
	skippedDamagedBatch bool
}

// sum returns the scope's clicks in a span, from the stored rollups and from staging.
func (s *snapshot) sum(ctx context.Context, span rollup.Span) (*rollup.Rollup, error) {
	sum := s.interner.New()
	var err error
	if len(s.scope.OtherTags) > 0 {
		err = s.addLinkRollups(ctx, sum, span)
	} else {
		add := func(row rollupstore.Row) error { return s.addRow(sum, row, span) }
		err = rollupstore.ScanScope(ctx, s.tx, s.scope.Scope, span, add)
	}
	if err != nil {
		return nil, err
	}
	return sum, s.addStaged(ctx, sum, span)
}

// addRow adds the part of a stored rollup that is within a span.
func (s *snapshot) addRow(sum *rollup.Rollup, row rollupstore.Row, span rollup.Span) error {
	if row.Grain == rollup.Months && row.Span != rollup.ByMonth.Around(row.From, s.window.zone) {
		s.estimated = true // The rollup's days are those of another time zone.
	}
	if span.Covers(row.Span) {
		_, err := s.damaged.MergeOrCollect(sum, row)
		return err
	}
	part := s.interner.New()
	merged, err := s.damaged.MergeOrCollect(part, row)
	if !merged {
		return err
	}
	if cut := part.Clip(span); cut {
		s.estimated = true
	}
	sum.Merge(part)
	return nil
}

// addLinkRollups adds the rollups of each link that has all the scope's tags. It attributes the clicks to their
// links, as the rollups of a single tag do.
func (s *snapshot) addLinkRollups(ctx context.Context, sum *rollup.Rollup, span rollup.Span) error {
	ids, err := s.clickedLinksWithAllTags(ctx)
	if err != nil {
		return err
	}
	s.summedLinks = rollupstore.NewLinkSet(s.scope.Workspace, ids)
	return s.summedLinks.Scan(ctx, s.tx, span, func(id int64, row rollupstore.Row) error {
		// A damaged series gives no counts here, and addRow then collects its row.
		_ = rollup.ScanSeries(row.Series, func(at rollup.Minute, count rollup.Count) {
			if span.Has(at) {
				sum.AttributeToLink(id, count.Clicks)
			}
		})
		return s.addRow(sum, row, span)
	})
}

// clickedLinksWithAllTags returns the links that have all the scope's tags, and have ever been visited.
func (s *snapshot) clickedLinksWithAllTags(ctx context.Context) ([]int64, error) {
	hasOthers, args := links.HasTags("t.link_id", s.scope.OtherTags)
	query := `SELECT t.link_id FROM link_tags t` + s.db.UseIndex("link_tags_by_tag") + ` WHERE ` + hasOthers + `
		AND t.tag = ? AND t.workspace_id = ?
		AND EXISTS (SELECT 1 FROM link_totals c WHERE c.link_id = t.link_id) LIMIT ?`
	args = append(args, s.scope.Tag, s.scope.Workspace, maxSummedLinks+1)
	ids, err := sqlscan.Select(ctx, s.tx, sqlscan.One[int64], query, args...)
	if err != nil {
		return nil, fmt.Errorf("find the links with all the tags: %w", err)
	}
	if len(ids) > maxSummedLinks {
		return nil, problem.Invalid("tag", "too_many_links",
			"a report on several tags covers at most %d links with clicks; give these a tag of their own",
			maxSummedLinks)
	}
	return ids, nil
}

// addStaged adds the scope's staged clicks within a span to a sum. It records all of the scope's staged clicks in
// stagedSeries, whatever their time.
func (s *snapshot) addStaged(ctx context.Context, sum *rollup.Rollup, span rollup.Span) error {
	filter := s.owners.NewFilter(s.tx, s.scope)
	for batch, err := range s.staged.All(ctx, s.tx) {
		if errors.Is(err, packed.ErrDamaged) {
			s.skippedDamagedBatch = true
			continue
		}
		if err != nil {
			return err
		}
		matches, err := filter.Match(ctx, batch.ClickBatch)
		if err != nil {
			return err
		}
		prepared := s.interner.Prepare(batch.ClickBatch)
		for _, i := range matches {
			click := &batch.Clicks[i]
			id := batch.Links[click.Link].ID
			minute := batch.Minute(click)
			if s.stagedSeries[id] == nil {
				s.stagedSeries[id] = rollup.Series{}
			}
			s.stagedSeries[id].Add(minute, rollup.CountOf(click))
			if span.Has(minute) {
				sum.Add(prepared, click, minute)
			}
		}
	}
	for id, series := range s.stagedSeries {
		sum.AttributeToLink(id, series.Within(span).Clicks)
	}
	return nil
}

// countByLink returns the clicks of each link in each of the spans, which must be in the order of time.
// [snapshot.addStaged] must have been called.
func (s *snapshot) countByLink(ctx context.Context, ids []int64, spans []rollup.Span) (map[int64][]int64, error) {
	counts := map[int64][]int64{}
	for _, id := range ids {
		for _, span := range spans {
			counts[id] = append(counts[id], s.stagedSeries[id].Within(span).Clicks)
		}
	}
	add := func(id int64, series []byte) {
		sums := counts[id]
		// A damaged series adds nothing here. The link's own report says that it is incomplete.
		_ = rollup.ScanSeries(series, func(at rollup.Minute, c rollup.Count) {
			for i, span := range spans {
				if span.Has(at) {
					sums[i] += c.Clicks
				}
			}
		})
	}
	whole := rollup.Span{From: spans[0].From, To: spans[len(spans)-1].To}
	if err := rollupstore.NewLinkSet(s.scope.Workspace, ids).ScanSeries(ctx, s.tx, whole, add); err != nil {
		return nil, err
	}
	return counts, nil
}
