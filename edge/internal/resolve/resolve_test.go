package resolve

import (
	"context"
	"database/sql"
	"log/slog"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	_ "modernc.org/sqlite"

	"github.com/edgelink/edgelink/edge/internal/direct"
	"github.com/edgelink/edgelink/edge/internal/store"
	"github.com/edgelink/edgelink/internal/backend"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/wire"
)

var promo = link.Key{Domain: 1, Code: "promo"}

// slowDB delays one answer after reading it, as a slow network would.
type slowDB struct {
	*sql.DB
	hold chan chan struct{}
}

func (db slowDB) QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	rows, err := db.DB.QueryContext(context.WithoutCancel(ctx), query, args...)
	select {
	case gate := <-db.hold:
		gate <- struct{}{}
		<-gate
	default:
	}
	return rows, err
}

type fixture struct {
	*testing.T
	*Resolver
	db  slowDB
	seq int64
}

// emptyStore returns a link store that has no file, so that look-ups reach the other tiers.
func emptyStore(t *testing.T) *store.Store {
	links, _ := store.Open(store.Config{Dir: t.TempDir(), Log: slog.New(slog.DiscardHandler)})
	return links
}

func newFixture(t *testing.T) *fixture {
	log := slog.New(slog.DiscardHandler)
	db, err := backend.DatabaseConfig{SQLite: filepath.Join(t.TempDir(), "db")}.Open(4, log)
	require.NoError(t, err)
	t.Cleanup(func() { _ = db.Close() })
	_, err = db.ExecContext(
		t.Context(),
		`CREATE TABLE change_head AS SELECT 1 id, 'E' epoch, 0 seq, 0 batch_id, 0 newest_link;
		CREATE TABLE links (
			id, domain_id, code, url, expires_at, disabled, deleted_seq, used_up, behaviour, hold,
			workspace_id, creator, key_id, alias_of
		)`,
	)
	require.NoError(t, err)
	f := &fixture{T: t, db: slowDB{db, make(chan chan struct{}, 1)}}
	f.Resolver = New(Config{
		Store:       emptyStore(t),
		Primary:     direct.New(f.db),
		MemoryBytes: 1 << 20,
		MaxQueries:  4,
		MaxStale:    time.Hour,
		Log:         log,
	})
	f.Reset(State{Position: position(0, 0)})
	f.SetCurrent(time.Now().Add(time.Hour))
	return f
}

// commit points promo at a URL, and returns the batch, whose id is its sequence.
func (f *fixture) commit(kind wire.Kind, url string) wire.Batch {
	f.seq++
	_, err := f.db.ExecContext(f.Context(),
		`UPDATE change_head SET seq = ?1, batch_id = ?1, newest_link = 1;
		DELETE FROM links; INSERT INTO links VALUES (1, 1, 'promo', ?2, 0, 0, 0, 0, '', 0, 1, 1, 1, 0)`, f.seq, url)
	require.NoError(f, err)
	change := wire.Change{Seq: f.seq, Kind: kind, Link: &link.Record{Key: promo, Seq: f.seq, ID: 1, URL: url}}
	return wire.Batch{Epoch: "E", ID: f.seq, Parent: f.seq - 1, Changes: []wire.Change{change}}
}

func (f *fixture) apply(batch wire.Batch) {
	_, err := f.Apply(batch)
	assert.NoError(f, err)
}

func (f *fixture) url() string {
	rec, _, err := f.Lookup(promo)
	assert.NoError(f, err)
	return rec.URL
}

// slowLookup starts a look-up, and holds it after it has read the database until finish is called.
func (f *fixture) slowLookup() (finish func() string) {
	gate := make(chan struct{})
	result := make(chan string)
	f.db.hold <- gate
	go func() { result <- f.url() }()
	<-gate
	return func() string {
		close(gate)
		return <-result
	}
}

func TestASlowLookupNeitherServesLaterVisitorsNorEntersTheCache(t *testing.T) {
	f := newFixture(t)
	f.apply(f.commit(wire.LinkAdded, "old"))
	finish := f.slowLookup()
	f.apply(f.commit(wire.LinkChanged, "new"))

	assert.Equal(t, "new", f.url())
	f.view.Load().links.InvalidateAll() // This stands for an eviction.
	assert.Equal(t, "old", finish())
	assert.Equal(t, "new", f.url())
}

func TestASlowNotFoundDoesNotHideANewLink(t *testing.T) {
	f := newFixture(t)
	finish := f.slowLookup()
	f.apply(f.commit(wire.LinkAdded, "new"))

	assert.Empty(t, finish())
	assert.Equal(t, "new", f.url())
}

func TestAbsenceIsTrustedOnlyWhileTheEdgeIsCurrent(t *testing.T) {
	f := newFixture(t)
	require.Empty(t, f.url())
	f.commit(wire.LinkAdded, "unannounced")
	assert.Empty(t, f.url(), "from the negative cache")

	f.SetCurrent(time.Now().Add(-currentFor))
	assert.Equal(t, "unannounced", f.url())
}

func TestAReplayedChangeDoesNotUndoANewerRead(t *testing.T) {
	f := newFixture(t)
	late := f.commit(wire.LinkChanged, "old")
	f.commit(wire.LinkChanged, "new")
	require.Equal(t, "new", f.url())

	f.apply(late)
	assert.Equal(t, "new", f.url())
}

func TestAMarkTellsWhetherALinkHasChangedSince(t *testing.T) {
	f := newFixture(t)
	f.apply(f.commit(wire.LinkChanged, "old"))
	mark := f.Mark()
	assert.True(t, f.Unchanged(promo, mark))
	f.apply(f.commit(wire.LinkChanged, "new"))
	assert.False(t, f.Unchanged(promo, mark))

	mark = f.Mark()
	f.Reset(State{Position: position(f.seq, 0)})
	assert.False(t, f.Unchanged(promo, mark))
}
