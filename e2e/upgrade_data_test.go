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

// releasedData is what a release has stored, with what it answered about it.
//
// Nothing touches the workspace Default once it is recorded, so the API must go on saying the same
// of it. The workspace Live takes the visits and the writes that happen during an upgrade.
type releasedData struct {
	reads map[apiRead]any

	// The rest is in Live.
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

// in returns the world as a client with other credentials or headers sees it.
func (w *world) in(key string, headers ...string) *world {
	other := *w
	control := *w.control
	control.Key = key
	control.Headers = headers
	other.control = &control
	return &other
}

func (w *world) inLive(headers ...string) *world {
	return w.in(w.Secret, append(headers, "Edgelink-Workspace", "Live")...)
}

// everyKindOfLink returns creates by the code that they ask for.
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
func (w *world) createEveryKind(prefix string) map[string]testbed.Link {
	links := map[string]testbed.Link{}
	for kind, create := range everyKindOfLink() {
		create["code"] = prefix + kind
		links[kind] = w.write("POST", "", create)
	}
	w.write("PATCH", "/"+links["expired"].ID, fields{"expires_at": time.Now().Add(time.Second)})
	w.write("PATCH", "/"+links["edited"].ID, fields{"url": "https://example.com/after"})
	w.write("POST", "/"+links["disabled"].ID+"/disable", fields{"reason": "a typo"})
	w.write("DELETE", "/"+links["deleted"].ID, nil)
	e := w.edges[0]
	w.eventually("the link is used up", func() bool {
		return w.visit(e, links["used-up"].Code, "User-Agent", iPhone).Status == http.StatusGone
	})
	for kind, state := range map[string]string{"used-up": "used_up", "expired": "expired"} {
		w.eventually("the link is "+state, func() bool { return w.send("GET", "/"+links[kind].ID, nil).State == state })
	}
	return links
}

// fillWithRelease stores some of everything through the API and the edges.
func (w *world) fillWithRelease() *releasedData {
	data := &releasedData{reads: map[apiRead]any{}, answers: map[linkVisit]string{}}
	w.call("POST", "/workspaces", fields{"name": "Live", "time_zone": "Asia/Shanghai"})
	w.call("POST", "/domains", fields{"domain": "go.example", "root_url": "https://example.com/home"})
	w.call("PUT", "/domains/go.example/files/MP_verify_x.txt", fields{"content": "x"})
	w.call("PUT", "/bots", fields{"agents": []string{"SMSGate"}})
	w.call("POST", "/lists/block/add", fields{"patterns": []string{"*.bad.example"}, "reason": "phishing"})
	w.call("PATCH", "/policy", fields{"report_threshold": 7})
	w.call("PATCH", "/standings", fields{"workspace": "Live", "trusted": true})
	w.call("POST", "/users", fields{"email": "ana@example.com", "password": storedPassword})
	w.call("PUT", "/members/ana@example.com", fields{"role": "editor"})
	w.call("POST", "/invitations", fields{"email": "bo@example.com", "role": "viewer"})
	signIn := fields{"email": "ana@example.com", "password": storedPassword}
	session := w.call("POST", "/sessions", signIn)["token"].(string)
	key := w.call("POST", "/keys", fields{"name": "reports", "scopes": []string{"links:read"}})["key"].(string)
	w.importFile("url,code,clicks\nhttps://example.com/imported,imported,12\nnot a url,refused,0\n")

	stored := w.in(session).createEveryKind("")
	live := w.inLive().createEveryKind("live-")
	blocked := w.decide("/takedowns", fields{"host": "spam.example", "reason": "phishing"})
	warned := w.decide("/takedowns", fields{"host": "odd.example"})
	w.decide(warned+"/warn", nil)
	for _, path := range []string{blocked, warned} {
		w.eventually("the case is settled", func() bool { return w.call("GET", path, nil)["settled"] == true })
	}
	for _, kind := range []string{"plain", "rules", "split", "limited"} {
		for _, agent := range []string{weChat, windows, "Slackbot 1.0"} {
			w.visit(w.edges[0], kind+"?utm_source=sms", "User-Agent", agent, "Referer", "https://example.org/")
		}
	}
	data.fillLive(w.inLive(), live)
	w.call("POST", "/webhooks", fields{"url": "http://127.0.0.1:" + testbed.Port(testbed.FreeAddr()),
		"events": []string{"link.deleted"}})
	for kind, clicks := range map[string]int{"plain": 3, "rules": 3, "split": 3, "used-up": 1} {
		w.counted(stored[kind], clicks)
	}
	w.awaitBacklogCounted()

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
	reads := []apiRead{{session, "/me"}, {key, "/me"}}
	for _, path := range paths {
		reads = append(reads, apiRead{w.Secret, path})
	}
	for _, r := range reads {
		data.reads[r] = w.readStored(r)
	}
	return data
}

// awaitBacklogCounted returns once the visits so far are in the statistics, as a later one is.
func (w *world) awaitBacklogCounted() {
	live := w.inLive()
	last := live.create("https://example.com/last")
	live.expect(last.Code, 302, last.URL)
	live.counted(last, len(w.edges))
}

const liveImport = "url,name\nhttps://example.com/ana,Ana\nhttps://example.com/bo,Bo\n"

func (d *releasedData) fillLive(w *world, links map[string]testbed.Link) {
	var visits []linkVisit
	for _, l := range links {
		for _, agent := range []string{iPhone, weChat, windows} {
			visits = append(visits, linkVisit{host: l.Domain, path: l.Code + "?q=1", agent: agent})
		}
	}
	visits = append(visits,
		linkVisit{"sho.rt", "live-password", iPhone, "password=sesame"},
		linkVisit{"sho.rt", "live-warned", iPhone, "open=anyway"},
		linkVisit{host: "go.example"}, linkVisit{host: "go.example", path: "MP_verify_x.txt"},
		linkVisit{host: "sho.rt", path: "none"})
	for _, v := range visits {
		d.answers[v] = w.answer(w.edges[0], v)
	}
	require.Contains(w, d.answers[linkVisit{"sho.rt", "live-password", iPhone, "password=sesame"}], secret)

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
		d.retries[i].ids = r.send(w)
	}
	d.reusable = everyKindOfLink()["permanent"]
	d.reusable["reuse"] = true
	d.reusable["title"] = "reusable"
	d.reusableID = w.write("POST", "", d.reusable).ID
	d.importID = w.importFile(liveImport)["id"].(string)
	d.unvisited = w.createMany(30)
	d.queueWebhookEvent(w)
}

// queueWebhookEvent leaves an event waiting for a receiver that is down.
func (d *releasedData) queueWebhookEvent(w *world) {
	var verifier atomic.Pointer[standardwebhooks.Webhook]
	receiver := httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if !d.webhookIsUp.Load() {
			reply.WriteHeader(http.StatusBadGateway)
		} else if verifier.Load().Verify(body, r.Header) == nil && strings.Contains(string(body), "/announced") {
			d.signedEvents.Add(1)
		}
	}))
	w.Cleanup(receiver.Close)
	hook := w.call("POST", "/webhooks", fields{"url": receiver.URL, "events": []string{"link.deleted"}})
	signer, err := standardwebhooks.NewWebhook(hook["secret"].(string))
	require.NoError(w, err)
	verifier.Store(signer)
	d.webhook = fmt.Sprint("/webhooks/", hook["id"])
	w.write("DELETE", "/"+w.create("https://example.com/announced").ID, nil)
	w.eventually("a delivery has failed", func() bool {
		return strings.Contains(fmt.Sprint(w.call("GET", d.webhook+"/deliveries", nil)), "502")
	})
}

// send returns the ids of the links in the answer.
func (r retriedCreate) send(w *world) (ids []any) {
	out := w.inLive("Idempotency-Key", r.idempotencyKey).call("POST", r.path, r.body)
	results, isBatch := out["results"].([]any)
	if !isBatch {
		results = []any{out}
	}
	for _, result := range results {
		require.Contains(w, result, "id")
		ids = append(ids, result.(fields)["id"])
	}
	return ids
}

// importFile returns the job once it is done.
func (w *world) importFile(text string) (job fields) {
	headers := append([]string{"Authorization", "Bearer " + w.control.Key, "Content-Type", "text/csv"},
		w.control.Headers...)
	r := w.request("POST", w.control.URL+"/api/v1/imports", text, headers...)
	require.Less(w, r.Status, 300, r.Body)
	require.NoError(w, json.Unmarshal([]byte(r.Body), &job))
	w.eventually("the import is done", func() bool {
		job = w.call("GET", fmt.Sprint("/imports/", job["id"]), nil)
		return job["state"] == "done"
	})
	return job
}

// readStored leaves out a receipt, which describes the edges and not the data.
func (w *world) readStored(r apiRead) fields {
	w.Helper()
	var out fields
	require.NoError(w, w.in(r.key).control.Call(w.Context(), "GET", "/api/v1"+r.path, nil, &out), r.path)
	delete(out, "receipt")
	return out
}

func (w *world) answer(e *edge, v linkVisit) string {
	method := "GET"
	if v.form != "" {
		method = "POST"
	}
	r := w.request(method, e.URL+"/"+v.path, v.form, "Host", v.host, "User-Agent", v.agent)
	location := r.Location()
	if v.path == "live-members?q=1" { // The rest is a nonce.
		location, _, _ = strings.Cut(location, "?")
	}
	return fmt.Sprint(r.Status, " ", location, " ", r.Header.Get("Cache-Control"))
}

// checkReads compares all that the API says of the workspace Default and of the installation.
func (d *releasedData) checkReads(w *world) {
	w.Helper()
	for r, want := range d.reads {
		assert.Empty(w, lostOrChanged("", want, w.readStored(r)), "GET %s", r.path)
	}
}

// checkAnswers compares what visitors get on every edge.
func (d *releasedData) checkAnswers(w *world) {
	w.Helper()
	for _, e := range w.edges {
		for v, want := range d.answers {
			assert.Equal(w, want, w.answer(e, v), "%+v on %s", v, e.Name)
		}
	}
}

// checkRepeats sends again the requests that must find what the release made of them.
func (d *releasedData) checkRepeats(w *world) {
	w.Helper()
	live := w.inLive()
	for _, r := range d.retries {
		assert.Equal(w, r.ids, r.send(live), "the idempotency key %q", r.idempotencyKey)
	}
	assert.Equal(w, d.reusableID, live.write("POST", "", d.reusable).ID, "with reuse")
	job := live.importFile(liveImport)
	assert.Empty(w, lostOrChanged("", fields{"repeats": d.importID, "created": 0.0, "unchanged": 2.0}, job),
		"the same import")
	w.call("POST", "/sessions", fields{"email": "ana@example.com", "password": storedPassword})

	d.signedEvents.Store(0)
	d.webhookIsUp.Store(true)
	live.call("POST", d.webhook+"/retry", nil)
	w.eventually("the waiting event is delivered", func() bool { return d.signedEvents.Load() > 0 })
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
