package accounts

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/audit"
	"github.com/edgelink/edgelink/internal/problem"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

// CredentialTTL is how long other control planes may go on with a key, a session or a
// role after it has been taken away.
const CredentialTTL = time.Second

type credentials struct {
	digest, workspace string
	generation        int64
}

// Authenticate returns the actor that an API key or a session's token stands
// for. The workspace is an id or a name. Without one, it is the key's own or the
// first that the user joined.
func (s *Store) Authenticate(ctx context.Context, token, workspace string) (a Actor, err error) {
	c := credentials{digest(token), workspace, s.generation.Load()}
	a, ok := s.known.GetIfPresent(c)
	if !ok {
		query := byKey
		if strings.HasPrefix(token, sessionPrefix) {
			query = bySession
		}
		if a, err = s.identify(ctx, query+"digest = ?", c.digest, workspace); err != nil {
			return Actor{}, err
		}
		s.known.Set(c, a)
	}
	if err := a.checkExpiry(); err != nil {
		return Actor{}, err
	}
	return a, nil
}

const (
	byKey     = `SELECT id, 0, user_id, workspace_id, name, scopes, expires_at FROM api_keys WHERE revoked_at = 0 AND `
	bySession = `SELECT 0, id, user_id, 0, '', 255, expires_at FROM sessions WHERE `
	byUser    = `SELECT 0, 0, id, 0, '', 255, 0 FROM users WHERE `
)

// Reauthorize returns an actor for work that they began earlier, with no more than they
// may do now. Signing out does not end it, as revoking a key does.
func (s *Store) Reauthorize(ctx context.Context, who audit.Who, workspace int64) (Actor, error) {
	query := byKey
	if who.Key == 0 {
		query = byUser
	}
	a, err := s.identify(ctx, query+"id = ?", cmp.Or(who.Key, who.User), strconv.FormatInt(workspace, 10))
	return a, cmp.Or(err, a.checkExpiry())
}

func (a Actor) checkExpiry() error {
	if !a.expires.IsZero() && !time.Now().Before(a.expires) {
		return problem.New(
			http.StatusUnauthorized,
			"key_expired",
			"the key or session expired at %s",
			a.expires.Format(time.RFC3339),
		)
	}
	return nil
}

// identify starts a user without a key from all scopes, which their roles cut down.
func (s *Store) identify(ctx context.Context, query string, by any, workspace string) (Actor, error) {
	found, err := sqlscan.Select(ctx, s.db, func(a *Actor) []any {
		return []any{&a.Key, &a.session, &a.User, &a.Workspace, &a.Name, (*uint8)(&a.Scopes), sqlscan.Time(&a.expires)}
	}, query, by)
	if err != nil {
		return Actor{}, fmt.Errorf("check the key: %w", err)
	}
	if len(found) == 0 {
		return Actor{}, problem.New(http.StatusUnauthorized, "key_invalid", "the key is not known, or has been revoked")
	}
	a := found[0]
	wanted := Workspace{}
	if workspace != "" {
		if wanted, err = findWorkspace(ctx, s.db, workspace); err != nil {
			return Actor{}, err
		}
	}
	if a.Key == 0 {
		a.Workspace = wanted.ID
	}
	if a.User != 0 {
		if a, err = s.withinRoles(ctx, a); err != nil {
			return Actor{}, err
		}
	}
	if a = a.In(cmp.Or(wanted.ID, a.Workspace)); wanted.ID != 0 && a.Scopes == 0 {
		return Actor{}, workspaceNotFound()
	}
	return a, nil
}

// withinRoles cuts an actor down to what their user may do now. It gives one who
// has no workspace the first that they joined.
func (s *Store) withinRoles(ctx context.Context, a Actor) (Actor, error) {
	var (
		userRole, memberRole string
		disabled             bool
		joined               int64
	)
	err := s.db.QueryRowContext(ctx, `SELECT u.email, u.role, u.disabled, COALESCE(m.workspace_id, 0), COALESCE(m.role, '')
		FROM users u LEFT JOIN members m ON m.user_id = u.id AND ? IN (0, m.workspace_id)
		WHERE u.id = ? ORDER BY m.joined_at, m.workspace_id LIMIT 1`, a.Workspace, a.User).
		Scan(&a.Name, &userRole, &disabled, &joined, &memberRole)
	if err != nil {
		return Actor{}, fmt.Errorf("read a user's roles: %w", err)
	}
	if disabled {
		return Actor{}, problem.New(http.StatusUnauthorized, "key_invalid", "the key's user has been disabled")
	}
	a.Scopes &= installationRoles[userRole] | memberRoles[memberRole]
	if a.Workspace = cmp.Or(a.Workspace, joined); a.Workspace == 0 && a.Can(Moderate) {
		a.Workspace = defaultWorkspace
	}
	return a, nil
}
