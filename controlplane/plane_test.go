package controlplane_test

import (
	"context"
	"crypto/rand"
	"database/sql"
	"log"
	"log/slog"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/stretchr/testify/require"
	_ "modernc.org/sqlite"

	"github.com/edgelink/edgelink/controlplane"
	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/problem"
	"github.com/edgelink/edgelink/internal/testbed"
)

type fields = testbed.Fields

var (
	mysql *testbed.MySQL
	nats  *server.Server
)

func TestMain(m *testing.M) {
	if err := runWithServers(m); err != nil {
		log.Fatal(err)
	}
}

func runWithServers(m *testing.M) error {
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
	if mysql, err = bed.StartMySQL(context.Background()); err != nil {
		return err
	}
	if nats, err = server.NewServer(&server.Options{DontListen: true, NoSigs: true}); err != nil {
		return err
	}
	nats.Start()
	defer nats.Shutdown()
	m.Run()
	return nil
}

// A plane is a control plane on a database of its own.
type plane struct {
	*testing.T
	testbed.API
	cfg     controlplane.Config
	started controlplane.Started
	stop    func()
}

// onEachDatabase runs a test on SQLite and on MySQL.
func onEachDatabase(t *testing.T, test func(*testing.T, *plane)) {
	for name, database := range map[string]func(*testing.T) controlplane.Config{"sqlite": newSQLite, "mysql": newMySQL} {
		t.Run(name, func(t *testing.T) {
			cfg := database(t)
			cfg.Domain, cfg.AdminKey = "sho.rt", "the-key"
			test(t, start(t, cfg))
		})
	}
}

func newSQLite(t *testing.T) controlplane.Config {
	return controlplane.Config{SQLite: filepath.Join(t.TempDir(), "edgelink.db")}
}

func newMySQL(t *testing.T) controlplane.Config {
	db, err := mysql.Open("edgelink")
	require.NoError(t, err)
	defer db.Close()
	name := "test_" + rand.Text()
	_, err = db.ExecContext(t.Context(), "CREATE DATABASE "+name)
	require.NoError(t, err)
	return controlplane.Config{MySQL: mysql.DSN(name)}
}

func start(t *testing.T, cfg controlplane.Config) *plane {
	ready, ended := make(chan controlplane.Started, 1), make(chan struct{})
	cfg.AdminListen, cfg.NATSServer, cfg.Log = "127.0.0.1:0", nats, slog.New(slog.NewTextHandler(t.Output(), nil))
	cfg.Ready = func(s controlplane.Started) { ready <- s }
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		defer close(ended)
		if err := controlplane.Run(ctx, cfg); err != nil {
			t.Error(err)
		}
	}()
	p := &plane{T: t, cfg: cfg, stop: func() { testbed.HangUp(); cancel(); <-ended }}
	t.Cleanup(p.stop)
	select {
	case p.started = <-ready:
	case <-ended:
		t.FailNow()
	}
	p.API = testbed.API{URL: "http://" + p.started.AdminAddr, Key: cfg.AdminKey}
	return p
}

// restart returns the plane's successor, with changed settings.
func (p *plane) restart(change func(*controlplane.Config)) *plane {
	p.stop()
	cfg := p.cfg
	change(&cfg)
	return start(p.T, cfg)
}

func (p *plane) db() *sql.DB {
	db, err := origin.Source{MySQL: p.cfg.MySQL, SQLite: p.cfg.SQLite}.Open(2, p.cfg.Log)
	require.NoError(p, err)
	p.Cleanup(func() { _ = db.Close() })
	return db
}

func (p *plane) link(method, path string, in any) testbed.Link {
	p.Helper()
	l, err := p.Link(p.Context(), method, path, in)
	require.NoError(p, err)
	return l
}

// refusal returns the code of the problem that a call gets.
func (p *plane) refusal(method, path string, in any) string {
	return problem.Code(p.Call(p.Context(), method, "/api/v1"+path, in, nil))
}

// list returns the codes on a page, and the next cursor.
func (p *plane) list(query string) (codes []string, next string) {
	p.Helper()
	var page struct {
		Links []testbed.Link
		Next  string
	}
	require.NoError(p, p.Call(p.Context(), "GET", "/api/v1/links?"+query, nil, &page))
	for _, l := range page.Links {
		codes = append(codes, l.Code)
	}
	return codes, page.Next
}

func (p *plane) eventually(holds func() bool) {
	p.Helper()
	require.Eventually(p, holds, time.Minute, 10*time.Millisecond)
}
