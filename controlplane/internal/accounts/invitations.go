package accounts

import (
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
	invitationTTL  = 7 * 24 * time.Hour
	maxInvitations = 1000
)

// An Invitation lets whoever has its link join a workspace under one email address.
type Invitation struct {
	ID        int64     `json:"id,string"`
	Email     string    `json:"email"`
	Role      string    `json:"role" enum:"viewer,editor,admin"`
	Inviter   audit.Who `json:"inviter"`
	ExpiresAt time.Time `json:"expires_at"`
	Token     string    `json:"token,omitempty" doc:"The token is shown only when the invitation is created. The link is /join/TOKEN on the admin port."`

	workspace int64
}

// readInvitations returns the invitations that meet a condition and have not expired.
func readInvitations(ctx context.Context, q sqlscan.Querier, condition string, args ...any) ([]Invitation, error) {
	const query = `SELECT id, workspace_id, email, role, inviter, expires_at FROM invitations WHERE expires_at > ? AND `
	fields := func(i *Invitation) []any {
		return []any{&i.ID, &i.workspace, &i.Email, &i.Role, sqlscan.JSON(&i.Inviter), sqlscan.Time(&i.ExpiresAt)}
	}
	args = append([]any{time.Now().UnixMilli()}, args...)
	all, err := sqlscan.Select(ctx, q, fields, query+condition, args...)
	if err != nil {
		return nil, fmt.Errorf("read invitations: %w", err)
	}
	return all, nil
}

// findInvitation returns the open invitation that meets a condition.
func findInvitation(ctx context.Context, q sqlscan.Querier, condition string, args ...any) (Invitation, error) {
	found, err := readInvitations(ctx, q, condition, args...)
	if err != nil {
		return Invitation{}, err
	}
	if len(found) == 0 {
		return Invitation{}, invitationNotFound()
	}
	return found[0], nil
}

// checkInvitable refuses an invitation to a member, and one that would exceed the workspace's limit.
func checkInvitable(ctx context.Context, q sqlscan.Querier, workspace int64, email string) error {
	members, err := readMembers(ctx, q, workspace, `AND u.email = ?`, email)
	if err != nil {
		return err
	}
	if len(members) > 0 {
		return problem.Invalid("email", "member_exists", "%s is a member already", email)
	}
	others, err := readInvitations(ctx, q, `workspace_id = ? AND email <> ?`, workspace, email)
	if err != nil {
		return err
	}
	if len(others) >= maxInvitations {
		return problem.Invalid("email", "too_many_invitations",
			"%d invitations are open, which is the limit", maxInvitations)
	}
	return nil
}

// Invitations returns the open invitations to the actor's workspace, ordered by email address.
func (s *Store) Invitations(ctx context.Context, actor Actor) ([]Invitation, error) {
	if err := actor.Need(ManageWorkspace); err != nil {
		return nil, err
	}
	return readInvitations(ctx, s.db, `workspace_id = ? ORDER BY email`, actor.Workspace)
}

// Invite creates an invitation to the actor's workspace. It replaces any earlier invitation to the same address.
func (s *Store) Invite(ctx context.Context, actor Actor, email, role string) (i Invitation, err error) {
	if err := actor.Need(ManageWorkspace); err != nil {
		return Invitation{}, err
	}
	i = Invitation{ID: NewID(), Inviter: actor.Who, workspace: actor.Workspace}
	i.Email, err = cleanEmail(email)
	if err != nil {
		return Invitation{}, err
	}
	i.Role, err = cleanMemberRole(role)
	if err != nil {
		return Invitation{}, err
	}
	token := rand.Text()
	err = s.commit(ctx, actor, func(ctx context.Context, tx *changelog.Tx, entry *audit.Change) error {
		if err := checkInvitable(ctx, tx, i.workspace, i.Email); err != nil {
			return err
		}
		i.ExpiresAt = tx.Now.UTC().Add(invitationTTL).Truncate(time.Second)
		entry.Workspace = i.workspace
		entry.Action = "invitation.create"
		entry.Subject = "member/" + i.Email
		entry.After = i
		_, err := tx.ExecContext(ctx,
			`DELETE FROM invitations WHERE workspace_id = ? AND (email = ? OR expires_at < ?)`,
			i.workspace, i.Email, tx.Now.UnixMilli())
		if err != nil {
			return err
		}
		_, err = tx.ExecContext(ctx,
			`INSERT INTO invitations (id, workspace_id, email, role, inviter, digest, expires_at)
			VALUES (?, ?, ?, ?, ?, ?, ?)`,
			i.ID, i.workspace, i.Email, i.Role, string(plainjson.Encode(i.Inviter)), Digest(token),
			i.ExpiresAt.UnixMilli())
		return err
	})
	i.Token = token
	return i, err
}

// RevokeInvitation deletes an open invitation to the actor's workspace.
func (s *Store) RevokeInvitation(ctx context.Context, actor Actor, id string) (i Invitation, err error) {
	if err := actor.Need(ManageWorkspace); err != nil {
		return Invitation{}, err
	}
	err = s.commit(ctx, actor, func(ctx context.Context, tx *changelog.Tx, entry *audit.Change) error {
		i, err = findInvitation(ctx, tx, `workspace_id = ? AND id = ?`, actor.Workspace, db.ParseID(id))
		if err != nil {
			return err
		}
		entry.Workspace = i.workspace
		entry.Action = "invitation.revoke"
		entry.Subject = "member/" + i.Email
		entry.Before = i
		_, err = tx.ExecContext(ctx, `DELETE FROM invitations WHERE id = ?`, i.ID)
		return err
	})
	return i, err
}

func invitationNotFound() error {
	return problem.New(http.StatusNotFound, "invitation_not_found",
		"the invitation has been used, has been taken back or has expired")
}

// InvitationDetails describes an invitation to the person who has its link.
type InvitationDetails struct {
	Invitation
	Workspace Workspace
	// HasAccount is true if a user with the invited address already exists.
	HasAccount bool
	// emailVerified is true if the inviter is an admin of the installation, who could have added the user directly.
	emailVerified bool
}

// FindInvitation returns the invitation with a token. An invitation is valid only while its inviter may still manage
// the workspace.
func (s *Store) FindInvitation(ctx context.Context, token string) (InvitationDetails, error) {
	invitation, err := findInvitation(ctx, s.db, `digest = ?`, Digest(token))
	if err != nil {
		return InvitationDetails{}, err
	}
	inviter, err := s.Reauthorize(ctx, invitation.Inviter, invitation.workspace)
	if err != nil && problem.Code(err) == "" {
		return InvitationDetails{}, err
	}
	if err != nil || !inviter.Can(ManageWorkspace) {
		return InvitationDetails{}, invitationNotFound()
	}
	workspace, err := s.Workspace(ctx, inviter)
	if err != nil {
		return InvitationDetails{}, err
	}
	users, err := readUsers(ctx, s.db, `WHERE email = ?`, invitation.Email)
	return InvitationDetails{
		Invitation:    invitation,
		Workspace:     workspace,
		HasAccount:    len(users) > 0,
		emailVerified: inviter.Can(Administer),
	}, err
}

// AcceptInvitation makes the actor a member, if the actor has signed in with the invited address.
func (s *Store) AcceptInvitation(ctx context.Context, actor Actor, invitation InvitationDetails) error {
	if actor.session == 0 || actor.Name != invitation.Email {
		return forbidden("the invitation is for %s; sign in with that address", invitation.Email)
	}
	return s.commit(ctx, actor, func(ctx context.Context, tx *changelog.Tx, entry *audit.Change) error {
		return s.redeem(ctx, tx, entry, invitation)
	})
}

// SignUp creates the invited user as a member, and signs that user in.
func (s *Store) SignUp(ctx context.Context, invitation InvitationDetails, name string, in SignIn) (Session, error) {
	u, err := newUser(invitation.Email, UserFields{Name: name, Password: in.Password})
	if err != nil {
		return Session{}, err
	}
	u.emailVerified = invitation.emailVerified
	err = s.commit(ctx, u.actor(), func(ctx context.Context, tx *changelog.Tx, entry *audit.Change) error {
		if err := insertUser(ctx, tx, entry.Who, &u); err != nil {
			return err
		}
		return s.redeem(ctx, tx, entry, invitation)
	})
	if err != nil {
		return Session{}, err
	}
	return s.startSession(ctx, u, in.UserAgent)
}

// redeem adds the invited member. It reads the invitation again under the lock, so an invitation is used only once.
func (s *Store) redeem(ctx context.Context, tx *changelog.Tx, entry *audit.Change, invitation InvitationDetails) error {
	if _, err := findInvitation(ctx, tx, `id = ?`, invitation.ID); err != nil {
		return err
	}
	_, err := s.putMember(ctx, tx, entry, invitation.workspace, invitation.Email, invitation.Role)
	return err
}
