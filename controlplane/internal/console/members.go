package console

import (
	"cmp"
	"net/url"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
)

func (v *visit) membersPage() error {
	members, err := v.Accounts.Members(v.ctx, v.actor)
	invitations, invitationsErr := v.Accounts.Invitations(v.ctx, v.actor)
	if err = cmp.Or(err, invitationsErr); err != nil {
		return err
	}
	return v.render("members", struct {
		Members     []accounts.Member
		Invitations []accounts.Invitation
	}{members, invitations})
}

// A secret is shown this once, in the answer to its form.
type secret struct{ Advice, Text string }

// reveal also has the form that made it shown empty again.
func (v *visit) reveal(advice, text string) {
	v.outcome, v.query = secret{advice, text}, url.Values{}
}

func (v *visit) invite() error {
	i, err := v.Accounts.Invite(v.ctx, v.actor, v.form.Get("email"), v.form.Get("role"))
	if err == nil {
		v.reveal(v.t("Send this link to %s. It works once, for seven days.", i.Email), v.origin()+"/join/"+i.Token)
	}
	return err
}

func (v *visit) revokeInvitation() error {
	_, err := v.Accounts.RevokeInvitation(v.ctx, v.actor, v.query.Get("id"))
	return v.done("revoked", err)
}

func (v *visit) setRole() error {
	_, err := v.Accounts.SetMember(v.ctx, v.actor, v.query.Get("user"), v.form.Get("role"))
	return v.done("saved", err)
}

func (v *visit) removeMember() error {
	_, err := v.Accounts.RemoveMember(v.ctx, v.actor, v.query.Get("user"))
	return v.done("removed", err)
}
