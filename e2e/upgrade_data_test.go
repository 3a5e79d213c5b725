package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/internal/testbed"
)

const storedPassword = "correct horse 电池"

// releasedData describes what a release has stored, and records the release's responses about it.
//
// Nothing changes the workspace Default once it is recorded, so the API's responses about it must stay the same. The
// workspace Live takes the visits and the writes that happen during an upgrade.
type releasedData struct {
	reads map[apiRead]any

	// The remaining fields describe the workspace Live.
	answers      map[linkVisit]string
	retries      []retriedCreate
	reusable     fields
	reusableID   string
	importID     string
	unvisited    []testbed.Link
	webhook      string
	webhookIsUp  atomic.Bool
	signedEvents atomic.Int64
}

// An apiRead is a GET with a key or a session's token.
type apiRead struct{ key, path string }

// A linkVisit is a GET, or a POST if it has a form.
type linkVisit struct{ host, path, agent, form string }

type retriedCreate struct {
	path, idempotencyKey string
	body                 fields
	ids                  []any
}

// withKey returns a copy of the system whose API calls use another key and other headers.
func (sys *system) withKey(key string, headers ...string) *system {
	other := *sys
	control := *sys.control
	control.Key = key
	control.Headers = headers
	other.control = &control
	return &other
}

func (sys *system) inLive(headers ...string) *system {
	return sys.withKey(sys.Secret, append(headers, "Edgelink-Workspace", "Live")...)
}

// everyKindOfLink returns a create request for each kind of link, keyed by the code that it asks for.
func everyKindOfLink() map[string]fields {
	const to = "https://example.com/"
	return map[string]fields{
		"plain": {"url": to + "c%2B%2B.png?sig=ab%2Bcd%3D&x#y", "title": "春 <b>",
			"notes": "a\nb", "tags": []string{"sms", "Ü"}},
		"007":       {"url": to + "digits"},
		"活动🍕":       {"url": to + "文档"},
		"longest":   {"url": to + strings.Repeat("x", 8192-len(to))},
		"elsewhere": {"url": to + "elsewhere", "domain": "go.example"},
		"permanent": {"url": to + "?a=1", "redirect_status": 308, "forward_query": true,
			"utm": fields{"source": "sms"}},
		"scheduled": {"url": to, "starts_at": "2090-01-01T00:00:00Z", "expires_at": "2091-01-01T00:00:00Z"},
		"expired":   {"url": to, "fallback_url": to + "over"},
		"rules": {"url": to, "rules": []fields{{"os": "iOS", "url": to + "ios"},
			{"language": "de", "url": to + "de"}}},
		"split":    {"split": []fields{{"url": to + "a", "weight": 3}, {"url": to + "b"}}},
		"browser":  {"url": to + "browser", "open_in_browser": true},
		"password": {"url": secret, "password": "sesame"},
		"members":  {"url": secret, "members_only": true},
		"limited":  {"url": to + "limited", "max_clicks": 1000},
		"used-up":  {"url": secret, "max_clicks": 1},
		"edited":   {"url": to + "before"},
		"disabled": {"url": to},
		"deleted":  {"url": to},
		"blocked":  {"url": "https://spam.example/"},
		"warned":   {"url": "https://odd.example/"},
	}
}

// createEveryKind returns the links by their kinds. Their codes begin with prefix.
func (sys *system) createEveryKind(prefix string) map[string]testbed.Link {
	links := map[string]testbed.Link{}
	for kind, create := range everyKindOfLink() {
		create["code"] = prefix + kind
		links[kind] = sys.write("POST", "", create)
	}
	sys.write("PATCH", "/"+links["expired"].ID, fields{"expires_at": time.Now().Add(time.Second)})
	sys.write("PATCH", "/"+links["edited"].ID, fields{"url": "https://example.com/after"})
	sys.write("POST", "/"+links["disabled"].ID+"/disable", fields{"reason": "a typo"})
	sys.write("DELETE", "/"+links["deleted"].ID, nil)
	e := sys.edges[0]
	sys.eventually("the link is used up", func() bool {
		return sys.visit(e, links["used-up"].Code, "User-Agent", iPhone).Status == http.StatusGone
	})
	for kind, state := range map[string]string{"used-up": "used_up", "expired": "expired"} {
		sys.eventually("the link is "+state, func() bool {
			return sys.send("GET", "/"+links[kind].ID, nil).State == state
		})
	}
	return links
}

// fillWithRelease stores every kind of data through the release's API and edges.
func (sys *system) fillWithRelease() *releasedData {
	data := &releasedData{reads: map[apiRead]any{}, answers: map[linkVisit]string{}}
	sys.call("POST", "/workspaces", fields{"name": "Live", "time_zone": "Asia/Shanghai"})
	sys.call("POST", "/domains", fields{"domain": "go.example", "root_url": "https://example.com/home"})
	sys.call("PUT", "/domains/go.example/files/MP_verify_x.txt", fields{"content": "x"})
	sys.call("PUT", "/bots", fields{"agents": []string{"SMSGate"}})
	sys.call("POST", "/lists/block/add", fields{"patterns": []string{"*.bad.example"}, "reason": "phishing"})
	sys.call("PATCH", "/policy", fields{"report_threshold": 7})
	sys.call("PATCH", "/standings", fields{"workspace": "Live", "trusted": true})
	sys.call("POST", "/users", fields{"email": "ana@example.com", "password": storedPassword})
	sys.call("PUT", "/members/ana@example.com", fields{"role": "editor"})
	sys.call("POST", "/invitations", fields{"email": "bo@example.com", "role": "viewer"})
	signIn := fields{"email": "ana@example.com", "password": storedPassword}
	session := sys.call("POST", "/sessions", signIn)["token"].(string)
	key := sys.call("POST", "/keys", fields{"name": "reports", "scopes": []string{"links:read"}})["key"].(string)
	sys.importFile("url,code,clicks\nhttps://example.com/imported,imported,12\nnot a url,refused,0\n")

	stored := sys.withKey(session).createEveryKind("")
	live := sys.inLive().createEveryKind("live-")
	blocked := sys.decide("/takedowns", fields{"host": "spam.example", "reason": "phishing"})
	warned := sys.decide("/takedowns", fields{"host": "odd.example"})
	sys.decide(warned+"/warn", nil)
	for _, path := range []string{blocked, warned} {
		sys.eventually("the case is settled", func() bool { return sys.call("GET", path, nil)["settled"] == true })
	}
	for _, kind := range []string{"plain", "rules", "split", "limited"} {
		for _, agent := range []string{weChat, windows, "Slackbot 1.0"} {
			sys.visit(sys.edges[0], kind+"?utm_source=sms", "User-Agent", agent, "Referer", "https://example.org/")
		}
	}
	data.fillLive(sys.inLive(), live)
	sys.call("POST", "/webhooks", fields{"url": "http://127.0.0.1:" + testbed.Port(testbed.FreeAddr()),
		"events": []string{"link.deleted"}})
	for kind, clicks := range map[string]int{"plain": 3, "rules": 3, "split": 3, "used-up": 1} {
		sys.awaitClicks(stored[kind], clicks)
	}
	sys.awaitBacklogCounted()

	period := "?interval=day&from=" + time.Now().AddDate(0, 0, -2).Format(time.DateOnly) +
		"&to=" + time.Now().AddDate(0, 0, 2).Format(time.DateOnly)
	paths := []string{
		"/links?limit=100", "/links?tag=sms", "/links?q=%E6%98%A5", "/links?host=spam.example", "/links?state=disabled",
		"/stats" + period, "/stats" + period + "&tag=sms", "/lookup?q=" + stored["edited"].ID, "/audit?limit=100",
		"/workspaces", "/users", "/members", "/invitations", "/keys", "/domains", "/webhooks", "/imports",
		"/bots", "/policy", "/lists/block", "/standings", "/cases?state=all", blocked, warned,
	}
	delete(stored, "deleted")
	for _, l := range stored {
		paths = append(paths, "/links/"+l.ID, "/links/"+l.ID+"/history", "/links/"+l.ID+"/stats"+period)
	}
	reads := []apiRead{{key: session, path: "/me"}, {key: key, path: "/me"}}
	for _, path := range paths {
		reads = append(reads, apiRead{key: sys.Secret, path: path})
	}
	for _, r := range reads {
		data.reads[r] = sys.readStored(r)
	}
	return data
}

// awaitBacklogCounted waits until all earlier visits are in the statistics, by waiting for a later visit.
func (sys *system) awaitBacklogCounted() {
	live := sys.inLive()
	last := live.create("https://example.com/last")
	live.expect(last.Code, 302, last.URL)
	live.awaitClicks(last, len(sys.edges))
}

const liveImport = "url,name\nhttps://example.com/ana,Ana\nhttps://example.com/bo,Bo\n"

func (d *releasedData) fillLive(sys *system, links map[string]testbed.Link) {
	var visits []linkVisit
	for _, l := range links {
		for _, agent := range []string{iPhone, weChat, windows} {
			visits = append(visits, linkVisit{host: l.Domain, path: l.Code + "?q=1", agent: agent})
		}
	}
	withPassword := linkVisit{host: "sho.rt", path: "live-password", agent: iPhone, form: "password=sesame"}
	visits = append(visits,
		withPassword,
		linkVisit{host: "sho.rt", path: "live-warned", agent: iPhone, form: "open=anyway"},
		linkVisit{host: "go.example"}, linkVisit{host: "go.example", path: "MP_verify_x.txt"},
		linkVisit{host: "sho.rt", path: "none"})
	for _, v := range visits {
		d.answers[v] = sys.answer(sys.edges[0], v)
	}
	require.Contains(sys, d.answers[withPassword], secret)

	var batch []fields
	for kind, create := range everyKindOfLink() {
		if !slices.Contains([]string{"blocked", "warned"}, kind) {
			batch = append(batch, create)
		}
	}
	d.retries = []retriedCreate{
		{path: "/links", idempotencyKey: "one",
			body: fields{"url": "https://example.com/?a&b", "code": "once", "title": nil}},
		{path: "/links/batch", idempotencyKey: "many", body: fields{"links": batch}},
	}
	for i, r := range d.retries {
		d.retries[i].ids = r.send(sys)
	}
	d.reusable = everyKindOfLink()["permanent"]
	d.reusable["reuse"] = true
	d.reusable["title"] = "reusable"
	d.reusableID = sys.write("POST", "", d.reusable).ID
	d.importID = sys.importFile(liveImport)["id"].(string)
	d.unvisited = sys.createMany(30)
	d.queueWebhookEvent(sys)
}

// queueWebhookEvent leaves an event waiting for a receiver that is down.
func (d *releasedData) queueWebhookEvent(sys *system) {
	var verifier atomic.Pointer[standardwebhooks.Webhook]
	receiver := httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if !d.webhookIsUp.Load() {
			reply.WriteHeader(http.StatusBadGateway)
			return
		}
		if verifier.Load().Verify(body, r.Header) == nil && strings.Contains(string(body), "/announced") {
			d.signedEvents.Add(1)
		}
	}))
	sys.Cleanup(receiver.Close)
	hook := sys.call("POST", "/webhooks", fields{"url": receiver.URL, "events": []string{"link.deleted"}})
	signer, err := standardwebhooks.NewWebhook(hook["secret"].(string))
	require.NoError(sys, err)
	verifier.Store(signer)
	d.webhook = fmt.Sprint("/webhooks/", hook["id"])
	sys.write("DELETE", "/"+sys.create("https://example.com/announced").ID, nil)
	sys.eventually("a delivery has failed", func() bool {
		return strings.Contains(fmt.Sprint(sys.call("GET", d.webhook+"/deliveries", nil)), "502")
	})
}

// send sends the create, and returns the ids of the links in the response.
func (r retriedCreate) send(sys *system) (ids []any) {
	out := sys.inLive("Idempotency-Key", r.idempotencyKey).call("POST", r.path, r.body)
	results, isBatch := out["results"].([]any)
	if !isBatch {
		results = []any{out}
	}
	for _, result := range results {
		require.Contains(sys, result, "id")
		ids = append(ids, result.(fields)["id"])
	}
	return ids
}

// importFile imports a CSV file, and returns the job once it is done.
func (sys *system) importFile(text string) (job fields) {
	headers := append([]string{"Authorization", "Bearer " + sys.control.Key, "Content-Type", "text/csv"},
		sys.control.Headers...)
	r := sys.request("POST", sys.control.URL+"/api/v1/imports", text, headers...)
	require.Less(sys, r.Status, 300, r.Body)
	require.NoError(sys, json.Unmarshal([]byte(r.Body), &job))
	sys.eventually("the import is done", func() bool {
		job = sys.call("GET", fmt.Sprint("/imports/", job["id"]), nil)
		return job["state"] == "done"
	})
	return job
}

// readStored makes an API read. It drops the receipt, which describes the edges and not the stored data.
func (sys *system) readStored(r apiRead) fields {
	sys.Helper()
	var out fields
	require.NoError(sys, sys.withKey(r.key).control.Call(sys.Context(), "GET", "/api/v1"+r.path, nil, &out), r.path)
	delete(out, "receipt")
	return out
}

func (sys *system) answer(e *edge, v linkVisit) string {
	method := "GET"
	if v.form != "" {
		method = "POST"
	}
	r := sys.request(method, e.URL+"/"+v.path, v.form, "Host", v.host, "User-Agent", v.agent)
	location := r.Location()
	// The query of the sign-in redirect holds a nonce, which differs at each visit.
	if v.path == "live-members?q=1" {
		location, _, _ = strings.Cut(location, "?")
	}
	return fmt.Sprint(r.Status, " ", location, " ", r.Header.Get("Cache-Control"))
}

// checkReads compares the API's responses about the workspace Default and the installation with the recorded ones.
func (d *releasedData) checkReads(sys *system) {
	sys.Helper()
	for r, want := range d.reads {
		assert.Empty(sys, lostOrChanged("", want, sys.readStored(r)), "GET %s", r.path)
	}
}

// checkAnswers compares every edge's answers to visitors with the recorded ones.
func (d *releasedData) checkAnswers(sys *system) {
	sys.Helper()
	for _, e := range sys.edges {
		for v, want := range d.answers {
			assert.Equal(sys, want, sys.answer(e, v), "%+v on %s", v, e.Name)
		}
	}
}

// checkRepeats repeats requests that the release has handled. Each must find the release's result, and create nothing.
func (d *releasedData) checkRepeats(sys *system) {
	sys.Helper()
	live := sys.inLive()
	for _, r := range d.retries {
		assert.Equal(sys, r.ids, r.send(live), "the idempotency key %q", r.idempotencyKey)
	}
	assert.Equal(sys, d.reusableID, live.write("POST", "", d.reusable).ID, "with reuse")
	job := live.importFile(liveImport)
	assert.Empty(sys, lostOrChanged("", fields{"repeats": d.importID, "created": 0.0, "unchanged": 2.0}, job),
		"the same import")
	sys.call("POST", "/sessions", fields{"email": "ana@example.com", "password": storedPassword})

	d.signedEvents.Store(0)
	d.webhookIsUp.Store(true)
	live.call("POST", d.webhook+"/retry", nil)
	sys.eventually("the waiting event is delivered", func() bool { return d.signedEvents.Load() > 0 })
	d.webhookIsUp.Store(false) // A restored backup has the event waiting again.
}

// lostOrChanged lists where got differs from want, both being decoded JSON. Objects may gain fields.
func lostOrChanged(path string, want, got any) (differences []string) {
	switch want := want.(type) {
	case fields:
		object, isObject := got.(fields)
		if !isObject {
			break
		}
		for name, value := range want {
			if _, kept := object[name]; !kept {
				differences = append(differences, path+"."+name+" is lost")
				continue
			}
			differences = append(differences, lostOrChanged(path+"."+name, value, object[name])...)
		}
		return differences
	case []any:
		list, isList := got.([]any)
		if !isList || len(list) != len(want) {
			break
		}
		for i := range want {
			differences = append(differences, lostOrChanged(fmt.Sprintf("%s[%d]", path, i), want[i], list[i])...)
		}
		return differences
	default:
		if want == got {
			return nil
		}
	}
	return []string{fmt.Sprintf("%s was %v, and is %v", path, want, got)}
}

func TestTheUpgradeComparisonAllowsOnlyNewFields(t *testing.T) {
	want := fields{"list": []any{fields{"n": 1.0, "none": nil}}}
	assert.Empty(t, lostOrChanged("", want,
		fields{"new": true, "list": []any{fields{"n": 1.0, "none": nil, "new": 2.0}}}))
	for name, list := range map[string]any{
		"a changed value": []any{fields{"n": 2.0, "none": nil}},
		"a changed type":  []any{fields{"n": "1", "none": nil}},
		"a lost field":    []any{fields{"n": 1.0}},
		"a lost item":     []any{},
		"a doubled item":  []any{fields{"n": 1.0, "none": nil}, fields{"n": 1.0, "none": nil}},
		"a lost list":     nil,
	} {
		assert.Len(t, lostOrChanged("", want, fields{"list": list}), 1, name)
	}
}
