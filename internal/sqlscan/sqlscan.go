package sqlscan

import (
	"context"
	"database/sql"
	"encoding/json"
	"time"
)

// A Querier is a pool or a transaction.
type Querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
	QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row
}

// Select runs a query and returns one value for each row. The function columns
// says where in a value the row's columns go.
func Select[T any](
	ctx context.Context,
	q Querier,
	columns func(*T) []any,
	query string,
	args ...any,
) (all []T, _ error) {
	if err := Each(ctx, q, columns, func(v T) error { all = append(all, v); return nil }, query, args...); err != nil {
		return nil, err
	}
	return all, nil
}

// Each is [Select] for more than should be in memory at once. fn must not use q.
func Each[T any](
	ctx context.Context,
	q Querier,
	columns func(*T) []any,
	fn func(T) error,
	query string,
	args ...any,
) error {
	rows, err := q.QueryContext(ctx, query, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	var v T
	for into := columns(&v); rows.Next(); {
		if err := rows.Scan(into...); err != nil {
			return err
		}
		if err := fn(v); err != nil {
			return err
		}
	}
	return rows.Err()
}

// One is the columns function for a query with a single column.
func One[T any](v *T) []any { return []any{v} }

// JSON returns where a column of JSON goes. An empty one is the zero value.
func JSON[T any](v *T) sql.Scanner { return jsonColumn[T]{v} }

type jsonColumn[T any] struct{ v *T }

func (c jsonColumn[T]) Scan(src any) error {
	var text sql.Null[[]byte]
	*c.v = *new(T)
	if err := text.Scan(src); err != nil || len(text.V) == 0 {
		return err
	}
	return json.Unmarshal(text.V, c.v)
}

// Time returns where a column of Unix milliseconds goes. Zero is the zero time.
func Time(t *time.Time) sql.Scanner { return timeColumn{t} }

type timeColumn struct{ t *time.Time }

func (c timeColumn) Scan(src any) error {
	var ms sql.Null[int64]
	err := ms.Scan(src)
	*c.t = time.Time{}
	if ms.V != 0 {
		*c.t = time.UnixMilli(ms.V).UTC()
	}
	return err
}

// Millis is the inverse of [Time].
func Millis(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMilli()
}
