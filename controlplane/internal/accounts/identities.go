package accounts

import (
	"context"
	"fmt"
	"net/http"

	"github.com/edgelink/edgelink/controlplane/internal/audit"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/changelog"
	"github.com/edgelink/edgelink/internal/problem"
)

// An Identity is a person whom an identity provider has authenticated, for single sign-on.
type Identity struct {
	Issuer, Subject string
	Email, Name     string
	// Verified is true if the provider has verified the email address.
	Verified bool
}

func (id Identity) digest() string { return Digest(id.Issuer + " " + id.Subject) }

// An IdentitySignIn is an attempt to get a session through single sign-on.
type IdentitySignIn struct {
	Identity
	// Actor is the signed-in user, if any, who asks to connect the identity to their account.
	Actor Actor
	// Invitation is the invitation whose link the person has opened, if any.
	Invitation *InvitationDetails
	UserAgent  string
}

// SignInWithIdentity starts a session for the user whom an identity is connected to. At its first sign-in, an identity
// is connected to the actor, to the user with the identity's address, or to a new user who has been invited.
func (s *Store) SignInWithIdentity(ctx context.Context, a IdentitySignIn) (Session, error) {
	var u User
	err := s.commit(ctx, Actor{}, func(ctx context.Context, tx *changelog.Tx, entry *audit.Change) error {
		connected, err := readUsers(ctx, tx, `WHERE id = (SELECT user_id FROM identities WHERE digest = ?)`, a.digest())
		switch {
		case err != nil:
			return err
		case len(connected) > 0 && a.Actor.User != 0 && a.Actor.User != connected[0].ID:
			return problem.New(http.StatusConflict, "identity_taken", "that identity is connected to another account")
		case len(connected) > 0:
			u = connected[0]
			return nil
		}
		u, err = s.userForNewIdentity(ctx, tx, a)
		if err != nil {
			return err
		}
		entry.Who = u.actor().Who
		entry.Action = "user.connect"
		entry.Subject = "user/" + u.Email
		entry.After = map[string]string{"issuer": a.Issuer}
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

// userForNewIdentity returns the user whom a new identity belongs to, and creates that user if they are invited. A
// matching address is only enough if both sides have verified it. Otherwise a workspace's admin could invite any
// address, use the link themselves, and so share an account with the address's real owner.
func (s *Store) userForNewIdentity(ctx context.Context, tx *changelog.Tx, a IdentitySignIn) (User, error) {
	if a.Actor.session != 0 {
		return findUser(ctx, tx, a.Actor.Name)
	}
	email := fold(a.Email)
	found, err := readUsers(ctx, tx, `WHERE email = ?`, email)
	switch {
	case err != nil:
		return User{}, err
	case len(found) > 0 && a.Verified && found[0].emailVerified:
		return found[0], nil
	case len(found) > 0:
		return User{}, problem.New(http.StatusForbidden, "identity_unconfirmed",
			"sign in with your password first, and connect single sign-on on your account's page")
	case a.Invitation == nil || a.Invitation.Email != email:
		return User{}, problem.New(http.StatusForbidden, "identity_unknown",
			"%.100q has no account here; ask for an invitation to that address, and open its link", email)
	}
	u := User{ID: NewID(), Email: email, Role: "user", emailVerified: a.Verified || a.Invitation.emailVerified}
	u.Name, _ = CleanName(a.Name) // An invalid name is left empty.
	memberEntry := audit.Change{Who: u.actor().Who}
	if err := insertUser(ctx, tx, memberEntry.Who, &u); err != nil {
		return User{}, err
	}
	if err := s.redeem(ctx, tx, &memberEntry, *a.Invitation); err != nil {
		return User{}, err
	}
	return u, audit.Record(ctx, tx, memberEntry)
}

// SignInMethods says whether a user has a password, and whether the user has an identity for single sign-on.
type SignInMethods struct{ Password, Identity bool }

// SignInMethods returns how the actor's user can sign in.
func (s *Store) SignInMethods(ctx context.Context, actor Actor) (SignInMethods, error) {
	const query = `SELECT LENGTH(password_hash) > 0, EXISTS (SELECT 1 FROM identities WHERE user_id = u.id)
		FROM users u WHERE id = ?`
	var methods SignInMethods
	err := s.db.QueryRowContext(ctx, query, actor.User).Scan(&methods.Password, &methods.Identity)
	if err != nil {
		return SignInMethods{}, fmt.Errorf("read how a user signs in: %w", err)
	}
	return methods, nil
}
