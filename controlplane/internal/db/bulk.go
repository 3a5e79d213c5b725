package db

import (
	"cmp"
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/binary"
	"fmt"
	"iter"
	"regexp"
	"slices"
	"strings"

	"github.com/edgelink/edgelink/internal/sqlscan"
)

// One statement stays far below MariaDB's 16 MiB packet, even with every byte
// escaped, and below the number of variables that SQLite binds quickly.
const (
	maxStatementBytes = 2 << 20
	maxStatementArgs  = 1000
)

// Insert adds rows to a table, given as "name (column, ...)", in few statements.
func Insert(ctx context.Context, tx *sql.Tx, table string, rows [][]any) error {
	return insert(ctx, tx, table, rows, "")
}

var newColumn = regexp.MustCompile(`\bnew\.(\w+)`)

// Upsert is [Insert] for rows whose key may be there already. Those are changed by
// the assignments in set, where "new.column" is the value that was to be inserted.
func (d *DB) Upsert(ctx context.Context, tx *sql.Tx, table string, rows [][]any, set string) error {
	if d.mysql {
		return insert(ctx, tx, table, rows, " ON DUPLICATE KEY UPDATE "+newColumn.ReplaceAllString(set, "VALUES($1)"))
	}
	return insert(ctx, tx, table, rows, " ON CONFLICT DO UPDATE SET "+newColumn.ReplaceAllString(set, "excluded.$1"))
}

// preparedBytes is the text past which a statement is prepared. That costs two
// round trips, and spares both sides escaping it. One that is sent often is prepared
// too, to be parsed once.
const preparedBytes = 256 << 10

func insert(ctx context.Context, tx *sql.Tx, table string, rows [][]any, suffix string) error {
	for len(rows) > 0 {
		// Each run is statements of one length.
		n, size := fitting(rows)
		run := n
		for next, _ := fitting(rows[run:]); next == n; next, _ = fitting(rows[run:]) {
			run += n
		}
		row := marks(len(rows[0]))
		query := "INSERT INTO " + table + " VALUES " + strings.Repeat(row+",", n-1) + row + suffix
		if err := exec(ctx, tx, query, slices.Chunk(rows[:run], n), size > preparedBytes || run >= 3*n); err != nil {
			name, _, _ := strings.Cut(table, " ")
			return fmt.Errorf("insert into %s: %w", name, err)
		}
		rows = rows[run:]
	}
	return nil
}

// fitting returns how many of the rows go into one statement, and their text's size.
func fitting(rows [][]any) (n, size int) {
	for ; n < len(rows) && size < maxStatementBytes && n*len(rows[0]) < maxStatementArgs; n++ {
		size += textBytes(rows[n])
	}
	return n, size
}

func exec(ctx context.Context, tx *sql.Tx, query string, each iter.Seq[[][]any], prepared bool) error {
	send := func(ctx context.Context, args ...any) (sql.Result, error) { return tx.ExecContext(ctx, query, args...) }
	if prepared {
		statement, err := tx.PrepareContext(ctx, query)
		if err != nil {
			return err
		}
		defer statement.Close()
		send = statement.ExecContext
	}
	for rows := range each {
		if _, err := send(ctx, slices.Concat(rows...)...); err != nil {
			return err
		}
	}
	return nil
}

// MaxIn is the longest list to give to IN. MariaDB turns one of 1,000 into a
// subquery, which may scan the table.
const MaxIn = 500

// In returns what follows IN for a list that is not empty, and its arguments.
func In[T any](values []T) (list string, args []any) {
	for _, v := range values {
		args = append(args, v)
	}
	return marks(len(values)), args
}

// SelectIn is [sqlscan.Select] for a query with "IN %s", and any number of values for
// it. The other arguments come after the list.
func SelectIn[T any, V cmp.Ordered](
	ctx context.Context,
	q sqlscan.Querier,
	columns func(*T) []any,
	query string,
	values []V,
	args ...any,
) (all []T, _ error) {
	for some := range slices.Chunk(slices.Compact(slices.Sorted(slices.Values(values))), MaxIn) {
		list, first := In(some)
		found, err := sqlscan.Select(ctx, q, columns, fmt.Sprintf(query, list), append(first, args...)...)
		if err != nil {
			return nil, err
		}
		all = append(all, found...)
	}
	return all, nil
}

func marks(n int) string { return "(" + strings.Repeat("?,", n-1) + "?)" }

func textBytes(row []any) (n int) {
	for _, v := range row {
		switch v := v.(type) {
		case string:
			n += len(v)
		case []byte:
			n += len(v)
		}
	}
	return n
}

// Digest returns a number above zero to index something by that is too long for a key.
func Digest[T ~string | ~[]byte](text T) int64 {
	sum := sha256.Sum256([]byte(text))
	return int64(binary.BigEndian.Uint64(sum[:])>>1 | 1)
}
