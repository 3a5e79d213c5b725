package console

import (
	"encoding/base64"
	"encoding/json"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/web/sso"
	"github.com/edgelink/edgelink/internal/plainjson"
)

// ssoStateLifetime is how long a user has at the identity provider.
const ssoStateLifetime = 15 * time.Minute

// A ssoState is a sign-in at the identity provider, and what it is for.
type ssoState struct {
	sso.Attempt
	Next, Invitation string
	// Connect is the id of the session whose user wants the identity. No other site knows it.
	Connect int64
}

func (r *request) startSSO() error {
	if r.SSO == nil {
		return errNoPage
	}
	to, attempt, err := r.SSO.Begin(r.ctx)
	if err != nil {
		return err
	}
	j := ssoState{attempt, localURL(r.query.Get("next")), r.query.Get("invitation"), db.ParseID(r.query.Get("connect"))}
	r.setCookie(ssoCookie, base64.RawURLEncoding.EncodeToString(plainjson.Encode(j)), ssoStateLifetime)
	return r.redirect(to)
}

func (r *request) finishSSO() error {
	if r.SSO == nil {
		return errNoPage
	}
	var j ssoState
	kept, _ := base64.RawURLEncoding.DecodeString(r.takeCookie(ssoCookie))
	_ = json.Unmarshal(kept, &j) // without its attempt, the sign-in fails
	identity, err := r.SSO.Finish(r.ctx, j.Attempt, r.query)
	if err != nil {
		return err
	}
	if _, err := r.authenticate(""); err != nil {
		return err
	}
	arrival := accounts.IdentitySignIn{Identity: identity, UserAgent: r.http.UserAgent()}
	if r.actor.SessionID() == j.Connect {
		arrival.Actor = r.actor
	}
	if j.Invitation != "" {
		offer, err := r.Accounts.FindInvitation(r.ctx, j.Invitation)
		arrival.Invitation = &offer
		if err != nil {
			return err
		}
	}
	session, err := r.Accounts.SignInWithIdentity(r.ctx, arrival)
	return r.setSession(session, err, localURL(j.Next))
}
