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
	timeZone := strings.TrimSpace(r.form.Get("time_zone"))
	session, err := r.Accounts.SetUp(r.ctx, r.http.PathValue("token"), timeZone, r.credentials())
	if err != nil {
		return err
	}
	return r.setSession(session, "/")
}

func (r *request) invitation() (accounts.InvitationDetails, error) {
	if _, err := r.authenticate(""); err != nil {
		return accounts.InvitationDetails{}, err
	}
	return r.Accounts.FindInvitation(r.ctx, r.http.PathValue("token"))
}

func (r *request) joinPage() error {
	invitation, err := r.invitation()
	if err != nil {
		return err
	}
	invitation.Token = r.http.PathValue("token")
	return r.render("join", invitation)
}

func (r *request) join() error {
	invitation, err := r.invitation()
	if err != nil {
		return err
	}
	session, err := r.Accounts.SignUp(r.ctx, invitation, strings.TrimSpace(r.form.Get("name")), r.credentials())
	if err != nil {
		return err
	}
	return r.setSession(session, workspacePath(invitation.Workspace.ID)+"/links")
}

func (r *request) acceptInvitation() error {
	invitation, err := r.invitation()
	if err != nil {
		return err
	}
	if err := r.Accounts.AcceptInvitation(r.ctx, r.actor, invitation); err != nil {
		return err
	}
	return r.redirect(workspacePath(invitation.Workspace.ID) + "/links")
}
