package controlplane_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func (p *plane) bulkEdit(edit fields) job {
	p.Helper()
	var j job
	require.NoError(p, p.Call(p.Context(), "POST", "/api/v1/bulk-edits", edit, &j))
	return p.awaitJob("bulk-edits", j)
}

func TestLinksAreEditedByFilterAfterACount(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		const wrong = "https://example.com/wrong"
		sms := fields{"tag": "sms"}
		replace := fields{"from": "example.com/wrong", "to": "https://example.org/right"}
		made, _, err := p.Batch(t.Context(), []fields{
			{"code": "a", "url": wrong + "?u=a%2Bb#c", "tags": []string{"sms", "old"}},
			{
				"code":         "b",
				"url":          anyURL,
				"tags":         []string{"sms"},
				"fallback_url": wrong,
				"rules":        []fields{{"os": "ios", "url": wrong + "/ios"}},
			},
			{"code": "c", "split": []fields{{"url": wrong + "?v=1"}, {"url": anyURL}}},
			{"code": "d", "url": wrong + "2", "tags": []string{"sms"}, "starts_at": "2040-01-01T00:00:00Z"},
		})
		require.NoError(t, err)
		others := p.newWorkspace("Others")
		others.link("POST", "", fields{"code": "theirs", "url": wrong, "tags": []string{"sms"}})

		preview := p.call("POST", "/bulk-edits/preview", fields{"replace": replace})
		assert.Equal(
			t,
			[]any{3.0, "https://example.org/right?u=a%2Bb#c"},
			[]any{preview["links"], preview["samples"].([]any)[0].(fields)["url"]},
		)
		assert.Equal(t, "count_changed", p.problemCode("POST", "/bulk-edits", fields{"replace": replace, "expect": 2}))
		assert.Equal(t, wrong+"?u=a%2Bb#c", p.linkFields("sho.rt/a", "url"))
		assert.Equal(t, 3, p.bulkEdit(fields{"replace": replace, "expect": 3}).Updated)
		assert.Equal(t, "https://example.org/right?u=a%2Bb#c", p.linkFields("sho.rt/a", "url"))
		assert.Equal(
			t,
			anyURL+" https://example.org/right [map[os:[iOS] url:https://example.org/right/ios]]",
			p.linkFields("sho.rt/b", "url", "fallback_url", "rules"),
		)
		assert.Contains(t, p.linkFields("sho.rt/c", "split"), "example.org/right?v=1")
		codesByQuery := map[string]string{"host=example.org": "c b a", "host=example.com": "d c b", "q=wrong": "d"}
		for query, want := range codesByQuery {
			codes, _ := p.list(query)
			assert.Equal(t, want, strings.Join(codes, " "), query)
		}
		assert.Equal(
			t,
			wrong+"?u=a%2Bb#c",
			p.link("POST", "/"+made[0].ID+"/undo", nil).URL,
			"each link has the edit in its history",
		)
		loop := p.bulkEdit(fields{"replace": fields{"from": wrong, "to": "sho.rt/x"}})
		assert.Equal(t, "done: 0 created, 0 updated, 0 unchanged, failed [{0 url_own_domain}]", loop.counts())

		assert.Equal(
			t,
			3,
			p.bulkEdit(fields{"filter": sms, "add_tags": []string{"new"}, "remove_tags": []string{"old"}}).Updated,
		)
		assert.Equal(
			t,
			"done: 0 created, 2 updated, 0 unchanged, failed [{0 starts_at_invalid}]",
			p.bulkEdit(fields{"filter": sms, "expires_at": "2031-01-01"}).counts(),
		)
		assert.Equal(t, "[new sms] 2031-01-01T00:00:00Z", p.linkFields("sho.rt/a", "tags", "expires_at"))
		assert.Equal(
			t,
			"done: 0 created, 2 updated, 2 unchanged, failed []",
			p.bulkEdit(fields{"all": true, "expires_at": "never"}).counts(),
		)

		moderator := p.withNewKey("moderate")
		assert.Equal(t, 3, moderator.bulkEdit(fields{"filter": sms, "disabled": true, "reason": "spam"}).Updated)
		assert.Equal(t, "disabled spam <nil>", p.linkFields("sho.rt/a", "state", "disabled_reason", "expires_at"))
		assert.Equal(t, 3, p.bulkEdit(fields{"filter": fields{"state": "disabled"}, "disabled": false}).Updated)
		assert.Equal(t, "forbidden", moderator.problemCode("POST", "/bulk-edits", fields{
			"filter": sms,
			"delete": true,
		}))
		assert.Equal(
			t,
			"forbidden",
			p.withNewKey("links:read").problemCode("POST", "/bulk-edits", fields{"filter": sms, "disabled": true}),
		)
		assert.Equal(
			t,
			"filter_missing",
			p.problemCode("POST", "/bulk-edits", fields{"filter": fields{"q": " "}, "delete": true}),
		)
		assert.Equal(t, "edit_invalid", p.problemCode("POST", "/bulk-edits", fields{"filter": sms}))
		assert.Equal(t, 3, p.bulkEdit(fields{"filter": sms, "delete": true}).Updated)
		left, _ := p.list("")
		assert.Equal(
			t,
			[]any{[]string{"c"}, wrong + " active [sms]"},
			[]any{left, others.linkFields("sho.rt/theirs", "url", "state", "tags")},
		)
	})
}

func TestJobsAndExportsGoOnPastABatch(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		const n = 1100
		var file strings.Builder
		for i := range n {
			fmt.Fprintf(&file, "https://example.com/%d\n", i)
		}
		require.Equal(t, n, p.runImport("tag=a", file.String()).Created)

		// Two bulk edits of the same links run in turn, and neither loses the other's tag.
		var first job
		require.NoError(
			t,
			p.Call(t.Context(), "POST", "/api/v1/bulk-edits", fields{"all": true, "add_tags": []string{"b"}}, &first),
		)
		assert.Equal(t, n, p.bulkEdit(fields{"filter": fields{"tag": "a"}, "add_tags": []string{"c"}}).Updated)
		assert.Equal(t, n, p.awaitJob("bulk-edits", first).Updated)
		rows := p.getCSV("/links.csv")[1:]
		require.Len(t, rows, n)
		for i, row := range rows {
			require.Equal(t, []string{fmt.Sprint("https://example.com/", i), "", "a|b|c"}, row[1:4])
		}
	})
}
