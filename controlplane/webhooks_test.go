package controlplane_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func sign(key []byte, text string) string {
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(text))
	return base64.StdEncoding.EncodeToString(mac.Sum(nil))
}

// isSigned verifies a signature by the Standard Webhooks specification, independently of the library that signs.
func isSigned(secret string, h http.Header, body []byte) bool {
	key, _ := base64.StdEncoding.DecodeString(strings.TrimPrefix(secret, "whsec_"))
	signed := h.Get("Webhook-Id") + "." + h.Get("Webhook-Timestamp") + "." + string(body)
	return h.Get("Webhook-Signature") == "v1,"+sign(key, signed)
}

// A webhookReceiver records the requests that it accepts.
type webhookReceiver struct {
	*stubServer
	// status, unless it is zero, is the response to every request, and no request is recorded.
	status   atomic.Int64
	mu       sync.Mutex
	requests []webhookRequest
}

type webhookRequest struct {
	*http.Request
	body []byte
}

func newWebhookReceiver(t *testing.T) *webhookReceiver {
	r := new(webhookReceiver)
	r.stubServer = newStubServer(t, func(w http.ResponseWriter, req *http.Request) {
		if status := r.status.Load(); status != 0 {
			w.WriteHeader(int(status))
			return
		}
		body, _ := io.ReadAll(req.Body)
		r.mu.Lock()
		defer r.mu.Unlock()
		// A delivery may arrive twice.
		id := req.Header.Get("Webhook-Id")
		if id == "" ||
			!slices.ContainsFunc(
				r.requests,
				func(one webhookRequest) bool { return one.Header.Get("Webhook-Id") == id },
			) {
			r.requests = append(r.requests, webhookRequest{Request: req, body: body})
		}
		_, _ = io.WriteString(w, `{"errcode": 0, "errmsg": "ok"}`)
	})
	return r
}

// await waits for a request whose body contains text, and returns the requests up to and including that one.
func (r *webhookReceiver) await(p *plane, text string) (taken []webhookRequest) {
	p.Helper()
	p.eventually(func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		match := slices.IndexFunc(r.requests, func(one webhookRequest) bool {
			return strings.Contains(string(one.body), text)
		})
		taken = r.requests[:1+match]
		return len(taken) > 0
	})
	return taken
}

func typesOf(t *testing.T, taken []webhookRequest) (types []string) {
	for _, one := range taken {
		var event struct{ Type string }
		require.NoError(t, json.Unmarshal(one.body, &event))
		types = append(types, event.Type)
	}
	return types
}

func TestWebhooksGetSignedEventsAndOneForABulkOperation(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		p = p.allowingLoopback()
		team := p.newWorkspace("Sales")
		own := newWebhookReceiver(t)
		caseReceiver := newWebhookReceiver(t)
		team.create("example.com/before")
		secret := team.call("POST", "/webhooks", fields{"url": own.URL + "/hush"})["secret"].(string)
		p.call("POST", "/webhooks", fields{
			"url":          caseReceiver.URL,
			"installation": true,
			"events":       []string{"case.*", "link.deleted"},
		})
		assert.Equal(
			t,
			"event_unknown",
			team.problemCode("POST", "/webhooks", fields{"url": own.URL, "events": []string{"case.*"}}),
		)
		assert.Equal(t, "forbidden", team.problemCode("POST", "/webhooks", fields{
			"url":          own.URL,
			"installation": true,
		}))

		p.create("example.com/of-another-workspace")
		l := team.link("POST", "", fields{"url": anyURL, "password": "sesame"})
		team.link("PATCH", "/"+l.ID, fields{"title": "Spring", "password": "another"})
		team.runImport("", strings.Repeat("spam.example\n", 1100))
		team.bulkEdit(fields{"filter": fields{"host": "spam.example"}, "add_tags": []string{"x"}})
		p.takeDown(fields{"host": "spam.example", "reason": "phishing"})
		own.await(p, "links.moderated")
		s := p.newClickSender()
		for _, n := range []int{99, 2, 50} {
			s.click(l, time.Now(), n, labels{})
			s.flush()
		}
		team.link("DELETE", "/"+l.ID, nil)

		taken := own.await(p, "link.deleted")
		assert.Equal(
			t,
			[]string{
				"link.created",
				"link.updated",
				"import.finished",
				"bulk_edit.finished",
				"links.moderated",
				"link.milestone",
				"link.deleted",
			},
			typesOf(t, taken),
		)
		for _, one := range taken {
			assert.True(t, isSigned(secret, one.Header, one.body))
			assert.NotRegexp(t, `\$2a\$|phishing`, string(one.body))
		}
		assert.Equal(t, []string{"case.opened", "link.deleted"}, typesOf(t, caseReceiver.await(p, "link.deleted")))
		assert.NotRegexp(t, `hush|whsec_`, fmt.Sprint(team.getText("/webhooks"), team.auditEntries("/audit"), p.log))
	})
}

func TestADeliveryOutlivesItsReceiverAndItsSender(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		r := newWebhookReceiver(t)
		hook := "/webhooks/" + p.call("POST", "/webhooks", fields{"url": r.URL})["id"].(string)
		assert.Contains(t, p.call("POST", hook+"/test", nil)["error"], "private")
		p = p.allowingLoopback()
		r.status.Store(500)
		p.create("example.com/first")
		p.eventually(func() bool { return strings.Contains(p.getText(hook+"/deliveries"), "status 500") })
		p = p.allowingLoopback()
		r.status.Store(0)
		r.await(p, "first")

		r.status.Store(410)
		p.create("example.com/second")
		p.eventually(func() bool { return strings.Contains(p.getText("/webhooks"), `"disabled":true`) })
		r.status.Store(0)
		p.call("PATCH", hook, fields{"disabled": false})
		assert.InDelta(t, 1, p.call("POST", hook+"/retry", nil)["deliveries"], 0)
		assert.Len(t, r.await(p, "second"), 2)

		p.eventually(func() bool { return !strings.Contains(p.getText(hook+"/deliveries"), "pending") })
		_, err := p.db().ExecContext(t.Context(), `UPDATE deliveries SET made_at = 1, due_at = 9e15 WHERE failure = ''`)
		require.NoError(t, err)
		p = p.allowingLoopback()
		p.eventually(func() bool { return strings.Contains(p.getText("/webhooks"), `"dropped":2`) })
	})
}

func TestChatsGetMessagesInWhichUsersTextStaysText(t *testing.T) {
	t.Parallel()
	p := startOn(t, newSQLite(t)).allowingLoopback()
	chats := map[string]*webhookReceiver{}
	hooks := map[string]string{}
	for _, format := range []string{"slack", "dingtalk", "wecom"} {
		chats[format] = newWebhookReceiver(t)
		hooks[format] = p.call("POST", "/webhooks", fields{
			"url":    chats[format].URL + "/send?access_token=t",
			"format": format,
			"secret": "SEC123",
			"events": []string{"link.disabled"},
		})["id"].(string)
	}
	l := p.link("POST", "", fields{"url": anyURL, "code": "a"})
	p.link("POST", "/"+l.ID+"/disable", fields{"reason": "<!channel> & <@all>"})
	const line = "Edgelink: Link disabled | short url: https://sho.rt/a | disabled reason: %s | " +
		"url: " + anyURL + " | by admin key"
	assert.JSONEq(
		t,
		fmt.Sprintf(
			`{"text": "`+line+`", "mrkdwn": false, "unfurl_links": false, "unfurl_media": false}`,
			"&lt;!channel&gt; &amp; &lt;@all&gt;",
		),
		string(chats["slack"].await(p, "")[0].body),
	)
	for _, robot := range []string{"dingtalk", "wecom"} {
		assert.JSONEq(
			t,
			fmt.Sprintf(`{"msgtype": "text", "text": {"content": "`+line+`"}}`, "(!channel) & (@all)"),
			string(chats[robot].await(p, "")[0].body),
		)
	}
	query := chats["dingtalk"].await(p, "")[0].URL.Query()
	assert.Equal(t, "t", query.Get("access_token"))
	assert.Equal(t, sign([]byte("SEC123"), query.Get("timestamp")+"\nSEC123"), query.Get("sign"))

	chats["wecom"].respondWith(200, `{"errcode": 93000, "errmsg": "invalid webhook url"}`)
	assert.Contains(t, p.call("POST", "/webhooks/"+hooks["wecom"]+"/test", nil)["error"], "93000")
}
