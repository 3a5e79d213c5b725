package cdn

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/controlplane/internal/edgesync/changelog"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/wire"
)

func TestAChangeIsPurgedAfterTheLiveEdgesAfterAllEdgesAndOnceMore(t *testing.T) {
	withProvider(t, link.Fastly, 60, func(f *fixture) {
		seq := f.edit("a")
		f.advance(time.Second)
		f.expect(seq, Pending, 0, awaitingLiveEdges)

		f.applyOnLiveEdges(seq)
		f.advance(10 * time.Second)
		f.expect(seq, Partial, 1, awaitingAllEdges)

		f.applyOnAllEdges(seq)
		f.advance(tick)
		f.expect(seq, Purged, 2, awaitingFinalPurge)

		f.advance(finalPurgeDelay - tick)
		f.expect(seq, Purged, 2, awaitingFinalPurge)
		f.advance(tick)
		f.expect(seq, Purged, 3)
		for _, call := range f.callsSoFar() {
			assert.Equal(f, []string{tagOf("a")}, call.tags)
		}
	})
}

func TestAStuckEdgeDelaysTheFirstPurgeOnlyBriefly(t *testing.T) {
	withProvider(t, link.Fastly, 60, func(f *fixture) {
		seq := f.edit("a")
		f.advance(maxEdgeWait - time.Millisecond)
		f.expect(seq, Pending, 0, awaitingLiveEdges)
		f.advance(tick)
		f.expect(seq, Partial, 1, awaitingAllEdges)
	})
}

func TestOneCallMovesEachRowToItsOwnNextStage(t *testing.T) {
	withProvider(t, link.Fastly, 60, func(f *fixture) {
		seq := f.edit("a", "b")
		f.applyOnAllEdges(seq - 1)
		f.applyOnLiveEdges(seq)
		f.advance(tick)
		f.expect(seq-1, Purged, 1, awaitingFinalPurge, awaitingAllEdges)
		f.expect(seq, Partial, 1, awaitingFinalPurge, awaitingAllEdges)
	})
}

func TestASlowProviderIsPendingUntilThePurgeTakesEffectOrTheCopiesExpire(t *testing.T) {
	withProvider(t, link.Alibaba, 10, func(f *fixture) {
		seq := f.edit("a")
		f.applyOnAllEdges(seq)
		f.advance(10 * time.Second)
		f.expect(seq, Pending, 1, awaitingPropagation)
		f.advance(tick)
		f.expect(seq, Purged, 1)
	})
	withProvider(t, link.Alibaba, 3600, func(f *fixture) {
		seq := f.edit("a")
		f.applyOnAllEdges(seq)
		f.advance(tick)
		f.expect(seq, Pending, 1, awaitingPropagation)
		var dueAt int64
		require.NoError(f, f.db.QueryRowContext(f.Context(), `SELECT due_at FROM purges`).Scan(&dueAt))
		assert.Equal(f, f.callsSoFar()[0].at.Add(6*time.Minute).UnixMilli(), dueAt)
	})
}

func TestAFailedCallKeepsItsStageAndBacksOffFromOneToThirtySeconds(t *testing.T) {
	withProvider(t, link.Fastly, 60, func(f *fixture) {
		f.set(func() { f.status = http.StatusInternalServerError })
		seq := f.edit("a")
		f.applyOnAllEdges(seq)
		f.advance(92 * time.Second)
		f.expect(seq, Failing, 8, awaitingLiveEdges)
		calls := f.callsSoFar()
		require.Len(f, calls, 8)
		for i, want := range []float64{1, 2, 4, 8, 16, 30, 30} {
			wait := calls[i+1].at.Sub(calls[i].at).Seconds()
			assert.InDelta(f, 0.95*want, wait, 0.05*want, "the wait after failure %d", i+1)
		}

		f.set(func() { f.status = http.StatusOK })
		f.advance(maxBackoff + finalPurgeDelay + tick)
		f.expect(seq, Purged, 10)
	})
}

func TestAProviderThatAsksForALongerWaitGetsIt(t *testing.T) {
	withProvider(t, link.Fastly, 60, func(f *fixture) {
		f.set(func() {
			f.status = http.StatusTooManyRequests
			f.retryAfter = "120"
		})
		f.applyOnAllEdges(f.edit("a"))
		f.advance(121 * time.Second)
		calls := f.callsSoFar()
		require.Len(f, calls, 2)
		assert.Equal(f, 120*time.Second, calls[1].at.Sub(calls[0].at))
	})
}

func TestARejectedCodeIsIsolatedAndTheOthersArePurged(t *testing.T) {
	withProvider(t, link.Fastly, 60, func(f *fixture) {
		f.set(func() { f.rejectedTag = tagOf("a") })
		f.applyOnAllEdges(f.edit("a", "b", "c", "d"))
		f.advance(30 * time.Second)
		var purged []string
		for _, call := range f.callsSoFar() {
			if call.accepted {
				purged = append(purged, call.tags...)
			}
		}
		assert.Subset(f, purged, []string{tagOf("b"), tagOf("c"), tagOf("d")})
		postponed, err := badCodes.Postponed(f.Context(), f.db)
		require.NoError(f, err)
		assert.Len(f, postponed, 1)
		assert.Contains(f, postponed, recordOf("a").Key.String())
	})
}

func TestWhichChangesAreQueuedAndHow(t *testing.T) {
	threshold := ProviderOf(link.Domain{CDN: link.CDN{Provider: link.Fastly}}).hostPurgeThreshold()
	disabled := recordOf("a")
	disabled.Disabled = true
	uncached := recordOf("a")
	uncached.Domain++
	edit := func(r link.Record) func(*changelog.Tx) {
		return func(tx *changelog.Tx) { tx.AppendLink(wire.LinkChanged, r) }
	}
	ban := func(tx *changelog.Tx) { tx.AppendBans(link.Bans{{}}) }
	// The cases run in this order. The sequence numbers of the rows are not compared.
	tests := []struct {
		name  string
		write func(*changelog.Tx)
		want  []purgeRow
	}{
		{name: "a new link", write: func(tx *changelog.Tx) { tx.AppendLink(wire.LinkAdded, recordOf("a")) }},
		{name: "a link of an uncached domain", write: edit(uncached)},
		{name: "an edit", write: edit(recordOf("a")), want: []purgeRow{{code: "a"}}},
		{name: "a disabled link is urgent", write: edit(disabled), want: []purgeRow{{code: "a", urgent: true}}},
		{name: "a new ban purges the host", write: ban, want: []purgeRow{{urgent: true}}},
		{name: "a known ban", write: ban},
		{name: "too many edits purge the host", want: []purgeRow{{}}, write: func(tx *changelog.Tx) {
			for i := range threshold + 1 {
				tx.AppendLink(wire.LinkChanged, recordOf(fmt.Sprint(i)))
			}
		}},
	}
	withProvider(t, link.Fastly, 60, func(f *fixture) {
		for _, test := range tests {
			f.commit(test.write)
			f.enqueue()
			rows, err := selection{condition: "TRUE"}.read(f.Context(), f.db, 10)
			require.NoError(f, err)
			for i := range rows {
				rows[i].seq = 0
			}
			assert.ElementsMatch(f, test.want, rows, test.name)
			f.exec(`DELETE FROM purges`)
		}
	})
}

func TestAChangeIsPendingBeforeItsPurgeIsQueued(t *testing.T) {
	withProvider(t, link.Fastly, 60, func(f *fixture) {
		seq := f.commit(func(tx *changelog.Tx) { tx.AppendLink(wire.LinkChanged, recordOf("a")) })
		f.expect(seq, Pending, 0)
	})
}

func TestTheRowsOfADomainThatCannotBePurgedAreDropped(t *testing.T) {
	withProvider(t, link.Fastly, 60, func(f *fixture) {
		seq := f.edit("a")
		f.exec(`DELETE FROM cachings`)
		f.advance(tick)
		f.expect(seq, "", 0)
	})
}

func TestTheCacheStateKeepsItsStoredFieldNames(t *testing.T) {
	withProvider(t, link.Fastly, 60, func(f *fixture) {
		f.exec(`UPDATE cachings SET body = '{"Since": 3, "Cut": 4, "Lingers": "2030-01-01T00:00:00Z"}'`)
		states, err := ReadCacheStates(f.Context(), f.db)
		require.NoError(f, err)
		expiry := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
		assert.Equal(f, CacheState{FirstCachedSeq: 3, TTLReducedSeq: 4, OldCopiesExpireAt: expiry}, states[testDomain])
	})
}
