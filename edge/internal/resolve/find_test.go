package resolve

import (
	"context"
	"database/sql"
	"errors"
	"log/slog"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bits-and-blooms/bloom/v3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/edge/internal/direct"
	"github.com/edgelink/edgelink/internal/backend"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/wire"
)

// anyCase has ignored case since the first change of the log.
var anyCase = link.Domain{ID: 1, IgnoreCaseSeq: 1}

// unknown is the outcome of a search that has failed.
const unknown = "unknown"

// A faultyOrigin is a database that can fail, and can delay the result of a folded look-up.
type faultyOrigin struct {
	*direct.Origin
	db   *sql.DB
	down atomic.Bool
	hold chan chan struct{}
}

var errDown = errors.New("the database is down")

func newFaultyOrigin(t *testing.T) *faultyOrigin {
	db, err := backend.DatabaseConfig{SQLite: filepath.Join(t.TempDir(), "db")}.Open(4, slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	t.Cleanup(func() { _ = db.Close() })
	_, err = db.ExecContext(t.Context(), `
		CREATE TABLE change_head AS SELECT 1 id, 'E' epoch, 1 seq, 0 batch_id, 0 newest_link;
		CREATE TABLE prefix_rules (is_takedown, pattern, effect);
		CREATE TABLE links (
			id, code, folded_code, alias_of, behaviour, domain_id DEFAULT 1, deleted_seq DEFAULT 0,
			url, expires_at, disabled, used_up, hold, workspace_id, creator, key_id
		)`)
	require.NoError(t, err)
	return &faultyOrigin{Origin: direct.New(db), db: db, hold: make(chan chan struct{}, 1)}
}

func (o *faultyOrigin) ReadLinks(ctx context.Context, keys []link.Key) (origin.LinkSet, error) {
	if o.down.Load() {
		return origin.LinkSet{}, errDown
	}
	return o.Origin.ReadLinks(ctx, keys)
}

func (o *faultyOrigin) ReadPrefixRules(ctx context.Context) (link.PrefixRules, error) {
	if o.down.Load() {
		return link.PrefixRules{}, errDown
	}
	return o.Origin.ReadPrefixRules(ctx)
}

func (o *faultyOrigin) ReadFoldedCodes(ctx context.Context, keys []link.Key) (origin.FoldedCodes, error) {
	if o.down.Load() {
		return origin.FoldedCodes{}, errDown
	}
	read, err := o.Origin.ReadFoldedCodes(ctx, keys)
	select {
	case gate := <-o.hold:
		gate <- struct{}{}
		<-gate
	default:
	}
	return read, err
}

// A findFixture is a current resolver of the domain anyCase.
type findFixture struct {
	*testing.T
	*Resolver
	primary *faultyOrigin
	seq     int64
}

func newFindFixture(t *testing.T, replica Origin) *findFixture {
	f := &findFixture{T: t, primary: newFaultyOrigin(t), seq: 1}
	f.Resolver = New(Config{
		Store:       emptyStore(t),
		Primary:     f.primary,
		Replica:     replica,
		MemoryBytes: 1 << 20,
		MaxQueries:  4,
		MaxStale:    time.Hour,
		Log:         slog.New(slog.DiscardHandler),
	})
	f.Reset(State{Position: position(1, 0), Domains: link.Domains{anyCase}})
	f.Mark().SetHorizon(0)
	f.SetCurrent(time.Now().Add(time.Hour))
	return f
}

// commit runs a statement on the primary, and applies its change.
func (f *findFixture) commit(change wire.Change, statement string, args ...any) {
	f.seq++
	_, err := f.primary.db.ExecContext(f.Context(), statement, args...)
	require.NoError(f, err)
	_, err = f.primary.db.ExecContext(f.Context(), `UPDATE change_head SET seq = ?`, f.seq)
	require.NoError(f, err)
	change.Seq = f.seq
	_, err = f.Apply(wire.Batch{Epoch: "E", Changes: []wire.Change{change}})
	require.NoError(f, err)
}

func (f *findFixture) add(code string, aliasOf int64) link.Record {
	rec := link.Record{Key: link.Key{Domain: 1, Code: code}, ID: f.seq + 1, Seq: f.seq + 1}
	f.commit(wire.Change{Kind: wire.LinkAdded, Link: &rec},
		`INSERT INTO links (id, code, folded_code, alias_of) VALUES (?1, ?2, COALESCE(NULLIF(?3, ?2), ''), ?4)`,
		rec.ID, code, link.FoldCode(code), aliasOf)
	return rec
}

func (f *findFixture) remove(code string) {
	rec := link.Record{Key: link.Key{Domain: 1, Code: code}, Seq: f.seq + 1}
	f.commit(wire.Change{Kind: wire.LinkChanged, Link: &rec}, `UPDATE links SET deleted_seq = 1 WHERE code = ?`, code)
}

func (f *findFixture) setEmptyFilter(snapshotSeq int64) {
	f.SetFilter(bloom.NewWithEstimates(1000, 1e-9), snapshotSeq)
}

func (f *findFixture) beginOutage() {
	f.primary.down.Store(true)
	f.SetCurrent(time.Now().Add(-currentFor))
}

// find returns the code that answers for a path, "" if there is none, or unknown.
func (f *findFixture) find(path string) string {
	match, err := f.Find(anyCase, path)
	if err != nil {
		return unknown
	}
	return match.Record.Code
}

func TestAnotherCaseAnswersWhileOneLinkHasTheCode(t *testing.T) {
	f := newFindFixture(t, nil)
	assert.Empty(t, f.find("/ÉTÉ"))
	first := f.add("Été", 0)
	assert.Equal(t, "Été", f.find("/ÉTÉ"))
	assert.Equal(t, "Été", f.find("/E\u0301TE\u0301。"))

	f.add("été", 0)
	assert.Equal(t, []string{"", "Été", "été"}, []string{f.find("/ÉTÉ"), f.find("/Été"), f.find("/été")})
	f.remove("été")
	assert.Equal(t, "Été", f.find("/été"))
	f.add("étÉ", first.ID)
	assert.Equal(t, "Été", f.find("/ÉTÉ"), "two addresses of one link are one link")
}

func TestASlowFoldedLookupNeitherServesLaterVisitorsNorEntersTheCache(t *testing.T) {
	f := newFindFixture(t, nil)
	f.add("Sale", 0)
	gate := make(chan struct{})
	slow := make(chan string)
	f.primary.hold <- gate
	go func() { slow <- f.find("/SALE") }()
	<-gate
	f.add("sale", 0)

	assert.Empty(t, f.find("/SALE"))
	f.view.Load().folded.InvalidateAll() // This stands for an eviction.
	close(gate)
	assert.Equal(t, "Sale", <-slow)
	assert.Empty(t, f.find("/SALE"))
}

func TestAReplicaThatLacksAChangeDoesNotDecideAFoldedLookup(t *testing.T) {
	f := newFindFixture(t, newFaultyOrigin(t))
	assert.Empty(t, f.find("/OTHER"))
	assert.Zero(t, f.Stats().DatabaseLookups, "the replica has answered")
	f.add("Sale", 0)
	assert.Equal(t, "Sale", f.find("/SALE"))
}

func TestTheFilterRejectsGuessesInAnyCaseOnlyIfItCoversTheDomain(t *testing.T) {
	f := newFindFixture(t, nil)
	f.add("Old", 0)
	f.setEmptyFilter(anyCase.IgnoreCaseSeq - 1)
	f.view.Load().filter.add(link.Key{Domain: 1, Code: "Old"}, nil)
	assert.Equal(t, "Old", f.find("/OLD"))

	f.setEmptyFilter(anyCase.IgnoreCaseSeq)
	f.add("Sale", 0)
	f.add("lower", 0)
	assert.Equal(t, []string{"Sale", "lower"}, []string{f.find("/sale"), f.find("/LOWER")})
	before := f.Stats().DatabaseLookups
	assert.Empty(t, f.find("/Guess/a/b"))
	assert.Equal(t, before, f.Stats().DatabaseLookups)
}

func TestInAnOutageHotLinksAnswerInAnyCaseAndNothingIsMissing(t *testing.T) {
	f := newFindFixture(t, nil)
	f.setEmptyFilter(anyCase.IgnoreCaseSeq)
	docs := f.add("Docs", 0)
	docs.Behaviour = &link.StrictBehaviour{Behaviour: link.Behaviour{ForwardPath: true}}
	f.add("Docs/cold", 0)
	f.add("sale", 0)
	f.Repin(nil, []link.Record{docs, f.add("Sale", 0)})
	f.preloadFolded()
	f.beginOutage()

	for path, want := range map[string]string{
		"/DOCS":        "Docs",
		"/docs/a/b":    "Docs",
		"/Docs/cold/a": unknown,
		"/DOCS/COLD":   unknown,
		"/SALE":        unknown,
		"/sale":        unknown,
		"/Sale/a":      unknown,
		"/nosuch":      unknown,
	} {
		assert.Equal(t, want, f.find(path), path)
	}
	assert.True(t, f.MayFindPinned(anyCase, "/DOCS/a"))
	assert.False(t, f.MayFindPinned(anyCase, "/Sale/a"))
}

func TestAfterARestartTheFilterRulesOutNoCodeUntilTheEdgeIsCurrent(t *testing.T) {
	f := newFindFixture(t, nil)
	docs := f.add("docs", 0)
	docs.Behaviour = &link.StrictBehaviour{Behaviour: link.Behaviour{ForwardPath: true}}
	f.Reset(State{Position: f.Mark().Position, Domains: link.Domains{anyCase}, Pinned: []link.Record{docs}})
	f.Resume(time.Now())
	f.setEmptyFilter(anyCase.IgnoreCaseSeq)
	f.beginOutage()
	assert.Equal(t, unknown, f.find("/docs/a"))
}

func TestPrefixRulesOutlastAnOutageButNotTheirChange(t *testing.T) {
	f := newFindFixture(t, nil)
	takeDown := func(prefix string) {
		f.commit(wire.Change{Kind: wire.PrefixRulesChanged}, `INSERT INTO prefix_rules VALUES (TRUE, ?, 3)`, prefix)
	}
	_, err := f.PrefixRules()
	require.NoError(t, err)
	takeDown("a.example/1")
	require.NoError(t, f.preloadPrefixRules())

	f.beginOutage()
	rules, err := f.PrefixRules()
	require.NoError(t, err)
	assert.Len(t, rules.Takedowns, 1)
	takeDown("a.example/2")
	_, err = f.PrefixRules()
	assert.ErrorIs(t, err, errDown)
}
