package controlplane_test

import (
	"context"
	"crypto/rand"
	"database/sql"
	"io"
	"log"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/stretchr/testify/require"
	_ "modernc.org/sqlite"

	"github.com/edgelink/edgelink/controlplane"
	"github.com/edgelink/edgelink/internal/backend"
	"github.com/edgelink/edgelink/internal/problem"
	"github.com/edgelink/edgelink/internal/testbed"
)

type fields = testbed.Fields

var mysql *testbed.MySQL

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
	if mysql, err = bed.StartQuickMySQL(context.Background()); err != nil {
		return err
	}
	m.Run()
	return testbed.OpenAPIViolations()
}

// A plane is a running control plane with its own database, and an API client for it.
type plane struct {
	*testing.T
	testbed.API
	cfg     controlplane.Config
	started controlplane.Started
	log     *logBuffer
	pool    *sql.DB
	stop    func()
}

// A logBuffer holds log output that a test can read while the control plane writes it.
type logBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *logBuffer) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *logBuffer) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

var databases = map[string]func(*testing.T) controlplane.Config{"sqlite": newSQLite, "mysql": newMySQL}

// onEachDatabase runs a test on SQLite and on MySQL.
func onEachDatabase(t *testing.T, test func(*testing.T, *plane)) {
	t.Parallel()
	for name, database := range databases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, startOn(t, database(t)))
		})
	}
}

func startOn(t *testing.T, cfg controlplane.Config) *plane {
	cfg.Domain = "sho.rt"
	cfg.AdminKey = "the-key"
	cfg.AdminURL = "https://admin.example"
	return start(t, cfg)
}

func newNATS(t *testing.T) *server.Server {
	nats, err := server.NewServer(
		&server.Options{DontListen: true, NoSigs: true, JetStream: true, StoreDir: t.TempDir()},
	)
	require.NoError(t, err)
	nats.Start()
	t.Cleanup(nats.Shutdown)
	return nats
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
	ready := make(chan controlplane.Started, 1)
	ended := make(chan struct{})
	if cfg.NATSServer == nil {
		cfg.NATSServer = newNATS(t)
	}
	log := new(logBuffer)
	cfg.AdminListen = "127.0.0.1:0"
	cfg.Log = slog.New(slog.NewTextHandler(io.MultiWriter(t.Output(), log), nil))
	cfg.Ready = func(s controlplane.Started) { ready <- s }
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		defer close(ended)
		if err := controlplane.Run(ctx, cfg); err != nil {
			t.Error(err)
		}
	}()
	p := &plane{T: t, cfg: cfg, log: log, stop: func() {
		testbed.HangUp()
		cancel()
		<-ended
	}}
	t.Cleanup(p.stop)
	select {
	case p.started = <-ready:
	case <-ended:
		t.FailNow()
	}
	p.API = testbed.API{URL: "http://" + p.started.AdminAddr, Key: cfg.AdminKey}
	return p
}

// restart stops the control plane, and starts a new one on the same database with changed settings.
func (p *plane) restart(change func(*controlplane.Config)) *plane {
	p.stop()
	cfg := p.cfg
	change(&cfg)
	return start(p.T, cfg)
}

func (p *plane) db() *sql.DB {
	if p.pool == nil {
		db, err := backend.DatabaseConfig{MySQL: p.cfg.MySQL, SQLite: p.cfg.SQLite}.Open(2, p.cfg.Log)
		require.NoError(p, err)
		p.Cleanup(func() { _ = db.Close() })
		p.pool = db
	}
	return p.pool
}

func (p *plane) link(method, path string, in any) testbed.Link {
	p.Helper()
	l, err := p.Link(p.Context(), method, path, in)
	require.NoError(p, err)
	return l
}

// problemCode makes an API call, and returns the code of the problem in the response.
func (p *plane) problemCode(method, path string, in any) string {
	return problem.Code(p.Call(p.Context(), method, "/api/v1"+path, in, nil))
}

// list returns the codes on one page of the link list, and the cursor of the next page.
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

// consistently checks a condition several times. Unlike assert.Never, it leaves no check running when it returns.
func (p *plane) consistently(holds func() bool) {
	p.Helper()
	for range 6 {
		time.Sleep(50 * time.Millisecond)
		require.True(p, holds())
	}
}
