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

	"github.com/edgelink/edgelink/edge/internal/resolve"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/wire"
)

var spam = link.Record{Key: link.Key{Domain: 1, Code: "spam"}, Seq: 1, ID: 1, URL: "https://example.com/"}

func openSet(t *testing.T, path string) *Set {
	log := slog.New(slog.DiscardHandler)
	resolver := resolve.New(resolve.Config{MemoryBytes: 1 << 20, MaxStale: time.Hour, Log: log})
	s := Open(Config{Path: path, Size: 10, Resolver: resolver, SaveEvery: time.Hour, Log: log})
	t.Cleanup(s.disk.close)
	return s
}

func newSet(t *testing.T) *Set {
	s := openSet(t, filepath.Join(t.TempDir(), "hot-set"))
	s.Reset(t.Context(), resolve.State{Position: position(1), Domains: link.Domains{{ID: 1, Default: true}}})
	return s
}

func applyChange(t *testing.T, s *Set, rec link.Record) {
	changes := []wire.Change{{Seq: rec.Seq, Kind: wire.LinkChanged, Link: &rec}}
	require.NoError(t, s.Apply(t.Context(), wire.Batch{Epoch: "E", Changes: changes}))
	require.Equal(t, position(rec.Seq), s.Synced())
}

func position(seq int64) wire.Position { return wire.Position{Epoch: "E", Seq: seq} }

func TestALinkThatIsTakenDownOnItsWayInStaysOut(t *testing.T) {
	s := newSet(t)
	mark := s.cfg.Resolver.Mark()
	disabled := spam
	disabled.Seq = 2
	disabled.Disabled = true
	applyChange(t, s, disabled)

	s.admit(t.Context(), []candidate{{Record: spam}}, mark)
	assert.Zero(t, s.Len())
}

func TestTheSavedSetHasEverySettledChangeAndStaysSmall(t *testing.T) {
	s := newSet(t)
	s.admit(t.Context(), []candidate{{Record: spam}}, s.cfg.Resolver.Mark())
	rec := spam
	for rec.Seq < 300 {
		rec.Seq++
		rec.URL = fmt.Sprint(spam.URL, rec.Seq, strings.Repeat("x", 8000))
		applyChange(t, s, rec)
	}

	s.cfg.Resolver.SetCurrent(time.Now())
	require.NoError(t, s.Close(t.Context(), true))
	restarted := openSet(t, s.cfg.Path)
	assert.True(t, restarted.cfg.Resolver.Serving())
	assert.False(t, restarted.cfg.Resolver.Current())
	assert.Equal(t, []link.Record{rec}, restarted.cfg.Resolver.AllPinned())
	assert.Equal(t, int64(300), restarted.cfg.Resolver.Mark().Seq)
	info, err := os.Stat(s.cfg.Path)
	require.NoError(t, err)
	assert.Less(t, info.Size(), int64(1200<<10))
}

func TestTheSetKeepsTheMostVisitedLinksThatFitItsBytes(t *testing.T) {
	s := newSet(t)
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
	assert.Equal(t, 2, openSet(t, s.cfg.Path).Len())
}

func TestAFileThatCannotBeWrittenIsKeptOnlyWhileItIsRight(t *testing.T) {
	s := newSet(t)
	s.admit(t.Context(), []candidate{{Record: spam}}, s.cfg.Resolver.Mark())
	require.NoError(t, s.disk.file.Close()) // The next write fails.
	s.cfg.Resolver.SetCurrent(time.Now())
	s.Reconcile(t.Context())
	require.False(t, s.disk.failedAt.IsZero())
	assert.Equal(t, 1, openSet(t, s.cfg.Path).Len())

	disabled := spam
	disabled.Seq = 2
	disabled.Disabled = true
	applyChange(t, s, disabled)
	assert.NoFileExists(t, s.cfg.Path)
}

func TestALostPositionOutlivesARestart(t *testing.T) {
	s := newSet(t)
	s.Reset(t.Context(), resolve.State{Position: position(1), Lost: position(4)})
	assert.Equal(t, position(4), openSet(t, s.cfg.Path).cfg.Resolver.Mark().Lost())
}
