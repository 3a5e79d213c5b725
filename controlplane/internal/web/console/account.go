package console

import (
	"cmp"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
)

func (r *request) accountPage() error {
	sessions, err := r.Accounts.Sessions(r.ctx, r.actor, "")
	ways, waysErr := r.Accounts.SignInMethods(r.ctx, r.actor)
	if err = cmp.Or(err, waysErr); err != nil {
		return err
	}
	return r.render("account", struct {
		accounts.SignInMethods
		Sessions []accounts.Session
		Current  int64
	}{ways, sessions, r.actor.SessionID()})
}

func (r *request) changePassword() error {
	_, err := r.Accounts.ChangePassword(
		r.ctx,
		r.actor,
		r.client(),
		r.form.Get("current_password"),
		r.form.Get("password"),
	)
	return r.finish("saved", err)
}

func (r *request) endSession() error {
	_, err := r.Accounts.EndSession(r.ctx, r.actor, "", r.query.Get("id"))
	return r.finish("revoked", err)
}
