package store

import (
	"crypto/sha256"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/wire"
)

// A fixture is a store, and the links that the origin has.
type fixture struct {
	t *testing.T
	*Store
	saved *Saved
	seq   int64
	// links has the record of each link, at the index of its id minus one.
	links []link.Record
}

func newFixture(t *testing.T, maxBytes int64) *fixture {
	f := &fixture{t: t}
	f.open(Config{Dir: t.TempDir(), MaxBytes: maxBytes, Log: slog.New(slog.DiscardHandler)})
	return f
}

func (f *fixture) open(cfg Config) {
	f.Store, f.saved = Open(cfg)
	f.t.Cleanup(f.Store.Close)
	_, err := f.Repair()
	require.NoError(f.t, err)
}

// restart opens the store again without a commit, as after the agent was killed.
func (f *fixture) restart() {
	f.Close()
	f.open(f.cfg)
}

func (f *fixture) checkpoint() {
	require.NoError(f.t, f.Commit(Checkpoint{Position: wire.Position{Epoch: "E", Seq: f.seq}}))
	require.True(f.t, f.Durable())
}

// create adds links to the origin alone.
func (f *fixture) create(n int) []link.Record {
	for range n {
		f.seq++
		id := int64(len(f.links) + 1)
		key := link.Key{Domain: 1, Code: fmt.Sprint("c", id)}
		f.links = append(
			f.links,
			link.Record{Key: key, ID: id, Seq: f.seq, URL: fmt.Sprint("https://example.com/", id)},
		)
	}
	return f.links[len(f.links)-n:]
}

// edit changes a link in the origin and in the store. An empty URL deletes the link.
func (f *fixture) edit(i int, url string) {
	f.seq++
	rec := link.Record{Key: f.links[i].Key, Seq: f.seq}
	if url != "" {
		rec.ID = int64(i + 1)
		rec.URL = url
	}
	f.links[i] = rec
	f.Put(rec)
	f.RequireCommit()
}

// loadPage loads up to 100 links, and reports whether the store had asked for any.
func (f *fixture) loadPage() bool {
	before := f.NextPage()
	var rows []origin.LinkRow
	for id := min(before-1, int64(len(f.links))); id > 0 && len(rows) < 100; id-- {
		rows = append(rows, origin.LinkRow{RowID: id, Record: f.links[id-1]})
	}
	if before != 0 {
		f.Load(before, rows, func(link.Record) bool { return false })
	}
	return before != 0
}

func (f *fixture) load() {
	for f.loadPage() {
		f.checkpoint()
	}
}

// stored requires that the store has no outdated record, and returns how many of the links it has.
func (f *fixture) stored(links []link.Record) (n int) {
	for _, want := range links {
		if got, ok := f.Get(want.Key); ok {
			require.Equal(f.t, want, got)
			n++
		}
	}
	return n
}

func (f *fixture) file(name string) []byte {
	data, err := os.ReadFile(f.path(name))
	require.NoError(f.t, err)
	return data
}

func (f *fixture) writeFile(name string, data []byte) {
	require.NoError(f.t, os.WriteFile(f.path(name), data, 0o600))
}

func TestEveryFieldOfARecordComesBack(t *testing.T) {
	f := newFixture(t, 1<<20)
	rec := link.Record{
		Key:        link.Key{Domain: 12, Code: "春节/a:b"},
		Seq:        3,
		ID:         1 << 60,
		URL:        "https://example.com/?a=1&b=2",
		ExpiresAt:  time.Now().Add(time.Hour).UnixMilli(),
		Disabled:   true,
		UsedUp:     true,
		Moderation: link.ModerationWarn,
		Owner:      link.Owner{Workspace: 4, Creator: 5, APIKey: 6},
		Behaviour:  &link.StrictBehaviour{Behaviour: link.Behaviour{Password: "hash"}},
	}
	for field, value := range reflect.ValueOf(rec).Fields() {
		require.False(t, value.IsZero(), "give %s a value here, and store it in appendRecord", field.Name)
	}
	f.Put(rec)
	assert.Equal(t, 1, f.stored([]link.Record{rec}))
}

func TestTheFormatChangesOnlyWithItsVersion(t *testing.T) {
	rec := link.Record{Key: link.Key{Domain: 1, Code: "a"}, Seq: 2, ID: 3, URL: "https://www.a.example.com/"}
	rec.Owner = link.Owner{Workspace: 4, Creator: 5, APIKey: 6}
	e := encodeEntry(7, rec, true, prepareReplay(rec, link.CDN{}, time.Now()))
	assert.Equal(
		t,
		"1 90b6c08bd7699b404e53e83e6e9ea9b6af7cc8fa79671d2eec56b66a",
		fmt.Sprintf("%d %x", formatVersion, sha256.Sum224(e)),
	)
}

func TestRandomChangesAndRestartsNeverBringBackAnOldRecord(t *testing.T) {
	for _, maxBytes := range []int64{1 << 30, 100 << 10} {
		f := newFixture(t, maxBytes)
		rng := rand.New(rand.NewPCG(uint64(maxBytes), 1))
		f.create(3000)
		for step := range 6000 {
			switch roll := rng.IntN(100); {
			case roll < 1:
				f.loadPage()
			case roll < 20:
				f.Put(f.create(1)[0])
			case roll < 35:
				f.edit(rng.IntN(len(f.links)), "")
			default:
				f.edit(rng.IntN(len(f.links)), "https://example.com/"+strings.Repeat("x", rng.IntN(300)))
			}
			if step%1000 == 999 {
				f.stored(f.links)
				f.checkpoint()
				before := f.Stats()
				f.restart()
				require.Equal(t, before.Links, f.stored(f.links))
				require.LessOrEqual(t, f.Stats().Bytes, maxBytes)
			}
		}
		f.load()
		if f.Stats().Fill == Complete {
			live := slices.DeleteFunc(f.links, func(rec link.Record) bool { return !rec.Exists() })
			assert.Equal(t, len(live), f.stored(live))
		}
		assert.Equal(t, maxBytes == 1<<30, f.Stats().Fill == Complete)
	}
}

func TestAFullStoreKeepsTheNewestLinksAndTheHotOnes(t *testing.T) {
	const maxBytes = 256 << 10
	f := newFixture(t, maxBytes)
	old := f.create(10_000)
	f.load()
	capacity := f.Stats().Links
	require.Equal(t, Full, f.Stats().Fill)
	assert.Equal(t, capacity, f.stored(old[len(old)-capacity:]))

	for _, rec := range old[:100] {
		f.PutHot(rec, link.CDN{})
	}
	for _, rec := range f.create(3 * capacity) {
		f.Put(rec)
	}
	assert.Equal(t, 100, f.stored(old[:100]))
	assert.Less(t, f.stored(old[100:]), capacity/50)
	assert.Greater(t, f.stored(f.links[len(f.links)-capacity/2:]), capacity/2*9/10)
	assert.LessOrEqual(t, f.Stats().Bytes, int64(maxBytes))

	f.checkpoint()
	f.cfg.MaxBytes = 1 << 30
	f.restart()
	f.load()
	assert.Equal(t, len(f.links), f.stored(f.links), "a higher limit loads the rest")
	f.cfg.MaxBytes = maxBytes
	f.restart()
	assert.Zero(t, f.Stats().Links, "a lower limit begins anew")
}

func TestWithoutRoomOnlyHotLinksAreStored(t *testing.T) {
	f := newFixture(t, 0)
	links := f.create(2)
	f.PutHot(links[0], link.CDN{})
	f.Put(links[1])
	f.checkpoint()
	f.restart()
	assert.Equal(t, links[:1], f.saved.Hot)
	assert.Zero(t, f.NextPage())
	f.Put(links[0])
	assert.Zero(t, f.stored(links))
}

func TestARecordFromAheadOfTheLogSurvivesOlderChangesButNotARestart(t *testing.T) {
	f := newFixture(t, 1<<20)
	older := f.create(1)[0]
	ahead := older
	ahead.Seq = 9
	ahead.URL = "https://example.com/ahead"
	f.Put(ahead)
	f.Put(link.Record{Key: older.Key, Seq: 1})
	f.PutHot(older, link.CDN{})
	assert.Equal(t, 1, f.stored([]link.Record{ahead}))

	f.checkpoint()
	f.restart()
	assert.Zero(t, f.Stats().Links)
}

func TestALoadContinuesAfterARestart(t *testing.T) {
	f := newFixture(t, 1<<20)
	f.create(250)
	f.loadPage()
	f.checkpoint()
	f.restart()
	assert.EqualValues(t, 151, f.NextPage())
	f.load()
	f.restart()
	assert.Equal(t, Complete, f.Stats().Fill)
}

func TestAChangeLeavesNoTraceOfTheOldDestination(t *testing.T) {
	f := newFixture(t, 1<<20)
	f.create(3)
	for i, next := range []string{"", "https://a.example/", "https://a.example/" + strings.Repeat("x", 200)} {
		f.edit(i, "https://example.com/private")
		require.Contains(t, string(f.file(LinksFile)), "private")
		f.edit(i, next)
		assert.NotContains(t, string(f.file(LinksFile)), "private")
	}
}

func TestAfterALossOfPowerTheNewerOfTwoEntriesStays(t *testing.T) {
	f := newFixture(t, 1<<20)
	f.create(2)
	f.load()
	before := f.file(LinksFile)
	f.edit(1, "https://example.com/"+strings.Repeat("x", 200))
	f.checkpoint()
	data := f.file(LinksFile)
	copy(data[headerBytes:], before[headerBytes:])
	f.writeFile(LinksFile, data)

	f.restart()
	assert.Equal(t, 2, f.stored(f.links))
	f.edit(1, "")
	f.checkpoint()
	f.restart()
	assert.Equal(t, 1, f.Stats().Links)
}

func TestDamageCostsOnlyTheDamagedLinksUntilTheyAreLoadedAgain(t *testing.T) {
	damages := map[string]func([]byte) []byte{
		"a flipped bit": func(data []byte) []byte {
			data[len(data)/2/cellBytes*cellBytes+1] ^= 1
			return data
		},
		"a zeroed page": func(data []byte) []byte {
			clear(data[4096:8192])
			return data
		},
		"a lost end": func(data []byte) []byte { return data[:len(data)-1000] },
	}
	for name, damage := range damages {
		for _, running := range []bool{false, true} {
			t.Run(fmt.Sprint(name, " ", running), func(t *testing.T) {
				f := newFixture(t, 1<<20)
				f.create(500)
				f.load()
				f.writeFile(LinksFile, damage(f.file(LinksFile)))
				if !running {
					f.restart()
				}
				left := f.stored(f.links)
				assert.Less(t, left, 500)
				assert.Greater(t, left, 400)

				_, err := f.Repair()
				require.NoError(t, err)
				f.load()
				f.restart()
				assert.Equal(t, 500, f.stored(f.links))
				assert.Equal(t, Complete, f.Stats().Fill)
			})
		}
	}
}

func TestFilesThatCannotBeTrustedAreDiscarded(t *testing.T) {
	flip := func(name string) func(*fixture) {
		return func(f *fixture) {
			data := f.file(name)
			data[30] ^= 1
			f.writeFile(name, data)
		}
	}
	for name, damage := range map[string]func(*fixture){
		"the header":    flip(LinksFile),
		"the state":     flip(stateFileName),
		"no links file": func(f *fixture) { require.NoError(t, os.Remove(f.path(LinksFile))) },
		"a state from before a ban": func(f *fixture) {
			old := f.file(stateFileName)
			f.SetState(State{Bans: link.Bans{{Pattern: "example.com"}}})
			f.checkpoint()
			f.writeFile(stateFileName, old)
		},
		"another store's links": func(f *fixture) {
			other := newFixture(t, 1<<20)
			other.checkpoint()
			f.writeFile(LinksFile, other.file(LinksFile))
		},
	} {
		f := newFixture(t, 1<<20)
		f.create(3)
		f.load()
		damage(f)
		f.restart()
		assert.Nil(t, f.saved, name)
		assert.Zero(t, f.stored(f.links), name)
	}
}

func TestAStoreThatCannotOverwriteAnEntryIsGoneForGood(t *testing.T) {
	f := newFixture(t, 1<<20)
	f.create(3)
	f.load()
	require.NoError(t, f.table.file.Close()) // The next write fails.
	f.edit(0, "")
	require.False(t, f.Durable())
	layout, err := f.Publish()
	require.NoError(t, err)
	assert.Zero(t, layout)

	require.Error(t, f.Commit(Checkpoint{}))
	assert.True(t, f.Durable())
	f.restart()
	assert.Nil(t, f.saved)
}

func TestAnswersThatHaveEndedAreRenewedStepByStep(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, 1<<30)
		links := f.create(3 * maxRenewals)
		for i := range links {
			links[i].ExpiresAt = time.Now().Add(time.Duration(1+i%2) * time.Hour).UnixMilli()
			f.Put(links[i])
		}
		f.checkpoint()
		f.restart()
		for _, want := range []int{len(links) / 2, len(links)} {
			time.Sleep(time.Hour + time.Second)
			for range 5 {
				f.RenewAnswers(time.Now())
			}
			gone := 0
			for _, rec := range links {
				if replayKind(f.table.get([]byte(rec.Key.String()))[kindAt]) == gonePage {
					gone++
				}
			}
			assert.Equal(t, want, gone)
		}
	})
}

func TestANewStateFileDoesNotReviveAHeaderFromBeforeAcknowledgedChanges(t *testing.T) {
	f := newFixture(t, 1<<20)
	f.create(1)
	f.load()
	require.NoError(t, f.removeState()) // This is what a failed commit does.
	f.edit(0, "")
	require.True(t, f.Durable())

	// The commit is interrupted at the state file, which a folder keeps from being written.
	require.NoError(t, os.Mkdir(f.path(stateFileName), 0o700))
	require.Error(t, f.Commit(Checkpoint{Position: wire.Position{Epoch: "E", Seq: f.seq}}))
	var h header
	require.NoError(t, decodeLine(f.file(LinksFile), &h))
	assert.Equal(t, f.seq, h.Position.Seq)
}

func TestADamagedIndexIsWrittenAgain(t *testing.T) {
	f := newFixture(t, 1<<20)
	first, err := f.Publish()
	require.NoError(t, err)
	f.create(100)
	f.load()
	f.ScrubIndex()
	same, err := f.Publish()
	require.NoError(t, err)
	require.Equal(t, first, same)

	want := f.file(IndexFile)
	f.writeFile(IndexFile, make([]byte, len(want)))
	f.ScrubIndex()
	second, err := f.Publish()
	require.NoError(t, err)
	assert.NotEqual(t, first, second)
	assert.Equal(t, want, f.file(IndexFile))
}

func TestARestartKnowsWhetherALinkForwardsPaths(t *testing.T) {
	f := newFixture(t, 1<<20)
	links := f.create(2)
	links[1].Behaviour = new(link.StrictBehaviour)
	links[1].Behaviour.ForwardPath = true
	for _, rec := range links {
		f.Put(rec)
		f.checkpoint()
		f.restart()
		assert.Equal(t, rec.ForwardsPath(), f.saved.ForwardsPaths)
	}
}
