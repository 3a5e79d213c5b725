package accounts

import (
	"context"
	"crypto/rand"
	"database/sql"
	"fmt"
	"net/http"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/audit"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/changelog"
	"github.com/edgelink/edgelink/internal/problem"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

// SetupTokenTTL is how long a set-up token is valid.
const SetupTokenTTL = time.Hour

// NewSetupToken returns a token that allows creating the first user. It returns "" if a user already exists.
func (s *Store) NewSetupToken(ctx context.Context) (token string, _ error) {
	needed, err := s.NeedsSetup(ctx)
	if err != nil || !needed {
		return "", err
	}
	token = rand.Text()
	now := time.Now()
	err = s.db.Tx(ctx, func(ctx context.Context, tx *sql.Tx) error {
		if _, err := tx.ExecContext(ctx, `DELETE FROM setup_tokens WHERE expires_at < ?`, now.UnixMilli()); err != nil {
			return err
		}
		_, err := tx.ExecContext(ctx, `INSERT INTO setup_tokens (digest, expires_at) VALUES (?, ?)`,
			Digest(token), now.Add(SetupTokenTTL).UnixMilli())
		return err
	})
	if err != nil {
		return "", fmt.Errorf("store a set-up token: %w", err)
	}
	return token, nil
}

// NeedsSetup reports whether there is no user yet.
func (s *Store) NeedsSetup(ctx context.Context) (bool, error) {
	users, err := readUsers(ctx, s.db, `LIMIT 1`)
	return err == nil && len(users) == 0, err
}

// CheckSetup refuses a set-up token that is unknown or has expired, and refuses every token once a user exists.
func (s *Store) CheckSetup(ctx context.Context, token string) error {
	return checkSetup(ctx, s.db, token)
}

func checkSetup(ctx context.Context, q sqlscan.Querier, token string) error {
	found, err := sqlscan.Select(ctx, q, sqlscan.One[int],
		`SELECT 1 FROM setup_tokens WHERE digest = ? AND expires_at > ? AND NOT EXISTS (SELECT 1 FROM users)`,
		Digest(token), time.Now().UnixMilli())
	if err != nil || len(found) > 0 {
		return err
	}
	return problem.New(http.StatusNotFound, "setup_over",
		"the set-up link has been used or has expired; a server that has no user prints a new one when it starts")
}

// SetUp creates the first user as an admin, and signs that user in. It also sets the time zone of the default
// workspace, unless zone is empty.
func (s *Store) SetUp(ctx context.Context, token, zone string, in SignIn) (Session, error) {
	// The token is checked here to spare the slow password hash, and again under the lock.
	if err := s.CheckSetup(ctx, token); err != nil {
		return Session{}, err
	}
	u, err := newUser(in.Email, UserFields{Password: in.Password, Role: "admin"})
	if err != nil {
		return Session{}, err
	}
	err = s.commit(ctx, u.actor(), func(ctx context.Context, tx *changelog.Tx, entry *audit.Change) error {
		if err := checkSetup(ctx, tx, token); err != nil {
			return err
		}
		zoneEntry := audit.Change{Who: entry.Who}
		fields := WorkspaceFields{TimeZone: zone}
		if _, err := editWorkspace(ctx, tx, &zoneEntry, DefaultWorkspace, fields); err != nil {
			return err
		}
		if err := insertUser(ctx, tx, entry.Who, &u); err != nil {
			return err
		}
		if err := audit.Record(ctx, tx, zoneEntry); err != nil {
			return err
		}
		_, err := s.putMember(ctx, tx, entry, DefaultWorkspace, u.Email, "admin")
		return err
	})
	if err != nil {
		return Session{}, err
	}
	return s.startSession(ctx, u, in.UserAgent)
}
