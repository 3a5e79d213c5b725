package accounts

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/audit"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/changelog"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/problem"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

const (
	keyPrefix = "el_"
	// adminKeyID is the id of the key that the operator sets on the server.
	adminKeyID = 1
)

// A Key lets a program act in a workspace.
type Key struct {
	ID        int64     `json:"id,string"`
	Name      string    `json:"name"`
	Owner     string    `json:"owner,omitempty" doc:"The user whom the key acts for. The key can never do more than that user."`
	Scopes    []string  `json:"scopes" nullable:"false"`
	CreatedAt time.Time `json:"created_at"`
	ExpiresAt time.Time `json:"expires_at,omitzero"`
	RevokedAt time.Time `json:"revoked_at,omitzero"`
	Secret    string    `json:"key,omitempty" doc:"The secret of the key. It is shown only when the key is created."`

	scopes Scopes
}

// KeyFields describes a key to create.
type KeyFields struct {
	Name      string   `json:"name" example:"CRM"`
	Scopes    []string `json:"scopes,omitempty" doc:"Any of links:read, links:write, stats:read, workspace:admin, moderate, cdn:logs and admin. By default the key gets those of the first three that you have."`
	ExpiresAt string   `json:"expires_at,omitempty" nullable:"true" doc:"When the key expires, as an RFC 3339 time."`
}

// readKeys returns the keys that the actor may manage. A member who has signed in manages their own keys. A
// workspace's admin also manages the workspace's keys that have no scope which the admin lacks.
func readKeys(ctx context.Context, q sqlscan.Querier, actor Actor, clauses string, args ...any) ([]Key, error) {
	const query = `SELECT k.id, k.name, COALESCE(u.email, ''), k.scopes, k.created_at, k.expires_at, k.revoked_at
		FROM api_keys k LEFT JOIN users u ON u.id = k.user_id
		WHERE k.workspace_id = ? AND ((? AND k.user_id = ?) OR (? AND k.scopes & ? = 0)) `
	fields := func(k *Key) []any {
		return []any{
			&k.ID, &k.Name, &k.Owner, (*uint8)(&k.scopes),
			sqlscan.Time(&k.CreatedAt), sqlscan.Time(&k.ExpiresAt), sqlscan.Time(&k.RevokedAt),
		}
	}
	lacking := allScopes &^ actor.Scopes
	actorArgs := []any{actor.Workspace, actor.session != 0, actor.User, actor.Can(ManageWorkspace), int(lacking)}
	keys, err := sqlscan.Select(ctx, q, fields, query+clauses, slices.Concat(actorArgs, args)...)
	if err != nil {
		return nil, fmt.Errorf("read keys: %w", err)
	}
	for i, k := range keys {
		keys[i].Scopes = k.scopes.Names()
	}
	return keys, nil
}

// Keys returns the keys that the actor manages, the oldest first.
func (s *Store) Keys(ctx context.Context, actor Actor) ([]Key, error) {
	if err := actor.NeedKeyManagement(); err != nil {
		return nil, err
	}
	return readKeys(ctx, s.db, actor, `ORDER BY k.created_at, k.id`)
}

// AddKey creates a key for the actor's workspace. The key gets no scope that the actor lacks. If the actor is itself a
// key, the new key expires no later than the actor does.
func (s *Store) AddKey(ctx context.Context, actor Actor, f KeyFields) (Key, error) {
	if err := actor.NeedKeyManagement(); err != nil {
		return Key{}, err
	}
	k, err := newKey(actor, f)
	if err != nil {
		return Key{}, err
	}
	if err := s.checkKeyCreation(ctx, actor); err != nil {
		return Key{}, err
	}
	secret := NewSecret()
	err = s.commit(ctx, actor, func(ctx context.Context, tx *changelog.Tx, entry *audit.Change) error {
		k.CreatedAt = tx.Now.UTC()
		entry.Workspace = actor.Workspace
		entry.Action = "key.create"
		entry.Subject = fmt.Sprint("key/", k.ID)
		entry.After = k
		_, err := tx.ExecContext(ctx, `INSERT INTO `+keysTable+` VALUES (?, ?, ?, ?, ?, ?, ?, ?, 0)`,
			k.ID, actor.Workspace, actor.User, k.Name, Digest(secret), int(k.scopes), k.CreatedAt.UnixMilli(),
			sqlscan.Millis(k.ExpiresAt))
		return err
	})
	k.Secret = secret
	return k, err
}

const keysTable = "api_keys (id, workspace_id, user_id, name, digest, scopes, created_at, expires_at, revoked_at)"

// newKey validates the fields, and limits the key to what the actor may do.
func newKey(actor Actor, f KeyFields) (k Key, err error) {
	k.ID = NewID()
	k.Name, err = CleanName(f.Name)
	if err != nil {
		return Key{}, err
	}
	k.scopes, err = parseScopes(f.Scopes)
	if err != nil {
		return Key{}, err
	}
	if lacking := k.scopes &^ actor.Scopes; lacking != 0 {
		return Key{}, forbidden("you cannot give a key what you lack yourself: %s", strings.Join(lacking.Names(), ", "))
	}
	k.ExpiresAt, err = link.ParseTime("expires_at", f.ExpiresAt)
	if err != nil {
		return Key{}, err
	}
	if !k.ExpiresAt.IsZero() && k.ExpiresAt.Before(time.Now()) {
		return Key{}, problem.Invalid("expires_at", "expires_at_invalid", "the key would have expired already")
	}
	if actor.Key != 0 && !actor.expires.IsZero() && (k.ExpiresAt.IsZero() || k.ExpiresAt.After(actor.expires)) {
		k.ExpiresAt = actor.expires
	}
	if actor.User != 0 {
		k.Owner = actor.Name
	}
	k.scopes = cmp.Or(k.scopes, editorScopes&actor.Scopes)
	k.Scopes = k.scopes.Names()
	return k, nil
}

// RevokeKey permanently revokes a key that the actor manages.
func (s *Store) RevokeKey(ctx context.Context, actor Actor, id string) (k Key, err error) {
	if err := actor.NeedKeyManagement(); err != nil {
		return Key{}, err
	}
	err = s.commit(ctx, actor, func(ctx context.Context, tx *changelog.Tx, entry *audit.Change) error {
		found, err := readKeys(ctx, tx, actor, `AND k.id = ?`, db.ParseID(id))
		if err != nil {
			return err
		}
		if len(found) == 0 {
			return problem.New(http.StatusNotFound, "key_not_found", "none of your keys has this id")
		}
		k = found[0]
		k.RevokedAt = cmp.Or(k.RevokedAt, tx.Now.UTC())
		entry.Workspace = actor.Workspace
		entry.Action = "key.revoke"
		entry.Subject = fmt.Sprint("key/", k.ID)
		entry.Before = found[0]
		entry.After = k
		_, err = tx.ExecContext(ctx, `UPDATE api_keys SET revoked_at = ? WHERE id = ?`, k.RevokedAt.UnixMilli(), k.ID)
		return err
	})
	return k, err
}

// NewSecret returns a random secret for a key.
func NewSecret() string { return keyPrefix + rand.Text() }

// SetAdminKey stores the secret of the operator's admin key, and reports whether that changed anything. Without
// replace, it stores the secret only if there has never been an admin key. A revoked admin key stays revoked until a
// different secret replaces it.
func (s *Store) SetAdminKey(ctx context.Context, secret string, replace bool) (changed bool, err error) {
	if strings.HasPrefix(secret, sessionPrefix) {
		return false, errors.New("the admin key cannot begin with " + sessionPrefix + ", as the tokens of sessions do")
	}
	err = s.commit(ctx, SystemActor("server"), func(ctx context.Context, tx *changelog.Tx, entry *audit.Change) error {
		const query = `SELECT digest FROM api_keys WHERE id = ?`
		stored, err := sqlscan.Select(ctx, tx, sqlscan.One[string], query, adminKeyID)
		if err != nil {
			return err
		}
		changed = len(stored) == 0 || (replace && stored[0] != Digest(secret))
		if !changed {
			return nil
		}
		k := Key{ID: adminKeyID, Name: "admin key", Scopes: allScopes.Names(), CreatedAt: tx.Now.UTC()}
		entry.Action = "key.create"
		entry.Subject = fmt.Sprint("key/", k.ID)
		entry.After = k
		row := []any{k.ID, DefaultWorkspace, 0, k.Name, Digest(secret), int(allScopes), tx.Now.UnixMilli(), 0, 0}
		return s.db.Upsert(ctx, tx.Tx, keysTable,
			[][]any{row}, "digest = new.digest, created_at = new.created_at, revoked_at = 0")
	})
	if err != nil {
		return false, fmt.Errorf("store the admin key: %w", err)
	}
	return changed, nil
}
