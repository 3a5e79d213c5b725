package controlplane_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func (p *plane) execSQL(query string, args ...any) {
	p.Helper()
	_, err := p.db().ExecContext(p.Context(), query, args...)
	require.NoError(p, err)
}

func (p *plane) inState(state string) []string {
	p.Helper()
	codes, _ := p.list("state=" + state)
	return codes
}

func TestLinksFiledAsExpiredByAFastClockAreFiledBack(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		hence := func(d time.Duration) string { return time.Now().Add(d).Format(time.RFC3339) }
		p.link("POST", "", fields{"url": anyURL, "code": "expired", "expires_at": hence(-time.Hour)})
		p.link(
			"POST",
			"",
			fields{"url": anyURL, "code": "waits", "starts_at": hence(time.Hour), "expires_at": hence(2 * time.Hour)},
		)
		// These are more than one step of the filing moves.
		_, err := p.CreateMany(
			t.Context(),
			1100,
			func(int) fields { return fields{"url": anyURL, "expires_at": hence(time.Hour)} },
		)
		require.NoError(t, err)
		// This is what the filing does while the clock is three hours ahead.
		const fileAsExpired = `UPDATE links SET state = 'expired', due_at = expires_at`

		p.execSQL(fileAsExpired)
		assert.Equal(t, []string{"expired"}, p.inState("expired"))
		p.eventually(func() bool { return p.number(`SELECT COUNT(*) FROM links WHERE state = 'active'`) == 1100 })
		p.eventually(func() bool { return len(p.inState("scheduled")) == 1 })

		p.execSQL(fileAsExpired)
		deleted := p.bulk(fields{"filter": fields{"state": "expired"}, "delete": true})
		assert.Equal(t, []int{1, 1}, []int{deleted.Total, deleted.Updated})
		assert.EqualValues(t, 1101, p.number(`SELECT COUNT(*) FROM links WHERE deleted_seq = 0`))
	})
}

func TestLinksFiledAsStartedByAFastClockAreFiledBack(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		// One link is filed as started when it is written, and the other when its time comes.
		for code, wait := range map[string]time.Duration{"written": -time.Second, "filed": time.Second} {
			p.link(
				"POST",
				"",
				fields{"url": anyURL, "code": code, "starts_at": time.Now().Add(wait).Format(time.RFC3339Nano)},
			)
		}
		p.eventually(func() bool { return len(p.inState("active")) == 2 })

		// Moving the stored times forward is the same as setting the clock back.
		start := time.Now().Add(time.Hour).UTC().Truncate(time.Second)
		p.execSQL(`UPDATE links SET behaviour = ?`, `{"starts_at":"`+start.Format(time.RFC3339)+`"}`)
		p.execSQL(`UPDATE started_links SET starts_at = ?`, start.UnixMilli())
		assert.Empty(t, p.inState("active"))
		p.eventually(func() bool { return len(p.inState("scheduled")) == 2 })
		assert.EqualValues(t, 2, p.number(`SELECT COUNT(*) FROM links WHERE due_at = ?`, start.UnixMilli()))
	})
}
