package controlplane_test

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"sync"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/controlplane"
	"github.com/edgelink/edgelink/internal/plainjson"
)

func TestTheSetUpLinkMakesOneAdmin(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		assert.Contains(t, p.newTab().open("/").text(".notice"), "set-up link")
		assert.Equal(t, 404, p.newTab().open("/setup/GUESSED").Status)
		first := p.newTab().open(p.started.SetupURL)
		late := p.newTab().open(p.started.SetupURL)
		for field, value := range map[string]string{"email": "ana", "password": "short", "time_zone": "Atlantis"} {
			refused := first.submit(
				"set-up",
				"email",
				"ana@example.com",
				"password",
				anyPassword,
				"time_zone",
				"UTC",
				field,
				value,
			)
			assert.Equal(t, field, refused.invalidField())
			assert.NotContains(t, first.Body, anyPassword)
		}
		first.submit("set-up", "email", "ana@example.com", "password", anyPassword, "time_zone", "Asia/Tokyo").
			requireOK()
		assert.Equal(t, "/w/1/links", first.address)
		assert.Equal(t, "Asia/Tokyo", p.signIn("ana@example.com").call("GET", "/workspace", nil)["time_zone"])

		assert.Equal(t, 404, late.submit("set-up", "email", "eve@example.com", "password", anyPassword).Status)
		assert.Equal(t, int64(1), p.queryInt(`SELECT COUNT(*) FROM users`))
		assert.NotContains(t, p.log.String(), "/setup/")
		assert.Empty(t, start(t, p.cfg).started.SetupURL)
	})
}

func TestASessionIsUsedOnlyFromTheConsoleItself(t *testing.T) {
	t.Parallel()
	p := startOn(t, newSQLite(t))
	ana := p.newUserTab("ana@example.com", "admin", "admin")
	foreignHeaders := [][]string{
		{"Sec-Fetch-Site", "cross-site"},
		{"Sec-Fetch-Site", "same-site"},
		{"Origin", "https://other.example"},
	}
	for _, from := range foreignHeaders {
		assert.Equal(
			t,
			403,
			ana.send("POST", "/w/1/links?do=create", url.Values{"url": {anyURL}}, from...).Status,
			from,
		)
	}
	ana.open("/w/1/links?do=create&url=example.com")
	assert.GreaterOrEqual(t, ana.send("POST", "/w/1/api/links", nil).Status, 400)
	assert.Equal(t, 401, ana.open("/api/v1/links").Status, "the API takes no cookie")
	assert.Zero(t, p.countLinks())

	signInFor := func(next string) string {
		return p.newTab().
			open("/sign-in?next="+url.QueryEscape(next)).
			submit("sign-in", "email", "ana@example.com", "password", anyPassword).
			address
	}
	assert.Equal(t, "/w/1/stats?range=7d", signInFor("/w/1/stats?range=7d"))
	for _, prefix := range []string{"http://", "//", `/\`, "/\t/", "/./\\", "/.//"} {
		assert.NotRegexp(
			t,
			`^(http:|/[/\\\t])`,
			signInFor(prefix+newWebhookReceiver(t).Listener.Addr().String()),
			"another site",
		)
	}
	copied := p.newTab()
	maps.Copy(copied.cookies, ana.cookies)
	ana.open("/").submit("sign-out")
	assert.Equal(t, "/sign-in?next=%2Fw%2F1%2Flive", copied.open("/w/1/live").address)
	assert.Equal(
		t,
		"password",
		copied.submit("sign-in", "email", "ana@example.com", "password", "another one").invalidField(),
	)
	copied.cookies["edgelink_session"] = p.Key
	assert.Empty(t, copied.email(), "a key is no session")
}

func TestAnInvitationWorksOnceForItsAddressWhileItsInviterMayInvite(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		ana := p.newUserTab("ana@example.com", "user", "admin")
		cy := p.newUserTab("cy@example.com", "user", "")
		invite := func(email string) string {
			return ana.open("/w/1/settings/members").
				submit("invite", "email", email, "role", "viewer").
				requireOK().
				text(".secret")
		}
		replaced := invite("bo@example.com")
		link := invite("Bo@example.com")
		assert.Equal(t, 404, p.newTab().open(replaced).Status)
		assert.Equal(t, 403, cy.send("POST", link+"?do=accept", nil).Status)
		assert.Equal(t, "bo@example.com", p.newTab().open(link).submit("join", "password", anyPassword).email())
		assert.Equal(t, 404, p.newTab().open(link).Status)
		assert.Equal(t, "forbidden", p.signIn("bo@example.com").createProblem(anyURL))
		assert.Equal(t, "email", ana.submit("invite", "email", "bo@example.com").invalidField())

		link = invite("cy@example.com")
		assert.Equal(t, 409, p.newTab().send("POST", link+"?do=join", url.Values{
			"password": {"taken over now"},
		}).Status)
		assert.Equal(t, "/w/1/links", cy.open(link).submit("accept").address)

		revoked := invite("di@example.com")
		ana.submit("revoke").requireOK()
		expired := invite("ed@example.com")
		orphaned := invite("fay@example.com")
		_, err := p.db().
			ExecContext(t.Context(), `UPDATE invitations SET expires_at = 1 WHERE email = 'ed@example.com'`)
		require.NoError(t, err)
		assert.Equal(
			t,
			[]int{404, 404, 200},
			[]int{p.newTab().open(revoked).Status, p.newTab().open(expired).Status, p.newTab().open(orphaned).Status},
		)
		assert.NotContains(
			t,
			fmt.Sprint(p.getText("/invitations"), p.auditEntries("/audit"), p.log),
			orphaned[len(orphaned)-20:],
		)
		p.call("PUT", "/members/ana@example.com", fields{"role": "editor"})
		assert.Equal(t, 404, p.newTab().open(orphaned).Status)
	})
}

// A fakeOIDCProvider follows OpenID Connect Core and Discovery 1.0, and RFC 7636. It signs everybody in without a
// prompt, with the claims that the test has set.
type fakeOIDCProvider struct {
	*stubServer
	key *rsa.PrivateKey

	mu           sync.Mutex
	claims       fields
	signWith     *rsa.PrivateKey
	authRequests map[string]url.Values
}

func newKey(t *testing.T) *rsa.PrivateKey {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	require.NoError(t, err)
	return key
}

func newFakeOIDCProvider(t *testing.T) *fakeOIDCProvider {
	o := &fakeOIDCProvider{key: newKey(t), authRequests: map[string]url.Values{}}
	o.signWith = o.key
	o.stubServer = newStubServer(t, func(w http.ResponseWriter, r *http.Request) {
		o.mu.Lock()
		defer o.mu.Unlock()
		w.Header().Set("Content-Type", "application/json")
		var answer any
		switch q := r.URL.Query(); r.URL.Path {
		case "/.well-known/openid-configuration":
			answer = fields{
				"issuer":                                o.URL,
				"authorization_endpoint":                o.URL + "/authorize",
				"token_endpoint":                        o.URL + "/token",
				"jwks_uri":                              o.URL + "/keys",
				"response_types_supported":              []string{"code"},
				"subject_types_supported":               []string{"public"},
				"id_token_signing_alg_values_supported": []string{"RS256"},
			}
		case "/keys":
			answer = jose.JSONWebKeySet{Keys: []jose.JSONWebKey{{Key: o.key.Public(), Use: "sig"}}}
		case "/authorize":
			assert.Equal(
				t,
				[]string{"code", "S256", "https://admin.example/sso/callback"},
				[]string{q.Get("response_type"), q.Get("code_challenge_method"), q.Get("redirect_uri")},
			)
			code := rand.Text()
			o.authRequests[code] = q
			http.Redirect(
				w,
				r,
				q.Get("redirect_uri")+"?"+url.Values{"code": {code}, "state": q["state"]}.Encode(),
				http.StatusFound,
			)
		case "/token":
			answer = o.redeem(t, w, r)
		}
		_, _ = w.Write(plainjson.Encode(answer))
	})
	return o
}

func (o *fakeOIDCProvider) redeem(t *testing.T, w http.ResponseWriter, r *http.Request) fields {
	asked := o.authRequests[r.PostFormValue("code")]
	proof := sha256.Sum256([]byte(r.PostFormValue("code_verifier")))
	delete(o.authRequests, r.PostFormValue("code"))
	if id, secret, _ := r.BasicAuth(); id+":"+secret != "edgelink:hush" ||
		asked.Get("code_challenge") != base64.RawURLEncoding.EncodeToString(proof[:]) {
		w.WriteHeader(http.StatusBadRequest)
		return fields{"error": "invalid_grant"}
	}
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.RS256, Key: o.signWith}, nil)
	assert.NoError(t, err)
	now := time.Now().Unix()
	token, err := jwt.Signed(signer).
		Claims(fields{"iss": o.URL, "aud": "edgelink", "iat": now, "exp": now + 300, "nonce": asked.Get("nonce")}).
		Claims(o.claims).
		Serialize()
	assert.NoError(t, err)
	return fields{"access_token": rand.Text(), "token_type": "Bearer", "id_token": token}
}

func (o *fakeOIDCProvider) setIdentity(subject, email string, verified bool, more ...fields) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.claims = fields{"sub": subject, "email": email, "email_verified": verified}
	for _, claims := range more {
		maps.Copy(o.claims, claims)
	}
}

func TestSingleSignOnLetsInOnlyThoseWhoAreKnownOrInvited(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		o := newFakeOIDCProvider(t)
		p = p.restart(func(c *controlplane.Config) {
			c.OIDCIssuer = o.URL
			c.OIDCClientID = "edgelink"
			c.OIDCClientSecret = "hush"
		})
		ana := p.newUserTab("ana@example.com", "user", "admin")
		arrive := func() *tab { return p.newTab().open("/w/1/stats").follow("#sso") }
		invite := func(email string) *tab {
			return p.newTab().open(ana.open("/w/1/settings/members").submit("invite", "email", email).text(".secret"))
		}

		o.setIdentity("1", "ana@example.com", false)
		assert.Equal(t, 403, arrive().Status, "the provider does not stand for the address")
		wrongClaims := []fields{{"aud": "another"}, {"iss": "https://other.example"}, {"nonce": "old"}, {"exp": 1}}
		for _, wrong := range wrongClaims {
			o.setIdentity("1", "ana@example.com", true, wrong)
			assert.Equal(t, 400, arrive().Status, wrong)
		}
		assert.Equal(t, 400, p.newTab().open("/sso/callback?code=x&state=").Status)
		o.setIdentity("1", "Ana@example.com", true)
		assert.Equal(t, "/w/1/stats", arrive().address)
		o.setIdentity("1", "renamed@example.com", true)
		assert.Equal(t, "ana@example.com", arrive().email())

		o.setIdentity("2", "bo@example.com", true)
		assert.Equal(t, 403, arrive().Status)
		assert.Equal(t, 403, invite("other@example.com").follow("#sso").Status)
		assert.Equal(t, "bo@example.com", invite("bo@example.com").follow("#sso").email())
		assert.Equal(
			t,
			"sign_in_failed",
			p.problemCode("POST", "/sessions", fields{"email": "bo@example.com", "password": ""}),
		)
		p.call("PATCH", "/users/bo@example.com", fields{"disabled": true})
		assert.Equal(t, 403, arrive().Status)

		// Ana could have used this invitation herself, and would then share an account with the address's owner.
		cy := invite("cy@example.com").submit("join", "password", anyPassword)
		o.setIdentity("3", "cy@example.com", true)
		assert.Equal(t, 403, arrive().Status)
		assert.Equal(t, 403, cy.open("/sso?connect=1").Status, "as another site could ask")
		cy.open("/w/1/account").follow("#sso").requireOK()
		assert.Equal(t, "cy@example.com", arrive().email())

		forged := newKey(t)
		o.mu.Lock()
		o.signWith = forged
		o.mu.Unlock()
		assert.Equal(t, 400, arrive().Status)
		assert.NotContains(t, p.log.String(), "hush")
	})
}
