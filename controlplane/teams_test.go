package controlplane_test

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	neturl "net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/controlplane"
	"github.com/edgelink/edgelink/internal/plainjson"
	"github.com/edgelink/edgelink/internal/testbed"
	"github.com/edgelink/edgelink/internal/wire"
)

const anyPassword = "correct horse 电池"

// withKey returns a copy of the plane whose calls use another key and other headers.
func (p *plane) withKey(key string, headers ...string) *plane {
	other := *p
	other.Key = key
	other.Headers = headers
	return &other
}

func (p *plane) inWorkspace(workspace string) *plane {
	return p.withKey(p.Key, "Edgelink-Workspace", workspace)
}

func (p *plane) call(method, path string, in any) (out fields) {
	p.Helper()
	require.NoError(p, p.Call(p.Context(), method, "/api/v1"+path, in, &out), "%s %s", method, path)
	return out
}

func (p *plane) withNewKey(scopes ...string) *plane {
	p.Helper()
	return p.withKey(p.call("POST", "/keys", fields{"name": "a key", "scopes": scopes})["key"].(string))
}

// newWorkspace creates a workspace, and returns a copy of the plane whose calls use an admin key of that workspace.
func (p *plane) newWorkspace(name string) *plane {
	p.Helper()
	p.call("POST", "/workspaces", fields{"name": name})
	return p.inWorkspace(name).withNewKey("workspace:admin")
}

func (p *plane) signIn(email string) *plane {
	p.Helper()
	return p.withKey(p.call("POST", "/sessions", fields{"email": email, "password": anyPassword})["token"].(string))
}

func (p *plane) auditEntries(path string) (lines []string) {
	p.Helper()
	for _, e := range p.call("GET", path, nil)["entries"].([]any) {
		e := e.(fields)
		lines = append(
			lines,
			fmt.Sprintf(
				"%s %s %s %s",
				e["actor"].(fields)["name"],
				e["action"],
				plainjson.Encode(e["before"]),
				plainjson.Encode(e["after"]),
			),
		)
	}
	return lines
}

func TestEachRoleAndScopeAllowsWhatItSaysAndNoMore(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		team := p.newWorkspace("Sales")
		link := "/links/" + team.link("POST", "", fields{"url": anyURL}).ID
		allowed := func(who *plane) (names string) {
			for _, c := range []struct {
				name, method, path string
				body               any
			}{
				{"read", "GET", link, nil},
				{"stats", "GET", link + "/stats", nil},
				{"switch", "POST", link + "/enable", nil},
				{"edit", "PATCH", link, fields{"title": "x"}},
				{"create", "POST", "/links", fields{"url": anyURL}},
				{"members", "GET", "/members", nil},
				{"audit", "GET", "/audit", nil},
				{"edges", "GET", "/edges", nil},
				{"tokens", "POST", "/edge-tokens", fields{"name": "a"}},
				{"users", "GET", "/users", nil},
				{"bots", "PUT", "/bots", fields{}},
				{"shared", "PATCH", "/domains/sho.rt", fields{}},
			} {
				if refusal := who.problemCode(c.method, c.path, c.body); refusal == "" {
					names += " " + c.name
				} else {
					assert.Equal(t, "forbidden", refusal, c.name)
				}
			}
			return strings.TrimSpace(names)
		}
		const editor = "read stats switch edit create"
		assert.Equal(t, "read", allowed(team.withNewKey("links:read")))
		assert.Equal(t, "read switch edit create", allowed(team.withNewKey("links:write")))
		assert.Equal(t, editor, allowed(team.withNewKey()))
		assert.Equal(
			t,
			"read stats switch edges",
			allowed(p.withNewKey("moderate")),
			"in a workspace that is not its own",
		)
		assert.Equal(t, "forbidden", team.problemCode("POST", "/keys", fields{
			"name":   "x",
			"scopes": []string{"admin"},
		}))
		assert.Equal(t, "forbidden", team.withNewKey().problemCode("POST", "/keys", fields{"name": "x"}))

		p.call("POST", "/users", fields{"email": "Ana@Example.com", "password": anyPassword})
		team.call("PUT", "/members/ana@example.com", fields{"role": "admin"})
		ana := p.signIn(" ANA@example.com")
		hers := ana.withNewKey("workspace:admin")
		allowedByRole := map[string]string{"viewer": "read stats", "editor": editor, "admin": editor + " members audit"}
		for role, want := range allowedByRole {
			team.call("PUT", "/members/ana@example.com", fields{"role": role})
			assert.Equal(t, want, allowed(ana), role)
			assert.Equal(t, want, allowed(hers), "a key can do no more than its user")
		}
		team.call("DELETE", "/members/ana@example.com", nil)
		assert.Empty(t, allowed(ana))
		assert.Equal(t, "key_invalid", hers.problemCode("GET", link, nil))
		p.call("PATCH", "/users/ana@example.com", fields{"role": "admin"})
		assert.Equal(t, editor+" members audit edges tokens users bots shared", allowed(ana))

		// The admin of the default workspace is no admin of the installation.
		assert.Equal(t, "key_not_found", p.withNewKey("workspace:admin").problemCode("DELETE", "/keys/1", nil))
	})
}

func TestKeysAndSessionsEnd(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		other := start(t, p.cfg)
		made := p.call("POST", "/keys", fields{"name": "crm"})
		key := made["key"].(string)
		live, err := http.NewRequestWithContext(t.Context(), "GET", p.URL+"/api/v1/clicks/live", nil)
		require.NoError(t, err)
		live.Header.Set("Authorization", "Bearer "+key)
		stream, err := http.DefaultTransport.RoundTrip(live)
		require.NoError(t, err)
		defer stream.Body.Close()
		require.Equal(t, 200, stream.StatusCode)
		require.Empty(t, other.withKey(key).problemCode("GET", "/links", nil))

		p.call("DELETE", "/keys/"+made["id"].(string), nil)
		assert.Equal(t, "key_invalid", p.withKey(key).problemCode("GET", "/links", nil))
		p.eventually(func() bool { return other.withKey(key).problemCode("GET", "/links", nil) == "key_invalid" })
		// The copy returns only when the server ends the stream.
		_, _ = io.Copy(io.Discard, stream.Body)

		brief := p.withKey(
			p.call("POST", "/keys", fields{
				"name":       "brief",
				"expires_at": time.Now().Add(2 * time.Second),
			})["key"].(string),
		)
		p.eventually(func() bool { return brief.problemCode("GET", "/links", nil) == "key_expired" })

		p.call("POST", "/users", fields{"email": "ana@example.com", "password": anyPassword})
		phone := p.signIn("ana@example.com")
		laptop := p.signIn("ana@example.com")
		assert.Len(t, phone.call("GET", "/sessions", nil)["sessions"], 2)
		phone.call("PUT", "/me/password", fields{"current_password": anyPassword, "password": "another password"})
		assert.Equal(t, "key_invalid", laptop.problemCode("GET", "/me", nil))
		assert.Equal(
			t,
			"sign_in_failed",
			p.problemCode("POST", "/sessions", fields{"email": "ana@example.com", "password": anyPassword}),
		)
		phone.call("DELETE", "/sessions/current", nil)
		assert.Equal(t, "key_invalid", phone.problemCode("GET", "/me", nil))

		everything := fmt.Sprint(
			p.auditEntries("/audit"),
			p.auditEntries("/audit?installation=true"),
			p.call("GET", "/keys", nil),
			p.log,
		)
		assert.NotRegexp(t, `el_\w{26}|els_|\$2a\$|horse|another password`, everything)
		assert.Zero(t, p.queryInt(`SELECT COUNT(*) FROM api_keys WHERE digest = ?`, key))
	})
}

func TestALostAdminKeyIsRecoveredBesideARunningServer(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		var key string
		require.NoError(t, controlplane.Run(t.Context(), controlplane.Config{
			Maintenance: controlplane.Maintenance{RecoverAdminKey: true},
			MySQL:       p.cfg.MySQL,
			SQLite:      p.cfg.SQLite,
			Ready:       func(s controlplane.Started) { key = s.NewAdminKey },
		}))
		assert.Empty(t, p.withKey(key).problemCode("GET", "/users", nil))
		assert.Equal(t, "key_invalid", p.problemCode("GET", "/users", nil))
	})
}

// Every route is called with the ids of another workspace's objects, and with ids that do not exist. The two responses
// must be the same, and must contain no text of the other workspace.
func TestOneWorkspaceLearnsNothingOfAnotherByAnyRoute(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		victim := p.newWorkspace("secret-team")
		spy := p.newWorkspace("Spy")
		p.call("POST", "/domains", fields{
			"domain":    "secret.example",
			"workspace": "secret-team",
			"root_url":  "https://secret.test/",
		})
		victim.call("PUT", "/domains/secret.example/files/secret.txt", fields{"content": "secret"})
		p.call("POST", "/users", fields{"email": "secret@example.com", "password": anyPassword})
		victim.call("PUT", "/members/secret@example.com", fields{"role": "editor"})
		member := p.signIn("secret@example.com")
		l := member.withKey(member.Key, "Idempotency-Key", "k").
			link("POST", "", fields{"url": "https://secret.test/", "code": "secret", "tags": []string{"secret"}})
		member.link("PATCH", "/"+l.ID, fields{"external_id": "secret"})
		image := strings.TrimPrefix(member.postImage(blankPNG(t, 10)), "upload:")
		erasure := member.call("POST", "/links/"+member.create(anyURL).ID+"/erase", nil)["id"].(string)
		p.eventually(func() bool { return member.call("GET", "/erasures/"+erasure, nil)["state"] == "done" })
		member.link("PATCH", "/"+l.ID, fields{"title": "secret"})
		key := victim.call("POST", "/keys", fields{"name": "secret"})["id"].(string)
		session := member.call("GET", "/sessions", nil)["sessions"].([]any)[0].(fields)["id"].(string)
		imported := member.runImport("name=secret.txt", "secret.test").ID
		edited := member.bulkEdit(fields{"all": true, "add_tags": []string{"secret"}}).ID
		hook := victim.call("POST", "/webhooks", fields{
			"url":    newWebhookReceiver(t).URL + "/secret",
			"events": []string{"link.deleted"},
		})["id"].(string)
		invitation := victim.call("POST", "/invitations", fields{
			"email": "secret@example.org",
			"role":  "viewer",
		})["id"].(string)
		takedown := p.call("POST", "/takedowns", fields{"host": "secret.invalid", "reason": "secret"})["id"].(string)
		s := p.newClickSender()
		s.click(l, time.Now(), 7777, labels{wire.Referrer: "secret.test"})
		s.flush()
		require.Equal(t, int64(7777), victim.stats("/stats?tag=secret").Clicks)
		state := func() string {
			return fmt.Sprint(
				victim.call("GET", "/links", nil),
				victim.auditEntries("/audit"),
				victim.call("GET", "/imports/"+imported+"/clicks", nil),
				member.call("GET", "/sessions", nil),
			)
		}
		before := state()

		theirs := map[string]string{
			"domain":             "secret.example",
			"name":               "secret.txt",
			"user":               "secret@example.com",
			"link":               l.ID,
			"tag":                "secret",
			"code":               "secret",
			"q":                  "secret",
			"host":               "secret.test",
			"creator":            "secret@example.com",
			"short_url":          l.ShortURL,
			"subject":            "link/" + l.ID,
			"actor":              "secret@example.com",
			"installation":       "true",
			"Edgelink-Workspace": "secret-team",
			"seq":                "1",
			"links":              l.ID,
			"keys":               key,
			"sessions":           session,
			"edges":              "1",
			"imports":            imported,
			"bulk-edits":         edited,
			"ids":                l.ID,
			"webhooks":           hook,
			"cases":              takedown,
			"invitations":        invitation,
			"list":               "block",
			"external_id":        "secret",
			"url":                "https://secret.test/",
			"workspace":          "secret-team",
			"images":             image,
			"erasures":           erasure,
		}
		nobodys := maps.Clone(theirs)
		for name, value := range nobodys {
			nobodys[name] = strings.ReplaceAll(value, "secret", "absent")
		}
		maps.Copy(nobodys, map[string]string{
			"link":        "999",
			"links":       "999",
			"subject":     "link/999",
			"keys":        "999",
			"sessions":    "999",
			"imports":     "999",
			"bulk-edits":  "999",
			"ids":         "999",
			"webhooks":    "999",
			"cases":       "999",
			"invitations": "999",
			"images":      strings.Repeat("9", len(image)),
			"erasures":    "999",
		})
		bodies := map[string]string{
			"create-link":       `{"url": "https://example.com/", "domain": "DOMAIN"}`,
			"create-links":      `{"links": [{"url": "https://example.com/", "domain": "DOMAIN"}]}`,
			"edit-link":         `{"title": "x"}`,
			"add-alias":         `{"code": "x"}`,
			"upsert-link":       `{"title": "x"}`,
			"fetch-preview":     `{"url": ""}`,
			"rename-tag":        `{"tag": "TAG", "to": "x"}`,
			"merge-tags":        `{"tags": ["TAG"], "to": "x"}`,
			"delete-tags":       `{"tags": ["TAG"]}`,
			"put-file":          `{"content": "x"}`,
			"add-domain":        `{"domain": "DOMAIN"}`,
			"add-workspace":     `{"name": "secret-team"}`,
			"edit-workspace":    `{"name": "secret-team"}`,
			"add-key":           `{"name": "x", "scopes": ["moderate"]}`,
			"set-member":        `{"role": "none"}`,
			"start-import":      " ",
			"start-bulk-edit":   `{"filter": {"domain": "DOMAIN"}, "delete": true}`,
			"preview-bulk-edit": `{"all": true, "delete": true}`,
			"add-entries":       `{"patterns": ["DOMAIN"]}`,
			"remove-entries":    `{"patterns": ["DOMAIN"]}`,
			"subscribe-feed":    `{"url": ""}`,
			"upload-feed":       " ",
			"check-url":         `{"url": ""}`,
			"invite":            `{"email": "a@b.c", "role": "none"}`,
			"add-user":          `{"email": "a@b.c"}`,
			"sign-in":           `{"email": "", "password": ""}`,
			"change-password":   `{"current_password": "", "password": ""}`,
		}
		type parameter struct {
			Name, In string
			Required bool
		}
		var doc struct {
			Paths map[string]map[string]struct {
				OperationID string
				Parameters  []parameter
				RequestBody json.RawMessage
			}
		}
		require.NoError(t, p.Call(t.Context(), "GET", "/api/v1/openapi.json", nil, &doc))
		varying := regexp.MustCompile(`absent|secret|\d{4}-\d\d-\d\d[T\d:.]*|"seq":\d+`)
		calls := 0
		for path, methods := range doc.Paths {
			for method, op := range methods {
				for _, also := range append(op.Parameters, parameter{}) {
					if also.Name != "" && (also.In == "path" || theirs[also.Name] == "") {
						continue
					}
					ask := func(names map[string]string) string {
						url := strings.Replace(path, "{id}", names[strings.Split(path, "/")[3]], 1)
						for name, value := range names {
							url = strings.Replace(url, "{"+name+"}", value, 1)
						}
						require.NotContains(t, url, "{")
						headers := []string{"Authorization", "Bearer " + spy.Key}
						body := ""
						query := neturl.Values{}
						switch also.In {
						case "query":
							query.Set(also.Name, names[also.Name])
						case "header":
							headers = append(headers, also.Name, names[also.Name])
						}
						if op.OperationID == "look-up" && also.Name != "q" {
							query.Set("q", names["link"])
						}
						for _, parameter := range op.Parameters {
							if parameter.Required && parameter.In == "query" && !query.Has(parameter.Name) {
								query.Set(parameter.Name, names[parameter.Name])
							}
						}
						url += "?" + query.Encode()
						if op.RequestBody != nil {
							fill := strings.NewReplacer("DOMAIN", names["domain"], "TAG", names["tag"])
							body = fill.Replace(cmp.Or(bodies[op.OperationID], "{}"))
						}
						if op.OperationID == "watch-clicks" && (also.Name == "" || also.Name == "tag") {
							// The live feed never ends, so it is tested separately below.
							return ""
						}
						// The timeout ends a live feed that opens by mistake.
						ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
						defer cancel()
						r, err := testbed.Send(ctx, strings.ToUpper(method), p.URL+url, []byte(body), headers...)
						require.NoError(t, err)
						assert.NotContains(t, r.Body, "request_invalid", "%s %s was not really tried", method, url)
						assert.NotRegexp(t, `\b7777\b`, r.Body, "%s %s", method, url)
						if r.Status < 300 && op.OperationID != "create-links" {
							assert.NotContains(t, r.Body, "secret", "%s %s", method, url)
						}
						calls++
						// The archive of QR codes contains its creation time, so only its entries are counted.
						if op.OperationID == "export-qr-codes" {
							r.Body = fmt.Sprint(strings.Count(r.Body, "PK"))
						}
						return fmt.Sprint(r.Status, varying.ReplaceAllString(r.Body, ""))
					}
					assert.Equal(t, ask(nobodys), ask(theirs), "%s %s with %s", method, path, also.Name)
				}
			}
		}
		assert.Greater(t, calls, 200)
		assert.Equal(t, before, state())

		mine := spy.withKey(spy.Key, "Idempotency-Key", "k").
			link("POST", "", fields{"url": "https://secret.test/", "tags": []string{"secret"}, "reuse": true})
		assert.NotEqual(t, l.ID, mine.ID)
		next := spy.openStream("/clicks/live")
		s.click(l, time.Now(), 1, labels{})
		s.click(mine, time.Now(), 1, labels{})
		s.flush()
		assert.Contains(t, next(`data: {"id"`), `"code":"`+mine.Code+`"`)
	})
}

func TestALinksHistoryIsReadAndAnEditUndone(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		made, _, err := p.Batch(t.Context(), []fields{
			{"url": anyURL, "code": "a", "password": "first"},
			{"url": anyURL},
		})
		require.NoError(t, err)
		link := "/links/" + made[0].ID
		hash := func() (text string) {
			require.NoError(
				t,
				p.db().QueryRowContext(t.Context(), `SELECT behaviour FROM links WHERE code = 'a'`).Scan(&text),
			)
			return text
		}
		original := hash()
		editor := p.withNewKey()
		editor.call("PATCH", link, fields{"url": "https://example.org/", "password": "second", "title": ""})
		first := p.call("GET", link+"/history", nil)["entries"].([]any)[0].(fields)["id"]
		p.call("PATCH", link, fields{"title": "Spring"})
		p.call("PATCH", link, fields{"title": "Spring"})
		p.call("POST", link+"/disable", fields{"reason": "spam"})
		assert.Equal(t, []string{
			`admin key link.disable {"disabled":null,"disabled_reason":null,"locked":null} {"disabled":true,"disabled_reason":"spam","locked":true}`,
			`admin key link.edit {"title":null} {"title":"Spring"}`,
			`a key link.edit {"password":"(hidden)","url":"` + anyURL + `"} ` +
				`{"password":"(hidden)","url":"https://example.org/"}`,
			`admin key link.create null {"password":"(hidden)","short_url":"https://sho.rt/a","url":"` + anyURL + `"}`,
		}, p.auditEntries(link+"/history"))

		assert.Equal(t, "active", p.call("POST", link+"/undo", nil)["state"])
		undone := p.link("POST", "/"+made[0].ID+"/undo", fields{"entry": first})
		assert.Equal(
			t,
			[]string{anyURL, "Spring", "confirmed", original},
			[]string{undone.URL, undone.Title, undone.Receipt.Status, hash()},
		)
		assert.Equal(t, "undo_conflict", p.problemCode("POST", link+"/undo", fields{"entry": first}))
		assert.Equal(t, "nothing_to_undo", p.problemCode("POST", "/links/"+made[1].ID+"/undo", nil))
		assert.Equal(t, "nothing_to_undo", p.problemCode("POST", "/links/"+made[1].ID+"/undo", fields{"entry": first}))

		p.call("DELETE", link, nil)
		assert.Len(t, p.auditEntries(link+"/history"), 7)
		assert.Len(t, p.auditEntries("/audit?actor=a+key"), 1)
		assert.Contains(t, p.auditEntries("/audit?action=links.create")[0], `"links":2`)
	})
}
