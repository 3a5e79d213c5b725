package console

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/internal/problem"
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

func (v *visit) invite() error {
	i, err := v.Accounts.Invite(v.ctx, v.actor, v.form.Get("email"), v.form.Get("role"))
	if err != nil {
		return err
	}
	return v.reveal(secret{Kind: "invitation", Recipient: i.Email, Text: v.origin() + "/join/" + i.Token})
}

func (v *visit) revokeInvitation() error {
	_, err := v.Accounts.RevokeInvitation(v.ctx, v.actor, v.query.Get("id"))
	return v.done("revoked", err)
}

func memberValues(m accounts.Member) url.Values { return url.Values{"role": {m.Role}} }

// setRole never adds a member, as it would one who has been removed since the page was shown.
func (v *visit) setRole() error {
	stored := func() (url.Values, error) {
		members, err := v.Accounts.Members(v.ctx, v.actor)
		at := slices.IndexFunc(
			members,
			func(m accounts.Member) bool { return m.User == db.ParseID(v.query.Get("user")) },
		)
		if at < 0 {
			return nil, cmp.Or[error](
				err,
				problem.New(http.StatusNotFound, "member_not_found", "this user is no longer a member"),
			)
		}
		return memberValues(members[at]), nil
	}
	if _, err := v.mergeForm(stored); err != nil {
		return err
	}
	_, err := v.Accounts.SetMember(v.ctx, v.actor, v.query.Get("user"), v.form.Get("role"))
	return v.done("saved", err)
}

func (v *visit) removeMember() error {
	_, err := v.Accounts.RemoveMember(v.ctx, v.actor, v.query.Get("user"))
	return v.done("removed", err)
}
