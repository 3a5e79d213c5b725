package console

import (
	"cmp"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
)

func (v *visit) accountPage() error {
	sessions, err := v.Accounts.Sessions(v.ctx, v.actor, "")
	ways, waysErr := v.Accounts.SignInMethods(v.ctx, v.actor)
	if err = cmp.Or(err, waysErr); err != nil {
		return err
	}
	return v.render("account", struct {
		accounts.SignInMethods
		Sessions []accounts.Session
		Current  int64
	}{ways, sessions, v.actor.SessionID()})
}

func (v *visit) changePassword() error {
	_, err := v.Accounts.ChangePassword(
		v.ctx,
		v.actor,
		v.from(),
		v.form.Get("current_password"),
		v.form.Get("password"),
	)
	return v.done("saved", err)
}

func (v *visit) endSession() error {
	_, err := v.Accounts.EndSession(v.ctx, v.actor, "", v.query.Get("id"))
	return v.done("revoked", err)
}
