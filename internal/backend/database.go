// Package backend opens the connections that edges and control planes both need: the database (MySQL or SQLite),
// Redis and NATS. It owns their timeouts, pool sizes and TLS settings, and keeps passwords out of its errors.
package backend

import (
	"cmp"
	"context"
	"crypto/tls"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"time"

	"github.com/go-sql-driver/mysql"
)

// A DatabaseConfig says where the database is: in MySQL, or else in a SQLite file.
type DatabaseConfig struct {
	// MySQL is a DSN, as in "user:password@tcp(host:3306)/edgelink".
	MySQL string
	// SQLite is a path. The program must have registered the driver "sqlite".
	SQLite string
	// TLS holds the certificates to use if the DSN has tls=true. It may be nil.
	TLS *tls.Config
	// ReadTimeout is how long MySQL may take to answer. The default is a minute.
	ReadTimeout time.Duration
}

// NoTimeout is a [DatabaseConfig.ReadTimeout] that lets a statement take any time, as a migration may.
const NoTimeout time.Duration = -1

// Open returns a pool of at most conns connections. It does not connect yet.
func (s DatabaseConfig) Open(conns int, log *slog.Logger) (*sql.DB, error) {
	pool, err := s.open(log)
	if err != nil {
		return nil, err
	}
	pool.SetMaxOpenConns(conns)
	pool.SetMaxIdleConns(conns)
	pool.SetConnMaxLifetime(4 * time.Minute)
	pool.SetConnMaxIdleTime(8 * time.Second)
	return pool, nil
}

func (s DatabaseConfig) open(log *slog.Logger) (*sql.DB, error) {
	if s.MySQL == "" {
		if s.SQLite == "" {
			return nil, errors.New("no database is set")
		}
		file := url.URL{Scheme: "file", OmitHost: true, Path: s.SQLite, RawQuery: "_txlock=immediate" +
			"&_pragma=busy_timeout(10000)&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)"}
		return sql.Open("sqlite", file.String())
	}

	cfg, err := mysql.ParseDSN(s.MySQL)
	if err != nil || cfg.DBName == "" { // The driver's error is dropped, because it can show the password.
		return nil, errors.New("the MySQL DSN is malformed; write it like user:password@tcp(host:3306)/edgelink")
	}
	// Interpolation saves two round trips a query, and is safe in utf8mb4.
	cfg.InterpolateParams = true
	if err := cfg.Apply(mysql.Charset("utf8mb4", "")); err != nil {
		return nil, err
	}
	cfg.TLS = withCertificates(cfg.TLS, s.TLS)
	cfg.ClientFoundRows = true
	cfg.RejectReadOnly = true
	cfg.Timeout = 2 * time.Second
	cfg.ReadTimeout = cmp.Or(s.ReadTimeout, time.Minute)
	cfg.WriteTimeout = time.Minute
	if s.ReadTimeout == NoTimeout {
		cfg.ReadTimeout = 0
	}
	cfg.Logger = slog.NewLogLogger(log.Handler(), slog.LevelDebug)
	if cfg.Params == nil {
		cfg.Params = map[string]string{}
	}
	// The server disconnects a frozen client after this many seconds, which releases the client's locks.
	cfg.Params["wait_timeout"] = "15"
	connector, err := mysql.NewConnector(cfg)
	if err != nil {
		return nil, fmt.Errorf("set up MySQL: %w", err)
	}
	return sql.OpenDB(readCommitted{connector}), nil
}

// readCommitted sets the isolation level once per connection, which saves each transaction a round trip.
// A DSN parameter cannot do that, because MariaDB and MySQL have no variable for it in common.
type readCommitted struct{ driver.Connector }

func (c readCommitted) Connect(ctx context.Context) (driver.Conn, error) {
	conn, err := c.Connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	const statement = "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED"
	if _, err := conn.(driver.ExecerContext).ExecContext(ctx, statement, nil); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}
