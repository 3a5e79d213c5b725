package db

import (
	"context"
	"database/sql"
	"fmt"
	"strings"
)

// One statement stays far below MariaDB's 16 MiB packet, even with every byte
// escaped, and below the number of variables that SQLite binds quickly.
const (
	maxStatementBytes = 2 << 20
	maxStatementArgs  = 2000
)

// Insert adds rows to a table, given as "name (column, ...)", in few statements.
func Insert(ctx context.Context, tx *sql.Tx, table string, rows [][]any) error {
	for len(rows) > 0 {
		var args []any
		n := 0
		for size := 0; n < len(rows) && size < maxStatementBytes && len(args) < maxStatementArgs; n++ {
			args = append(args, rows[n]...)
			size += textBytes(rows[n])
		}
		row := marks(len(rows[0]))
		if _, err := tx.ExecContext(ctx, "INSERT INTO "+table+" VALUES "+strings.Repeat(row+",", n-1)+row, args...); err != nil {
			name, _, _ := strings.Cut(table, " ")
			return fmt.Errorf("insert into %s: %w", name, err)
		}
		rows = rows[n:]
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

func marks(n int) string { return "(" + strings.Repeat("?,", n-1) + "?)" }

func textBytes(row []any) (n int) {
	for _, v := range row {
		if s, ok := v.(string); ok {
			n += len(s)
		}
	}
	return n
}
