package serve_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/edge/internal/resolve"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/password"
)

// forgetSettings leaves the edge as it is after a restart without its origin: with its hot set, but no settings.
func forgetSettings(f *fixture) {
	state := resolve.State{Position: f.Writer.Synced(), Domains: domains, Pinned: f.Resolver.AllPinned()}
	f.Writer.Reset(f.t.Context(), state)
}

func TestThePasswordGate(t *testing.T) {
	hash, err := password.Hash("right")
	require.NoError(t, err)
	locked := with(link.Behaviour{Password: hash, Status: http.StatusTemporaryRedirect})
	suspect := locked
	suspect.Moderation = link.ModerationWarn

	runScenarios(t, []scenario{
		{name: "asks", link: locked, status: 200, body: "needs a password", secret: true},
		{name: "ignores the query", link: locked, address: "sho.rt/promo?password=right", status: 200, secret: true},
		{name: "refuses a wrong one", link: locked, method: "POST", form: "password=x", status: 403, secret: true},
		{name: "refuses two at once", link: locked, method: "POST", form: "password=right&password=x", status: 400},
		{
			name:   "refuses PUT",
			link:   locked,
			method: "PUT",
			status: 405,
			header: map[string]string{"Allow": "GET, HEAD, POST"},
		},
		{
			name: "answers 303, so that the password is not posted on", link: locked,
			method: "POST", form: "password=right", status: 303, location: target, click: true,
		},
		{name: "comes after a warning", link: suspect, status: 200, body: "may be unsafe", secret: true},
		{
			name: "is not passed with the warning", link: suspect, method: "POST", form: "open=anyway",
			status: 200, body: "needs a password", secret: true,
		},
	})

	run(t, "limits each client's wrong guesses", func(t *testing.T, f *fixture) {
		f.setLink(locked)
		guess := func(client, text string) int {
			return f.post("sho.rt/promo", "password="+text, "X-Forwarded-For", client).Code
		}
		for range 10 {
			require.Equal(t, http.StatusForbidden, guess("203.0.113.1", "wrong"))
		}
		assert.Equal(t, http.StatusTooManyRequests, guess("203.0.113.1", "right"))
		assert.Equal(t, http.StatusSeeOther, guess("203.0.113.2", "right"))
		time.Sleep(time.Minute)
		assert.Equal(t, http.StatusSeeOther, guess("203.0.113.1", "right"))
	})
}

func TestTheWarningAndInAppGates(t *testing.T) {
	suspect := link.Record{Moderation: link.ModerationWarn}
	inBrowser := with(link.Behaviour{OpenInBrowser: true})
	runScenarios(t, []scenario{
		{name: "a warning names the host", link: suspect, status: 200, body: "destination.example"},
		{
			name: "a visitor may go on", link: suspect, method: "POST", form: "open=anyway",
			status: 303, location: target, click: true,
		},
		{
			name: "an app's browser is asked to leave", link: inBrowser, headers: []string{"User-Agent", weChat},
			status: 200, body: "https://sho.rt/promo",
		},
		{name: "another browser is redirected", link: inBrowser, status: 302, location: target, click: true},
	})
}

func TestTheMembersGate(t *testing.T) {
	private := with(link.Behaviour{MembersOnly: true})
	pass := func(id int64, age time.Duration) string { return "pass=" + settings.IssuePass(id, startTime.Add(-age)) }
	runScenarios(t, []scenario{
		{
			name: "sends a visitor to sign in", link: private, address: "sho.rt/promo?a=b",
			status: 302, location: "https://admin.example/go/7?q=a%3Db",
		},
		{
			name:     "accepts a pass",
			link:     private,
			method:   "POST",
			form:     pass(7, 0),
			status:   303,
			location: target,
			click:    true,
		},
		{name: "refuses an old pass", link: private, method: "POST", form: pass(7, time.Hour), status: 403},
		{name: "refuses another link's pass", link: private, method: "POST", form: pass(8, 0), status: 403},
		{name: "needs the settings", link: private, before: forgetSettings, status: 503},
	})
}

func TestAClickLimit(t *testing.T) {
	limited := with(link.Behaviour{MaxClicks: 2})
	oneLeft := func(f *fixture) { f.grantClicks(1) }
	bot := []string{"User-Agent", crawler}
	runScenarios(t, []scenario{
		{name: "asks a bot to confirm", link: limited, before: oneLeft, headers: bot, status: 200, secret: true},
		{name: "is not used up by HEAD", link: limited, before: oneLeft, method: "HEAD", status: 200, secret: true},
		{
			name: "admits a bot that confirms", link: limited, before: oneLeft, headers: bot,
			method: "POST", form: "open=1", status: 303, location: target, click: true,
		},
		{
			name: "leads to the fallback", link: with(link.Behaviour{MaxClicks: 1, FallbackURL: otherTarget}),
			before: func(f *fixture) { f.grantClicks(0) }, status: 302, location: otherTarget, click: true,
		},
		{name: "fails closed without a control plane", link: limited, status: 503},
		{
			name: "fails closed without the list of bots", link: limited, status: 503,
			before: func(f *fixture) {
				oneLeft(f)
				forgetSettings(f)
			},
		},
	})

	run(t, "admits exactly as many visitors as it has clicks", func(t *testing.T, f *fixture) {
		f.setLink(limited)
		f.grantClicks(2)
		for _, want := range []int{http.StatusFound, http.StatusFound, http.StatusGone} {
			assert.Equal(t, want, f.get("sho.rt/promo").Code)
		}
	})
}
