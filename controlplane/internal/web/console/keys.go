package console

import (
	"net/url"
	"slices"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/internal/problem"
)

func (r *request) keysPage() error {
	keys, err := r.Accounts.Keys(r.ctx, r.actor)
	if err != nil {
		return err
	}
	slices.Reverse(keys)
	defaults := url.Values{"scopes": {"links:read", "links:write", "stats:read"}}
	return r.render("keys", struct {
		Keys     []accounts.Key
		Scopes   []string
		Defaults url.Values
	}{Keys: keys, Scopes: r.actor.Scopes.Names(), Defaults: defaults})
}

func (r *request) addKey() error {
	form := r.reader(r.form)
	fields := accounts.KeyFields{
		Name:      form.Get("name"),
		Scopes:    r.form["scopes"],
		ExpiresAt: form.rfc3339("expires_at"),
	}
	if form.err != nil {
		return form.err
	}
	// A key without scopes would get the default scopes, which the user has not chosen.
	if len(fields.Scopes) == 0 {
		return problem.Invalid("scopes", "nothing_chosen", "no scope is ticked")
	}
	key, err := r.Accounts.AddKey(r.ctx, r.actor, fields)
	if err != nil {
		return err
	}
	return r.showSecret(secret{Kind: "key", Text: key.Secret})
}

func (r *request) revokeKey() error {
	_, err := r.Accounts.RevokeKey(r.ctx, r.actor, r.query.Get("id"))
	return r.finish("revoked", err)
}
