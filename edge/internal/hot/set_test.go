package hot

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/edge/internal/misses"
	"github.com/edgelink/edgelink/edge/internal/resolve"
	"github.com/edgelink/edgelink/edge/internal/store"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/visitor"
	"github.com/edgelink/edgelink/internal/wire"
)

var spam = link.Record{Key: link.Key{Domain: 1, Code: "spam"}, Seq: 1, ID: 1, URL: "https://example.com/"}

// openSet opens the store in a folder. Opening a folder again is like a restart after the agent was killed.
func openSet(t *testing.T, dir string) *Set {
	log := slog.New(slog.DiscardHandler)
	links, saved := store.Open(store.Config{Dir: dir, MaxBytes: 1 << 30, Log: log})
	t.Cleanup(links.Close)
	resolver := resolve.New(resolve.Config{Store: links, MemoryBytes: 1 << 20, MaxStale: time.Hour, Log: log})
	throttle := misses.New(-1, visitor.Proxies{})
	return Open(Config{Size: 10, Misses: throttle, Resolver: resolver, Store: links, Saved: saved, Log: log})
}

func newSet(t *testing.T) (_ *Set, dir string) {
	dir = t.TempDir()
	s := openSet(t, dir)
	s.Reset(t.Context(), resolve.State{Position: position(1), Domains: link.Domains{{ID: 1, Default: true}}})
	return s, dir
}

func applyChange(t *testing.T, s *Set, rec link.Record) {
	changes := []wire.Change{{Seq: rec.Seq, Kind: wire.LinkChanged, Link: &rec}}
	require.NoError(t, s.Apply(t.Context(), wire.Batch{Epoch: "E", Changes: changes}))
	require.Equal(t, position(rec.Seq), s.Synced())
}

func position(seq int64) wire.Position { return wire.Position{Epoch: "E", Seq: seq} }

func TestALinkThatIsTakenDownOnItsWayInStaysOut(t *testing.T) {
	s, _ := newSet(t)
	mark := s.cfg.Resolver.Mark()
	disabled := spam
	disabled.Seq = 2
	disabled.Disabled = true
	applyChange(t, s, disabled)

	s.admit(t.Context(), []candidate{{Record: spam}}, mark)
	assert.Zero(t, s.Len())
}

func TestARestartHasEveryAcknowledgedChangeAndTheStoreStaysSmall(t *testing.T) {
	s, dir := newSet(t)
	s.admit(t.Context(), []candidate{{Record: spam}}, s.cfg.Resolver.Mark())
	rec := spam
	for rec.Seq < 300 {
		rec.Seq++
		rec.URL = fmt.Sprint(spam.URL, rec.Seq, strings.Repeat("x", 8000))
		applyChange(t, s, rec)
	}

	s.cfg.Resolver.SetCurrent(time.Now())
	require.NoError(t, s.Close(t.Context(), true))
	restarted := openSet(t, dir)
	assert.True(t, restarted.cfg.Resolver.Serving())
	assert.False(t, restarted.cfg.Resolver.Current())
	assert.Equal(t, []link.Record{rec}, restarted.cfg.Resolver.AllPinned())
	assert.Equal(t, int64(300), restarted.cfg.Resolver.Mark().Seq)
	assert.Less(t, restarted.cfg.Store.Stats().Bytes, int64(100<<10))
}

func TestTheSetKeepsTheMostVisitedLinksThatFitItsBytes(t *testing.T) {
	s, _ := newSet(t)
	large := func(visits int) candidate {
		rec := spam
		rec.Code = fmt.Sprint(visits)
		rec.URL = strings.Repeat("x", minBytes/4)
		for range visits {
			s.Count([]byte(rec.Key.String()))
		}
		return candidate{Record: rec}
	}
	codes := func() (codes []string) {
		for _, rec := range s.cfg.Resolver.AllPinned() {
			codes = append(codes, rec.Code)
		}
		return codes
	}
	s.admit(t.Context(), []candidate{large(10), large(40), large(20), large(30)}, s.cfg.Resolver.Mark())
	assert.ElementsMatch(t, []string{"20", "30", "40"}, codes())

	s.admit(t.Context(), []candidate{large(21)}, s.cfg.Resolver.Mark())
	assert.ElementsMatch(t, []string{"20", "30", "40"}, codes(), "equals do not swap")

	grown := large(50).Record
	s.admit(t.Context(), []candidate{{Record: grown}}, s.cfg.Resolver.Mark())
	grown.Seq = 2
	grown.URL += grown.URL
	applyChange(t, s, grown)
	assert.ElementsMatch(t, []string{"40", "50"}, codes())
}

func TestAStateThatCannotBeSavedIsNotAcknowledgedUntilTheOldOneIsGone(t *testing.T) {
	s, dir := newSet(t)
	// A folder with a file in it can be neither replaced by a file nor removed.
	state := filepath.Join(dir, "state")
	require.NoError(t, os.Remove(state))
	require.NoError(t, os.MkdirAll(filepath.Join(state, "file"), 0o700))
	bans := link.Bans{{Pattern: "example.com"}}
	changes := []wire.Change{{Seq: 2, Kind: wire.BansChanged, Bans: bans}}
	require.NoError(t, s.Apply(t.Context(), wire.Batch{Epoch: "E", Changes: changes}))
	assert.Equal(t, position(1), s.Synced())

	require.NoError(t, os.RemoveAll(state))
	s.Reconcile(t.Context())
	assert.Equal(t, position(2), s.Synced())
	assert.Equal(t, bans, openSet(t, dir).cfg.Resolver.Bans())
}

func TestALinkThatIsDeletedWhileItsPageIsOnTheWayStaysOut(t *testing.T) {
	s, _ := newSet(t)
	mark := s.cfg.Resolver.Mark()
	other := link.Record{Key: link.Key{Domain: 1, Code: "other"}, Seq: 1, ID: 2, URL: spam.URL}
	page := origin.LinkPage{
		Head: position(1),
		Rows: []origin.LinkRow{{RowID: 2, Record: other}, {RowID: 1, Record: spam}},
	}
	before := s.NextPage()
	applyChange(t, s, link.Record{Key: spam.Key, Seq: 2})

	require.NoError(t, s.Load(t.Context(), mark, before, page))
	_, stored := s.cfg.Store.Get(spam.Key)
	assert.False(t, stored)
	assert.EqualValues(t, 2, s.NextPage(), "the load continues with that link")
}

func TestADeletedStoreGetsTheHotLinksAgain(t *testing.T) {
	s, dir := newSet(t)
	s.admit(t.Context(), []candidate{{Record: spam}}, s.cfg.Resolver.Mark())
	require.NoError(t, os.RemoveAll(dir))
	s.Reconcile(t.Context())
	assert.Equal(t, []link.Record{spam}, openSet(t, dir).cfg.Resolver.AllPinned())
}

func TestALostPositionOutlivesARestart(t *testing.T) {
	s, dir := newSet(t)
	s.Reset(t.Context(), resolve.State{Position: position(1), Lost: position(4)})
	assert.Equal(t, position(4), openSet(t, dir).cfg.Resolver.Mark().Lost())
}
