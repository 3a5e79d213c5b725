package console

import (
	"cmp"
	"net/url"
	"slices"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/internal/problem"
)

func (v *visit) keysPage() error {
	keys, err := v.Accounts.Keys(v.ctx, v.actor)
	if err != nil {
		return err
	}
	slices.Reverse(keys)
	return v.render("keys", struct {
		Keys     []accounts.Key
		Scopes   []string
		Defaults url.Values
	}{keys, v.actor.Scopes.Names(), url.Values{"scopes": {"links:read", "links:write", "stats:read"}}})
}

func (v *visit) addKey() error {
	form := v.read(v.form)
	fields := accounts.KeyFields{Name: form.Get("name"), Scopes: v.form["scopes"], ExpiresAt: form.moment("expires_at")}
	if form.err != nil || len(fields.Scopes) == 0 { // which would give it the usual ones
		return cmp.Or[error](form.err, problem.Invalid("scopes", "nothing_chosen", "no scope is ticked"))
	}
	key, err := v.Accounts.AddKey(v.ctx, v.actor, fields)
	if err != nil {
		return err
	}
	return v.reveal(secret{Kind: "key", Text: key.Secret})
}

func (v *visit) revokeKey() error {
	_, err := v.Accounts.RevokeKey(v.ctx, v.actor, v.query.Get("id"))
	return v.done("revoked", err)
}
