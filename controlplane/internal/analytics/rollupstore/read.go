package rollupstore

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/edgelink/edgelink/controlplane/internal/analytics/clicks"
	"github.com/edgelink/edgelink/controlplane/internal/analytics/rollup"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

// A Row is a stored rollup.
type Row struct {
	scope scopeKey
	rollup.Period
	rollup.Stored
}

func (r Row) key() rowKey { return rowKey{scope: r.scope, period: r.Period} }

// scanRows calls fn for each rollup that the clauses select. The clauses follow the name of the table.
func scanRows(ctx context.Context, q sqlscan.Querier, fn func(Row) error, clauses string, args ...any) error {
	fields := func(r *Row) []any {
		return []any{
			&r.scope.name, &r.scope.workspace,
			(*int64)(&r.From), (*int64)(&r.To), (*int)(&r.Grain),
			&r.Series, &r.Details,
		}
	}
	query := `SELECT shelf, workspace_id, starts, ends, grain, series, details FROM tallies ` + clauses
	if err := sqlscan.Each(ctx, q, fields, fn, query, args...); err != nil {
		return fmt.Errorf("read rollups: %w", err)
	}
	return nil
}

// overlapping returns the condition for the rollups that overlap a span. No rollup is longer than a month, which
// gives the scan of the primary key a lower bound.
func overlapping(span rollup.Span) (condition string, args []any) {
	const longest rollup.Minute = 32 * 24 * 60
	return ` AND starts > ? AND starts < ? AND ends > ?`, []any{span.From - longest, span.To, span.From}
}

// ScanScope calls fn for each rollup of a scope that overlaps a span.
func ScanScope(ctx context.Context, q sqlscan.Querier, scope clicks.Scope, span rollup.Span, fn func(Row) error) error {
	inSpan, spanArgs := overlapping(span)
	args := append([]any{keyOf(scope).name}, spanArgs...)
	return scanRows(ctx, q, fn, `WHERE shelf = ?`+inSpan, args...)
}

// A LinkSet is some links of one workspace, whose own rollups are read together.
type LinkSet struct{ byKeyName map[string]int64 }

// NewLinkSet returns the set of the given links.
func NewLinkSet(workspace int64, ids []int64) *LinkSet {
	return &LinkSet{byKeyName: linksByKeyName(workspace, ids)}
}

// Scan calls fn for each rollup of the links that overlaps a span.
func (s *LinkSet) Scan(ctx context.Context, q sqlscan.Querier, span rollup.Span, fn func(id int64, r Row) error) error {
	inSpan, spanArgs := overlapping(span)
	withLinkID := func(r Row) error { return fn(s.byKeyName[r.scope.name], r) }
	for names := range slices.Chunk(slices.Sorted(maps.Keys(s.byKeyName)), db.MaxIn) {
		list, args := db.In(names)
		args = append(args, spanArgs...)
		if err := scanRows(ctx, q, withLinkID, `WHERE shelf IN `+list+inSpan, args...); err != nil {
			return err
		}
	}
	return nil
}

// ScanSeries is like [LinkSet.Scan], but reads only the encoded series, which is much smaller than the details.
// It makes a single query, so it is for small sets.
func (s *LinkSet) ScanSeries(
	ctx context.Context,
	q sqlscan.Querier,
	span rollup.Span,
	fn func(id int64, series []byte),
) error {
	list, args := db.In(slices.Collect(maps.Keys(s.byKeyName)))
	inSpan, spanArgs := overlapping(span)
	args = append(args, spanArgs...)
	fields := func(r *Row) []any { return []any{&r.scope.name, &r.Series} }
	rows, err := sqlscan.Select(
		ctx,
		q,
		fields,
		`SELECT shelf, series FROM tallies WHERE shelf IN `+list+inSpan,
		args...)
	if err != nil {
		return fmt.Errorf("read series: %w", err)
	}
	for _, r := range rows {
		fn(s.byKeyName[r.scope.name], r.Series)
	}
	return nil
}
