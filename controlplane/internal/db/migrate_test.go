package db

import (
	"context"
	"crypto/rand"
	"database/sql"
	"fmt"
	"log"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	_ "modernc.org/sqlite"

	"github.com/edgelink/edgelink/internal/backend"
	"github.com/edgelink/edgelink/internal/problem"
	"github.com/edgelink/edgelink/internal/sqlscan"
	"github.com/edgelink/edgelink/internal/testbed"
)

var server *testbed.MySQL

func TestMain(m *testing.M) {
	if err := runWithServer(m); err != nil {
		log.Fatal(err)
	}
}

func runWithServer(m *testing.M) error {
	dir, err := os.MkdirTemp("", "edgelink-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	bed, err := testbed.Open(dir, "")
	if err != nil {
		return err
	}
	defer bed.Close()
	if server, err = bed.StartMySQL(context.Background()); err != nil {
		return err
	}
	m.Run()
	return nil
}

func newMySQL(t *testing.T) backend.DatabaseConfig {
	name := "test_" + rand.Text()
	execAll(t, connect(t, backend.DatabaseConfig{MySQL: server.DSN("edgelink")}), "CREATE DATABASE "+name)
	return backend.DatabaseConfig{MySQL: server.DSN(name)}
}

func newSQLite(t *testing.T) backend.DatabaseConfig {
	return backend.DatabaseConfig{SQLite: filepath.Join(t.TempDir(), "edgelink.db")}
}

func onEachDatabase(t *testing.T, test func(*testing.T, backend.DatabaseConfig)) {
	t.Parallel()
	sources := map[string]func(*testing.T) backend.DatabaseConfig{"sqlite": newSQLite, "mysql": newMySQL}
	for name, source := range sources {
		t.Run(name, func(t *testing.T) { test(t, source(t)) })
	}
}

func connect(t *testing.T, source backend.DatabaseConfig) *DB {
	d, err := Connect(t.Context(), source, 4, slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	t.Cleanup(func() { _ = d.Close() })
	return d
}

// execAll runs statements as another program would, without the check of the version.
func execAll(t *testing.T, d *DB, statements ...string) {
	t.Helper()
	for _, statement := range statements {
		_, err := d.DB.ExecContext(t.Context(), statement)
		require.NoError(t, err, statement)
	}
}

func number(t *testing.T, d *DB, query string, args ...any) (n int) {
	t.Helper()
	require.NoError(t, d.QueryRowContext(t.Context(), query, args...).Scan(&n))
	return n
}

// awaitStatement returns when a statement that begins with some text runs on this database.
func awaitStatement(t *testing.T, d *DB, start string) {
	t.Helper()
	const running = `SELECT COUNT(*) FROM information_schema.processlist WHERE db = DATABASE() AND info LIKE ?`
	deadline := time.Now().Add(time.Minute)
	for number(t, d, running, start+"%") == 0 {
		time.Sleep(5 * time.Millisecond)
		require.True(t, time.Now().Before(deadline), "no %s is running", start)
	}
}

// numbered makes a schema of statements that are the same in both dialects.
func numbered(statements ...string) (all []migration) {
	for i, statement := range statements {
		all = append(all, migration{fmt.Sprint("test ", i+1), statement, statement})
	}
	return all
}

func inBackground(fn func() error) <-chan error {
	done := make(chan error, 1)
	go func() { done <- fn() }()
	return done
}

const createThings = `CREATE TABLE things (id INT NOT NULL PRIMARY KEY, n INT NOT NULL)`

// describe lists the columns and the indexes of a MySQL database.
func describe(t *testing.T, d *DB) []string {
	lines, err := sqlscan.Select(t.Context(), d, func(line *string) []any { return []any{line} }, `
		SELECT CONCAT_WS(' ', table_name, column_name, column_type) FROM information_schema.columns
		WHERE table_schema = DATABASE()
		UNION ALL SELECT CONCAT_WS(' ', table_name, index_name, seq_in_index, column_name)
		FROM information_schema.statistics WHERE table_schema = DATABASE()`)
	require.NoError(t, err)
	slices.Sort(lines)
	return lines
}

func TestEveryMigrationIsFinishedAfterAKillBeforeItsVersion(t *testing.T) {
	t.Parallel()
	whole := connect(t, newMySQL(t))
	interrupted := connect(t, newMySQL(t))
	require.NoError(t, whole.Migrate(t.Context(), NewestVersion()))

	// The first kill comes between the version table and its row.
	require.NoError(t, createVersionTable(t.Context(), interrupted.DB))
	execAll(t, interrupted, `DELETE FROM `+versionTable)
	for i, m := range migrations() {
		if m.mysql != "" && !dataStatement.MatchString(m.mysql) {
			execAll(t, interrupted, m.mysql)
		}
		require.NoError(t, interrupted.Migrate(t.Context(), i+1))
	}
	assert.Equal(t, NewestVersion(), number(t, interrupted, selectVersion))
	assert.Equal(t, describe(t, whole), describe(t, interrupted))
}

func TestAMigrationThatTheFirstReleaseWasKilledInIsFinished(t *testing.T) {
	t.Parallel()
	d := connect(t, newMySQL(t))
	execAll(t, d,
		`CREATE TABLE goose_db_version (id BIGINT UNSIGNED NOT NULL AUTO_INCREMENT PRIMARY KEY,
			version_id BIGINT NOT NULL, is_applied BOOLEAN NOT NULL, tstamp DATETIME NULL DEFAULT CURRENT_TIMESTAMP)`,
		`INSERT INTO goose_db_version (version_id, is_applied) VALUES (0, TRUE), (1, TRUE)`,
		`CREATE TABLE goose_lock (lock_id BIGINT NOT NULL PRIMARY KEY, locked BOOLEAN NOT NULL,
			lease_expires_at DATETIME(6))`,
		`INSERT INTO goose_lock VALUES (4097083626, TRUE, NOW() + INTERVAL 1 DAY)`,
		migrations()[0].mysql, migrations()[1].mysql)
	require.NoError(t, d.Migrate(t.Context(), NewestVersion()))
	assert.Equal(t, NewestVersion(), number(t, d, selectVersion))
	assert.Equal(t, 1, number(t, d, `SELECT COUNT(*) FROM `+versionTable+` WHERE version_id > 0`))
}

func TestEachKindOfDDLIsFinishedAfterAKill(t *testing.T) {
	t.Parallel()
	d := connect(t, newMySQL(t))
	schema := numbered(createThings, `ALTER TABLE things ADD COLUMN m INT NOT NULL DEFAULT 0`,
		`CREATE INDEX by_m ON things (m)`,
		`ALTER TABLE things MODIFY m BIGINT NOT NULL`, `DROP INDEX by_m ON things`,
		`ALTER TABLE things DROP COLUMN m`, `DROP TABLE things`)
	for i, m := range schema {
		execAll(t, d, m.mysql)
		require.NoError(t, d.migrate(t.Context(), schema[:i+1]))
	}
	assert.Equal(t, len(schema), number(t, d, selectVersion))
}

func TestAnExistingTableIsTakenOverOnlyIfItIsAsNew(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, source backend.DatabaseConfig) {
		d := connect(t, source)
		const createIndex = `CREATE INDEX by_n ON things (n)`
		schema := numbered(createThings, createIndex)
		for _, existing := range [][]string{
			{`CREATE TABLE things (id INT NOT NULL PRIMARY KEY, other INT NOT NULL)`},
			{createThings, `INSERT INTO things VALUES (1, 1)`},
		} {
			execAll(t, d, existing...)
			require.ErrorContains(t, d.migrate(t.Context(), schema), "the table things exists already, with rows")
			execAll(t, d, `DROP TABLE things`)
		}
		execAll(t, d, createThings, createIndex)
		require.NoError(t, d.migrate(t.Context(), schema))
	})
}

func TestAChangeOfRowsIsMadeOnceByAnyNumberOfPrograms(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, source backend.DatabaseConfig) {
		d := connect(t, source)
		schema := numbered(createThings, `INSERT INTO things VALUES (1, 0)`, `UPDATE things SET n = n + 1`)
		failing := slices.Concat(schema, numbered(`UPDATE things SET missing = 1`))
		require.ErrorContains(t, d.migrate(t.Context(), failing), "missing")
		schema = slices.Concat(schema, numbered(`UPDATE things SET n = n + 10`))
		var programs sync.WaitGroup
		for range 4 {
			other := connect(t, source)
			programs.Go(func() { assert.NoError(t, other.migrate(t.Context(), schema)) })
		}
		programs.Wait()
		assert.Equal(t, 11, number(t, d, `SELECT n FROM things`))
	})
}

// The server goes on with a statement whose client is gone, so the next start must wait for it.
func TestAStartWaitsForTheStatementOfAKilledProgram(t *testing.T) {
	t.Parallel()
	source := newMySQL(t)
	d := connect(t, source)
	schema := numbered(createThings, `INSERT INTO things SELECT 1, SLEEP(1)`)
	ctx, kill := context.WithCancel(t.Context())
	killed := inBackground(func() error { return connect(t, source).migrate(ctx, schema) })
	awaitStatement(t, d, "INSERT INTO things")
	kill()
	require.Error(t, <-killed)
	require.NoError(t, d.migrate(t.Context(), schema))
	assert.Equal(t, 1, number(t, d, `SELECT COUNT(*) FROM things`))
}

func TestAMigrationOutlastsThePoolsReadTimeout(t *testing.T) {
	t.Parallel()
	source := newMySQL(t)
	source.ReadTimeout = 3 * time.Second
	d := connect(t, source)
	require.Error(t, d.QueryRowContext(t.Context(), `SELECT SLEEP(4)`).Scan(new(int)), "the pool has the timeout")
	schema := numbered(createThings, `INSERT INTO things SELECT 1, SLEEP(4)`)
	other := connect(t, source)
	waiting := inBackground(func() error { return other.migrate(t.Context(), schema) })
	require.NoError(t, d.migrate(t.Context(), schema))
	require.NoError(t, <-waiting)
}

func TestDDLThatWaitsForALongReaderLetsOtherReadersThrough(t *testing.T) {
	t.Parallel()
	d := connect(t, newMySQL(t))
	schema := numbered(createThings, `ALTER TABLE things ADD COLUMN m INT NOT NULL DEFAULT 0`)
	require.NoError(t, d.migrate(t.Context(), schema[:1]))
	var migrated <-chan error
	require.NoError(t, d.Snapshot(t.Context(), func(backup *sql.Tx) error {
		require.NoError(t, backup.QueryRowContext(t.Context(), `SELECT COUNT(*) FROM things`).Scan(new(int)))
		migrated = inBackground(func() error { return d.migrate(t.Context(), schema) })
		awaitStatement(t, d, "ALTER TABLE")
		assert.Zero(t, number(t, d, `SELECT COUNT(*) FROM things`))
		assert.Equal(t, 1, number(t, d, selectVersion), "the reader got through before the migration")
		return nil
	}))
	require.NoError(t, <-migrated)
	assert.Zero(t, number(t, d, `SELECT COUNT(m) FROM things`))
}

// laterRelease returns this program's migrations and one more.
func laterRelease() []migration {
	return slices.Concat(migrations(), numbered(`UPDATE bookmarks SET body = 'migrated'`))
}

func TestANewerSchemaRefusesEveryWrite(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, source backend.DatabaseConfig) {
		running := connect(t, source)
		require.NoError(t, running.Migrate(t.Context(), NewestVersion()))
		require.NoError(t, running.CheckVersion(t.Context()))
		require.NoError(t, connect(t, source).migrate(t.Context(), laterRelease()))

		const insert = `INSERT INTO bookmarks (name, body) VALUES ('a', '')`
		write := func(ctx context.Context, tx *sql.Tx) error {
			_, err := tx.ExecContext(ctx, insert)
			return err
		}
		for name, try := range map[string]func(*DB) error{
			"Tx": func(d *DB) error { return d.Tx(t.Context(), write) },
			"InsertIgnore": func(d *DB) error {
				_, err := d.InsertIgnore(t.Context(), insert)
				return err
			},
			"ExecContext": func(d *DB) error {
				_, err := d.ExecContext(t.Context(), insert)
				return err
			},
			"Migrate":      func(d *DB) error { return d.Migrate(t.Context(), NewestVersion()) },
			"Empty":        func(d *DB) error { return d.Empty(t.Context()) },
			"CheckVersion": func(d *DB) error { return d.CheckVersion(t.Context()) },
		} {
			d := connect(t, source)
			err := try(d)
			assert.Equal(t, CodeNewerSchema, problem.Code(err), name)
			require.ErrorContains(t, err, fmt.Sprint("to version ", NewestVersion()+1), name)
			require.Error(t, d.Superseded().Err(), name)
		}
		assert.Equal(t, CodeNewerSchema, problem.Code(running.Tx(t.Context(), write)))
		assert.Zero(t, number(t, running, `SELECT COUNT(*) FROM bookmarks`))
	})
}

func TestAMigrationWaitsForTheWritesThatAreUnderWay(t *testing.T) {
	t.Parallel()
	d := connect(t, newMySQL(t))
	require.NoError(t, d.Migrate(t.Context(), NewestVersion()))
	var migrated <-chan error
	require.NoError(t, d.LongTx(t.Context(), func(ctx context.Context, tx *sql.Tx) error {
		migrated = inBackground(func() error { return d.migrate(t.Context(), laterRelease()) })
		awaitStatement(t, d, "UPDATE "+versionTable)
		_, err := tx.ExecContext(ctx, `INSERT INTO bookmarks (name, body) VALUES ('a', 'in the old shape')`)
		return err
	}))
	require.NoError(t, <-migrated)
	assert.Equal(t, 1, number(t, d, `SELECT COUNT(*) FROM bookmarks WHERE body = 'migrated'`))
}

func TestTablesNamesThoseThatTheMigrationsMake(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, source backend.DatabaseConfig) {
		d := connect(t, source)
		query := `SELECT name FROM sqlite_schema WHERE type = 'table'`
		if d.mysql {
			query = `SELECT table_name FROM information_schema.tables WHERE table_schema = DATABASE()`
		}
		tables := func() []string {
			names, err := sqlscan.Select(t.Context(), d, func(name *string) []any { return []any{name} }, query)
			require.NoError(t, err)
			return names
		}
		for _, version := range []int{88, NewestVersion()} {
			require.NoError(t, d.Migrate(t.Context(), version))
			assert.ElementsMatch(t, append(Tables(version), versionTable), tables())
		}
		execAll(t, d, createThings)
		require.NoError(t, d.Empty(t.Context()))
		assert.Equal(t, "things", strings.Join(tables(), " "))
	})
}
