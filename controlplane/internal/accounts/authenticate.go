package accounts

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/problem"
)

// Recheck is how long other control planes may go on with a key, a session or a
// role after it has been taken away.
const Recheck = time.Second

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
		if a, err = s.identify(ctx, c, strings.HasPrefix(token, sessionPrefix)); err != nil {
			return Actor{}, err
		}
		s.known.Set(c, a)
	}
	if !a.expires.IsZero() && !time.Now().Before(a.expires) {
		return Actor{}, problem.New(http.StatusUnauthorized, "key_expired", "the key or session expired at %s", a.expires.Format(time.RFC3339))
	}
	return a, nil
}

func (s *Store) identify(ctx context.Context, c credentials, isSession bool) (Actor, error) {
	query := `SELECT k.id, 0, k.user_id, k.workspace_id, k.name, k.scopes, k.expires_at FROM api_keys k WHERE k.revoked_at = 0 AND k.digest = ?`
	if isSession {
		query = fmt.Sprintf(`SELECT 0, id, user_id, 0, '', %d, expires_at FROM sessions WHERE digest = ?`, everything)
	}
	found, err := origin.Select(ctx, s.db, func(a *Actor) []any {
		return []any{&a.Key, &a.session, &a.User, &a.Workspace, &a.Name, (*uint8)(&a.Scopes), origin.Time(&a.expires)}
	}, query, c.digest)
	if err != nil {
		return Actor{}, fmt.Errorf("check the key: %w", err)
	}
	if len(found) == 0 {
		return Actor{}, problem.New(http.StatusUnauthorized, "key_invalid", "the key is not known, or has been revoked")
	}
	a, wanted := found[0], Workspace{}
	if c.workspace != "" {
		if wanted, err = findWorkspace(ctx, s.db, c.workspace); err != nil {
			return Actor{}, err
		}
	}
	if isSession {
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
		WHERE u.id = ? ORDER BY m.joined_at, m.workspace_id LIMIT 1`, a.Workspace, a.User).Scan(&a.Name, &userRole, &disabled, &joined, &memberRole)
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
