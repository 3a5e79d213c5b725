package controlplane_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/controlplane"
)

func TestADamagedImportHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	p := startOn(t, newSQLite(t))
	p.execSQL(`UPDATE bulk_jobs SET state = 'running', progress = '{', series = '', name = '' WHERE id = ?`,
		p.runImport("", "first.example").ID)
	p.createTagged(3, "sms")
	p.retarget("sms")
	assert.Equal(t, int64(3), p.queryInt(`SELECT COUNT(*) FROM links WHERE url = 'https://example.org/new'`))
	p.awaitQuarantined("imports and bulk edits", 1)
}

func TestADamagedLinkKeepsNoOtherFromBeingRemoved(t *testing.T) {
	t.Parallel()
	p := startOn(t, newSQLite(t))
	expired := fields{"url": anyURL, "expires_at": "2020-01-01T00:00:00Z"}
	damaged := p.link("POST", "", expired)
	sound := p.link("POST", "", expired)
	p.execSQL(`UPDATE links SET behaviour = '{' WHERE id = ?`, damaged.ID)
	p = p.restart(func(c *controlplane.Config) { c.ExpiredRetention = time.Hour })
	p.eventually(func() bool { return p.problemCode("GET", "/links/"+sound.ID, nil) == "link_not_found" })
	p.awaitQuarantined("due links", 1)
}

func TestADamagedLinkKeepsNoOtherFromAStateUpdate(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		expiring := fields{"url": anyURL, "expires_at": "2040-01-01T00:00:00Z"}
		damaged := p.link("POST", "", expiring)
		sound := p.link("POST", "", expiring)
		p.execSQL(`UPDATE links SET behaviour = '{' WHERE id = ?`, damaged.ID)
		p.execSQL(`UPDATE links SET expires_at = 1000, due_at = 1000`)
		var expired struct{ Links []struct{ ID string } }
		require.NoError(t, p.Call(t.Context(), "GET", "/api/v1/links?state=expired", nil, &expired))
		assert.Equal(t, []struct{ ID string }{{sound.ID}}, expired.Links)
		p.awaitQuarantined("due links", 1)
	})
}
