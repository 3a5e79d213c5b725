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

func (r *request) membersPage() error {
	members, err := r.Accounts.Members(r.ctx, r.actor)
	invitations, invitationsErr := r.Accounts.Invitations(r.ctx, r.actor)
	if err = cmp.Or(err, invitationsErr); err != nil {
		return err
	}
	return r.render("members", struct {
		Members     []accounts.Member
		Invitations []accounts.Invitation
	}{members, invitations})
}

func (r *request) invite() error {
	i, err := r.Accounts.Invite(r.ctx, r.actor, r.form.Get("email"), r.form.Get("role"))
	if err != nil {
		return err
	}
	return r.showSecret(secret{Kind: "invitation", Recipient: i.Email, Text: r.baseURL() + "/join/" + i.Token})
}

func (r *request) revokeInvitation() error {
	_, err := r.Accounts.RevokeInvitation(r.ctx, r.actor, r.query.Get("id"))
	return r.finish("revoked", err)
}

func memberValues(m accounts.Member) url.Values { return url.Values{"role": {m.Role}} }

// setRole never adds a member, as it would one who has been removed since the page was shown.
func (r *request) setRole() error {
	stored := func() (url.Values, error) {
		members, err := r.Accounts.Members(r.ctx, r.actor)
		at := slices.IndexFunc(
			members,
			func(m accounts.Member) bool { return m.User == db.ParseID(r.query.Get("user")) },
		)
		if at < 0 {
			return nil, cmp.Or[error](
				err,
				problem.New(http.StatusNotFound, "member_not_found", "this user is no longer a member"),
			)
		}
		return memberValues(members[at]), nil
	}
	if _, err := r.mergeForm(stored); err != nil {
		return err
	}
	_, err := r.Accounts.SetMember(r.ctx, r.actor, r.query.Get("user"), r.form.Get("role"))
	return r.finish("saved", err)
}

func (r *request) removeMember() error {
	_, err := r.Accounts.RemoveMember(r.ctx, r.actor, r.query.Get("user"))
	return r.finish("removed", err)
}
