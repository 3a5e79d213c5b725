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

// ssoStateLifetime is how long a user may take to sign in at the identity provider.
const ssoStateLifetime = 15 * time.Minute

// An ssoState is encoded in a cookie while the user signs in at the identity provider. It says what the sign-in is for.
type ssoState struct {
	sso.Attempt
	Next, Invitation string
	// Connect is the id of the session whose user wants to connect the identity to their account. No other site knows
	// the id, so no other site can start a connection.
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
	state := ssoState{
		Attempt:    attempt,
		Next:       localURL(r.query.Get("next")),
		Invitation: r.query.Get("invitation"),
		Connect:    db.ParseID(r.query.Get("connect")),
	}
	r.setCookie(ssoCookie, base64.RawURLEncoding.EncodeToString(plainjson.Encode(state)), ssoStateLifetime)
	return r.redirect(to)
}

func (r *request) finishSSO() error {
	if r.SSO == nil {
		return errNoPage
	}
	var state ssoState
	encoded, _ := base64.RawURLEncoding.DecodeString(r.takeCookie(ssoCookie))
	// A missing or malformed cookie leaves the attempt empty, and the sign-in then fails.
	_ = json.Unmarshal(encoded, &state)
	identity, err := r.SSO.Finish(r.ctx, state.Attempt, r.query)
	if err != nil {
		return err
	}
	if _, err := r.authenticate(""); err != nil {
		return err
	}
	signIn := accounts.IdentitySignIn{Identity: identity, UserAgent: r.http.UserAgent()}
	if r.actor.SessionID() == state.Connect {
		signIn.Actor = r.actor
	}
	if state.Invitation != "" {
		invitation, err := r.Accounts.FindInvitation(r.ctx, state.Invitation)
		if err != nil {
			return err
		}
		signIn.Invitation = &invitation
	}
	session, err := r.Accounts.SignInWithIdentity(r.ctx, signIn)
	if err != nil {
		return err
	}
	return r.setSession(session, localURL(state.Next))
}
