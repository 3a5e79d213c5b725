package accounts

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/audit"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/changelog"
	"github.com/edgelink/edgelink/internal/plainjson"
	"github.com/edgelink/edgelink/internal/problem"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

const (
	invitationLife = 7 * 24 * time.Hour
	maxInvitations = 1000
)

// An Invitation lets whoever has its link join a workspace under one email address.
type Invitation struct {
	ID        int64     `json:"id,string"`
	Email     string    `json:"email"`
	Role      string    `json:"role" enum:"viewer,editor,admin"`
	Inviter   audit.Who `json:"inviter"`
	ExpiresAt time.Time `json:"expires_at"`
	Token     string    `json:"token,omitempty" doc:"Shown only when it is made. The link is /join/TOKEN on the admin port."`

	workspace int64
}

func readInvitations(ctx context.Context, q sqlscan.Querier, rest string, args ...any) ([]Invitation, error) {
	all, err := sqlscan.Select(ctx, q, func(i *Invitation) []any {
		return []any{&i.ID, &i.workspace, &i.Email, &i.Role, sqlscan.JSON(&i.Inviter), sqlscan.Time(&i.ExpiresAt)}
	}, `SELECT id, workspace_id, email, role, inviter, expires_at FROM invitations WHERE expires_at > ? AND `+rest, append([]any{time.Now().UnixMilli()}, args...)...)
	if err != nil {
		return nil, fmt.Errorf("read invitations: %w", err)
	}
	return all, nil
}

// Invitations returns the open ones to the actor's workspace, by email address.
func (s *Store) Invitations(ctx context.Context, actor Actor) ([]Invitation, error) {
	if err := actor.Need(ManageWorkspace); err != nil {
		return nil, err
	}
	return readInvitations(ctx, s.db, `workspace_id = ? ORDER BY email`, actor.Workspace)
}

// Invite makes an invitation to the actor's workspace, in place of any to that address.
func (s *Store) Invite(ctx context.Context, actor Actor, email, role string) (i Invitation, err error) {
	if err := actor.Need(ManageWorkspace); err != nil {
		return Invitation{}, err
	}
	i = Invitation{ID: NewID(), Inviter: actor.Who, workspace: actor.Workspace}
	if i.Email, err = cleanEmail(email); err != nil {
		return Invitation{}, err
	}
	if i.Role, err = cleanMemberRole(role); err != nil {
		return Invitation{}, err
	}
	token := rand.Text()
	err = s.change(ctx, actor, func(ctx context.Context, tx *changelog.Tx, c *audit.Change) error {
		if members, err := readMembers(
			ctx,
			tx,
			i.workspace,
			`AND u.email = ?`,
			i.Email,
		); err != nil ||
			len(members) > 0 {
			return cmp.Or[error](err, problem.Invalid("email", "member_exists", "%s is a member already", i.Email))
		}
		if others, err := readInvitations(
			ctx,
			tx,
			`workspace_id = ? AND email <> ?`,
			i.workspace,
			i.Email,
		); err != nil ||
			len(others) >= maxInvitations {
			return cmp.Or[error](
				err,
				problem.Invalid(
					"email",
					"too_many_invitations",
					"%d invitations are open, which is the limit",
					maxInvitations,
				),
			)
		}
		i.ExpiresAt = tx.Now.UTC().Add(invitationLife).Truncate(time.Second)
		c.Workspace = i.workspace
		c.Action = "invitation.create"
		c.Subject = "member/" + i.Email
		c.After = i
		if _, err := tx.ExecContext(
			ctx,
			`DELETE FROM invitations WHERE workspace_id = ? AND (email = ? OR expires_at < ?)`,
			i.workspace,
			i.Email,
			tx.Now.UnixMilli(),
		); err != nil {
			return err
		}
		_, err := tx.ExecContext(
			ctx,
			`INSERT INTO invitations (id, workspace_id, email, role, inviter, digest, expires_at) VALUES (?, ?, ?, ?, ?, ?, ?)`,
			i.ID,
			i.workspace,
			i.Email,
			i.Role,
			string(plainjson.Encode(i.Inviter)),
			digest(token),
			i.ExpiresAt.UnixMilli(),
		)
		return err
	})
	i.Token = token
	return i, err
}

// RevokeInvitation ends one of [Store.Invitations].
func (s *Store) RevokeInvitation(ctx context.Context, actor Actor, id string) (i Invitation, err error) {
	if err := actor.Need(ManageWorkspace); err != nil {
		return Invitation{}, err
	}
	err = s.change(ctx, actor, func(ctx context.Context, tx *changelog.Tx, c *audit.Change) error {
		found, err := readInvitations(ctx, tx, `workspace_id = ? AND id = ?`, actor.Workspace, db.ParseID(id))
		if err != nil || len(found) == 0 {
			return cmp.Or(err, invitationNotFound())
		}
		i = found[0]
		c.Workspace = i.workspace
		c.Action = "invitation.revoke"
		c.Subject = "member/" + i.Email
		c.Before = i
		_, err = tx.ExecContext(ctx, `DELETE FROM invitations WHERE id = ?`, i.ID)
		return err
	})
	return i, err
}

func invitationNotFound() error {
	return problem.New(
		http.StatusNotFound,
		"invitation_not_found",
		"the invitation has been used, has been taken back or has expired",
	)
}

// An InvitationDetails is an invitation as its holder sees it.
type InvitationDetails struct {
	Invitation
	Workspace Workspace
	// HasAccount is true if a user has the address already.
	HasAccount bool
	// vouched is true if the inviter could have added the user outright.
	vouched bool
}

// FindInvitation returns the invitation with a token, for as long as its inviter could still make it.
func (s *Store) FindInvitation(ctx context.Context, token string) (InvitationDetails, error) {
	found, err := readInvitations(ctx, s.db, `digest = ?`, digest(token))
	if err != nil || len(found) == 0 {
		return InvitationDetails{}, cmp.Or(err, invitationNotFound())
	}
	o := InvitationDetails{Invitation: found[0]}
	inviter, err := s.Reauthorize(ctx, o.Inviter, o.workspace)
	if problem.Code(err) != "" || err == nil && !inviter.Can(ManageWorkspace) {
		return InvitationDetails{}, invitationNotFound()
	} else if err != nil {
		return InvitationDetails{}, err
	}
	if o.Workspace, err = s.Workspace(ctx, inviter); err != nil {
		return InvitationDetails{}, err
	}
	users, err := readUsers(ctx, s.db, `WHERE email = ?`, o.Email)
	o.HasAccount = len(users) > 0
	o.vouched = inviter.Can(Administer)
	return o, err
}

// AcceptInvitation makes the actor a member, if the invitation is to their address.
func (s *Store) AcceptInvitation(ctx context.Context, actor Actor, o InvitationDetails) error {
	if actor.session == 0 || actor.Name != o.Email {
		return forbidden("the invitation is for %s; sign in with that address", o.Email)
	}
	return s.change(ctx, actor, func(ctx context.Context, tx *changelog.Tx, c *audit.Change) error {
		return s.redeem(ctx, tx, c, o)
	})
}

// SignUp makes the user whom an invitation is for, and signs them in.
func (s *Store) SignUp(ctx context.Context, o InvitationDetails, name string, in SignIn) (Session, error) {
	u, err := newUser(o.Email, UserFields{Name: name, Password: in.Password})
	if err != nil {
		return Session{}, err
	}
	u.vouched = o.vouched
	err = s.change(ctx, u.actor(), func(ctx context.Context, tx *changelog.Tx, c *audit.Change) error {
		if err := insertUser(ctx, tx, c.Who, &u); err != nil {
			return err
		}
		return s.redeem(ctx, tx, c, o)
	})
	if err != nil {
		return Session{}, err
	}
	return s.startSession(ctx, u, in.UserAgent)
}

func (s *Store) redeem(ctx context.Context, tx *changelog.Tx, c *audit.Change, o InvitationDetails) error {
	if open, err := readInvitations(ctx, tx, `id = ?`, o.ID); err != nil || len(open) == 0 {
		return cmp.Or(err, invitationNotFound())
	}
	_, err := s.putMember(ctx, tx, c, o.workspace, o.Email, o.Role)
	return err
}
