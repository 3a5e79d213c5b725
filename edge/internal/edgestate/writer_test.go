package edgestate

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/edge/internal/hot"
	"github.com/edgelink/edgelink/edge/internal/misses"
	"github.com/edgelink/edgelink/edge/internal/resolve"
	"github.com/edgelink/edgelink/edge/internal/store"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/visitor"
	"github.com/edgelink/edgelink/internal/wire"
)

var spam = link.Record{Key: link.Key{Domain: 1, Code: "spam"}, Seq: 1, ID: 1, URL: "https://example.com/"}

var errDown = errors.New("the origin is down")

type downOrigin struct{ resolve.Origin }

func (downOrigin) ReadPrefixRules(context.Context) (link.PrefixRules, error) {
	return link.PrefixRules{}, errDown
}

// openWriter opens the store in a folder. Opening a folder again is like a restart after the agent was killed.
func openWriter(t *testing.T, dir string) *Writer {
	log := slog.New(slog.DiscardHandler)
	links, saved := store.Open(store.Config{Dir: dir, MaxBytes: 1 << 30, Log: log})
	t.Cleanup(links.Close)
	resolver := resolve.New(
		resolve.Config{Primary: downOrigin{}, Store: links, MemoryBytes: 1 << 20, MaxStale: time.Hour, Log: log},
	)
	throttle := misses.New(-1, visitor.Proxies{})
	ranking := hot.NewRanking(10, time.Now())
	return Open(Config{Ranking: ranking, Misses: throttle, Resolver: resolver, Store: links, Saved: saved, Log: log})
}

func newWriter(t *testing.T) (_ *Writer, dir string) {
	dir = t.TempDir()
	w := openWriter(t, dir)
	w.Reset(t.Context(), resolve.State{Position: position(1), Domains: link.Domains{{ID: 1, Default: true}}})
	return w, dir
}

func applyChange(t *testing.T, w *Writer, rec link.Record) {
	changes := []wire.Change{{Seq: rec.Seq, Kind: wire.LinkChanged, Link: &rec}}
	require.NoError(t, w.Apply(t.Context(), wire.Batch{Epoch: "E", Changes: changes}))
	require.Equal(t, position(rec.Seq), w.Synced())
}

func position(seq int64) wire.Position { return wire.Position{Epoch: "E", Seq: seq} }

func TestALinkThatIsTakenDownOnItsWayInStaysOut(t *testing.T) {
	w, _ := newWriter(t)
	mark := w.cfg.Resolver.Mark()
	disabled := spam
	disabled.Seq = 2
	disabled.Disabled = true
	applyChange(t, w, disabled)

	w.admit(t.Context(), []candidate{{Record: spam}}, mark)
	assert.Zero(t, w.cfg.Resolver.PinnedCount())
}

func TestARestartHasEveryAcknowledgedChangeAndTheStoreStaysSmall(t *testing.T) {
	w, dir := newWriter(t)
	w.admit(t.Context(), []candidate{{Record: spam}}, w.cfg.Resolver.Mark())
	rec := spam
	for rec.Seq < 300 {
		rec.Seq++
		rec.URL = fmt.Sprint(spam.URL, rec.Seq, strings.Repeat("x", 8000))
		applyChange(t, w, rec)
	}

	w.cfg.Resolver.SetCurrent(time.Now())
	require.NoError(t, w.Close(t.Context(), true))
	restarted := openWriter(t, dir)
	assert.True(t, restarted.cfg.Resolver.Serving())
	assert.False(t, restarted.cfg.Resolver.Current())
	assert.Equal(t, []link.Record{rec}, restarted.cfg.Resolver.AllPinned())
	assert.Equal(t, int64(300), restarted.cfg.Resolver.Mark().Seq)
	assert.Less(t, restarted.cfg.Store.Stats().Bytes, int64(100<<10))
}

func TestTheSetKeepsTheMostVisitedLinksThatFitItsBytes(t *testing.T) {
	w, _ := newWriter(t)
	_, maxBytes := w.cfg.Ranking.Capacity()
	large := func(visits int) candidate {
		rec := spam
		rec.Code = fmt.Sprint(visits)
		rec.URL = strings.Repeat("x", maxBytes/4)
		for range visits {
			w.cfg.Ranking.Count([]byte(rec.Key.String()))
		}
		return candidate{Record: rec}
	}
	codes := func() (codes []string) {
		for _, rec := range w.cfg.Resolver.AllPinned() {
			codes = append(codes, rec.Code)
		}
		return codes
	}
	w.admit(t.Context(), []candidate{large(10), large(40), large(20), large(30)}, w.cfg.Resolver.Mark())
	assert.ElementsMatch(t, []string{"20", "30", "40"}, codes())

	w.admit(t.Context(), []candidate{large(21)}, w.cfg.Resolver.Mark())
	assert.ElementsMatch(t, []string{"20", "30", "40"}, codes(), "equals do not swap")

	grown := large(50).Record
	w.admit(t.Context(), []candidate{{Record: grown}}, w.cfg.Resolver.Mark())
	grown.Seq = 2
	grown.URL += grown.URL
	applyChange(t, w, grown)
	assert.ElementsMatch(t, []string{"40", "50"}, codes())
}

func TestAStateThatCannotBeSavedIsNotAcknowledgedUntilTheOldOneIsGone(t *testing.T) {
	w, dir := newWriter(t)
	// A folder with a file in it can be neither replaced by a file nor removed.
	state := filepath.Join(dir, "state")
	require.NoError(t, os.Remove(state))
	require.NoError(t, os.MkdirAll(filepath.Join(state, "file"), 0o700))
	bans := link.Bans{{Pattern: "example.com"}}
	changes := []wire.Change{{Seq: 2, Kind: wire.BansChanged, Bans: bans}}
	require.NoError(t, w.Apply(t.Context(), wire.Batch{Epoch: "E", Changes: changes}))
	assert.Equal(t, position(1), w.Synced())

	require.NoError(t, os.RemoveAll(state))
	w.Reconcile(t.Context())
	assert.Equal(t, position(2), w.Synced())
	assert.Equal(t, bans, openWriter(t, dir).cfg.Resolver.Bans())
}

func TestALinkThatIsDeletedWhileItsPageIsOnTheWayStaysOut(t *testing.T) {
	w, _ := newWriter(t)
	mark := w.cfg.Resolver.Mark()
	other := link.Record{Key: link.Key{Domain: 1, Code: "other"}, Seq: 1, ID: 2, URL: spam.URL}
	page := origin.LinkPage{
		Head: position(1),
		Rows: []origin.LinkRow{{RowID: 2, Record: other}, {RowID: 1, Record: spam}},
	}
	before := w.NextPage()
	applyChange(t, w, link.Record{Key: spam.Key, Seq: 2})

	require.NoError(t, w.Load(t.Context(), mark, before, page))
	_, stored := w.cfg.Store.Get(spam.Key)
	assert.False(t, stored)
	assert.EqualValues(t, 2, w.NextPage(), "the load continues with that link")
}

func TestADeletedStoreGetsTheHotLinksAgain(t *testing.T) {
	w, dir := newWriter(t)
	w.admit(t.Context(), []candidate{{Record: spam}}, w.cfg.Resolver.Mark())
	require.NoError(t, os.RemoveAll(dir))
	w.Reconcile(t.Context())
	assert.Equal(t, []link.Record{spam}, openWriter(t, dir).cfg.Resolver.AllPinned())
}

func TestSavedPrefixRulesOutliveARestartButNotTheirChange(t *testing.T) {
	w, dir := newWriter(t)
	rules := link.PrefixRules{Takedowns: map[link.Pattern]link.ModerationState{"a.example/1": link.ModerationBlock}}
	require.NoError(t, w.cfg.Store.SavePrefixRules(store.PrefixRules{Epoch: "E", PrefixRules: rules}))
	w = openWriter(t, dir)
	restored, err := w.cfg.Resolver.PrefixRules()
	require.NoError(t, err)
	assert.Equal(t, rules, restored)

	changes := []wire.Change{{Seq: 2, Kind: wire.PrefixRulesChanged}}
	require.NoError(t, w.Apply(t.Context(), wire.Batch{Epoch: "E", Changes: changes}))
	_, err = openWriter(t, dir).cfg.Resolver.PrefixRules()
	assert.ErrorIs(t, err, errDown)
}

func TestALostPositionOutlivesARestart(t *testing.T) {
	w, dir := newWriter(t)
	w.Reset(t.Context(), resolve.State{Position: position(1), Lost: position(4)})
	assert.Equal(t, position(4), openWriter(t, dir).cfg.Resolver.Mark().Lost())
}
