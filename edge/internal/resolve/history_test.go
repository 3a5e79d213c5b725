package resolve

import (
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/wire"
)

func emptyBatch(seq, parent, id int64) wire.Batch {
	return wire.Batch{Epoch: "E", ID: id, Parent: parent, Changes: []wire.Change{{Seq: seq, Kind: wire.Deferred}}}
}

func position(seq, id int64) wire.Position { return wire.Position{Epoch: "E", Seq: seq, BatchID: id} }

func TestABatchOfAnotherHistoryIsRefused(t *testing.T) {
	straddling := emptyBatch(1, 0, 99)
	straddling.Changes = append(straddling.Changes, wire.Change{Seq: 2, Kind: wire.Deferred})
	batches := map[string]wire.Batch{"another parent": emptyBatch(2, 77, 99), "another boundary": straddling}
	for name, batch := range batches {
		f := newFixture(t)
		f.apply(emptyBatch(1, 0, 11))

		_, err := f.Apply(batch)
		assert.Equal(t, &ForkError{Lost: position(1, 11)}, err, name)
		assert.Equal(t, position(1, 11), f.Mark().Position, name)
	}
}

func TestALinkReadFromALostCommitRevealsTheFork(t *testing.T) {
	f := newFixture(t)
	f.apply(f.commit(wire.LinkAdded, "old"))
	lost := f.commit(wire.LinkChanged, "lost")
	require.Equal(t, "lost", f.url())
	assert.Contains(t, f.Mark().Seen(), lost.End())

	// The edge never got the lost batch, and the next one fits its position.
	_, err := f.Apply(emptyBatch(2, lost.Parent, 99))
	assert.Equal(t, &ForkError{Lost: lost.End()}, err)

	f.apply(lost)
	assert.Equal(t, []wire.Position{lost.End()}, f.Mark().Seen())
}

func TestNoLinkIsMissingWhileTheNewestIsNotLoaded(t *testing.T) {
	f := newFixture(t)
	f.apply(f.commit(wire.LinkAdded, "url"))
	_, err := f.db.ExecContext(t.Context(), `DELETE FROM links`)
	require.NoError(t, err)

	_, _, err = f.Lookup(promo)
	assert.ErrorIs(t, err, origin.ErrIncomplete)
}

func TestAPinnedLinkIsBlockedAtEveryMomentOfABansEnd(t *testing.T) {
	f := newFixture(t)
	rec := link.Record{Key: promo, ID: 1, URL: "https://spam.example/"}
	f.Reset(State{Position: position(0, 0), Bans: link.Bans{{Pattern: "spam.example"}}, Pinned: []link.Record{rec}})
	rec.Seq = 1
	rec.Moderation = link.ModerationBlock
	last := wire.Batch{Epoch: "E", Changes: []wire.Change{
		{Seq: 1, Kind: wire.LinkChanged, Link: &rec},
		{Seq: 2, Kind: wire.BansChanged},
	}}
	// Further changes keep the batch under way long after the ban has ended.
	for seq := int64(3); seq < 20_000; seq++ {
		other := link.Record{Key: link.Key{Domain: 1, Code: "other"}, Seq: seq}
		last.Changes = append(last.Changes, wire.Change{Seq: seq, Kind: wire.LinkChanged, Link: &other})
	}

	var applying sync.WaitGroup
	defer applying.Wait()
	applying.Go(func() { f.apply(last) })
	for done := false; !done; {
		done = f.Mark().Position == last.End()
		found, err := f.Find(link.Domain{ID: promo.Domain}, promo.Code)
		require.NoError(t, err)
		require.Equal(t, link.ModerationBlock, found.Record.Moderation)
	}
}
