package redact

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/changelog"
	"github.com/edgelink/edgelink/controlplane/internal/jobs"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

// A transaction ends after this many rows or this much time, so that other writers get the lock.
const (
	maxRowsPerTx = 200
	maxTxTime    = 200 * time.Millisecond
)

// An Editor rewrites and deletes any number of rows, in short transactions that hold the change log's lock. So it
// does not race with an audited write of the same rows, or with another erasure.
type Editor struct {
	DB      *db.DB
	Changes *changelog.Log
}

// Rows selects some columns of some rows of a table.
type Rows struct {
	Table string
	// Key lists the columns of the table's primary key.
	Key     []string
	Columns []string
	Where   string
	Args    []any
}

// Rewrite calls edit with the columns of each row, and stores the values that edit has changed. It finds the rows
// without a lock, and reads each again under the lock.
func (ed *Editor) Rewrite(ctx context.Context, rows Rows, edit func(values [][]byte)) error {
	keys, err := rows.selectKeys(ctx, ed.DB)
	if err != nil {
		return fmt.Errorf("search %s: %w", rows.Table, err)
	}
	if len(keys) == 0 {
		return nil
	}
	return Repeat(ctx, func(ctx context.Context) (more bool, _ error) {
		var done int
		err := ed.Changes.WithLock(ctx, func(ctx context.Context, tx *changelog.Tx) error {
			done = 0
			for _, key := range keys[:min(len(keys), maxRowsPerTx)] {
				if done > 0 && time.Since(tx.Now) > maxTxTime {
					break
				}
				if err := ed.rewriteRow(ctx, tx.Tx, rows, key, edit); err != nil {
					return fmt.Errorf("rewrite %s: %w", rows.Table, err)
				}
				done++
			}
			return nil
		})
		keys = keys[done:]
		return len(keys) > 0, err
	})
}

// RewriteObjects is [Editor.Rewrite] for columns of JSON documents, whose objects it edits as [Objects] does.
func (ed *Editor) RewriteObjects(ctx context.Context, rows Rows, edit func(Object)) error {
	return ed.Rewrite(ctx, rows, func(values [][]byte) {
		for i, value := range values {
			values[i] = Objects(value, edit)
		}
	})
}

func (r Rows) selectKeys(ctx context.Context, q sqlscan.Querier) (keys [][]any, _ error) {
	key := make([]any, len(r.Key))
	columns := func(*struct{}) []any { return pointersTo(key) }
	collect := func(struct{}) error {
		keys = append(keys, slices.Clone(key))
		return nil
	}
	query := `SELECT ` + strings.Join(r.Key, ", ") + ` FROM ` + r.Table + ` WHERE ` + r.Where
	err := sqlscan.Each(ctx, q, columns, collect, query, r.Args...)
	return keys, err
}

func (ed *Editor) rewriteRow(ctx context.Context, tx *sql.Tx, r Rows, key []any, edit func([][]byte)) error {
	byKey := ` WHERE ` + strings.Join(r.Key, " = ? AND ") + ` = ?`
	query := `SELECT ` + strings.Join(r.Columns, ", ") + ` FROM ` + r.Table + byKey + ed.DB.ForUpdate()
	before := make([][]byte, len(r.Columns))
	err := tx.QueryRowContext(ctx, query, key...).Scan(pointersTo(before)...)
	if errors.Is(err, sql.ErrNoRows) {
		return nil
	}
	if err != nil {
		return err
	}
	after := slices.Clone(before)
	edit(after)
	for i, column := range r.Columns {
		if bytes.Equal(before[i], after[i]) {
			continue
		}
		args := append([]any{storedForm(after[i])}, key...)
		if _, err := tx.ExecContext(ctx, `UPDATE `+r.Table+` SET `+column+` = ?`+byKey, args...); err != nil {
			return err
		}
	}
	return nil
}

// storedForm returns text as a string, because SQLite stores bytes as a BLOB, which equals no text.
func storedForm(value []byte) any {
	if utf8.Valid(value) && !bytes.Contains(value, []byte{0}) {
		return string(value)
	}
	return value
}

func pointersTo[T any](values []T) []any {
	pointers := make([]any, len(values))
	for i := range values {
		pointers[i] = &values[i]
	}
	return pointers
}

// Delete deletes all the rows of a table that meet a condition.
func (ed *Editor) Delete(ctx context.Context, table, where string, args ...any) error {
	return Repeat(ctx, func(ctx context.Context) (more bool, _ error) {
		err := ed.Changes.WithLock(ctx, func(ctx context.Context, tx *changelog.Tx) (err error) {
			more, err = ed.DB.DeleteSome(ctx, tx.Tx, table, where, args...)
			return err
		})
		return more, err
	})
}

// Repeat calls step until there is no more work. Unlike [jobs.Until], it fails if ctx ends before that.
func Repeat(ctx context.Context, step func(context.Context) (more bool, err error)) error {
	if err := jobs.Until(step)(ctx); err != nil {
		return err
	}
	return ctx.Err()
}

// ErrNotYet means that a step of an erasure waits for something else, and must be taken again.
var ErrNotYet = errors.New("the step cannot be finished yet")
