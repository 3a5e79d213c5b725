package controlplane_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/internal/testbed"
)

// awaitTextsErased waits until an erasure has gone past the steps that rewrite texts.
func (p *plane) awaitTextsErased(e fields) {
	p.Helper()
	const query = `SELECT COUNT(*) FROM erasure_texts WHERE erasure_id = ?`
	p.eventually(func() bool { return p.queryInt(query, e["id"]) == 0 })
}

func (p *plane) countRowsWith(table, column, text string) int64 {
	return p.queryInt(`SELECT COUNT(*) FROM `+table+` WHERE INSTR(`+column+`, ?) > 0`, text)
}

func TestALinksTextsEraseNothingOfOtherWorkspacesOrOfTheAbuseDesk(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		p = p.allowingLoopback()
		receiver := newWebhookReceiver(t)
		p.call("POST", "/webhooks", fields{"url": receiver.URL, "installation": true})
		team := p.newWorkspace("Sales")
		other := p.link("POST", "", fields{"url": "https://other.example/page", "code": "taken"})
		batch := fields{"links": []fields{{"url": anyURL}, {"url": anyURL, "code": "taken"}}}
		results := p.withKey(p.Key, "Idempotency-Key", "1").call("POST", "/links/batch", batch)["results"].([]any)
		othersError := results[1].(fields)["detail"].(string)
		require.EqualValues(t, 1, p.countRowsWith("idempotent_writes", "results", `"detail"`))
		l := team.link("POST", "", fields{
			"url":          erasedURL,
			"title":        "phishing",
			"notes":        ".example",
			"metadata":     fields{"a": "https:", "b": othersError, "c": "https://other.example/p"},
			"fallback_url": other.URL,
		})
		p.takeDown(fields{"host": "spam.example", "reason": "phishing"})
		own := p.takeDown(fields{"host": erasedWord + ".example", "reason": "phishing at " + erasedURL + ", they say"})
		p.eventually(func() bool { return p.queryInt(`SELECT COUNT(*) FROM case_links`) == 1 })
		p.call("POST", "/cases/"+own+"/undo", fields{"reason": "a mistake"})
		receiver.await(p, "a mistake")

		s := p.newClickSender()
		s.click(other, time.Now(), 1, labels{})
		clicks := s.log.Cut()
		clicks.Links[0].Target = other.URL
		for item, data := range map[string][]byte{
			"clicks":  clicks.Encode(),
			"damaged": []byte("https://third.example/ and " + erasedURL),
		} {
			_, err := p.db().ExecContext(t.Context(), `INSERT INTO quarantine VALUES ('q', ?, ?, 1, 0, TRUE, ?, ?)`,
				item, time.Now().UnixMilli(), "cannot read https://other.example/pages", data)
			require.NoError(t, err)
		}

		p.awaitTextsErased(team.call("POST", "/links/"+l.ID+"/erase", nil))

		assert.EqualValues(t, 1, p.countRowsWith("deliveries", "event", `"reason":"phishing"`))
		assert.EqualValues(t, 1, p.countRowsWith("deliveries", "event", "phishing at [erased], they say"))
		assert.EqualValues(t, 1, p.countRowsWith("cases", "body", "phishing at [erased], they say"))
		assert.Zero(t, p.countRowsWith("idempotent_writes", "results", "[erased]"))
		assert.Zero(t, p.countRowsWith("quarantine", "reason", "[erased]"))
		assert.EqualValues(t, 1, p.countRowsWith("quarantine", "data", "https://third.example/ and [erased]"))
		assert.EqualValues(t, 1, p.queryInt(`SELECT COUNT(*) FROM quarantine WHERE data = ?`, clicks.Encode()))
		assert.Empty(t, p.placesWith(erasedURL))
	})
}

func TestAUsersAddressErasesNoRuleAndNoTextOfALink(t *testing.T) {
	t.Parallel()
	p := startOn(t, newSQLite(t)).allowingLoopback()
	receiver := newWebhookReceiver(t)
	p.call("POST", "/webhooks", fields{"url": receiver.URL})
	const email = "ana@example.com"
	p.call("POST", "/users", fields{"email": email, "password": anyPassword})
	p.call("POST", "/lists/block/add", fields{"patterns": []string{"spam.example/to/" + email}})
	p.link("POST", "", fields{"url": anyURL, "title": email})
	receiver.await(p, "link.created")

	p.awaitTextsErased(p.signIn(email).call("POST", "/users/"+email+"/erase", nil))

	assert.EqualValues(t, 1, p.countRowsWith("list_entries", "body", "spam.example/to/"+email))
	assert.EqualValues(t, 1, p.countRowsWith("deliveries", "event", email))
}

func TestAnErasureKeepsAnImageThatAnotherLinkHasUsed(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		image := p.postImage(blankPNG(t, 10))
		earlier := p.link("POST", "", fields{"url": anyURL, "preview": fields{"image": image}})
		p.link("PATCH", "/"+earlier.ID, fields{"preview": nil})
		throwaway := p.link("POST", "", fields{"url": anyURL, "preview": fields{"image": image}})
		status := func() int {
			address := p.URL + "/api/v1/images/" + strings.TrimPrefix(image, "upload:")
			r, err := testbed.Send(t.Context(), "GET", address, nil, "Authorization", "Bearer "+p.Key)
			require.NoError(t, err)
			return r.Status
		}

		p.call("POST", "/links/"+throwaway.ID+"/erase", nil)
		assert.Equal(t, 200, status())
		p.call("POST", "/links/"+earlier.ID+"/erase", nil)
		assert.Equal(t, 404, status())
	})
}

func TestErasingALinkCountsAgainstTheRateLimit(t *testing.T) {
	t.Parallel()
	p := startOn(t, newSQLite(t))
	first := p.create(anyURL)
	second := p.create("https://example.com/second")
	p.call("DELETE", "/links/"+second.ID, nil)
	p.call("PATCH", "/policy", fields{"key_rate": 1})
	editor := p.withNewKey("links:write")

	editor.call("POST", "/links/"+first.ID+"/erase", nil)
	assert.Equal(t, "rate_limited", editor.problemCode("POST", "/links/"+second.ID+"/erase", nil))
}
