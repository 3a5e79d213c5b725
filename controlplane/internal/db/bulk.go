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

// Insert adds rows to a table with multi-row INSERT statements. The table is given as "name (column, ...)".
func Insert(ctx context.Context, tx *sql.Tx, table string, rows [][]any) error {
	return insert(ctx, tx, table, rows, "")
}

var newColumn = regexp.MustCompile(`\bnew\.(\w+)`)

// Upsert is [Insert] for rows whose key may exist already. An existing row is updated by the assignments
// in set, where "new.column" is the value that was to be inserted.
func (d *DB) Upsert(ctx context.Context, tx *sql.Tx, table string, rows [][]any, set string) error {
	if d.mysql {
		return insert(ctx, tx, table, rows, " ON DUPLICATE KEY UPDATE "+newColumn.ReplaceAllString(set, "VALUES($1)"))
	}
	return insert(ctx, tx, table, rows, " ON CONFLICT DO UPDATE SET "+newColumn.ReplaceAllString(set, "excluded.$1"))
}

// preparedBytes is the size of the arguments above which a statement is prepared. Preparing costs two round
// trips, but saves the client and the server from escaping the arguments. A statement that runs at least
// three times is prepared too, so that it is parsed once.
const preparedBytes = 256 << 10

func insert(ctx context.Context, tx *sql.Tx, table string, rows [][]any, suffix string) error {
	for len(rows) > 0 {
		// Consecutive statements with the same number of rows share their SQL text.
		n, size := rowsPerStatement(rows)
		run := n
		for next, _ := rowsPerStatement(rows[run:]); next == n; next, _ = rowsPerStatement(rows[run:]) {
			run += n
		}
		row := placeholders(len(rows[0]))
		query := "INSERT INTO " + table + " VALUES " + strings.Repeat(row+",", n-1) + row + suffix
		prepare := size > preparedBytes || run >= 3*n
		if err := execChunks(ctx, tx, query, slices.Chunk(rows[:run], n), prepare); err != nil {
			name, _, _ := strings.Cut(table, " ")
			return fmt.Errorf("insert into %s: %w", name, err)
		}
		rows = rows[run:]
	}
	return nil
}

// rowsPerStatement returns how many of the leading rows fit into one statement, and the size of their text values.
func rowsPerStatement(rows [][]any) (n, size int) {
	for ; n < len(rows) && size < maxStatementBytes && n*len(rows[0]) < maxStatementArgs; n++ {
		size += textBytes(rows[n])
	}
	return n, size
}

// execChunks runs the query once for each chunk of rows.
func execChunks(ctx context.Context, tx *sql.Tx, query string, chunks iter.Seq[[][]any], prepared bool) error {
	send := func(ctx context.Context, args ...any) (sql.Result, error) { return tx.ExecContext(ctx, query, args...) }
	if prepared {
		statement, err := tx.PrepareContext(ctx, query)
		if err != nil {
			return err
		}
		defer statement.Close()
		send = statement.ExecContext
	}
	for rows := range chunks {
		if _, err := send(ctx, slices.Concat(rows...)...); err != nil {
			return err
		}
	}
	return nil
}

// MaxIn is the most values that an IN list should have. MariaDB turns a list of 1,000 into a
// subquery, which may scan the table.
const MaxIn = 500

// In returns the placeholders "(?,?,...)" of an IN list, and their arguments. There must be at least one value.
func In[T any](values []T) (list string, args []any) {
	for _, v := range values {
		args = append(args, v)
	}
	return placeholders(len(values)), args
}

// SelectIn is [sqlscan.Select] for a query that contains "IN %s". It takes any number of values for the
// list, and runs the query for [MaxIn] of them at a time. The other arguments are bound after the list.
func SelectIn[T any, V cmp.Ordered](
	ctx context.Context,
	q sqlscan.Querier,
	columns func(*T) []any,
	query string,
	values []V,
	args ...any,
) (all []T, _ error) {
	distinct := slices.Compact(slices.Sorted(slices.Values(values)))
	for chunk := range slices.Chunk(distinct, MaxIn) {
		list, listArgs := In(chunk)
		found, err := sqlscan.Select(ctx, q, columns, fmt.Sprintf(query, list), append(listArgs, args...)...)
		if err != nil {
			return nil, err
		}
		all = append(all, found...)
	}
	return all, nil
}

func placeholders(n int) string { return "(" + strings.Repeat("?,", n-1) + "?)" }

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

// Digest returns a positive 63-bit hash of a text, for indexing a value that is too long to be a key.
func Digest[T ~string | ~[]byte](text T) int64 {
	sum := sha256.Sum256([]byte(text))
	return int64(binary.BigEndian.Uint64(sum[:])>>1 | 1)
}
