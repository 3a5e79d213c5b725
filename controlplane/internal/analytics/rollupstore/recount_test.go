package rollupstore

import (
	"context"
	"database/sql"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/controlplane/internal/analytics/analyticstest"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/plainjson"
	"github.com/edgelink/edgelink/internal/wire"
)

const tag = "sms"

// setTagged gives a link the tag or takes it away, and logs the change as an edit does.
func (f *fixture) setTagged(id int64, tagged bool) {
	f.t.Helper()
	if tagged {
		f.MustExec(
			`INSERT INTO link_tags (link_id, tag, workspace_id) VALUES (?, ?, ?)`,
			id,
			tag,
			analyticstest.Workspace,
		)
	} else {
		f.MustExec(`DELETE FROM link_tags WHERE link_id = ? AND tag = ?`, id, tag)
	}
	f.lastSeq++
	change := wire.Change{
		Seq:      f.lastSeq,
		Kind:     wire.LinkChanged,
		Link:     &link.Record{ID: id, Key: analyticstest.Key(id)},
		Retagged: []string{tag},
	}
	body := plainjson.Encode(wire.Batch{Version: wire.Version, Epoch: "E", Changes: []wire.Change{change}})
	f.MustExec(
		`INSERT INTO changes (seq, outdates, committed_at, body) VALUES (?, TRUE, 0, ?)`,
		f.lastSeq,
		string(body),
	)
	f.MustExec(`UPDATE change_head SET seq = ?`, f.lastSeq)
}

func (f *fixture) tagIsStale() bool {
	f.t.Helper()
	stale, err := IsStale(f.t.Context(), f.DB, tagScope(tag))
	require.NoError(f.t, err)
	return stale
}

// recountOneChunk schedules the tag's recount, and advances it with a deadline that has passed.
func (f *fixture) recountOneChunk() {
	f.t.Helper()
	err := f.store.withLock(f.t.Context(), func(ctx context.Context, tx *sql.Tx, watermark int64) error {
		if _, err := f.store.scheduleRecounts(ctx, tx, watermark); err != nil {
			return err
		}
		recounts, err := readRecounts(ctx, tx)
		if err != nil {
			return err
		}
		return f.store.advanceRecount(ctx, tx, recounts[keyOf(tagScope(tag))], time.Time{})
	})
	require.NoError(f.t, err)
}

func TestARecountGivesATagTheClicksAndVisitorsOfItsPresentLinks(t *testing.T) {
	f := newFixture(t)
	f.AddLink(1, tag)
	f.AddLink(2)
	f.record(
		click{Link: 1, Time: start, Visitor: 1},
		click{Link: 1, Time: start, Visitor: 2},
		click{Link: 2, Time: start, Visitor: 2},
		click{Link: 2, Time: start.Add(-10 * day), Visitor: 3},
		click{Link: 2, Time: start.Add(-100 * day), Visitor: 3},
	)
	for _, edit := range []struct {
		link             int64
		tagged           bool
		clicks, visitors int64
		topLinks         []int64
	}{
		{link: 2, tagged: true, clicks: 5, visitors: 3, topLinks: []int64{2, 1}},
		{link: 1, tagged: false, clicks: 3, visitors: 2, topLinks: []int64{2}},
		{link: 2, tagged: false},
	} {
		f.setTagged(edit.link, edit.tagged)
		assert.True(t, f.tagIsStale(), "the tag is stale even before the job has seen the change")
		f.run(f.store.recount)

		assert.False(t, f.tagIsStale())
		sum, _ := f.read(tagScope(tag))
		assert.Equal(t, edit.clicks, sum.Series.Total().Clicks)
		assert.Equal(t, edit.visitors, sum.Visitors())
		assert.Equal(t, edit.topLinks, sum.TopLinks())
		assert.Equal(t, int64(5), f.clicksOf(workspaceScope))
		assert.Equal(t, int64(3), f.clicksOf(linkScope(2)))
	}
}

func TestTaggingALinkWithoutClicksNeedsNoRecount(t *testing.T) {
	f := newFixture(t)
	f.AddLink(1)
	f.setTagged(1, true)
	assert.False(t, f.tagIsStale())
}

func TestChangesThatWerePrunedUnseenRecountEveryTag(t *testing.T) {
	f := newFixture(t)
	f.AddLink(1, "old")
	f.record(click{Link: 1, Time: start})
	f.MustExec(`UPDATE link_tags SET tag = 'new'`)
	f.MustExec(`UPDATE change_head SET seq = 5, pruned = 5`)
	f.run(f.store.recount)
	assert.Equal(t, int64(0), f.clicksOf(tagScope("old")))
	assert.Equal(t, int64(1), f.clicksOf(tagScope("new")))
}

func TestWhatHappensDuringARecountIsCountedOnce(t *testing.T) {
	// The recount stops after its first chunk, so it has passed the first link and has not reached the last.
	const first, last = 1, recountChunk + 10
	for _, c := range []struct {
		name      string
		meanwhile func(*fixture)
		want      int64
	}{
		{name: "nothing", meanwhile: func(*fixture) {}, want: last},
		{
			name:      "a click on the last link that it has passed",
			meanwhile: func(f *fixture) { f.record(click{Link: recountChunk, Time: start}) },
			want:      last + 1,
		},
		{
			name:      "a click on the first link that it has not reached",
			meanwhile: func(f *fixture) { f.record(click{Link: recountChunk + 1, Time: start}) },
			want:      last + 1,
		},
		{
			name:      "a passed link loses the tag",
			meanwhile: func(f *fixture) { f.setTagged(first, false) },
			want:      last - 1,
		},
		{
			name:      "a later link loses the tag",
			meanwhile: func(f *fixture) { f.setTagged(last, false) },
			want:      last - 1,
		},
		{
			name: "the rollups age",
			meanwhile: func(f *fixture) {
				f.now = start.AddDate(1, 0, 0)
				f.run(f.store.age)
			},
			want: last,
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			f := newFixture(t)
			f.AddLink(last)
			described := []click{{Link: last, Time: start}}
			for id := int64(first); id < last; id++ {
				f.AddLink(id, tag)
				described = append(described, click{Link: id, Time: start})
			}
			f.record(described...)
			f.setTagged(last, true)
			f.recountOneChunk()
			require.True(t, f.tagIsStale())
			require.Equal(t, int64(last-1), f.clicksOf(tagScope(tag)), "readers do not see the draft")

			c.meanwhile(f)
			f.run(f.store.recount)
			assert.False(t, f.tagIsStale())
			assert.Equal(t, c.want, f.clicksOf(tagScope(tag)))
		})
	}
}
