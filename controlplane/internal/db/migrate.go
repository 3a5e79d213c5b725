package db

import (
	"context"
	"database/sql"
	_ "embed"
	"regexp"
	"strings"
	"time"

	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/lock"
)

//go:embed schema.sql
var schema string

// SQLite would take VARBINARY for a number and turn the code "007" into 7. Its
// TEXT is compared byte for byte.
var varbinary = regexp.MustCompile(`VARBINARY\(\d+\)`)

func (d *DB) migrate(ctx context.Context) error {
	text, dialect := schema, goose.DialectMySQL
	options := []goose.ProviderOption{goose.WithDisableGlobalRegistry(true)}
	if d.mysql {
		locker, err := lock.NewMySQLTableLocker(lock.WithTableLockTimeout(time.Second, 300))
		if err != nil {
			return err
		}
		options = append(options, goose.WithLocker(locker))
	} else {
		text = strings.ReplaceAll(varbinary.ReplaceAllString(schema, "TEXT"), " CHARSET utf8mb4", "")
		dialect = goose.DialectSQLite3
	}

	for i, statement := range strings.Split(strings.TrimSuffix(text, ";\n"), ";\n") {
		up := &goose.GoFunc{RunTx: func(ctx context.Context, tx *sql.Tx) error {
			_, err := tx.ExecContext(ctx, statement)
			return err
		}}
		options = append(options, goose.WithGoMigrations(goose.NewGoMigration(int64(i+1), up, nil)))
	}
	provider, err := goose.NewProvider(dialect, d.DB, nil, options...)
	if err != nil {
		return err
	}
	_, err = provider.Up(ctx)
	return err
}
