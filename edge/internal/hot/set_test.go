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
	s.cfg.Resolver.Reset("E", 1, link.Domains{{ID: 1, Default: true}}, nil)
	s.Reset(t.Context(), nil)
	return s
}

func change(t *testing.T, s *Set, rec link.Record) {
	changes := []wire.Change{{Seq: rec.Seq, Kind: wire.LinkChanged, Link: &rec}}
	s.cfg.Resolver.Apply(changes)
	s.Apply(t.Context(), changes)
	require.Equal(t, Position{"E", rec.Seq}, s.Settled())
}

func TestALinkThatIsTakenDownOnItsWayInStaysOut(t *testing.T) {
	s := newSet(t)
	mark := s.cfg.Resolver.Mark()
	disabled := spam
	disabled.Seq, disabled.Disabled = 2, true
	change(t, s, disabled)

	s.admit(t.Context(), []arrival{{Record: spam}}, mark)
	assert.Zero(t, s.Len())
}

func TestTheSavedSetHasEverySettledChangeAndStaysSmall(t *testing.T) {
	s := newSet(t)
	s.admit(t.Context(), []arrival{{Record: spam}}, s.cfg.Resolver.Mark())
	rec := spam
	for rec.Seq < 300 {
		rec.Seq++
		rec.URL = fmt.Sprint(spam.URL, rec.Seq, strings.Repeat("x", 8000))
		change(t, s, rec)
	}

	s.cfg.Resolver.SetCurrent(time.Now())
	require.NoError(t, s.Close(t.Context(), true))
	restarted := openSet(t, s.cfg.Path)
	assert.True(t, restarted.cfg.Resolver.Serving())
	assert.False(t, restarted.cfg.Resolver.Current())
	assert.Equal(t, map[link.Key]link.Record{rec.Key: rec}, restarted.members)
	assert.Equal(t, int64(300), restarted.cfg.Resolver.Mark().Seq)
	info, err := os.Stat(s.cfg.Path)
	require.NoError(t, err)
	assert.Less(t, info.Size(), int64(1200<<10))
}
