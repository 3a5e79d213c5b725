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
		theirs := p.team("secret-team").link("POST", "", fields{"url": "https://secret.test/"})
		other := p.in("secret-team").call("GET", "/workspace", nil)["id"].(string)
		form := url.Values{
			"url":       {anyURL},
			"email":     {"new@example.com"},
			"role":      {"viewer"},
			"time_zone": {"UTC"},
			"pattern":   {"spam.example"},
		}
		allowed := func(b *tab) (names string) {
			for _, c := range []struct{ name, path string }{
				{"read", "/links/" + l.ID + "/history"}, {"stats", "/stats"}, {"export", "/api/links.csv"}, {"switch", "/links/" + l.ID + "?do=enable"},
				{"create", "/links?do=create"}, {"members", "/settings/members"}, {"invite", "/settings/members?do=invite"}, {"zone", "/settings?do=save"},
				{"webhooks", "/settings/webhooks"}, {"audit", "/settings/audit"}, {"desk", "/abuse?q=" + theirs.ID}, {"list", "/abuse/lists?do=add"},
				{"decisions", "/abuse/audit"}, {"edges", "/edges"}, {"users", "/settings/users"}, {"domain", "/settings/domains/sho.rt?do=save"},
			} {
				method := map[bool]string{false: "GET", true: "POST"}[strings.Contains(c.path, "do=")]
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
		bo := p.user("bo@example.com", "user", "admin")
		assert.Equal(t, "read stats export", allowed(p.user("viewer@example.com", "user", "viewer")))
		assert.Equal(t, editor, allowed(p.user("editor@example.com", "user", "editor")))
		assert.Equal(t, manager, allowed(bo))
		desk := p.user("desk@example.com", "moderator", "")
		assert.Equal(t, "read stats export switch desk list decisions edges", allowed(desk))
		assert.NotContains(
			t,
			desk.open("/w/1/settings/users/audit").done().Body,
			"viewer@example.com",
			"it has only the desk's part",
		)
		assert.Equal(
			t,
			manager+" desk list decisions edges users domain",
			allowed(p.user("ana@example.com", "admin", "")),
		)

		for _, path := range []string{
			"/w/" + other + "/links", "/w/" + other + "/api/links", "/w/1/links?made=" + theirs.ID, "/w/1/links?q=sho.rt/" + theirs.Code, "/w/1/links/" + theirs.ID,
			"/w/1/links/" + theirs.ID + "/edit", "/w/1/bulk?action=delete&id=" + theirs.ID, "/w/1/api/links/" + theirs.ID,
		} {
			assert.NotContains(t, strings.ReplaceAll(bo.open(path).Body, `"secret"`, ""), "secret", path)
		}
	})
}

func TestTheEditorChangesWhatWasTypedAndNothingElse(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		p.call("PATCH", "/workspace", fields{"time_zone": "Europe/Berlin"})
		ana := p.user("ana@example.com", "user", "editor")
		for _, destination := range []string{
			"https://example.com/c%2B%2B.png?sig=ab%2Bcd%3D&x+y", "https://example.com/?f[0]=a|b&t={x:1}&copy=&print#p2", "https://example.com/" + strings.Repeat("a", 8172),
		} {
			made := ana.open("/w/1/links").submit("create", "url", " "+destination).done().text("#made .short")
			assert.Equal(t, destination, p.at(made, "url"))
		}

		l := p.link("POST", "", fields{
			"url":        anyURL,
			"title":      " two  spaces ",
			"notes":      "\nfirst\r\nsecond",
			"tags":       []string{"a, b", `"c"`, "甲，乙"},
			"password":   "open sesame",
			"max_clicks": 5,
			"starts_at":  "2039-10-30T01:30:00.123Z",
			"expires_at": "2040-10-28T00:30:00Z", // each is on Berlin's clocks twice
			"utm": fields{
				"source": "a&b",
			},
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
		ana.open(edit).submit("save").done()
		assert.Len(t, p.entries("/links/"+l.ID+"/history"), 1)

		p.link("PATCH", "/"+l.ID, fields{"fallback_url": "https://example.org/meanwhile"})
		want := p.call("GET", "/links/"+l.ID, nil)
		assert.Equal(t, "max_clicks", ana.submit("save", "max_clicks", "many", "rules0.region", "Bretagne").fault())
		ana.submit("save", "max_clicks", "５").done()
		got := p.call("GET", "/links/"+l.ID, nil)
		rule := want["rules"].([]any)[0].(fields)
		rule["region"] = []any{"Bretagne"}
		rule["os"] = []any{"iOS", "Android"}
		want["updated_at"] = got["updated_at"]
		assert.Equal(t, want, got)

		ana.submit("save", "max_clicks", "", "expires_at", "2041-07-01T12:00", "no_password", "true", "tags", "").done()
		got = p.call("GET", "/links/"+l.ID, nil)
		assert.Equal(t, "2041-07-01T10:00:00Z", got["expires_at"])
		assert.Empty(t, got["tags"])
		assert.NotRegexp(t, `max_clicks:5|has_password:true`, fmt.Sprint(got))
		assert.Equal(t, 413, ana.submit("save", "notes", strings.Repeat("a", 2<<20)).Status)
	})
}

func TestABulkEditByFilterTakesOnlyAsManyLinksAsWereShown(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		ana := p.user("ana@example.com", "user", "editor")
		first := p.create("old.example/1")
		kept := p.create("other.example")
		assert.Equal(t, 422, ana.open("/w/1/bulk?action=delete").Status, "none is ticked")
		assert.Equal(t, 422, ana.send("POST", "/w/1/bulk?action=delete&do=edit", nil).Status)
		ana.open("/w/1/bulk?action=disable&all=true&host=old.example&id=" + kept.ID).submit("edit").done()
		assert.Equal(t, "1", ana.value("expect"))
		second := p.create("old.example/2")
		assert.Equal(t, 409, ana.submit("edit", "expect", "1").Status)
		ana.submit("edit", "expect", "2").done()
		p.eventually(func() bool { return p.states(first, second, kept) == "disabled disabled active" })
		assert.Equal(t, 2, strings.Count(ana.open("/w/1/bulk?action=export&id="+kept.ID).Body, "\n"))
	})
}

func TestSettingsAreSavedFromTheirForms(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		p = p.allowingLoopback()
		ana := p.user("ana@example.com", "admin", "admin")
		hook := newReceiver(t)
		feed := newSite(t, nil)

		assert.Equal(t, "time_zone", ana.open("/w/1/settings").submit("save", "time_zone", "Mars").fault())
		ana.submit("save", "time_zone", "Asia/Shanghai").done()
		key := p.as(
			ana.open("/w/1/settings/keys").
				submit("add", "name", "crm", "scopes", "links:read", "expires_at", "2040-01-01T08:00").
				done().
				text(".secret"),
		)
		assert.Contains(t, p.text("/keys"), "2040-01-01T00:00:00Z")
		assert.Equal(t, "forbidden", key.refuses(anyURL))
		assert.NotContains(t, ana.open("/w/1/settings/keys").Body, key.Key)
		ana.submit("revoke").done()
		assert.Equal(t, "key_invalid", key.refuses(anyURL))

		assert.Equal(t, "domain", ana.open("/w/1/settings/domains").submit("add", "domain", "sho.rt").fault())
		ana.submit("add", "domain", "go.example", "workspace", "1").done().follow(`[href$="/domains/go.example"]`)
		assert.Equal(t, "root_url", ana.submit("save", "root_url", "javascript:x").fault())
		ana.submit("save", "root_url", "example.com", "strategy", "random", "length", "9").
			done().
			submit("put-file", "name", "proof.txt", "content", "yes").
			done()
		assert.Len(t, p.link("POST", "", fields{"url": anyURL, "domain": "go.example"}).Code, 9)
		assert.Contains(t, p.text("/domains/go.example"), "proof.txt")
		assert.Equal(t, 409, ana.submit("remove-file").done().submit("remove").Status, "it has a link")

		secret := ana.open("/w/1/settings/webhooks").
			submit("add", "url", hook.URL+"/hush", "events", "link.deleted").
			done().
			text(".secret")
		ana.follow(`[href*="/webhooks/"]`).submit("save").done().submit("test").done()
		sent := hook.await(p, "test")[0]
		assert.True(t, isSigned(secret, sent.Header, sent.body))
		assert.Contains(t, p.text("/webhooks"), `["link.deleted"]`)
		assert.NotContains(t, ana.Body, "hush")
		ana.submit("retry").done().submit("remove").done()

		ana.open("/w/1/settings/users").submit("add", "email", "bo@example.com", "password", anyPassword).done()
		ana.open("/w/1/settings/users?q=BO@").submit("edit", "role", "moderator").done()
		assert.Empty(t, p.signIn("bo@example.com").refusal("GET", "/edges", nil))
		assert.Equal(
			t,
			"current_password",
			ana.open("/w/1/account").
				submit("password", "current_password", "not it", "password", "battery staple").
				fault(),
		)
		ana.submit("password", "current_password", anyPassword, "password", "battery staple").done()

		before := p.call("GET", "/policy", nil)
		ana.open("/w/1/abuse/policy").submit("save", "key_rate", "7").done()
		before["key_rate"] = 7.0
		assert.Equal(t, before, p.call("GET", "/policy", nil))
		feed.answer(200, "fed.example\n")
		ana.open("/w/1/abuse/feeds").
			submit("subscribe", "name", "spam", "url", feed.URL).
			done().
			submit("refresh").
			done()
		ana.open("/w/1/abuse/lists").
			submit("add", "pattern", "a.example\r\n\r\nb[.]example").
			done().
			submit("remove").
			done()
		assert.Equal(
			t,
			[]string{"destination_blocked", "", "destination_blocked"},
			[]string{p.refuses("fed.example"), p.refuses("a.example"), p.refuses("b.example")},
		)
	})
}

func TestTheDeskFindsTheLinksInAComplaint(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		desk := p.user("desk@example.com", "moderator", "")
		spam := p.team("Spam").link("POST", "", fields{"url": "https://spam.example/win?a=1", "code": "win"})
		for _, text := range []string{
			"sho.rt/win", spam.ID, "hxxps://sho[.]rt/win", "SPAM(.)example", "see <https://sho.rt/win>.", "(https://sho.rt/win?x=1), thanks", "请看https://sho.rt/win谢谢",
			`<a href="https://sho.rt/win">`, "[this](https://sho.rt/win)", "From: a@bank.example\r\nSubject: spam\r\n\r\nIt leads to hxxps[:]//spam[.]example/win",
			strings.Repeat("Received: from mx.bank.example\n", 50) + "sho.rt/win", "https://spam.example/win?utm_source=sms",
			"举报https://sho.rt/no和https://sho.rt/win都是诈骗", "sho.rt/no,sho.rt/win", "https://sho.rt/no|https://sho.rt/win", "[https://sho.rt/no](https://sho.rt/win)",
		} {
			assert.Contains(
				t,
				desk.open("/w/1/abuse").submit("find", "q", text).done().text(".dossier h2, .lead .rows a"),
				"sho.rt/win",
				text,
			)
		}
		assert.Empty(t, desk.submit("find", "q", "write to abuse@spam.example please").text(".dossier, .lead"))
		assert.Equal(t, "q", desk.submit("find", "q", strings.Repeat("a ", 200_000)).fault())

		desk.submit("find", "q", spam.ID).submit("stop", "reason", "phishing").done()
		assert.Equal(t, "blocked", p.at("sho.rt/win", "state"))
		assert.Contains(t, desk.open("/w/1/abuse/audit").Body, "phishing")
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
		eyes, err := captcha.Open(t.Context(), database, nil)
		require.NoError(t, err)
		shorten := func(b *tab, url string, more ...string) *tab {
			return b.open("/shorten").
				submit("shorten", append([]string{"url", url, "captcha", eyes.Solution(b.value("challenge"))}, more...)...)
		}
		b := p.tab("X-Forwarded-For", "192.0.2.1")
		assert.Equal(
			t,
			[]int{404, 404},
			[]int{b.open("/shorten").Status, b.send("POST", "/shorten?do=shorten", nil).Status},
		)

		p.create("known.example")
		p.policy(fields{"public_workspace": "default", "anonymous_rate": 2})
		id := b.open("/shorten").value("challenge")
		assert.NotContains(t, strings.ReplaceAll(b.Body, id, ""), eyes.Solution(id))
		assert.Equal(t, "captcha", b.submit("shorten", "url", anyURL, "captcha", "1").fault())
		assert.Equal(
			t,
			"captcha",
			b.submit("shorten", "challenge", id, "captcha", eyes.Solution(id)).fault(),
			"it has one try",
		)
		forged := fmt.Sprint(time.Now().Add(time.Minute).Unix(), "-A-0000000000000000")
		assert.Equal(t, "captcha", b.submit("shorten", "challenge", forged, "captcha", eyes.Solution(forged)).fault())
		assert.True(t, strings.HasPrefix(b.open("/shorten/captcha/"+id+".wav").Body, "RIFF"))
		assert.Equal(t, int64(1), p.count())

		assert.Equal(t, "active", p.at(shorten(b, "known.example/a", "code", "bank").done().text(".secret"), "state"))
		assert.NotContains(t, b.text(".secret"), "bank")
		assert.Contains(t, shorten(b, "new.example").done().text(".notice"), "once a person has looked")
		assert.Equal(t, 429, shorten(b, "known.example/b").Status)
		shorten(p.tab("X-Forwarded-For", "192.0.2.2"), "known.example/b").done()
		assert.Equal(t, "key_missing", p.as("").refuses(anyURL), "the API stays shut")

		desk := p.user("desk@example.com", "moderator", "").follow(`.rows a[href*="/cases/"]`)
		desk.decide("approve").done()
		p.awaitQueue()
	})
}

func TestTheDemoIsMarkedAndKeepsOutOfRealFigures(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		assert.Equal(t, "forbidden", p.key("workspace:admin").refusal("POST", "/demo", nil))
		p.create(anyURL)
		assert.Equal(t, "installation_not_empty", p.refusal("POST", "/demo", nil))
		filled := p.call("POST", "/demo", fields{"force": true})
		demo := p.in("Demo")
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
	desk := p.user("desk@example.com", "moderator", "").open("/w/1/abuse?q=big.example/spam")
	assert.Contains(t, desk.text(".lead"), "0 of the newest links")
	assert.Contains(t, desk.follow("#search-all").text(".dossier h2"), "sho.rt/old")
}

func TestTheDeskStopsTheHostThatWasLookedUp(t *testing.T) {
	t.Parallel()
	p := startOn(t, newSQLite(t))
	p.link(
		"POST",
		"",
		fields{
			"url":   "https://good.example/",
			"rules": []fields{{"device": "phone", "url": "https://bad.example/login"}},
		},
	)
	desk := p.user("desk@example.com", "moderator", "").open("/w/1/abuse?q=bad.example")
	assert.Contains(t, desk.text(".dossier .heading"), "Stop good.example")
	desk.submit("stop&host").submit("stop&host").done()
	assert.Equal(t, []string{"destination_blocked", ""}, []string{p.refuses("bad.example"), p.refuses("good.example")})
}

func TestASearchForAShortLinkExportsThatLink(t *testing.T) {
	t.Parallel()
	p := startOn(t, newSQLite(t))
	p.link("POST", "", fields{"url": "https://example.com/found", "code": "one"})
	assert.Contains(
		t,
		p.user("ana@example.com", "user", "viewer").open("/w/1/links?q=sho.rt/one").follow("a[href*='links.csv']").Body,
		"example.com/found",
	)
}
