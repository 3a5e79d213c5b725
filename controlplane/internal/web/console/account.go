package console

import (
	"github.com/edgelink/edgelink/controlplane/internal/accounts"
)

func (r *request) accountPage() error {
	sessions, err := r.Accounts.Sessions(r.ctx, r.actor, "")
	if err != nil {
		return err
	}
	methods, err := r.Accounts.SignInMethods(r.ctx, r.actor)
	if err != nil {
		return err
	}
	return r.render("account", struct {
		accounts.SignInMethods
		Sessions []accounts.Session
		Current  int64
	}{SignInMethods: methods, Sessions: sessions, Current: r.actor.SessionID()})
}

func (r *request) changePassword() error {
	current := r.form.Get("current_password")
	_, err := r.Accounts.ChangePassword(r.ctx, r.actor, r.client(), current, r.form.Get("password"))
	return r.finish("saved", err)
}

func (r *request) endSession() error {
	_, err := r.Accounts.EndSession(r.ctx, r.actor, "", r.query.Get("id"))
	return r.finish("revoked", err)
}
