package console

import (
	"strings"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
)

func (r *request) setupPage() error {
	if err := r.Accounts.CheckSetup(r.ctx, r.http.PathValue("token")); err != nil {
		return err
	}
	return r.render("setup", nil)
}

func (r *request) setUp() error {
	session, err := r.Accounts.SetUp(
		r.ctx,
		r.http.PathValue("token"),
		strings.TrimSpace(r.form.Get("time_zone")),
		r.credentials(),
	)
	return r.setSession(session, err, "/")
}

func (r *request) invitation() (accounts.InvitationDetails, error) {
	if _, err := r.authenticate(""); err != nil {
		return accounts.InvitationDetails{}, err
	}
	return r.Accounts.FindInvitation(r.ctx, r.http.PathValue("token"))
}

func (r *request) joinPage() error {
	offer, err := r.invitation()
	if err != nil {
		return err
	}
	offer.Token = r.http.PathValue("token")
	return r.render("join", offer)
}

func (r *request) join() error {
	offer, err := r.invitation()
	if err != nil {
		return err
	}
	session, err := r.Accounts.SignUp(r.ctx, offer, strings.TrimSpace(r.form.Get("name")), r.credentials())
	return r.setSession(session, err, workspacePath(offer.Workspace.ID)+"/links")
}

func (r *request) acceptInvitation() error {
	offer, err := r.invitation()
	if err == nil {
		err = r.Accounts.AcceptInvitation(r.ctx, r.actor, offer)
	}
	if err != nil {
		return err
	}
	return r.redirect(workspacePath(offer.Workspace.ID) + "/links")
}
