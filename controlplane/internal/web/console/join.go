package console

import (
	"strings"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
)

func (v *visit) setupPage() error {
	if err := v.Accounts.CheckSetup(v.ctx, v.r.PathValue("token")); err != nil {
		return err
	}
	return v.render("setup", nil)
}

func (v *visit) setUp() error {
	session, err := v.Accounts.SetUp(
		v.ctx,
		v.r.PathValue("token"),
		strings.TrimSpace(v.form.Get("time_zone")),
		v.attempt(),
	)
	return v.begin(session, err, "/")
}

func (v *visit) offer() (accounts.InvitationDetails, error) {
	if _, err := v.authenticate(""); err != nil {
		return accounts.InvitationDetails{}, err
	}
	return v.Accounts.FindInvitation(v.ctx, v.r.PathValue("token"))
}

func (v *visit) joinPage() error {
	offer, err := v.offer()
	if err != nil {
		return err
	}
	offer.Token = v.r.PathValue("token")
	return v.render("join", offer)
}

func (v *visit) join() error {
	offer, err := v.offer()
	if err != nil {
		return err
	}
	session, err := v.Accounts.SignUp(v.ctx, offer, strings.TrimSpace(v.form.Get("name")), v.attempt())
	return v.begin(session, err, workspacePath(offer.Workspace.ID)+"/links")
}

func (v *visit) accept() error {
	offer, err := v.offer()
	if err == nil {
		err = v.Accounts.AcceptInvitation(v.ctx, v.actor, offer)
	}
	if err != nil {
		return err
	}
	return v.redirect(workspacePath(offer.Workspace.ID) + "/links")
}
