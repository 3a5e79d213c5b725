// Package db owns transactions, the schema, and the differences between MySQL
// and SQLite. Other packages keep their own queries, written in the SQL that both dialects accept.
//
// # Adding a migration
//
// Add a file to the folder migrations with the next number, such as 0123_links_color.sql. Its
// number is the schema version that it produces. Never change a file that has been released.
//
//   - A file holds one statement, because MySQL cannot roll DDL back. Comments take whole lines.
//   - Write it for MySQL. For SQLite, VARBINARY(n) becomes TEXT and " CHARSET utf8mb4" is left out.
//   - Where the dialects differ, write 0123_links_color.mysql.sql and 0123_links_color.sqlite.sql.
//     A dialect without a file skips that number.
//   - The statement creates or drops a table or an index, adds, modifies or drops a column, or changes
//     rows. Those can be finished after an interruption; a rename cannot.
//   - Columns are NOT NULL, and an added column has a DEFAULT. MySQL needs the default of a TEXT or a
//     BLOB in parentheses.
//   - Edges of earlier releases go on reading the tables in deploy/mysql/edge-grants.sql, so keep
//     the columns that they read. Put what edges need into those tables: reading another one takes a
//     grant that every operator must add by hand.
package db

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/edgelink/edgelink/internal/backend"
	"github.com/edgelink/edgelink/internal/retrylog"
)

const (
	// txTimeout bounds a transaction, including its waits for locks.
	txTimeout     = 10 * time.Second
	longTxTimeout = 2 * time.Minute
)

// DB is the control plane's database.
type DB struct {
	*sql.DB
	// Replica is nil unless [DB.OpenReplica] has been called.
	Replica *Replica
	mysql   bool
	// shareLock is the clause that makes a query take shared locks. It is empty for SQLite and TiDB, which have none.
	shareLock string
	source    backend.DatabaseConfig
	log       *slog.Logger
	// superseded is canceled when a schema newer than this program is seen.
	superseded context.Context
	supersede  context.CancelCauseFunc
}

func open(source backend.DatabaseConfig, conns int, log *slog.Logger) (*DB, error) {
	pool, err := source.Open(conns, log)
	if err != nil {
		return nil, err
	}
	d := &DB{DB: pool, mysql: source.MySQL != "", source: source, log: log}
	d.superseded, d.supersede = context.WithCancelCause(context.Background())
	return d, nil
}

// Connect opens the database. It waits until a MySQL server can be reached, and makes a SQLite file
// accessible only to its owner.
func Connect(ctx context.Context, source backend.DatabaseConfig, conns int, log *slog.Logger) (*DB, error) {
	d, err := open(source, conns, log)
	if err != nil {
		return nil, err
	}
	if d.mysql {
		err = d.openServer(ctx, log)
	} else {
		err = d.openFile(ctx)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("connect to the database: %w", err), d.Close())
	}
	return d, nil
}

func (d *DB) openFile(ctx context.Context) error {
	if err := createPrivate(d.source.SQLite); err != nil {
		return err
	}
	if err := d.PingContext(ctx); err != nil {
		return err
	}
	return makePrivate(d.source.SQLite)
}

func (d *DB) openServer(ctx context.Context, log *slog.Logger) error {
	version, err := d.awaitVersion(ctx, log)
	if !strings.Contains(version, "TiDB") {
		d.shareLock = " LOCK IN SHARE MODE"
	}
	return err
}

// awaitVersion retries until the server can be reached, and returns the server's version string.
func (d *DB) awaitVersion(ctx context.Context, log *slog.Logger) (version string, _ error) {
	failures := retrylog.New(log, "connect to the database")
	for {
		err := d.QueryRowContext(ctx, `SELECT VERSION()`).Scan(&version)
		if ctx.Err() != nil {
			return version, ctx.Err()
		}
		_, unreachable := errors.AsType[*net.OpError](err)
		// A proxy accepts the connection, and then closes it if its server is down.
		hungUp := errors.Is(err, mysql.ErrInvalidConn) || errors.Is(err, driver.ErrBadConn)
		if !unreachable && !hungUp {
			return version, err
		}
		failures.Record(ctx, err)
		time.Sleep(200 * time.Millisecond)
	}
}

// Tx runs fn in a READ COMMITTED transaction, in which each statement sees all earlier commits. After a deadlock
// or a lock wait timeout it runs fn again. It refuses to run on a schema that is newer than this program.
func (d *DB) Tx(ctx context.Context, fn func(context.Context, *sql.Tx) error) error {
	ctx, cancel := context.WithTimeout(ctx, txTimeout)
	defer cancel()
	return d.LongTx(ctx, fn)
}

// LongTx is [DB.Tx] with a longer timeout. It is for bulk work that no request waits for, and that must
// succeed on a slow server too.
func (d *DB) LongTx(ctx context.Context, fn func(context.Context, *sql.Tx) error) error {
	ctx, cancel := context.WithTimeout(ctx, longTxTimeout)
	defer cancel()
	for {
		err := d.attemptTx(ctx, fn)
		if !isMySQLError(err, errDeadlock, errLockWait) {
			return err
		}
	}
}

func (d *DB) attemptTx(ctx context.Context, fn func(context.Context, *sql.Tx) error) error {
	tx, err := d.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback()
	if err := d.lockVersion(ctx, tx); err != nil {
		return err
	}
	if err := fn(ctx, tx); err != nil {
		return err
	}
	return tx.Commit()
}

// ExecContext runs one statement in a [DB.LongTx], so that no write escapes the check of the
// schema's version.
func (d *DB) ExecContext(ctx context.Context, query string, args ...any) (result sql.Result, err error) {
	err = d.LongTx(ctx, func(ctx context.Context, tx *sql.Tx) (err error) {
		result, err = tx.ExecContext(ctx, query, args...)
		return err
	})
	return result, err
}

// Snapshot runs fn in a read-only transaction that sees no later commit.
func (d *DB) Snapshot(ctx context.Context, fn func(*sql.Tx) error) error {
	tx, err := d.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelRepeatableRead, ReadOnly: true})
	if err != nil {
		return err
	}
	defer tx.Rollback()
	return fn(tx)
}

// ExtendTimeouts keeps the server from closing a transaction whose results are read slowly. The settings
// stay on the pooled connection, so only a program that does nothing else should call it.
func (d *DB) ExtendTimeouts(ctx context.Context, tx *sql.Tx) (err error) {
	if d.mysql {
		_, err = tx.ExecContext(ctx, `SET SESSION wait_timeout = 3600, net_write_timeout = 3600`)
	}
	return err
}

// A Server describes the database server's settings. The limits are zero for SQLite.
type Server struct {
	Name                      string
	Durable                   bool
	MaxConnections, MaxPacket int
}

// Server returns the database server's version and settings.
func (d *DB) Server(ctx context.Context) (s Server, err error) {
	query := `SELECT 'SQLite ' || sqlite_version(), TRUE, 0, 0`
	if d.mysql {
		query = `SELECT CONCAT('MySQL ', VERSION()), @@innodb_flush_log_at_trx_commit IN (1, 3),
			@@max_connections, @@max_allowed_packet`
	}
	err = d.QueryRowContext(ctx, query).Scan(&s.Name, &s.Durable, &s.MaxConnections, &s.MaxPacket)
	return s, err
}

// ForUpdate returns the clause that locks the rows of a SELECT until the commit. SQLite needs none,
// because its transactions lock the whole file.
func (d *DB) ForUpdate() string {
	if d.mysql {
		return " FOR UPDATE"
	}
	return ""
}

// UseIndex returns an index hint, to be put after a table's name. The planner's statistics lag behind a
// table that grows quickly, so without the hint it may scan the table.
func (d *DB) UseIndex(index string) string {
	if d.mysql {
		return " FORCE INDEX (" + index + ")"
	}
	return " INDEXED BY " + index
}

// UsePrimaryKey returns the index hint for a table's primary key.
func (d *DB) UsePrimaryKey() string {
	if d.mysql {
		return d.UseIndex("PRIMARY")
	}
	return ""
}

// OrderedJoin returns a JOIN operator that makes the planner read the left table first.
func (d *DB) OrderedJoin() string {
	if d.mysql {
		return " STRAIGHT_JOIN "
	}
	return " CROSS JOIN "
}

// Now returns an SQL expression for the database's clock, in Unix seconds.
func (d *DB) Now() string {
	if d.mysql {
		return "UNIX_TIMESTAMP()"
	}
	return "unixepoch()"
}

// InsertIgnore runs an INSERT, and reports whether it added the row. A duplicate key is not an error.
func (d *DB) InsertIgnore(ctx context.Context, insert string, args ...any) (inserted bool, err error) {
	_, err = d.ExecContext(ctx, insert, args...)
	if isMySQLError(err, errDuplicateKey) || (err != nil && strings.Contains(err.Error(), "UNIQUE constraint failed")) {
		return false, nil
	}
	return err == nil, err
}

// MySQL's error numbers.
const (
	errTableExists   = 1050
	errNoTableToDrop = 1051
	errColumnExists  = 1060
	errIndexExists   = 1061
	errDuplicateKey  = 1062
	errNothingToDrop = 1091
	errNoTable       = 1146
	errLockWait      = 1205
	errDeadlock      = 1213
)

// isMySQLError reports whether err is a MySQL error with one of the numbers.
func isMySQLError(err error, numbers ...uint16) bool {
	for _, n := range numbers {
		if errors.Is(err, &mysql.MySQLError{Number: n}) {
			return true
		}
	}
	return false
}
