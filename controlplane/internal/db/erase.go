package db

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
)

// maxDeletedRows is how many rows one call of [DB.DeleteSome] deletes.
const maxDeletedRows = 500

// DeleteSome deletes a bounded number of the rows that meet a condition, and reports whether more may remain.
func (d *DB) DeleteSome(ctx context.Context, tx *sql.Tx, table, where string, args ...any) (more bool, _ error) {
	statement := `DELETE FROM %[1]s WHERE rowid IN (SELECT rowid FROM %[1]s WHERE %[2]s LIMIT %[3]d)`
	if d.mysql {
		statement = `DELETE FROM %s WHERE %s LIMIT %d`
	}
	result, err := tx.ExecContext(ctx, fmt.Sprintf(statement, table, where, maxDeletedRows), args...)
	if err != nil {
		return false, fmt.Errorf("delete from %s: %w", table, err)
	}
	deleted, err := result.RowsAffected()
	return deleted == maxDeletedRows, err
}

// Compact removes what deleted and replaced rows have left in SQLite's free space and write-ahead log. It rewrites the
// whole file, and other writers wait meanwhile. It does nothing on MySQL, whose files only its operator can reach.
func (d *DB) Compact(ctx context.Context) error {
	if d.mysql {
		return nil
	}
	if _, err := d.DB.ExecContext(ctx, `VACUUM`); err != nil {
		return fmt.Errorf("rewrite the database's file: %w", err)
	}
	var busy bool
	var logged, moved int
	if err := d.QueryRowContext(ctx, `PRAGMA wal_checkpoint(TRUNCATE)`).Scan(&busy, &logged, &moved); err != nil {
		return fmt.Errorf("empty the write-ahead log: %w", err)
	}
	if busy {
		return errors.New("a long read keeps the write-ahead log from being emptied")
	}
	return nil
}
