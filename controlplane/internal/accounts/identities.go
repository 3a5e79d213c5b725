package accounts

import (
	"context"
	"fmt"
	"net/http"

	"github.com/edgelink/edgelink/controlplane/internal/audit"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/changelog"
	"github.com/edgelink/edgelink/internal/problem"
)

// An Identity is somebody whom an identity provider has signed in.
type Identity struct {
	Issuer, Subject string
	Email, Name     string
	// Verified is true if the provider stands for the email address.
	Verified bool
}

func (id Identity) digest() string { return digest(id.Issuer + " " + id.Subject) }

// An IdentitySignIn is an identity, and what else tells whose it is.
type IdentitySignIn struct {
	Identity
	// Actor is the user who asks for it to be connected to their account, if any does.
	Actor Actor
	// Invitation is the invitation that they came by, if any.
	Invitation *InvitationDetails
	UserAgent  string
}

// SignInWithIdentity starts a session for the user whom an identity is connected to. At its first
// visit that is the actor, a new user who is invited, or the user with its address.
func (s *Store) SignInWithIdentity(ctx context.Context, a IdentitySignIn) (Session, error) {
	var u User
	err := s.change(ctx, Actor{}, func(ctx context.Context, tx *changelog.Tx, c *audit.Change) error {
		known, err := readUsers(ctx, tx, `WHERE id = (SELECT user_id FROM identities WHERE digest = ?)`, a.digest())
		switch {
		case err != nil:
			return err
		case len(known) > 0 && a.Actor.User != 0 && a.Actor.User != known[0].ID:
			return problem.New(http.StatusConflict, "identity_taken", "that identity is connected to another account")
		case len(known) > 0:
			u = known[0]
			return nil
		}
		if u, err = s.claim(ctx, tx, a); err != nil {
			return err
		}
		c.Who = u.actor().Who
		c.Action = "user.connect"
		c.Subject = "user/" + u.Email
		c.After = map[string]string{"issuer": a.Issuer}
		_, err = tx.ExecContext(ctx, `INSERT INTO identities (digest, user_id) VALUES (?, ?)`, a.digest(), u.ID)
		return err
	})
	if err != nil {
		return Session{}, err
	}
	if u.Disabled {
		return Session{}, problem.New(http.StatusForbidden, "user_disabled", "the account has been disabled")
	}
	return s.startSession(ctx, u, a.UserAgent)
}

// claim returns the user whom a new identity belongs to. An address alone is not enough
// for an account that nobody vouches for: a workspace's admin can invite any address, and
// then use the link themselves.
func (s *Store) claim(ctx context.Context, tx *changelog.Tx, a IdentitySignIn) (User, error) {
	if a.Actor.session != 0 {
		return findUser(ctx, tx, a.Actor.Name)
	}
	email := handle(a.Email)
	found, err := readUsers(ctx, tx, `WHERE email = ?`, email)
	switch {
	case err != nil:
		return User{}, err
	case len(found) > 0 && a.Verified && found[0].vouched:
		return found[0], nil
	case len(found) > 0:
		return User{}, problem.New(
			http.StatusForbidden,
			"identity_unconfirmed",
			"sign in with your password first, and connect single sign-on on your account's page",
		)
	case a.Invitation == nil || a.Invitation.Email != email:
		return User{}, problem.New(
			http.StatusForbidden,
			"identity_unknown",
			"%.100q has no account here; ask for an invitation to that address, and open its link",
			email,
		)
	}
	u := User{ID: NewID(), Email: email, Role: "user", vouched: a.Verified || a.Invitation.vouched}
	u.Name, _ = cleanName(a.Name) // one that does not fit is left out
	joined := audit.Change{Who: u.actor().Who}
	if err := insertUser(ctx, tx, joined.Who, &u); err != nil {
		return User{}, err
	}
	if err := s.redeem(ctx, tx, &joined, *a.Invitation); err != nil {
		return User{}, err
	}
	return u, audit.Record(ctx, tx, joined)
}

// SignInMethods is how a user can sign in.
type SignInMethods struct{ Password, Identity bool }

// SignInMethods returns the actor's.
func (s *Store) SignInMethods(ctx context.Context, actor Actor) (w SignInMethods, _ error) {
	err := s.db.QueryRowContext(ctx, `SELECT LENGTH(password_hash) > 0, EXISTS (SELECT 1 FROM identities WHERE user_id = u.id) FROM users u WHERE id = ?`,
		actor.User).
		Scan(&w.Password, &w.Identity)
	if err != nil {
		return SignInMethods{}, fmt.Errorf("read how a user signs in: %w", err)
	}
	return w, nil
}
