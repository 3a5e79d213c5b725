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

// MySQL is a MariaDB server or, if EDGELINK_TEST_MYSQLD names one, a MySQL.
type MySQL struct {
	*Process
	Addr, secret, dir string
}

// StartMySQL starts a server with the database "edgelink". Its commits are
// durable, as by default.
func (b *Bed) StartMySQL(ctx context.Context) (*MySQL, error) {
	return b.StartMySQLWith(ctx, "mysql", FreeAddr(), "")
}

// StartMySQLWith runs some statements at each start, one on a line, and adds flags.
func (b *Bed) StartMySQLWith(ctx context.Context, name, addr, statements string, flags ...string) (*MySQL, error) {
	dir, err := b.folder(name)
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

// installMySQL makes the data folder if there is none, and returns the server.
func installMySQL(ctx context.Context, data string, options []string) (server string, err error) {
	server = os.Getenv("EDGELINK_TEST_MYSQLD")
	installer := server
	how := "--initialize-insecure"
	if server == "" {
		if server, err = Find("mariadbd"); err != nil {
			return "", err
		}
		installer = "mariadb-install-db"
		how = "--skip-test-db"
	}
	if _, err := os.Stat(data); err == nil {
		return server, nil
	}
	install := exec.CommandContext(ctx, installer, options...)
	install.Args = append(install.Args, how)
	if out, err := install.CombinedOutput(); err != nil {
		_ = os.RemoveAll(data) // half a folder would pass for a whole one
		return "", fmt.Errorf("%s: %w\n%s", installer, err, out)
	}
	return server, nil
}

// DSN returns the control planes' way into a database.
func (m *MySQL) DSN(database string) string { return m.dsn("control", database) }

// ReadOnlyDSN returns the edges' way into a database.
func (m *MySQL) ReadOnlyDSN(database string) string { return m.dsn("edge", database) }

func (m *MySQL) dsn(user, database string) string {
	return fmt.Sprintf("%s:%s@tcp(%s)/%s", user, m.secret, m.Addr, database)
}

// Open connects with all rights.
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
