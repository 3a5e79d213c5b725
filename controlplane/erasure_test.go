package controlplane_test

import (
	"fmt"
	"math"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/s2"
	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/xuri/excelize/v2"

	"github.com/edgelink/edgelink/controlplane"
	"github.com/edgelink/edgelink/internal/loop"
	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/testbed"
	"github.com/edgelink/edgelink/internal/wire"
)

// erasedWord is in every text that a test erases, and in no other text.
const erasedWord = "zebulon"

const erasedURL = "https://" + erasedWord + ".example/orders?name=" + erasedWord

// erase starts the erasure of what a path names, and waits until it is done.
func (p *plane) erase(path string) fields {
	p.Helper()
	return p.awaitErasure(p.call("POST", path+"/erase", nil))
}

func (p *plane) awaitErasure(e fields) fields {
	p.Helper()
	for deadline := time.Now().Add(time.Minute); e["state"] != "done"; {
		require.True(p, time.Now().Before(deadline) && loop.Sleep(p.Context(), 20*time.Millisecond), "%v", e)
		e = p.call("GET", fmt.Sprint("/erasures/", e["id"]), nil)
	}
	return e
}

// placesWith returns the tables that hold a text, followed by "stream" if the stream of clicks holds it.
func (p *plane) placesWith(text string) []string {
	p.Helper()
	places, err := testbed.SearchTables(p.Context(), p.db(), text)
	require.NoError(p, err)
	nc, err := nats.Connect("", nats.InProcessServer(p.cfg.NATSServer))
	require.NoError(p, err)
	defer nc.Close()
	messages, err := testbed.SearchClickStream(p.Context(), nc, text)
	require.NoError(p, err)
	if messages > 0 {
		places = append(places, "stream")
	}
	return places
}

// sendClicks publishes clicks that went to the link's destination.
func (s *clickSender) sendClicks(l testbed.Link, at time.Time, n int, with labels) {
	s.click(l, at, n, with)
	batch := s.log.Cut()
	batch.Links[0].Target = l.URL
	s.publish(batch.Encode())
}

func (p *plane) awaitRolledUp(l testbed.Link, clicks int64) {
	p.Helper()
	p.eventually(func() bool {
		return p.queryInt(`SELECT COALESCE(SUM(clicks), 0) FROM link_totals WHERE link_id = ?`, l.ID) == clicks &&
			p.queryInt(`SELECT COUNT(*) FROM parked_clicks`) == 0
	})
}

func workbookOf(t *testing.T, rows ...[]string) string {
	book := excelize.NewFile()
	for i, row := range rows {
		require.NoError(t, book.SetSheetRow("Sheet1", fmt.Sprint("A", i+1), &row))
	}
	data, err := book.WriteToBuffer()
	require.NoError(t, err)
	return data.String()
}

func TestAnErasedLinksTextIsInNoTableAndItsCountsStay(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		p = p.allowingLoopback()
		receiver := newWebhookReceiver(t)
		p.call("POST", "/webhooks", fields{"url": receiver.URL})
		book := p.runImport("", workbookOf(t,
			[]string{"url", "code", "title", "customer"},
			[]string{erasedURL, "order", erasedWord + "'s order", "Mr " + erasedWord},
			[]string{"https://example.com/kept", "kept", "Kept", "Ms Other"},
		))
		p.runImport("dry_run=true", `{"url": "`+erasedURL+`", "phone": "`+erasedWord+` 555"}`)
		p.runImport("", "url,code\nhttps://example.com/other,order\n") // Its error quotes the destination.
		id := p.linkFields("sho.rt/order", "id")
		p.link("PATCH", "/"+id, fields{
			"notes":        "Call " + erasedWord,
			"tags":         []string{"sms"},
			"utm":          fields{"content": erasedWord},
			"rules":        []fields{{"os": "ios", "url": "https://example.com/ios/" + erasedWord}},
			"fallback_url": "https://example.com/late/" + erasedWord,
			"preview":      fields{"title": "For " + erasedWord, "image": p.postImage(blankPNG(t, 10))},
			"external_id":  "crm-" + erasedWord,
			"metadata":     fields{"customer": erasedWord},
			"code":         "renamed",
		})
		p.bulkEdit(
			fields{
				"replace": fields{
					"from": "https://" + erasedWord + ".example",
					"to":   "https://example.com/" + erasedWord,
				},
			},
		)
		p.call("POST", "/links/"+id+"/disable", fields{"reason": erasedWord + " has asked", "abuse": false})
		l := p.link("POST", "/"+id+"/enable", nil)
		s := p.newClickSender()
		s.sendClicks(l, time.Now(), 100, labels{})
		s.sendClicks(l, time.Now().AddDate(0, -3, 0), 5, labels{})
		p.awaitRolledUp(l, 105)
		receiver.await(p, "link.milestone")
		receiver.await(p, "link.enabled")
		_, err := p.db().ExecContext(t.Context(), `INSERT INTO quarantine VALUES ('q', 'i', ?, 1, 0, TRUE, ?, ?)`,
			time.Now().UnixMilli(), "cannot read "+erasedURL, s2.Encode(nil, []byte("damaged "+erasedURL)))
		require.NoError(t, err)
		require.Subset(t, p.placesWith(erasedWord), []string{
			"audit", "bulk_jobs", "bulk_parts", "changes", "deliveries", "link_external_data", "link_texts", "links",
			"past_destinations", "quarantine", "stream", "tallies",
		})
		heardBefore := len(receiver.await(p, "link.enabled"))

		e := p.erase("/links/" + id)

		assert.Equal(t, "confirmed", e["receipt"].(fields)["status"])
		assert.Empty(t, p.placesWith(erasedWord))
		assert.Zero(t, p.queryInt(`SELECT COUNT(*) FROM images`))
		assert.Equal(t, e["id"], p.call("POST", "/links/"+id+"/erase", nil)["id"], "a repeat finds the same erasure")
		assert.NotEmpty(t, p.problemCode("POST", "/links/"+id+"/restore", nil))
		assert.EqualValues(t, 105, p.stats("/stats?tag=sms&last=365d").Clicks)
		assert.Regexp(t, `(?s)\[erased\],\[erased\],.*/order,105,.*Ms Other`, p.importResult(book, "format=csv"))
		assert.True(t, testbed.Holds([]byte(p.importResult(book, "")), "Ms Other"), "the result is still a workbook")
		assert.Contains(t, p.auditEntries("/links/" + id + "/history")[0], "admin key link.erase")
		for _, request := range receiver.await(p, "link.erased")[heardBefore:] {
			if !strings.Contains(string(request.body), "link.milestone") {
				assert.NotContains(t, string(request.body), erasedWord)
			}
		}
		receiver.await(p, "link.deleted")

		s.sendClicks(l, time.Now(), 3, labels{})
		p.awaitRolledUp(l, 108)
		p.eventually(func() bool { return len(p.placesWith(erasedWord)) == 0 })
		assert.Len(t, p.getCSV("/clicks.csv"), 1+108, "single clicks stay, each once")
	})
}

func TestAnErasureLeavesOtherLinksTheirTextAndAGeneratedCodeRetired(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		j := p.runImport("", "url,customer\n"+erasedURL+",first\n"+erasedURL+",second\n")
		links := p.call("GET", "/links", nil)["links"].([]any)
		second, first := links[0].(fields), links[1].(fields)
		p.call("DELETE", fmt.Sprint("/links/", first["id"]), nil)
		p.erase(fmt.Sprint("/links/", first["id"]))

		assert.Equal(t, erasedURL, p.link("GET", fmt.Sprint("/", second["id"]), nil).URL)
		assert.Regexp(t, `\[erased\],\[erased\],.*\n`+regexp.QuoteMeta(erasedURL)+",second", p.importResult(j, ""))
		assert.Equal(t, "code_taken", p.problemCode("POST", "/links", fields{"url": anyURL, "code": first["code"]}))
		assert.Empty(t, p.call("GET", "/links?state=deleted", nil)["links"])

		changes, err := origin.ReadChanges(t.Context(), p.db(), 0, math.MaxInt64)
		require.NoError(t, err)
		var withText []string
		for i, c := range changes {
			require.EqualValues(t, i+1, c.Seq, "the log has no gap")
			if c.Link != nil && c.Link.Exists() {
				withText = append(withText, c.Link.Code)
			}
		}
		assert.Equal(t, []string{second["code"].(string)}, withText)
	})
}

func TestAnErasureGoesOnAfterARestart(t *testing.T) {
	t.Parallel()
	p := startOn(t, newSQLite(t))
	l := p.create(erasedURL)
	p.link("PATCH", "/"+l.ID, fields{"url": anyURL})
	p.runImport("dry_run=true", erasedURL)
	// An upload that has not ended holds the erasure at the step that needs the link's earlier destination.
	_, err := p.db().ExecContext(t.Context(), `UPDATE bulk_jobs SET state = 'storing', keep_until = 0`)
	require.NoError(t, err)
	e := p.call("POST", "/links/"+l.ID+"/erase", nil)
	p.eventually(func() bool { return p.queryInt(`SELECT COUNT(*) FROM erasures WHERE step = 'jobs'`) == 1 })

	p = p.restart(func(*controlplane.Config) {})
	_, err = p.db().ExecContext(t.Context(), `UPDATE bulk_jobs SET state = 'done'`)
	require.NoError(t, err)
	p.awaitErasure(e)
	assert.Empty(t, p.placesWith(erasedWord))
}

func TestOnlyAnAdminWhoSaysSoErasesEvidence(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		team := p.newWorkspace("Sales")
		p.call("POST", "/users", fields{"email": "ana@example.com", "password": anyPassword})
		team.call("PUT", "/members/ana@example.com", fields{"role": "editor"})
		ana := p.signIn("ana@example.com")
		stopped := ana.create("https://spam.example/1")
		deleted := ana.create("https://spam.example/2")
		harmless := ana.create(anyURL)
		ana.call("DELETE", "/links/"+deleted.ID, nil)
		takedown := p.takeDown(fields{"host": "spam.example", "reason": "phishing"})

		for _, path := range []string{"/links/" + stopped.ID, "/links/" + deleted.ID, "/users/ana@example.com"} {
			assert.Equal(t, "abuse_evidence", ana.problemCode("POST", path+"/erase", nil), path)
			assert.Equal(t, "forbidden", ana.problemCode("POST", path+"/erase", fields{"evidence": true}), path)
			assert.Equal(t, "abuse_evidence", p.problemCode("POST", path+"/erase", nil), path)
		}
		assert.Equal(t, "abuse_evidence", p.problemCode("POST", "/workspaces/Sales/erase", nil))
		assert.Equal(t, "forbidden", team.problemCode("POST", "/workspaces/Sales/erase", nil))
		assert.Equal(t, "forbidden", p.withNewKey("moderate").problemCode("POST", "/links/"+harmless.ID+"/erase", nil))
		stranger := p.newWorkspace("Other")
		assert.Equal(t, "link_not_found", stranger.problemCode("POST", "/links/"+harmless.ID+"/erase", nil))

		e := p.call("POST", "/links/"+stopped.ID+"/erase", fields{"evidence": true})
		assert.Contains(t, team.auditEntries("/audit?action=link.erase")[0], `"evidence":true`)
		assert.Equal(t, "erasure_not_found", stranger.problemCode("GET", fmt.Sprint("/erasures/", e["id"]), nil))
		assert.Empty(t, stranger.call("GET", "/erasures", nil)["erasures"])
		assert.Equal(
			t,
			"destination_blocked",
			ana.problemCode("POST", "/links", fields{"url": "https://spam.example/3"}),
		)

		p.call("POST", "/cases/"+takedown+"/undo", fields{"reason": "a mistake"})
		ana.erase("/links/" + deleted.ID)
		ana.awaitErasure(e)
		assert.Empty(t, p.placesWith("spam.example/"))
	})
}

func TestAnErasedUserIsNamedNowhereAndTheirLinksStay(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		p = p.allowingLoopback()
		receiver := newWebhookReceiver(t)
		p.call("POST", "/webhooks", fields{"url": receiver.URL, "installation": true})
		const email = erasedWord + "@example.com"
		user := fields{"email": email, "name": "Mr " + erasedWord, "password": anyPassword, "role": "admin"}
		p.call("POST", "/users", user)
		p.call("PUT", "/members/"+email, fields{"role": "admin"})
		him := p.signIn(email)
		key := him.withKey(him.call("POST", "/keys", fields{"name": erasedWord + "'s laptop"})["key"].(string))
		l := key.create(anyURL)
		him.runImport("", "https://example.com/imported")
		him.call("POST", "/invitations", fields{"email": "guest@example.com", "role": "viewer"})
		him.takeDown(fields{"host": "spam.example", "reason": "phishing"})
		p.call("PATCH", "/standings", fields{"creator": email, "trusted": true})
		him.call("PATCH", "/standings", fields{"workspace": "Default", "trusted": true})
		receiver.await(p, "spam.example")

		assert.Equal(t, "last_admin", p.problemCode("POST", "/users/"+email+"/erase", nil))
		p.call("POST", "/users", fields{"email": "ana@example.com", "password": anyPassword, "role": "admin"})
		p.call("PUT", "/members/ana@example.com", fields{"role": "viewer"})
		assert.Equal(t, "last_admin", p.problemCode("POST", "/users/"+email+"/erase", nil), "of the workspace")
		p.call("PUT", "/members/ana@example.com", fields{"role": "admin"})
		assert.Equal(t, "forbidden", key.problemCode("POST", "/users/"+email+"/erase", nil))

		p.awaitErasure(him.call("POST", "/users/"+email+"/erase", nil))

		assert.Empty(t, p.placesWith(erasedWord))
		assert.Equal(t, "key_invalid", him.problemCode("GET", "/me", nil))
		assert.Equal(t, "key_invalid", key.problemCode("GET", "/me", nil))
		assert.Equal(t, anyURL, p.link("GET", "/"+l.ID, nil).URL)
		assert.Contains(t, p.auditEntries("/links/" + l.ID + "/history")[0], "[erased] link.create")
		assert.Len(t, p.call("GET", "/imports", nil)["jobs"], 1)
		receiver.await(p, "user.erased")
		p.call("POST", "/users", user)
	})
}

func TestAnErasedWorkspaceLeavesNothingButRetiredCodes(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		p = p.allowingLoopback()
		receiver := newWebhookReceiver(t)
		p.call("POST", "/webhooks", fields{"url": receiver.URL, "installation": true})
		const name = erasedWord + " Ltd"
		team := p.newWorkspace(name)
		team.call("POST", "/webhooks", fields{"url": receiver.URL + "/" + erasedWord})
		p.call("POST", "/domains", fields{"domain": "go." + erasedWord + ".example", "workspace": name})
		p.call("PATCH", "/standings", fields{"workspace": name, "max_links": 5000})
		l := team.link("POST", "", fields{"url": erasedURL, "tags": []string{erasedWord}})
		team.link("POST", "", fields{"url": erasedURL, "domain": "go." + erasedWord + ".example"})
		team.link("PATCH", "/"+l.ID, fields{"tags": []string{erasedWord, erasedWord + "-2"}})
		team.runImport("", strings.Repeat(erasedURL+"\n", 1100))
		kept := p.create(anyURL)
		s := p.newClickSender()
		s.sendClicks(l, time.Now(), 3, labels{wire.Referrer: erasedWord + ".example"})
		s.sendClicks(kept, time.Now(), 2, labels{})
		p.awaitRolledUp(kept, 2)

		assert.Equal(t, "workspace_in_use", p.problemCode("POST", "/workspaces/Default/erase", nil))
		p.call("PATCH", "/policy", fields{"public_workspace": name})
		path := "/workspaces/" + url.PathEscape(name)
		assert.Equal(t, "workspace_in_use", p.problemCode("POST", path+"/erase", nil))
		p.call("PATCH", "/policy", fields{"public_workspace": ""})

		p.erase(path)

		assert.Empty(t, p.placesWith(erasedWord))
		assert.Equal(t, "key_invalid", team.problemCode("GET", "/me", nil))
		assert.Len(t, p.call("GET", "/workspaces", nil)["workspaces"], 1)
		assert.Equal(t, "code_taken", p.problemCode("POST", "/links", fields{"url": anyURL, "code": l.Code}))
		receiver.await(p, "workspace.erased")

		s.sendClicks(l, time.Now(), 1, labels{wire.Referrer: erasedWord + ".example"})
		s.sendClicks(kept, time.Now(), 1, labels{})
		p.awaitRolledUp(kept, 3)
		p.eventually(func() bool { return len(p.placesWith(erasedWord)) == 0 })
		assert.EqualValues(t, 1, p.queryInt(`SELECT COUNT(*) FROM link_totals`))
		assert.Zero(t, p.queryInt(`SELECT COUNT(*) FROM tallies WHERE workspace_id <> 1`))
		p.newWorkspace(name)
	})
}

func TestAnErasureReachesClickHouse(t *testing.T) {
	t.Parallel()
	bed, err := testbed.Open(t.TempDir(), "")
	require.NoError(t, err)
	t.Cleanup(bed.Close)
	clickHouse, err := bed.StartClickHouse(t.Context())
	require.NoError(t, err)
	t.Cleanup(clickHouse.Kill) // A graceful stop is slow.
	cfg := newSQLite(t)
	cfg.ClickHouse = clickHouse.URL
	p := startOn(t, cfg)
	l := p.create(erasedURL)
	s := p.newClickSender()
	s.sendClicks(l, time.Now(), 2, labels{})
	s.sendClicks(p.newWorkspace("Sales").create(erasedURL), time.Now(), 3, labels{})
	s.awaitConsumer("clickhouse")

	ofWorkspace := p.call("POST", "/workspaces/Sales/erase", nil)
	p.erase("/links/" + l.ID)
	p.awaitErasure(ofWorkspace)

	rows, err := clickHouse.Query(t.Context(), `SELECT count(), max(length(target)) FROM clicks FINAL`)
	require.NoError(t, err)
	assert.Equal(t, "2\t0", strings.TrimSpace(rows))
}
