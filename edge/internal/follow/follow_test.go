package follow_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/edge/internal/resolve"
	"github.com/edgelink/edgelink/internal/wire"
)

// runFollowing runs a test on an edge that has applied the first batch, and has cached "promo" with the URL "v1".
func runFollowing(t *testing.T, test func(t *testing.T, f *fixture, first wire.Batch)) {
	runFixture(t, func(t *testing.T, f *fixture) {
		first := f.commit("promo", "v1")
		f.start()
		require.Equal(t, first.End(), f.acknowledged())
		require.Equal(t, "v1", f.url("promo"))
		test(t, f, first)
	})
}

func TestAPublishedBatchIsAppliedAndAcknowledgedAtOnce(t *testing.T) {
	runFollowing(t, func(t *testing.T, f *fixture, _ wire.Batch) {
		batch := f.commit("promo", "v2")
		f.publish(batch)
		assert.Equal(t, "v2", f.url("promo"))
		assert.Equal(t, batch.End(), f.acknowledged())
	})
}

func TestAGapIsFilledFromTheDatabaseAtOnce(t *testing.T) {
	runFollowing(t, func(t *testing.T, f *fixture, _ wire.Batch) {
		f.commit("promo", "v2")
		afterGap := f.commit("other", "url")
		f.publish(afterGap)
		assert.Equal(t, "v2", f.url("promo"))
		assert.Equal(t, afterGap.End(), f.acknowledged())
	})
}

func TestTheNextPollFindsWhatNATSHasLostWithoutAReset(t *testing.T) {
	runFollowing(t, func(t *testing.T, f *fixture, _ wire.Batch) {
		before := f.resolver.Mark()
		batch := f.commit("promo", "v2")
		require.Equal(t, "v1", f.url("promo"))

		f.wait(pollInterval)
		assert.Equal(t, "v2", f.url("promo"))
		assert.Equal(t, batch.End(), f.acknowledged())
		assert.True(t, f.resolver.SameView(before))
	})
}

func TestARepeatedBatchAndOneOfAnotherEpochAreIgnored(t *testing.T) {
	runFollowing(t, func(t *testing.T, f *fixture, first wire.Batch) {
		second := f.commit("promo", "v2")
		f.publish(second)
		f.publish(first)

		f.commit("promo", "v3")
		foreign := f.commit("promo", "v4")
		foreign.Epoch = "other"
		f.publish(foreign)
		assert.Equal(t, "v2", f.url("promo"))
		assert.Equal(t, second.End(), f.acknowledged())
	})
}

func TestAnEdgeBehindThePrunedLogResetsAndKeepsItsHotSet(t *testing.T) {
	runFixture(t, func(t *testing.T, f *fixture) {
		f.commit("promo", "v1")
		f.exec(`INSERT INTO top_links SELECT id, 1 FROM links`)
		f.start()
		f.exec(`DELETE FROM top_links`)

		pruned := f.commit("promo", "v2")
		f.exec(`DELETE FROM changes; UPDATE change_head SET pruned = seq`)
		f.wait(pollInterval)
		url, tier := f.lookup("promo")
		assert.Equal(t, "v2", url)
		assert.Equal(t, resolve.Memory, tier)
		assert.Equal(t, pruned.End(), f.acknowledged())
		assert.Zero(t, f.lost())
	})
}

func TestANewEpochResetsTheEdgeOnceTheDumpIsLoaded(t *testing.T) {
	runFollowing(t, func(t *testing.T, f *fixture, first wire.Batch) {
		restored := wire.Position{Epoch: "restored"}
		f.setHead(restored)
		f.exec(`DELETE FROM links; UPDATE change_head SET newest_link = 7`)
		f.wait(10 * pollInterval)
		assert.Equal(t, "v1", f.url("promo"))
		assert.Equal(t, first.End(), f.acknowledged())

		f.exec(`INSERT INTO links (id, code, url) VALUES (7, 'promo', 'from the dump')`)
		f.wait(pollInterval)
		assert.Equal(t, "from the dump", f.url("promo"))
		assert.Equal(t, restored, f.acknowledged())
		assert.Zero(t, f.lost())
	})
}

func TestAForkResetsTheEdgeAndIsClaimedUntilANewEpoch(t *testing.T) {
	for name, urlsAfterFailover := range map[string][]string{
		"the head is behind the edge":     nil,
		"the head is level with the edge": {"v2"},
		"the head is ahead of the edge":   {"v2", "v3"},
	} {
		t.Run(name, func(t *testing.T) {
			runFollowing(t, func(t *testing.T, f *fixture, first wire.Batch) {
				lost := f.commit("promo", "lost")
				f.publish(lost)
				f.rollBack(first)
				want := "v1"
				for _, url := range urlsAfterFailover {
					f.commit("promo", url)
					want = url
				}

				f.wait(10 * pollInterval)
				assert.Equal(t, want, f.url("promo"))
				assert.Equal(t, f.head, f.acknowledged())
				assert.Equal(t, lost.End(), f.lost())

				f.setHead(wire.Position{Epoch: "next", Seq: f.head.Seq})
				f.wait(pollInterval)
				assert.Zero(t, f.lost())
			})
		})
	}
}

func TestALinkReadFromALostCommitResetsTheEdge(t *testing.T) {
	runFixture(t, func(t *testing.T, f *fixture) {
		first := f.commit("promo", "v1")
		f.start()
		lost := f.commit("promo", "lost")
		require.Equal(t, "lost", f.url("promo"))

		// The edge never applied the lost batch, so its own position is still in the log.
		f.rollBack(first)
		f.wait(pollInterval)
		assert.Equal(t, "v1", f.url("promo"))
		assert.Equal(t, lost.End(), f.lost())
	})
}

func TestALateMessageFromALostCommitDoesNotResetTheEdge(t *testing.T) {
	runFollowing(t, func(t *testing.T, f *fixture, first wire.Batch) {
		before := f.resolver.Mark()
		f.commit("promo", "lost")
		late := f.commit("promo", "also lost")
		f.rollBack(first)
		f.publish(f.commit("promo", "v2"))

		f.publish(late)
		f.wait(pollInterval)
		assert.Equal(t, "v2", f.url("promo"))
		assert.True(t, f.resolver.SameView(before))
	})
}

func TestALostPositionIsWithdrawnWhenALaggingDatabaseCatchesUp(t *testing.T) {
	runFollowing(t, func(t *testing.T, f *fixture, first wire.Batch) {
		second := f.commit("promo", "v2")
		f.publish(second)
		f.rollBack(first)
		f.wait(pollInterval)
		require.Equal(t, second.End(), f.lost())

		f.lastBatchID = first.ID
		require.Equal(t, second, f.commit("promo", "v2"))
		f.wait(pollInterval)
		assert.Zero(t, f.lost())
		assert.Equal(t, "v2", f.url("promo"))
	})
}

func TestAnEdgeServesOnlyWhileItIsRegistered(t *testing.T) {
	runFollowing(t, func(t *testing.T, f *fixture, _ wire.Batch) {
		f.exec(`DELETE FROM edges`)
		f.wait(pollInterval)
		assert.False(t, f.resolver.Serving())
		assert.True(t, f.heartbeat.Load().Join)

		f.exec(`INSERT INTO edges VALUES ('edge')`)
		f.wait(pollInterval)
		assert.True(t, f.resolver.Serving())
		assert.False(t, f.heartbeat.Load().Join)
	})
}

func TestWithoutTheDatabaseAnEdgeFollowsNATSUntilItIsTooStale(t *testing.T) {
	runFollowing(t, func(t *testing.T, f *fixture, _ wire.Batch) {
		batch := f.commit("promo", "v2")
		f.exec(`ALTER TABLE change_head RENAME TO unreadable`)
		f.wait(maxStale - time.Second)
		f.publish(batch)
		assert.Equal(t, "v2", f.url("promo"))
		assert.False(t, f.resolver.Current(), "a message must not make the edge current")
		assert.True(t, f.resolver.Serving())

		f.wait(time.Second)
		assert.False(t, f.resolver.Serving())

		f.exec(`ALTER TABLE unreadable RENAME TO change_head`)
		f.wait(pollInterval)
		assert.True(t, f.resolver.Current())
	})
}

func TestAFilterGetsTheLinksThatWereAddedAfterItsSnapshot(t *testing.T) {
	runFixture(t, func(t *testing.T, f *fixture) {
		f.commit("old", "url")
		f.storeFilter("old")
		f.commit("new", "url")
		f.start()

		assert.Equal(t, "url", f.url("old"))
		assert.Equal(t, "url", f.url("new"))
		_, tier := f.lookup("unknown")
		assert.Equal(t, resolve.Bloom, tier)
	})
}

func TestAFilterOfAnotherEpochIsNotInstalled(t *testing.T) {
	runFixture(t, func(t *testing.T, f *fixture) {
		f.storeFilter()
		f.setHead(wire.Position{Epoch: "restored"})
		f.exec(`INSERT INTO links (code, url) VALUES ('promo', 'url')`)
		f.start()
		assert.Equal(t, "url", f.url("promo"))
	})
}

func TestAReplicaIsNotTrustedForALinkThatChangedBeforeTheEdgeStarted(t *testing.T) {
	runFixture(t, func(t *testing.T, f *fixture) {
		f.commit("stable", "url")
		f.commit("promo", "v1")
		f.addStalledReplica()
		f.commit("promo", "v2")
		f.start()

		assert.Equal(t, "url", f.url("stable"))
		assert.Zero(t, f.resolver.Stats().DatabaseLookups, "the replica answers for a link that has not changed")
		assert.Equal(t, "v2", f.url("promo"))
	})
}

func TestAnEdgeThatIsMissingFromAHalfLoadedDumpServesUntilTheDumpIsLoaded(t *testing.T) {
	runFollowing(t, func(t *testing.T, f *fixture, _ wire.Batch) {
		f.exec(`UPDATE change_head SET newest_link = 99`)
		f.exec(`DELETE FROM edges`)
		f.wait(pollInterval)
		assert.True(t, f.resolver.Serving())

		f.exec(`UPDATE change_head SET newest_link = 0`)
		f.wait(pollInterval)
		assert.False(t, f.resolver.Serving())
	})
}
