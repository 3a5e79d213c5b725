package controlplane_test

import (
	"encoding/json"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/internal/problem"
	"github.com/edgelink/edgelink/internal/testbed"
)

// taggedLinks makes the links "spam", "both" and "old", of which the second has both tags.
func (p *plane) taggedLinks() []testbed.Link {
	p.Helper()
	made, _, err := p.Batch(p.Context(), []fields{
		{"url": anyURL, "code": "spam", "tags": []string{"spam"}},
		{"url": anyURL, "code": "both", "tags": []string{"spam", "old"}},
		{"url": anyURL, "code": "old", "tags": []string{"old", "a,b"}},
	})
	require.NoError(p, err)
	return made
}

// sendRaw sends a body unchanged. It returns the zero problem if the request is accepted.
func (p *plane) sendRaw(method, path, body string) (refusal problem.Problem) {
	p.Helper()
	r, err := testbed.Send(p.Context(), method, p.URL+"/api/v1"+path, []byte(body), "Authorization", "Bearer "+p.Key)
	require.NoError(p, err)
	if r.Status >= 400 {
		require.NoError(p, json.Unmarshal([]byte(r.Body), &refusal))
	}
	return refusal
}

// createWithHeaderTwice sends a create that repeats a header, and returns the code of the problem in the response.
func (p *plane) createWithHeaderTwice(name string) string {
	p.Helper()
	body := strings.NewReader(`{"url": "https://example.com/"}`)
	request, err := http.NewRequestWithContext(p.Context(), "POST", p.URL+"/api/v1/links", body)
	require.NoError(p, err)
	request.Header = http.Header{"Authorization": {"Bearer " + p.Key}, name: {"1", "2"}}
	request.Close = true
	response, err := new(http.Transport).RoundTrip(request)
	require.NoError(p, err)
	defer response.Body.Close()
	var refusal problem.Problem
	require.NoError(p, json.NewDecoder(response.Body).Decode(&refusal))
	return refusal.Code
}

func TestRepeatedTagsMustAllMatch(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		p.taggedLinks()
		for query, want := range map[string][]string{
			"tag=spam&tag=old":              {"both"},
			"tag=old&tag=spam&sort=clicks":  {"both"},
			"tag=old&tag=spam&state=active": {"both"},
			"tag=old&tag=old":               {"old", "both"},
			"tag=old&tag=a,b":               {"old"},
			"tag=old&tag=spam&tag=none":     nil,
		} {
			codes, _ := p.list(query)
			assert.Equal(t, want, codes, query)
		}
		assert.Len(t, p.getCSV("/links.csv?tag=spam&tag=old"), 2, "the header and one link")

		one := p.bulkEdit(fields{"filter": fields{"tag": "spam"}, "add_tags": []string{"seen"}})
		shown := p.call("GET", "/bulk-edits/"+one.ID, nil)["edit"].(fields)["filter"]
		assert.Equal(t, fields{"tag": "spam"}, shown, "a single tag is stored and shown as text")

		assert.Equal(t, 1, p.bulkEdit(fields{"filter": fields{"tag": []string{"spam", "old"}}, "delete": true}).Updated)
		assert.Zero(t, p.bulkEdit(fields{"filter": fields{"tag": []string{"", "old"}}, "delete": true}).Total)
		for _, none := range []any{"", []string{}, nil} {
			edit := fields{"filter": fields{"tag": none}, "delete": true}
			assert.Equal(t, "filter_missing", p.problemCode("POST", "/bulk-edits", edit))
		}
		codes, _ := p.list("")
		assert.Equal(t, []string{"old", "spam"}, codes)
	})
}

func TestTheAPIRefusesAnyOtherRepetition(t *testing.T) {
	t.Parallel()
	p := startOn(t, newSQLite(t))
	p.taggedLinks()
	const to = `"url": "https://example.com/"`
	for _, c := range []struct{ method, path, body, field string }{
		{"GET", "/links?state=active&state=expired", "", "state"},
		{"GET", "/links.csv?host=a.example&host=b.example", "", "host"},
		{"GET", "/stats?last=1d&last=2d", "", "last"},
		{"GET", "/links?tag=&tag=old", "", "tag"},
		{"GET", "/links.csv?tag=50%", "", ""},
		{"GET", "/links.csv?tag=a;b", "", ""},
		{"POST", "/imports?dry_run=false&dry_run=true", "https://example.com/", "dry_run"},
		{"POST", "/bulk-edits", `{"filter": {"tag": "spam", "tag": "old"}, "delete": true}`, "filter.tag"},
		{"POST", "/bulk-edits", `{"filter": {"tag": "spam", "TAG": "old"}, "delete": true}`, "filter.TAG"},
		{"POST", "/links", `{` + to + `, "\u0075rl": "https://example.org/"}`, "url"},
		{"POST", "/links/batch", `{"links": [{` + to + `}, {` + to + `, ` + to + `}]}`, "links[1].url"},
		{"POST", "/links", `{` + to + `, "rules": [{"query": {"a": "1", "a": "2"}}]}`, "rules[0].query.a"},
		{"PATCH", "/policy", `{"key_rate": 1, "key_rate": 2}`, "key_rate"},
	} {
		refusal := p.sendRaw(c.method, c.path, c.body)
		assert.Equal(t, []string{"request_invalid", c.field}, []string{refusal.Code, refusal.Field}, c.path, c.body)
	}
	assert.Equal(t, "request_invalid", p.createWithHeaderTwice("Edgelink-Workspace"))
	assert.Equal(t, "request_invalid", p.createWithHeaderTwice("Idempotency-Key"))
	codes, _ := p.list("")
	assert.Len(t, codes, 3, "nothing was made or deleted")

	differentCase := `{` + to + `, "rules": [{"query": {"a": "1", "A": "2"}, ` + to + `}]}`
	assert.Zero(t, p.sendRaw("POST", "/links", differentCase), "a visitor's parameters differ by case")
}

func TestTheConsoleTakesRepeatedTagsAndRefusesOtherRepetitions(t *testing.T) {
	t.Parallel()
	p := startOn(t, newSQLite(t))
	p.taggedLinks()
	b := p.newUserTab("ana@example.com", "user", "editor")

	b.open("/w/1/links?tag=spam&tag=old&tag=").requireOK()
	assert.Equal(t, "sho.rt/both", b.text(".links .short"))
	assert.Equal(t, 2, b.page.Find(`#list input[name="tag"]`).Length(), "a bulk edit gets both")
	assert.Equal(t, 3, b.page.Find(`.filters input[name="tag"]`).Length(), "the form has both, and room for one more")
	assert.Equal(t, "/w/1/links?tag=old", b.page.Find("a.tag.large").AttrOr("href", ""), "each can be removed")

	b.open("/w/1/bulk?action=delete&all=true&tag=spam&tag=old").submit("edit").requireOK()
	assert.Equal(t, "1", b.page.Find("#apply").AttrOr("value", ""))
	b.submit("edit", "expect", "1").requireOK()
	p.eventually(func() bool {
		codes, _ := p.list("")
		return len(codes) < 3
	})
	codes, _ := p.list("")
	assert.Equal(t, []string{"old", "spam"}, codes)

	assert.Equal(t, 422, b.open("/w/1/bulk?action=delete&all=true&state=active&state=expired").Status)
	assert.Equal(t, 400, b.open("/w/1/bulk?action=delete&all=true&tag=50%").Status)
	assert.Equal(t, 422, b.send("POST", "/w/1/links?do=create", url.Values{"url": {anyURL, anyURL + "2"}}).Status)
	assert.Contains(t, b.text("[role=alert]"), "more than once")
	twoUsers := url.Values{"email": {"ana@example.com", "bo@example.com"}, "password": {anyPassword}}
	assert.Equal(t, 422, p.newTab().send("POST", "/sign-in?do=sign-in", twoUsers).Status)
}
