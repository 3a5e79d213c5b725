package console

import (
	"net/http"
	"net/url"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/internal/problem"
)

func (r *request) membersPage() error {
	members, err := r.Accounts.Members(r.ctx, r.actor)
	if err != nil {
		return err
	}
	invitations, err := r.Accounts.Invitations(r.ctx, r.actor)
	if err != nil {
		return err
	}
	return r.render("members", struct {
		Members     []accounts.Member
		Invitations []accounts.Invitation
	}{Members: members, Invitations: invitations})
}

func (r *request) invite() error {
	invitation, err := r.Accounts.Invite(r.ctx, r.actor, r.form.Get("email"), r.form.Get("role"))
	if err != nil {
		return err
	}
	joinURL := r.baseURL() + "/join/" + invitation.Token
	return r.showSecret(secret{Kind: "invitation", Recipient: invitation.Email, Text: joinURL})
}

func (r *request) revokeInvitation() error {
	_, err := r.Accounts.RevokeInvitation(r.ctx, r.actor, r.query.Get("id"))
	return r.finish("revoked", err)
}

func memberValues(m accounts.Member) url.Values { return url.Values{"role": {m.Role}} }

// setRole changes a member's role. It refuses a user who has been removed since the page was shown, whom SetMember
// would add again.
func (r *request) setRole() error {
	stored := func() (url.Values, error) {
		members, err := r.Accounts.Members(r.ctx, r.actor)
		if err != nil {
			return nil, err
		}
		id := db.ParseID(r.query.Get("user"))
		for _, member := range members {
			if member.User == id {
				return memberValues(member), nil
			}
		}
		return nil, problem.New(http.StatusNotFound, "member_not_found", "this user is no longer a member")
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
