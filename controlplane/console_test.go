package controlplane_test

import (
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/controlplane"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/web/captcha"
	"github.com/edgelink/edgelink/internal/backend"
	"github.com/edgelink/edgelink/internal/testbed"
)

func TestTheConsoleAllowsEachRoleWhatTheAPIDoes(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		l := p.create(anyURL)
		theirs := p.newWorkspace("secret-team").link("POST", "", fields{"url": "https://secret.test/"})
		other := p.inWorkspace("secret-team").call("GET", "/workspace", nil)["id"].(string)
		form := url.Values{
			"url":       {anyURL},
			"email":     {"new@example.com"},
			"role":      {"viewer"},
			"time_zone": {"UTC"},
			"pattern":   {"spam.example"},
		}
		allowed := func(b *tab) (names string) {
			for _, c := range []struct{ name, path string }{
				{"read", "/links/" + l.ID + "/history"},
				{"stats", "/stats"},
				{"export", "/api/links.csv"},
				{"switch", "/links/" + l.ID + "?do=enable"},
				{"create", "/links?do=create"},
				{"members", "/settings/members"},
				{"invite", "/settings/members?do=invite"},
				{"zone", "/settings?do=save"},
				{"webhooks", "/settings/webhooks"},
				{"audit", "/settings/audit"},
				{"desk", "/abuse?q=" + theirs.ID},
				{"list", "/abuse/lists?do=add"},
				{"decisions", "/abuse/audit"},
				{"edges", "/edges"},
				{"users", "/settings/users"},
				{"domain", "/settings/domains/sho.rt?do=save"},
			} {
				method := "GET"
				if strings.Contains(c.path, "do=") {
					method = "POST"
				}
				if b.send(method, "/w/1"+c.path, form).Status == 200 {
					names += " " + c.name
				} else {
					assert.Equal(t, 403, b.Status, "%s: %s", c.name, b.text("[role=alert]"))
				}
			}
			return strings.TrimSpace(names)
		}
		const editor = "read stats export switch create"
		const manager = editor + " members invite zone webhooks audit"
		bo := p.newUserTab("bo@example.com", "user", "admin")
		assert.Equal(t, "read stats export", allowed(p.newUserTab("viewer@example.com", "user", "viewer")))
		assert.Equal(t, editor, allowed(p.newUserTab("editor@example.com", "user", "editor")))
		assert.Equal(t, manager, allowed(bo))
		moderator := p.newUserTab("desk@example.com", "moderator", "")
		assert.Equal(t, "read stats export switch desk list decisions edges", allowed(moderator))
		assert.NotContains(
			t,
			moderator.open("/w/1/settings/users/audit").requireOK().Body,
			"viewer@example.com",
			"it has only the desk's part",
		)
		assert.Equal(
			t,
			manager+" desk list decisions edges users domain",
			allowed(p.newUserTab("ana@example.com", "admin", "")),
		)

		for _, path := range []string{
			"/w/" + other + "/links",
			"/w/" + other + "/api/links",
			"/w/1/links?made=" + theirs.ID,
			"/w/1/links?q=sho.rt/" + theirs.Code,
			"/w/1/links/" + theirs.ID,
			"/w/1/links/" + theirs.ID + "/edit",
			"/w/1/bulk?action=delete&id=" + theirs.ID,
			"/w/1/api/links/" + theirs.ID,
		} {
			assert.NotContains(t, strings.ReplaceAll(bo.open(path).Body, `"secret"`, ""), "secret", path)
		}
	})
}

func TestTheEditorChangesWhatWasTypedAndNothingElse(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		p.call("PATCH", "/workspace", fields{"time_zone": "Europe/Berlin"})
		ana := p.newUserTab("ana@example.com", "user", "editor")
		for _, destination := range []string{
			"https://example.com/c%2B%2B.png?sig=ab%2Bcd%3D&x+y",
			"https://example.com/?f[0]=a|b&t={x:1}&copy=&print#p2",
			"https://example.com/" + strings.Repeat("a", 8172),
		} {
			made := ana.open("/w/1/links").submit("create", "url", " "+destination).requireOK().text("#made .short")
			assert.Equal(t, destination, p.linkFields(made, "url"))
		}

		l := p.link("POST", "", fields{
			"url":        anyURL,
			"title":      " two  spaces ",
			"notes":      "\nfirst\r\nsecond",
			"tags":       []string{"a, b", `"c"`, "甲，乙"},
			"password":   "open sesame",
			"max_clicks": 5,
			"starts_at":  "2039-10-30T01:30:00.123Z",
			// Both times occur twice on Berlin's clocks, because summer time ends.
			"expires_at":      "2040-10-28T00:30:00Z",
			"utm":             fields{"source": "a&b"},
			"redirect_status": 308,
			"forward_query":   true,
			"fallback_url":    "https://example.org/",
			"rules": []fields{
				{
					"os":     []string{"ios", "android"},
					"query":  fields{"a b": []string{"*", "c&d"}},
					"region": "Île-de-France",
					"days":   "mon",
					"hours":  "22:00-06:00",
					"url":    anyURL,
				},
			},
			"split": []fields{{"url": anyURL, "weight": 0}, {"url": "https://example.org/b", "weight": 2}},
		})
		edit := "/w/1/links/" + l.ID + "/edit"
		ana.open(edit).submit("save").requireOK()
		assert.Len(t, p.auditEntries("/links/"+l.ID+"/history"), 1)

		p.link("PATCH", "/"+l.ID, fields{"fallback_url": "https://example.org/meanwhile"})
		want := p.call("GET", "/links/"+l.ID, nil)
		assert.Equal(
			t,
			"max_clicks",
			ana.submit("save", "max_clicks", "many", "rules0.region", "Bretagne").invalidField(),
		)
		ana.submit("save", "max_clicks", "５").requireOK()
		got := p.call("GET", "/links/"+l.ID, nil)
		rule := want["rules"].([]any)[0].(fields)
		rule["region"] = []any{"Bretagne"}
		rule["os"] = []any{"iOS", "Android"}
		want["updated_at"] = got["updated_at"]
		want["etag"] = got["etag"]
		assert.Equal(t, want, got)

		ana.submit("save", "max_clicks", "", "expires_at", "2041-07-01T12:00", "no_password", "true", "tags", "").
			requireOK()
		got = p.call("GET", "/links/"+l.ID, nil)
		assert.Equal(t, "2041-07-01T10:00:00Z", got["expires_at"])
		assert.Empty(t, got["tags"])
		assert.NotRegexp(t, `max_clicks:5|has_password:true`, fmt.Sprint(got))
		assert.Equal(t, 413, ana.submit("save", "notes", strings.Repeat("a", 2<<20)).Status)
	})
}

func TestABulkEditByFilterTakesOnlyAsManyLinksAsWereShown(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		ana := p.newUserTab("ana@example.com", "user", "editor")
		first := p.create("old.example/1")
		kept := p.create("other.example")
		assert.Equal(t, 422, ana.open("/w/1/bulk?action=delete").Status, "none is ticked")
		assert.Equal(t, 422, ana.send("POST", "/w/1/bulk?action=delete&do=edit", nil).Status)
		ana.open("/w/1/bulk?action=disable&all=true&host=old.example&id=" + kept.ID).submit("edit").requireOK()
		assert.Equal(t, "1", ana.value("expect"))
		second := p.create("old.example/2")
		assert.Equal(t, 409, ana.submit("edit", "expect", "1").Status)
		ana.submit("edit", "expect", "2").requireOK()
		p.eventually(func() bool { return p.linkStates(first, second, kept) == "disabled disabled active" })
		assert.Equal(t, 2, strings.Count(ana.open("/w/1/bulk?action=export&id="+kept.ID).Body, "\n"))
	})
}

func TestSettingsAreSavedFromTheirForms(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		p = p.allowingLoopback()
		ana := p.newUserTab("ana@example.com", "admin", "admin")
		hook := newWebhookReceiver(t)
		feed := newStubServer(t, nil)

		assert.Equal(t, "time_zone", ana.open("/w/1/settings").submit("save", "time_zone", "Mars").invalidField())
		ana.submit("save", "time_zone", "Asia/Shanghai").requireOK()
		key := p.withKey(
			ana.open("/w/1/settings/keys").
				submit("add", "name", "crm", "scopes", "links:read", "expires_at", "2040-01-01T08:00").
				requireOK().
				text(".secret"),
		)
		assert.Contains(t, p.getText("/keys"), "2040-01-01T00:00:00Z")
		assert.Equal(t, "forbidden", key.createProblem(anyURL))
		assert.NotContains(t, ana.open("/w/1/settings/keys").Body, key.Key)
		ana.submit("revoke").requireOK()
		assert.Equal(t, "key_invalid", key.createProblem(anyURL))

		assert.Equal(t, "domain", ana.open("/w/1/settings/domains").submit("add", "domain", "sho.rt").invalidField())
		ana.submit("add", "domain", "go.example", "workspace", "1").requireOK().follow(`[href$="/domains/go.example"]`)
		assert.Equal(t, "root_url", ana.submit("save", "root_url", "javascript:x").invalidField())
		ana.submit("save", "root_url", "example.com", "strategy", "random", "length", "9").
			requireOK().
			submit("put-file", "name", "proof.txt", "content", "yes").
			requireOK()
		assert.Len(t, p.link("POST", "", fields{"url": anyURL, "domain": "go.example"}).Code, 9)
		assert.Contains(t, p.getText("/domains/go.example"), "proof.txt")
		assert.Equal(t, 409, ana.submit("remove-file").requireOK().submit("remove").Status, "it has a link")

		secret := ana.open("/w/1/settings/webhooks").
			submit("add", "url", hook.URL+"/hush", "events", "link.deleted").
			requireOK().
			text(".secret")
		ana.follow(`[href*="/webhooks/"]`).submit("save").requireOK().submit("test").requireOK()
		sent := hook.await(p, "test")[0]
		assert.True(t, isSigned(secret, sent.Header, sent.body))
		assert.Contains(t, p.getText("/webhooks"), `["link.deleted"]`)
		assert.NotContains(t, ana.Body, "hush")
		ana.submit("retry").requireOK().submit("remove").requireOK()

		ana.open("/w/1/settings/users").submit("add", "email", "bo@example.com", "password", anyPassword).requireOK()
		ana.open("/w/1/settings/users?q=BO@").submit("edit", "role", "moderator").requireOK()
		assert.Empty(t, p.signIn("bo@example.com").problemCode("GET", "/edges", nil))
		assert.Equal(
			t,
			"current_password",
			ana.open("/w/1/account").
				submit("password", "current_password", "not it", "password", "battery staple").
				invalidField(),
		)
		ana.submit("password", "current_password", anyPassword, "password", "battery staple").requireOK()

		before := p.call("GET", "/policy", nil)
		ana.open("/w/1/abuse/policy").submit("save", "key_rate", "7").requireOK()
		before["key_rate"] = 7.0
		assert.Equal(t, before, p.call("GET", "/policy", nil))
		feed.respondWith(200, "fed.example\n")
		ana.open("/w/1/abuse/feeds").
			submit("subscribe", "name", "spam", "url", feed.URL).
			requireOK().
			submit("refresh").
			requireOK()
		ana.open("/w/1/abuse/lists").
			submit("add", "pattern", "a.example\r\n\r\nb[.]example").
			requireOK().
			submit("remove").
			requireOK()
		assert.Equal(
			t,
			[]string{"destination_blocked", "", "destination_blocked"},
			[]string{p.createProblem("fed.example"), p.createProblem("a.example"), p.createProblem("b.example")},
		)
	})
}

func TestTheDeskFindsTheLinksInAComplaint(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		moderator := p.newUserTab("desk@example.com", "moderator", "")
		spam := p.newWorkspace("Spam").link("POST", "", fields{"url": "https://spam.example/win?a=1", "code": "win"})
		for _, text := range []string{
			"sho.rt/win",
			spam.ID,
			"hxxps://sho[.]rt/win",
			"SPAM(.)example",
			"see <https://sho.rt/win>.",
			"(https://sho.rt/win?x=1), thanks",
			"请看https://sho.rt/win谢谢",
			`<a href="https://sho.rt/win">`,
			"[this](https://sho.rt/win)",
			"From: a@bank.example\r\nSubject: spam\r\n\r\nIt leads to hxxps[:]//spam[.]example/win",
			strings.Repeat("Received: from mx.bank.example\n", 50) + "sho.rt/win",
			"https://spam.example/win?utm_source=sms",
			"举报https://sho.rt/no和https://sho.rt/win都是诈骗",
			"sho.rt/no,sho.rt/win",
			"https://sho.rt/no|https://sho.rt/win",
			"[https://sho.rt/no](https://sho.rt/win)",
		} {
			assert.Contains(
				t,
				moderator.open("/w/1/abuse").submit("find", "q", text).requireOK().text(".dossier h2, .lead .rows a"),
				"sho.rt/win",
				text,
			)
		}
		assert.Empty(t, moderator.submit("find", "q", "write to abuse@spam.example please").text(".dossier, .lead"))
		assert.Equal(t, "q", moderator.submit("find", "q", strings.Repeat("a ", 200_000)).invalidField())

		moderator.submit("find", "q", spam.ID).submit("stop", "reason", "phishing").requireOK()
		assert.Equal(t, "blocked", p.linkFields("sho.rt/win", "state"))
		assert.Contains(t, moderator.open("/w/1/abuse/audit").Body, "phishing")
	})
}

func TestThePublicPageIsBehindACaptchaTheRateAndTheQueue(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		p = p.restart(func(c *controlplane.Config) { c.TrustedProxies = []string{"127.0.0.1"} })
		database, err := db.Connect(
			t.Context(),
			backend.DatabaseConfig{MySQL: p.cfg.MySQL, SQLite: p.cfg.SQLite},
			2,
			p.cfg.Log,
		)
		require.NoError(t, err)
		defer database.Close()
		captchas, err := captcha.Open(t.Context(), database, nil)
		require.NoError(t, err)
		shorten := func(b *tab, url string, more ...string) *tab {
			b.open("/shorten")
			pairs := []string{"url", url, "captcha", captchas.Solution(b.value("challenge"))}
			return b.submit("shorten", append(pairs, more...)...)
		}
		b := p.newTab("X-Forwarded-For", "192.0.2.1")
		assert.Equal(
			t,
			[]int{404, 404},
			[]int{b.open("/shorten").Status, b.send("POST", "/shorten?do=shorten", nil).Status},
		)

		p.create("known.example")
		p.setPolicy(fields{"public_workspace": "default", "anonymous_rate": 2})
		id := b.open("/shorten").value("challenge")
		assert.NotContains(t, strings.ReplaceAll(b.Body, id, ""), captchas.Solution(id))
		assert.Equal(t, "captcha", b.submit("shorten", "url", anyURL, "captcha", "1").invalidField())
		assert.Equal(
			t,
			"captcha",
			b.submit("shorten", "challenge", id, "captcha", captchas.Solution(id)).invalidField(),
			"it has one try",
		)
		forged := fmt.Sprint(time.Now().Add(time.Minute).Unix(), "-A-0000000000000000")
		assert.Equal(
			t,
			"captcha",
			b.submit("shorten", "challenge", forged, "captcha", captchas.Solution(forged)).invalidField(),
		)
		assert.True(t, strings.HasPrefix(b.open("/shorten/captcha/"+id+".wav").Body, "RIFF"))
		assert.Equal(t, int64(1), p.countLinks())

		assert.Equal(
			t,
			"active",
			p.linkFields(shorten(b, "known.example/a", "code", "bank").requireOK().text(".secret"), "state"),
		)
		assert.NotContains(t, b.text(".secret"), "bank")
		assert.Contains(t, shorten(b, "new.example").requireOK().text(".notice"), "once a person has looked")
		assert.Equal(t, 429, shorten(b, "known.example/b").Status)
		shorten(p.newTab("X-Forwarded-For", "192.0.2.2"), "known.example/b").requireOK()
		assert.Equal(t, "key_missing", p.withKey("").createProblem(anyURL), "the API stays shut")

		moderator := p.newUserTab("desk@example.com", "moderator", "").follow(`.rows a[href*="/cases/"]`)
		moderator.decide("approve").requireOK()
		p.awaitOpenCases()
	})
}

func TestTheDemoIsMarkedAndKeepsOutOfRealFigures(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		assert.Equal(t, "forbidden", p.withNewKey("workspace:admin").problemCode("POST", "/demo", nil))
		p.create(anyURL)
		assert.Equal(t, "installation_not_empty", p.problemCode("POST", "/demo", nil))
		filled := p.call("POST", "/demo", fields{"force": true})
		demo := p.inWorkspace("Demo")
		var page struct{ Links []testbed.Link }
		require.NoError(t, demo.Call(t.Context(), "GET", "/api/v1/links", nil, &page))
		require.Len(t, page.Links, 9)
		for _, l := range page.Links {
			assert.True(t, strings.HasPrefix(l.Code, "demo-") && l.Tags[0] == "demo" && l.Clicks > 0, l)
		}
		counted := demo.stats("/stats")
		assert.InDelta(t, filled["clicks"], counted.Clicks+counted.Bots, 0)
		assert.Zero(t, p.stats("/stats").Clicks)
		assert.Equal(t, "Demo 2", p.call("POST", "/demo", fields{"force": true})["workspace"])
	})
}

func TestTheDeskSaysWhenItHasReadOnlyAHostsNewestLinks(t *testing.T) {
	t.Parallel()
	p := startOn(t, newMySQL(t))
	p.link("POST", "", fields{"url": "https://big.example/spam", "code": "old"})
	_, err := p.CreateMany(t.Context(), 10_000, func(int) fields { return fields{"url": "https://big.example/fine"} })
	require.NoError(t, err)
	moderator := p.newUserTab("desk@example.com", "moderator", "").open("/w/1/abuse?q=big.example/spam")
	assert.Contains(t, moderator.text(".lead"), "0 of the newest links")
	assert.Contains(t, moderator.follow("#search-all").text(".dossier h2"), "sho.rt/old")
}

func TestTheDeskStopsTheHostThatWasLookedUp(t *testing.T) {
	t.Parallel()
	p := startOn(t, newSQLite(t))
	p.link("POST", "", fields{
		"url":   "https://good.example/",
		"rules": []fields{{"device": "phone", "url": "https://bad.example/login"}},
	})
	moderator := p.newUserTab("desk@example.com", "moderator", "").open("/w/1/abuse?q=bad.example")
	assert.Contains(t, moderator.text(".dossier .heading"), "Stop good.example")
	moderator.submit("stop&host").submit("stop&host").requireOK()
	assert.Equal(t, []string{"destination_blocked", ""}, []string{
		p.createProblem("bad.example"),
		p.createProblem("good.example"),
	})
}

func TestASearchForAShortLinkExportsThatLink(t *testing.T) {
	t.Parallel()
	p := startOn(t, newSQLite(t))
	p.link("POST", "", fields{"url": "https://example.com/found", "code": "one"})
	assert.Contains(
		t,
		p.newUserTab("ana@example.com", "user", "viewer").
			open("/w/1/links?q=sho.rt/one").
			follow("a[href*='links.csv']").
			Body,
		"example.com/found",
	)
}
