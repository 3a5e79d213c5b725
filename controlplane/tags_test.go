package controlplane_test

import (
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// tagCounts returns each tag with its numbers of links and of deleted links.
func (p *plane) tagCounts() string {
	p.Helper()
	var lines []string
	for _, item := range p.call("GET", "/tags", nil)["counts"].([]any) {
		count := item.(fields)
		lines = append(lines, fmt.Sprint(count["tag"], " ", count["links"], count["deleted_links"]))
	}
	return strings.Join(lines, "; ")
}

func TestTagsAreRenamedMergedAndDeletedWithTheirStatistics(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		const odd = "2031/春, a"
		made, _, err := p.Batch(t.Context(), []fields{
			{"code": "a", "url": anyURL, "tags": []string{odd, "sms"}},
			{"code": "b", "url": anyURL, "tags": []string{"sms"}},
			{"code": "c", "url": anyURL, "tags": []string{odd, "gone"}},
		})
		require.NoError(t, err)
		others := p.newWorkspace("Others")
		others.link("POST", "", fields{"url": anyURL, "tags": []string{odd}})
		sender := p.newClickSender()
		for i, clicks := range []int{1, 10, 100} {
			sender.click(made[i], time.Now(), clicks, labels{})
		}
		sender.flushAndRollUp()
		p.link("DELETE", "/"+made[2].ID, nil)
		assert.Equal(t, odd+" 1 1; gone 0 1; sms 2 0", p.tagCounts())
		awaitClicks := func(tag string, want int64) {
			p.eventually(func() bool { return p.stats("/stats?tag="+url.QueryEscape(tag)).Clicks == want })
		}
		rename := func(tag, to string) fields {
			j := p.runJob("/tags/rename", fields{"tag": tag, "to": to})
			return p.call("GET", "/bulk-edits/"+j.ID, nil)
		}

		assert.Equal(t, "rename", rename("gone", "..")["tag_action"])
		awaitClicks("..", 100)
		awaitClicks("gone", 0)

		merged := rename(odd, "sms")
		assert.Equal(t, []any{"merge", 2.0}, []any{merged["tag_action"], merged["updated"]})
		assert.Equal(t, "confirmed", merged["receipt"].(fields)["status"])
		assert.Equal(t, ".. 0 1; sms 2 1", p.tagCounts())
		awaitClicks("sms", 111)

		assert.Equal(t, 1, p.runJob("/tags/delete", fields{"tags": []string{".."}}).Updated)
		assert.Equal(t, []string{"sms"}, p.link("POST", "/"+made[2].ID+"/restore", nil).Tags)
		assert.Equal(t, "c b a", p.codesFound("q=sms"))
		assert.Equal(t, odd+" 1 0", others.tagCounts())

		for to, want := range map[string]string{"sms": "tag_invalid", " ": "tag_invalid", "a\nb": "tag_invalid"} {
			assert.Equal(t, want, p.problemCode("POST", "/tags/rename", fields{"tag": "sms", "to": to}), to)
		}
		assert.Equal(t, "tag_not_found", p.problemCode("POST", "/tags/rename", fields{"tag": "SMS", "to": "x"}))
		deleteSMS := fields{"tags": []string{"sms"}}
		assert.Equal(t, "forbidden", p.withNewKey("links:read").problemCode("POST", "/tags/delete", deleteSMS))
	})
}

func TestTheTagsPageRenamesAndDeletes(t *testing.T) {
	t.Parallel()
	p := startOn(t, newSQLite(t))
	p.link("POST", "", fields{"url": anyURL, "tags": []string{"<b>a/b, 春", "z"}})
	viewer := p.newUserTab("viewer@example.com", "user", "viewer").open("/w/1/tags?q=A/B").requireOK()
	assert.Equal(t, "<b>a/b, 春", viewer.text("#tag-rows .strong"))
	assert.Empty(t, viewer.text("#tag-rows form"))

	ana := p.newUserTab("ana@example.com", "user", "editor")
	assert.Equal(t, "to", ana.open("/w/1/tags").submit("rename").invalidField())
	ana.open("/w/1/tags").submit("rename", "to", "z").awaitJob()
	assert.Equal(t, "Merge tags", ana.text("h1"))
	assert.Equal(t, "z 1 0", p.tagCounts())
	ana.open("/w/1/tags").submit("delete").awaitJob()
	assert.Empty(t, p.tagCounts())
}
