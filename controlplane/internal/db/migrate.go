package db

import (
	"context"
	"database/sql"
	"fmt"
	"time"
)

// Migrate brings the schema up to a version, and finishes a migration that was interrupted. Any
// number of programs may call it at once. It refuses a schema that is newer than this program.
func (d *DB) Migrate(ctx context.Context, version int) error {
	return d.migrate(ctx, migrations()[:version])
}

func (d *DB) migrate(ctx context.Context, wanted []migration) error {
	current, err := d.Version(ctx)
	if err != nil {
		return err
	}
	if current >= len(wanted) {
		return d.refuseNewer(current)
	}
	if d.mysql {
		err = d.migrateMySQL(ctx, wanted)
	} else {
		err = d.migrateSQLite(ctx, wanted)
	}
	if err != nil {
		return fmt.Errorf("migrate the database: %w", err)
	}
	return nil
}

// migrateSQLite uses one transaction, so an interruption leaves the database as it was.
func (d *DB) migrateSQLite(ctx context.Context, wanted []migration) error {
	tx, err := d.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback()
	err = d.applyPending(ctx, tx, wanted, func(version int, m migration) error {
		return applyInTx(ctx, tx, version, m.sqlite)
	})
	if err != nil {
		return err
	}
	return tx.Commit()
}

// A migrationConn is a transaction or a connection that holds the lock on migrations.
type migrationConn interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
	QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row
}

// applyPending calls apply for each wanted migration that the database lacks.
func (d *DB) applyPending(
	ctx context.Context,
	s migrationConn,
	wanted []migration,
	apply func(int, migration) error,
) error {
	if err := createVersionTable(ctx, s); err != nil {
		return fmt.Errorf("create the schema version table: %w", err)
	}
	current, err := readVersion(ctx, s, "")
	if err != nil {
		return err
	}
	if current >= len(wanted) {
		return d.refuseNewer(current)
	}
	started := time.Now()
	for i, m := range wanted[current:] {
		if current > 0 {
			d.log.Info("applying a migration", "name", m.name)
		}
		if err := apply(current+i+1, m); err != nil {
			return fmt.Errorf("%s: %w", m.name, err)
		}
	}
	if current > 0 {
		d.log.Info("applied the migrations", "from", current, "to", len(wanted), "took", time.Since(started))
	}
	return nil
}

// createVersionTable creates the version table and inserts its one row. An interrupted run may have
// left the table without the row.
func createVersionTable(ctx context.Context, s migrationConn) error {
	_, err := s.ExecContext(ctx, `CREATE TABLE IF NOT EXISTS `+versionTable+
		` (id BIGINT NOT NULL PRIMARY KEY, version_id BIGINT NOT NULL, is_applied BOOLEAN NOT NULL)`)
	if err != nil {
		return err
	}
	var rows int
	if err := s.QueryRowContext(ctx, `SELECT COUNT(*) FROM `+versionTable).Scan(&rows); err != nil {
		return err
	}
	if rows > 0 {
		return nil
	}
	_, err = s.ExecContext(ctx, `INSERT INTO `+versionTable+` (id, version_id, is_applied) VALUES (1, 0, TRUE)`)
	return err
}

// applyInTx updates the version before it runs the statement. The update waits for the open write transactions
// of older programs and makes their later ones fail, so the statement sees all that they will ever write.
func applyInTx(ctx context.Context, tx *sql.Tx, version int, statement string) error {
	if err := setVersion(ctx, tx, version); err != nil {
		return err
	}
	if statement == "" {
		return nil
	}
	return execUnlessDone(ctx, tx, statement)
}

func setVersion(ctx context.Context, s migrationConn, version int) error {
	_, err := s.ExecContext(ctx, `UPDATE `+versionTable+` SET version_id = ? WHERE version_id = ?`, version, version-1)
	return err
}

// Empty drops all of Edgelink's tables, and leaves any others. It refuses a newer schema, which may
// have tables that this program does not know.
func (d *DB) Empty(ctx context.Context) error {
	if err := d.CheckVersion(ctx); err != nil {
		return fmt.Errorf("%w, or restore into an empty database", err)
	}
	var tables []string
	for _, m := range migrations() {
		if created := createTable.FindStringSubmatch(m.mysql); created != nil {
			tables = append(tables, created[1])
		}
	}
	for _, table := range append(tables, versionTable) {
		if _, err := d.DB.ExecContext(ctx, `DROP TABLE IF EXISTS `+table); err != nil {
			return fmt.Errorf("drop %s: %w", table, err)
		}
	}
	return nil
}
