package db

import (
	"context"
	"database/sql"
	_ "embed"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/lock"
)

//go:embed schema.sql
var schema string

var (
	// SQLite would take VARBINARY for a number and turn the code "007" into 7. Its
	// TEXT is compared byte for byte.
	varbinary   = regexp.MustCompile(`VARBINARY\(\d+\)`)
	createTable = regexp.MustCompile(`(?m)^CREATE TABLE (\w+)`)
)

func statements() []string { return strings.Split(strings.TrimSuffix(schema, ";\n"), ";\n") }

// NewestVersion returns that of the schema that this program works with.
func NewestVersion() int { return len(statements()) }

// Tables returns the names of those that a version of the schema has.
func Tables(version int) (names []string) {
	for _, statement := range statements()[:version] {
		if m := createTable.FindStringSubmatch(statement); m != nil {
			names = append(names, m[1])
		}
	}
	return names
}

// Version returns that of the database's schema, which is zero for an empty one.
func (d *DB) Version(ctx context.Context) (version int, _ error) {
	err := d.QueryRowContext(ctx, `SELECT COALESCE(MAX(version_id), 0) FROM `+goose.DefaultTablename).Scan(&version)
	if err != nil && !isMySQL(err, errNoTable) && !strings.Contains(err.Error(), "no such table") {
		return 0, fmt.Errorf("read the version of the schema: %w", err)
	}
	return version, nil
}

// Empty drops all of our tables, and leaves any others.
func (d *DB) Empty(ctx context.Context) error {
	for _, table := range append(Tables(NewestVersion()), goose.DefaultTablename) {
		if _, err := d.ExecContext(ctx, `DROP TABLE IF EXISTS `+table); err != nil {
			return fmt.Errorf("drop %s: %w", table, err)
		}
	}
	return nil
}

// Migrate brings the schema up to a version.
func (d *DB) Migrate(ctx context.Context, version int) error {
	dialect, options := goose.DialectSQLite3, []goose.ProviderOption{goose.WithDisableGlobalRegistry(true)}
	if d.mysql {
		locker, err := lock.NewMySQLTableLocker(lock.WithTableLockTimeout(time.Second, 300))
		if err != nil {
			return err
		}
		dialect, options = goose.DialectMySQL, append(options, goose.WithLocker(locker))
	}
	for i, statement := range statements() {
		if !d.mysql {
			statement = strings.ReplaceAll(varbinary.ReplaceAllString(statement, "TEXT"), " CHARSET utf8mb4", "")
		}
		up := &goose.GoFunc{RunTx: func(ctx context.Context, tx *sql.Tx) error {
			_, err := tx.ExecContext(ctx, statement)
			return err
		}}
		options = append(options, goose.WithGoMigrations(goose.NewGoMigration(int64(i+1), up, nil)))
	}
	provider, err := goose.NewProvider(dialect, d.DB, nil, options...)
	if err == nil {
		_, err = provider.UpTo(ctx, int64(version))
	}
	if err != nil {
		return fmt.Errorf("migrate the database: %w", err)
	}
	return nil
}
