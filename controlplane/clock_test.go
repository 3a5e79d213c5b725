package controlplane_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// execSQL changes the database directly, without the control plane knowing.
func (p *plane) execSQL(query string, args ...any) {
	p.Helper()
	_, err := p.db().ExecContext(p.Context(), query, args...)
	require.NoError(p, err)
}

func (p *plane) codesInState(state string) []string {
	p.Helper()
	codes, _ := p.list("state=" + state)
	return codes
}

func TestLinksStoredAsExpiredByAFastClockAreCorrected(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		hence := func(d time.Duration) string { return time.Now().Add(d).Format(time.RFC3339) }
		p.link("POST", "", fields{"url": anyURL, "code": "expired", "expires_at": hence(-time.Hour)})
		p.link("POST", "", fields{
			"url":        anyURL,
			"code":       "waits",
			"starts_at":  hence(time.Hour),
			"expires_at": hence(2 * time.Hour),
		})
		// The job that updates stored states needs more than one step for this many links.
		_, err := p.CreateMany(t.Context(), 1100, func(int) fields {
			return fields{"url": anyURL, "expires_at": hence(time.Hour)}
		})
		require.NoError(t, err)
		// The job that updates stored states makes this change while the clock is three hours ahead.
		const fileAsExpired = `UPDATE links SET state = 'expired', due_at = expires_at`

		p.execSQL(fileAsExpired)
		assert.Equal(t, []string{"expired"}, p.codesInState("expired"))
		p.eventually(func() bool { return p.queryInt(`SELECT COUNT(*) FROM links WHERE state = 'active'`) == 1100 })
		p.eventually(func() bool { return len(p.codesInState("scheduled")) == 1 })

		p.execSQL(fileAsExpired)
		deleted := p.bulkEdit(fields{"filter": fields{"state": "expired"}, "delete": true})
		assert.Equal(t, []int{1, 1}, []int{deleted.Total, deleted.Updated})
		assert.EqualValues(t, 1101, p.queryInt(`SELECT COUNT(*) FROM links WHERE deleted_seq = 0`))
	})
}

func TestLinksStoredAsStartedByAFastClockAreCorrected(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		// One link is stored as started when it is written, and the other when its start time comes.
		for code, wait := range map[string]time.Duration{"written": -time.Second, "filed": time.Second} {
			p.link("POST", "", fields{
				"url":       anyURL,
				"code":      code,
				"starts_at": time.Now().Add(wait).Format(time.RFC3339Nano),
			})
		}
		p.eventually(func() bool { return len(p.codesInState("active")) == 2 })

		// Moving the stored times forward is the same as setting the clock back.
		start := time.Now().Add(time.Hour).UTC().Truncate(time.Second)
		p.execSQL(`UPDATE links SET behaviour = ?`, `{"starts_at":"`+start.Format(time.RFC3339)+`"}`)
		p.execSQL(`UPDATE started_links SET starts_at = ?`, start.UnixMilli())
		assert.Empty(t, p.codesInState("active"))
		p.eventually(func() bool { return len(p.codesInState("scheduled")) == 2 })
		assert.EqualValues(t, 2, p.queryInt(`SELECT COUNT(*) FROM links WHERE due_at = ?`, start.UnixMilli()))
	})
}
