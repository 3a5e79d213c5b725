package db

import (
	"context"
	"database/sql"
	"fmt"
	"net/http"
	"strings"

	"github.com/edgelink/edgelink/internal/problem"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

// versionTable holds the schema's version. It keeps the name and the columns that the first release
// gave it, so that the first release can tell that a database is too new for it.
const versionTable = "goose_db_version"

const selectVersion = `SELECT COALESCE(MAX(version_id), 0) FROM ` + versionTable

// CodeNewerSchema is the code of the problem with which a program refuses a database that a later
// release has migrated.
const CodeNewerSchema = "schema_too_new"

// Version returns the version of the database's schema, which is zero for an empty database.
func (d *DB) Version(ctx context.Context) (int, error) { return readVersion(ctx, d.DB, "") }

func readVersion(ctx context.Context, q sqlscan.Querier, lock string) (int, error) {
	var version int
	err := q.QueryRowContext(ctx, selectVersion+lock).Scan(&version)
	if err != nil && !isMySQLError(err, errNoTable) && !strings.Contains(err.Error(), "no such table") {
		return 0, fmt.Errorf("read the version of the schema: %w", err)
	}
	return version, nil
}

// CheckVersion returns an error if the database does not answer, or if its schema is newer than
// this program.
func (d *DB) CheckVersion(ctx context.Context) error {
	version, err := d.Version(ctx)
	if err != nil {
		return err
	}
	return d.refuseNewer(version)
}

// lockVersion is [DB.CheckVersion] for a transaction that writes. Its shared lock makes a migration
// wait for the transaction, so no write of this program commits after the version has moved.
func (d *DB) lockVersion(ctx context.Context, tx *sql.Tx) error {
	version, err := readVersion(ctx, tx, d.shareLock)
	if err != nil {
		return err
	}
	return d.refuseNewer(version)
}

// refuseNewer returns an error if the version is newer than this program, or if any earlier call's version was.
func (d *DB) refuseNewer(version int) error {
	if version > NewestVersion() {
		d.supersede(problem.New(http.StatusServiceUnavailable, CodeNewerSchema,
			"a later release has migrated the database to version %d, and this program knows only versions up to %d; "+
				"run the later release", version, NewestVersion()))
	}
	return context.Cause(d.superseded)
}

// Superseded returns a context that ends when this program first sees a schema that is newer than
// it. The context's cause is the error that every write gets from then on.
func (d *DB) Superseded() context.Context { return d.superseded }
