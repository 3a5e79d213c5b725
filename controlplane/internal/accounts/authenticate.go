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

// CredentialTTL is how long an authenticated actor is cached. Other control planes may accept a key, a session or a
// role for this long after it has been revoked.
const CredentialTTL = time.Second

type actorCacheKey struct {
	digest, workspace string
	generation        int64
}

// Each of these queries selects an actor's key, session, user, workspace, name, scopes and expiry. A user who acts
// without a key starts with all scopes (255), which the user's roles then narrow.
const (
	selectByKey = `SELECT id, 0, user_id, workspace_id, name, scopes, expires_at FROM api_keys
		WHERE revoked_at = 0 AND `
	selectBySession = `SELECT 0, id, user_id, 0, '', 255, expires_at FROM sessions WHERE `
	selectByUser    = `SELECT 0, 0, id, 0, '', 255, 0 FROM users WHERE `
)

// Authenticate returns the actor for an API key or a session's token. The workspace is an id or a name. If it is
// empty, the actor is in the key's own workspace, or in the first workspace that the user joined.
func (s *Store) Authenticate(ctx context.Context, token, workspace string) (a Actor, err error) {
	key := actorCacheKey{digest: Digest(token), workspace: workspace, generation: s.generation.Load()}
	a, cached := s.actors.GetIfPresent(key)
	if !cached {
		query := selectByKey
		if strings.HasPrefix(token, sessionPrefix) {
			query = selectBySession
		}
		a, err = s.loadActor(ctx, query+"digest = ?", key.digest, workspace)
		if err != nil {
			return Actor{}, err
		}
		s.actors.Set(key, a)
	}
	if err := a.checkExpiry(); err != nil {
		return Actor{}, err
	}
	return a, nil
}

// Reauthorize returns the actor who began some work earlier, with the scopes that they have now. It fails after a key
// has been revoked, but not after a user has signed out.
func (s *Store) Reauthorize(ctx context.Context, who audit.Who, workspace int64) (Actor, error) {
	query := selectByKey
	if who.Key == 0 {
		query = selectByUser
	}
	a, err := s.loadActor(ctx, query+"id = ?", cmp.Or(who.Key, who.User), strconv.FormatInt(workspace, 10))
	if err != nil {
		return Actor{}, err
	}
	return a, a.checkExpiry()
}

func (a Actor) checkExpiry() error {
	if !a.expires.IsZero() && !time.Now().Before(a.expires) {
		return problem.New(http.StatusUnauthorized, "key_expired",
			"the key or session expired at %s", a.expires.Format(time.RFC3339))
	}
	return nil
}

// loadActor reads an actor with one of the queries above, and narrows the actor's scopes to those that apply in the
// wanted workspace. A workspace in which the actor has no scope is reported as not found.
func (s *Store) loadActor(ctx context.Context, query string, arg any, workspace string) (Actor, error) {
	fields := func(a *Actor) []any {
		return []any{&a.Key, &a.session, &a.User, &a.Workspace, &a.Name, (*uint8)(&a.Scopes), sqlscan.Time(&a.expires)}
	}
	found, err := sqlscan.Select(ctx, s.db, fields, query, arg)
	if err != nil {
		return Actor{}, fmt.Errorf("check the key: %w", err)
	}
	if len(found) == 0 {
		return Actor{}, problem.New(http.StatusUnauthorized, "key_invalid", "the key is not known, or has been revoked")
	}
	a := found[0]
	var wanted Workspace
	if workspace != "" {
		wanted, err = findWorkspace(ctx, s.db, workspace)
		if err != nil {
			return Actor{}, err
		}
	}
	if a.Key == 0 {
		a.Workspace = wanted.ID
	}
	if a.User != 0 {
		a, err = s.narrowToRoles(ctx, a)
		if err != nil {
			return Actor{}, err
		}
	}
	a = a.In(cmp.Or(wanted.ID, a.Workspace))
	if wanted.ID != 0 && a.Scopes == 0 {
		return Actor{}, workspaceNotFound()
	}
	return a, nil
}

// narrowToRoles removes the scopes that the actor's user does not have now. An actor without a workspace gets the
// first workspace that the user joined. A moderator or an admin who has joined none gets the default workspace.
func (s *Store) narrowToRoles(ctx context.Context, a Actor) (Actor, error) {
	const query = `SELECT u.email, u.role, u.disabled, COALESCE(m.workspace_id, 0), COALESCE(m.role, '')
		FROM users u LEFT JOIN members m ON m.user_id = u.id AND ? IN (0, m.workspace_id)
		WHERE u.id = ? ORDER BY m.joined_at, m.workspace_id LIMIT 1`
	var (
		userRole, memberRole string
		disabled             bool
		firstJoined          int64
	)
	row := s.db.QueryRowContext(ctx, query, a.Workspace, a.User)
	if err := row.Scan(&a.Name, &userRole, &disabled, &firstJoined, &memberRole); err != nil {
		return Actor{}, fmt.Errorf("read a user's roles: %w", err)
	}
	if disabled {
		return Actor{}, problem.New(http.StatusUnauthorized, "key_invalid", "the key's user has been disabled")
	}
	a.Scopes &= installationRoles[userRole] | memberRoles[memberRole]
	a.Workspace = cmp.Or(a.Workspace, firstJoined)
	if a.Workspace == 0 && a.Can(Moderate) {
		a.Workspace = DefaultWorkspace
	}
	return a, nil
}
