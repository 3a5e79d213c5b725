package controlplane_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestABulkEditLeavesALinkThatNoLongerPassesItsFilter(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		var ids []string
		for _, code := range []string{"extended", "retagged", "moved", "renamed", "stale"} {
			ids = append(ids, p.link("POST", "", fields{
				"url": "https://old.example/", "code": code, "title": "Spring sale", "tags": []string{"a", "b"},
				"expires_at": "2020-01-01T00:00:00Z",
			}).ID)
		}
		// The first job only stores the selection. It is then run again as a deletion, after the links have changed.
		filter := fields{"state": "expired", "tag": "b", "host": "www.old.example", "q": "SPRING"}
		j := p.bulkEdit(fields{"filter": filter, "remove_tags": []string{"none"}})
		require.Equal(t, 5, j.Total)
		p.link("PATCH", "/"+ids[0], fields{"expires_at": nil})
		p.link("PATCH", "/"+ids[1], fields{"tags": []string{"a"}})
		p.link("PATCH", "/"+ids[2], fields{"url": "https://new.example/"})
		p.link("PATCH", "/"+ids[3], fields{"title": "Autumn sale"})
		p.execSQL(`UPDATE bulk_jobs SET state = 'running', step = 0, progress = '{}',
			plan = REPLACE(plan, '"remove_tags":["none"]', '"delete":true')`)

		j = p.awaitJob("bulk-edits", job{ID: j.ID})
		assert.Equal(t, "done: 0 created, 1 updated, 4 unchanged, failed []", j.counts())
		codes, _ := p.list("")
		assert.Equal(t, []string{"renamed", "moved", "retagged", "extended"}, codes)
	})
}
