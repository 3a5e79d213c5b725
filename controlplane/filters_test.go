package controlplane_test

import (
	"fmt"
	"math"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/controlplane"
)

// codesFound returns the codes of all the links that a query finds, reading them in pages of two.
func (p *plane) codesFound(query string) string {
	p.Helper()
	var all []string
	for cursor := ""; ; {
		codes, next := p.list(query + "&limit=2&cursor=" + cursor)
		all = append(all, codes...)
		if next == "" {
			return strings.Join(all, " ")
		}
		cursor = next
	}
}

const lookupsCheckpoint = "index links by URL and time"

func (p *plane) awaitLookups() {
	p.Helper()
	const query = `SELECT COUNT(*) FROM bookmarks WHERE name = ? AND body = ?`
	p.eventually(func() bool { return p.queryInt(query, lookupsCheckpoint, fmt.Sprint(math.MaxInt64)) == 1 })
}

// nextMillisecond waits for the clock to move on, and returns a time after all earlier writes, for a query.
func (p *plane) nextMillisecond() string {
	next := time.Now().Truncate(time.Millisecond).Add(time.Millisecond)
	p.eventually(func() bool { return time.Now().After(next) })
	return next.UTC().Format(time.RFC3339Nano)
}

func TestLinksAreFoundByURLExternalIDAndAlias(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		p.awaitLookups()
		p.call("POST", "/domains", fields{"domain": "two.example"})
		const page = "https://bücher.example/文档?q=a"
		p.link("POST", "", fields{"code": "a", "url": page, "external_id": "crm/1", "tags": []string{"x"}})
		p.link("POST", "", fields{"code": "upper", "url": "https://bücher.example/文档?q=A"})
		p.link(
			"POST",
			"",
			fields{"code": "b", "url": page, "aliases": []fields{{"code": "c", "domain": "two.example"}}},
		)
		p.link("POST", "", fields{"code": "d", "url": page})
		moved := p.link("POST", "", fields{"code": "moved", "url": page})
		p.link("PATCH", "/"+moved.ID, fields{"url": anyURL})
		others := p.newWorkspace("Others")
		others.link("POST", "", fields{"url": page, "external_id": "crm/1", "aliases": []fields{{"code": "theirs"}}})

		byURL := "url=" + url.QueryEscape(" BÜCHER.example/文档?q=a")
		check := func(p *plane) {
			for query, want := range map[string]string{
				byURL:                              "d b a",
				byURL + "&tag=x":                   "a",
				byURL + "&sort=clicks":             "d b a",
				byURL + "&updated_from=2020-01-01": "d b a",
				"url=myapp://open":                 "",
				"external_id=crm/1":                "a",
				"external_id=CRM/1":                "",
				"code=c":                           "b",
				"code=c&domain=two.example":        "b",
				"code=c&domain=sho.rt":             "",
				"short_url=two.example/c":          "b",
				"domain=two.example":               "",
				"code=theirs":                      "",
			} {
				assert.Equal(t, want, p.codesFound(query), query)
			}
		}
		check(p)
		assert.Equal(t, "url_invalid", p.problemCode("GET", "/links?url=https://", nil))

		// The links of an older release have no rows, until a job has added them.
		p.execSQL(`DELETE FROM link_lookups`)
		p.execSQL(`DELETE FROM bookmarks WHERE name = ?`, lookupsCheckpoint)
		check(p)
		p = p.restart(func(*controlplane.Config) {})
		p.awaitLookups()
		check(p)
	})
}

func TestAPollByUpdatedFromMissesNoChange(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		p.awaitLookups()
		paths := map[string]string{}
		for code := range strings.FieldsSeq("same old aliased disabled restored blocked deleted") {
			paths[code] = "/" + p.link("POST", "", fields{"code": code, "url": code + ".example"}).ID
		}
		p.link("DELETE", paths["restored"], nil)
		since := "updated_from=" + p.nextMillisecond()
		assert.Empty(t, p.codesFound(since))
		assert.Empty(t, p.codesFound(since+"&state=deleted"))

		for _, change := range []func(){
			func() { p.runImport("", "code,url,updated_at\nimported,example.com,2020-01-01") },
			func() { p.link("PATCH", paths["old"], fields{"code": "renamed"}) },
			func() { p.link("POST", paths["aliased"]+"/aliases", fields{"code": "alias"}) },
			func() { p.link("POST", paths["disabled"]+"/disable", nil) },
			func() { p.link("POST", paths["restored"]+"/restore", nil) },
			func() { p.takeDown(fields{"host": "blocked.example"}) },
			func() { p.link("DELETE", paths["deleted"], nil) },
		} {
			change()
			p.nextMillisecond()
		}
		assert.Equal(t, "blocked restored disabled aliased renamed imported", p.codesFound(since))
		assert.Equal(t, "disabled", p.codesFound(since+"&state=disabled"))
		assert.Equal(t, "renamed", p.codesFound(since+"&q=renamed"))
		assert.Equal(t, "deleted", p.codesFound(since+"&state=deleted"))
		assert.Len(t, p.getCSV("/links.csv?"+since), 1+6)
		assert.Equal(t, "range_invalid", p.problemCode("GET", "/links?updated_from=yesterday", nil))
	})
}

func TestDeletedLinksAreFoundByTheOtherFilters(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		made, _, err := p.Batch(t.Context(), []fields{
			{"code": "a", "url": "https://a.example/文档", "tags": []string{"x"}, "external_id": "1"},
			{"code": "b", "url": "https://b.example/", "title": "Spring Sale", "aliases": []fields{{"code": "bee"}}},
			{"code": "c", "url": "https://a.example/c", "tags": []string{"x"}},
			{"code": "erased", "url": "https://a.example/e"},
			{"code": "live", "url": "https://a.example/文档", "tags": []string{"x"}, "title": "Spring Sale"},
		})
		require.NoError(t, err)
		for _, i := range []int{2, 0, 1, 3} {
			p.link("DELETE", "/"+made[i].ID, nil)
		}
		p.execSQL(`UPDATE links SET url = '' WHERE id = ?`, made[3].ID)
		for query, want := range map[string]string{
			"":                        "b a c",
			"sort=clicks":             "c b a",
			"tag=x":                   "a c",
			"host=www.a.example":      "a c",
			"q=sale+SPRING":           "b",
			"q=%E6%96%87%E6%A1%A3":    "a",
			"url=a.example/c":         "c",
			"external_id=1":           "a",
			"code=bee":                "b",
			"short_url=sho.rt/c":      "c",
			"created_from=2020-01-01": "b a c",
		} {
			assert.Equal(t, want, p.codesFound("state=deleted&"+query), query)
		}
		assert.Equal(t, "live", p.codesFound(""))
		assert.Empty(t, p.newWorkspace("Others").codesFound("state=deleted"))
		assert.Len(t, p.getCSV("/links.csv?state=deleted&host=a.example"), 1+2)
	})
}
