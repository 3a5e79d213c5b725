package db

import (
	"context"
	"database/sql"
	"fmt"
	"regexp"
	"time"

	"github.com/edgelink/edgelink/internal/backend"
)

// lockRetryPause is how long other queries have a table to themselves after a migration has failed
// to lock it.
const lockRetryPause = time.Second

// migrateMySQL works on one connection of its own, which has no read timeout and holds the lock on
// migrations. If this process dies, the server frees the lock as soon as the statement under way ends.
func (d *DB) migrateMySQL(ctx context.Context, wanted []migration) error {
	source := d.source
	source.ReadTimeout = backend.NoTimeout
	pool, err := source.Open(1, d.log)
	if err != nil {
		return err
	}
	defer pool.Close()
	conn, err := pool.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	// While DDL waits for a table's lock, the edges' reads of that table queue behind it. So the DDL waits
	// only briefly, and is retried. Only MariaDB runs the /*M! */ comment: its statement timeout covers DDL too.
	_, err = conn.ExecContext(ctx, `SET SESSION lock_wait_timeout = 1 /*M! , max_statement_time = 0 */`)
	if err != nil {
		return err
	}
	if err := d.lockMigrations(ctx, conn); err != nil {
		return fmt.Errorf("take the lock on migrations: %w", err)
	}
	return d.applyPending(ctx, conn, wanted, func(version int, m migration) error {
		for {
			err := applyMySQL(ctx, conn, version, m.mysql)
			if !isMySQLError(err, errLockWait, errDeadlock) {
				return err
			}
			d.log.Warn("a migration is waiting for a long transaction to end, such as a backup", "name", m.name)
			select {
			case <-ctx.Done():
				return ctx.Err()
			case <-time.After(lockRetryPause):
			}
		}
	})
}

// lockMigrations waits for as long as another connection migrates this database.
func (d *DB) lockMigrations(ctx context.Context, conn *sql.Conn) error {
	const lock = `SELECT GET_LOCK(LEFT(CONCAT('edgelink migrate ', DATABASE()), 64), ?)`
	for seconds := 1; ; seconds = 30 {
		var locked sql.NullBool
		if err := conn.QueryRowContext(ctx, lock, seconds).Scan(&locked); err != nil {
			return err
		}
		if locked.Bool {
			return nil
		}
		d.log.Info("waiting for another process to finish migrating the database")
	}
}

var dataStatement = regexp.MustCompile(`^(?i:INSERT|UPDATE|DELETE|REPLACE|WITH)\b`)

// applyMySQL commits a data migration together with its version. MySQL commits DDL implicitly, so after
// an interruption a DDL statement runs a second time, and finds its work done.
func applyMySQL(ctx context.Context, conn *sql.Conn, version int, statement string) error {
	if statement == "" || dataStatement.MatchString(statement) {
		tx, err := conn.BeginTx(ctx, nil)
		if err != nil {
			return err
		}
		defer tx.Rollback()
		if err := applyInTx(ctx, tx, version, statement); err != nil {
			return err
		}
		return tx.Commit()
	}
	if err := execUnlessDone(ctx, conn, statement); err != nil {
		return err
	}
	return setVersion(ctx, conn, version)
}
