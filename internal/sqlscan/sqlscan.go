// Package sqlscan runs SQL queries and scans their rows into Go values. It also converts the two kinds of column
// that database/sql does not know: JSON text, and times in Unix milliseconds.
package sqlscan

import (
	"context"
	"database/sql"
	"encoding/json"
	"time"
)

// A Querier is a connection pool or a transaction.
type Querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
	QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row
}

// Select runs a query and returns one value for each row. The function columns returns the scan
// destinations within a value, in the order of the query's columns.
func Select[T any](ctx context.Context, q Querier, columns func(*T) []any, query string, args ...any) ([]T, error) {
	var all []T
	collect := func(v T) error {
		all = append(all, v)
		return nil
	}
	if err := Each(ctx, q, columns, collect, query, args...); err != nil {
		return nil, err
	}
	return all, nil
}

// Each is like [Select], but streams the rows to fn, and stops at fn's first error. fn must not use q,
// because the query still occupies its connection.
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
	into := columns(&v)
	for rows.Next() {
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

// JSON returns a scan destination that decodes a JSON column into v. An empty or NULL column gives the zero value.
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

// Time returns a scan destination for a column of Unix milliseconds. Zero or NULL gives the zero time.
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
