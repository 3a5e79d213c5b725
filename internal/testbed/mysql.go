package testbed

import (
	"context"
	"database/sql"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/go-sql-driver/mysql"
)

// MySQL is a MariaDB server, or the MySQL server that EDGELINK_TEST_MYSQLD names.
type MySQL struct {
	*Process
	Addr, secret, dir string
}

// StartMySQL starts a server with the database "edgelink". Commits are durable, as in the default configuration.
func (b *Bed) StartMySQL(ctx context.Context) (*MySQL, error) {
	return b.StartMySQLWith(ctx, "mysql", FreeAddr(), "")
}

// StartQuickMySQL is like [Bed.StartMySQL], but the server creates tables much faster, and does not survive a crash.
func (b *Bed) StartQuickMySQL(ctx context.Context) (*MySQL, error) {
	return b.StartMySQLWith(ctx, "mysql", FreeAddr(), "",
		"--innodb-flush-log-at-trx-commit=0",
		"--innodb-file-per-table=OFF",
		"--skip-innodb-doublewrite",
		"--skip-log-bin",
		"--performance-schema=OFF",
	)
}

// StartMySQLWith is like [Bed.StartMySQL], but takes a process name, an address, extra flags, and SQL statements
// (one per line) that the server runs at each start.
func (b *Bed) StartMySQLWith(ctx context.Context, name, addr, statements string, flags ...string) (*MySQL, error) {
	dir, err := b.makeDir(name)
	if err != nil {
		return nil, err
	}
	options := []string{"--no-defaults", "--datadir=" + filepath.Join(dir, "data"), "--tmpdir=" + dir}
	if os.Geteuid() == 0 {
		options = append(options, "--user=root")
	}
	server, err := installMySQL(ctx, filepath.Join(dir, "data"), options)
	if err != nil {
		return nil, err
	}
	grants := fmt.Appendf(nil, `CREATE DATABASE IF NOT EXISTS edgelink;
CREATE USER IF NOT EXISTS control@'127.0.0.1' IDENTIFIED BY '%[1]s';
CREATE USER IF NOT EXISTS edge@'127.0.0.1' IDENTIFIED BY '%[1]s';
GRANT ALL ON *.* TO control@'127.0.0.1' WITH GRANT OPTION;
GRANT SELECT ON *.* TO edge@'127.0.0.1';
%[2]s`, b.Secret, statements)
	if err := os.WriteFile(filepath.Join(dir, "init.sql"), grants, 0o600); err != nil {
		return nil, err
	}

	m := &MySQL{Addr: addr, secret: b.Secret, dir: dir}
	options = append(
		options,
		"--bind-address=127.0.0.1",
		"--port="+Port(addr),
		"--socket=../mysql.sock",
		"--skip-name-resolve",
		"--loose-mysqlx=OFF",
		"--init-file="+filepath.Join(dir, "init.sql"),
		"--innodb-buffer-pool-size=1G",
	)
	m.Process = b.Add(name, slices.Concat([]string{server}, options, flags), func(ctx context.Context) error {
		db, err := m.Open("edgelink")
		if err != nil {
			return err
		}
		defer db.Close()
		return db.PingContext(ctx)
	})
	return m, m.Start(ctx)
}

// installMySQL initializes the data folder if it does not exist, and returns the path of the server's binary.
func installMySQL(ctx context.Context, data string, options []string) (server string, err error) {
	server = os.Getenv("EDGELINK_TEST_MYSQLD")
	installer := server
	installFlag := "--initialize-insecure"
	if server == "" {
		server, err = Find("mariadbd")
		if err != nil {
			return "", err
		}
		installer = "mariadb-install-db"
		installFlag = "--skip-test-db"
	}
	if _, err := os.Stat(data); err == nil {
		return server, nil
	}
	install := exec.CommandContext(ctx, installer, options...)
	install.Args = append(install.Args, installFlag)
	out, err := install.CombinedOutput()
	if err != nil {
		_ = os.RemoveAll(data) // The next start would take a partial folder for a complete one.
		return "", fmt.Errorf("%s: %w\n%s", installer, err, out)
	}
	return server, nil
}

// DSN returns the data source name for a control plane, whose user has all privileges.
func (m *MySQL) DSN(database string) string { return m.dsn("control", database) }

// ReadOnlyDSN returns the data source name for an edge, whose user can only read.
func (m *MySQL) ReadOnlyDSN(database string) string { return m.dsn("edge", database) }

func (m *MySQL) dsn(user, database string) string {
	return fmt.Sprintf("%s:%s@tcp(%s)/%s", user, m.secret, m.Addr, database)
}

// Open connects to a database with all privileges.
func (m *MySQL) Open(database string) (*sql.DB, error) {
	cfg, err := mysql.ParseDSN(m.DSN(database))
	if err != nil {
		return nil, err
	}
	cfg.Logger = &mysql.NopLogger{}
	connector, err := mysql.NewConnector(cfg)
	if err != nil {
		return nil, err
	}
	return sql.OpenDB(connector), nil
}
