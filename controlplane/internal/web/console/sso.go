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

// attemptLife is how long a user has at the identity provider.
const attemptLife = 15 * time.Minute

// A journey is a sign-in at the identity provider, and what it is for.
type journey struct {
	sso.Attempt
	Next, Invitation string
	// Connect is the id of the session whose user wants the identity. No other site knows it.
	Connect int64
}

func (v *visit) leaveForProvider() error {
	if v.SSO == nil {
		return errNoPage
	}
	to, attempt, err := v.SSO.Begin(v.ctx)
	if err != nil {
		return err
	}
	j := journey{attempt, local(v.query.Get("next")), v.query.Get("invitation"), db.ParseID(v.query.Get("connect"))}
	v.setCookie(attemptCookie, base64.RawURLEncoding.EncodeToString(plainjson.Encode(j)), attemptLife)
	return v.redirect(to)
}

func (v *visit) returnFromProvider() error {
	if v.SSO == nil {
		return errNoPage
	}
	var j journey
	kept, _ := base64.RawURLEncoding.DecodeString(v.takeCookie(attemptCookie))
	_ = json.Unmarshal(kept, &j) // without its attempt, the sign-in fails
	identity, err := v.SSO.Finish(v.ctx, j.Attempt, v.query)
	if err != nil {
		return err
	}
	if _, err := v.authenticate(""); err != nil {
		return err
	}
	arrival := accounts.IdentitySignIn{Identity: identity, UserAgent: v.r.UserAgent()}
	if v.actor.SessionID() == j.Connect {
		arrival.Actor = v.actor
	}
	if j.Invitation != "" {
		offer, err := v.Accounts.FindInvitation(v.ctx, j.Invitation)
		arrival.Invitation = &offer
		if err != nil {
			return err
		}
	}
	session, err := v.Accounts.SignInWithIdentity(v.ctx, arrival)
	return v.begin(session, err, local(j.Next))
}
