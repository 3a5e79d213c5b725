package accounts

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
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
	// adminKey is the id of the key that the operator sets on the server.
	adminKey = 1
)

// A Key lets a program act in a workspace.
type Key struct {
	ID        int64     `json:"id,string"`
	Name      string    `json:"name"`
	Owner     string    `json:"owner,omitempty" doc:"The user whom it acts for. It can never do more than they."`
	Scopes    []string  `json:"scopes" nullable:"false"`
	CreatedAt time.Time `json:"created_at"`
	ExpiresAt time.Time `json:"expires_at,omitzero"`
	RevokedAt time.Time `json:"revoked_at,omitzero"`
	Secret    string    `json:"key,omitempty" doc:"Shown only when the key is made."`

	scopes Scopes
}

// KeyFields makes a key.
type KeyFields struct {
	Name      string   `json:"name" example:"CRM"`
	Scopes    []string `json:"scopes,omitempty" doc:"Of links:read, links:write, stats:read, workspace:admin, moderate, cdn:logs and admin. Without any: the first three, as far as you have them."`
	ExpiresAt string   `json:"expires_at,omitempty" nullable:"true" doc:"An RFC 3339 time."`
}

// readKeys returns the keys that are the actor's to manage: a member's own or,
// for an admin, those of the workspace that can do no more than the admin.
func readKeys(ctx context.Context, q sqlscan.Querier, actor Actor, rest string, args ...any) ([]Key, error) {
	keys, err := sqlscan.Select(
		ctx,
		q,
		func(k *Key) []any {
			return []any{
				&k.ID,
				&k.Name,
				&k.Owner,
				(*uint8)(&k.scopes),
				sqlscan.Time(&k.CreatedAt),
				sqlscan.Time(&k.ExpiresAt),
				sqlscan.Time(&k.RevokedAt),
			}
		},
		`SELECT k.id, k.name, COALESCE(u.email, ''), k.scopes, k.created_at, k.expires_at, k.revoked_at
		FROM api_keys k LEFT JOIN users u ON u.id = k.user_id
		WHERE k.workspace_id = ? AND ((? AND k.user_id = ?) OR (? AND k.scopes & ? = 0)) `+rest,
		append(
			[]any{
				actor.Workspace,
				actor.session != 0,
				actor.User,
				actor.Can(ManageWorkspace),
				int(everything &^ actor.Scopes),
			},
			args...)...)
	if err != nil {
		return nil, fmt.Errorf("read keys: %w", err)
	}
	for i, k := range keys {
		keys[i].Scopes = k.scopes.Names()
	}
	return keys, nil
}

// NeedKeyManagement keeps a key that has leaked from making others.
func (a Actor) NeedKeyManagement() error {
	if a.session != 0 {
		return a.Need(ReadLinks)
	}
	return a.Need(ManageWorkspace)
}

// Keys returns the keys that the actor manages, the oldest first.
func (s *Store) Keys(ctx context.Context, actor Actor) ([]Key, error) {
	if err := actor.NeedKeyManagement(); err != nil {
		return nil, err
	}
	return readKeys(ctx, s.db, actor, `ORDER BY k.created_at, k.id`)
}

// AddKey makes a key to the actor's workspace. It gets no scope that the actor
// lacks, and does not outlast a key that made it.
func (s *Store) AddKey(ctx context.Context, actor Actor, f KeyFields) (Key, error) {
	if err := actor.NeedKeyManagement(); err != nil {
		return Key{}, err
	}
	k, err := f.key(actor)
	if err != nil {
		return Key{}, err
	}
	if err := s.screen(ctx, actor); err != nil {
		return Key{}, err
	}
	secret := NewSecret()
	err = s.change(ctx, actor, func(ctx context.Context, tx *changelog.Tx, c *audit.Change) error {
		k.CreatedAt = tx.Now.UTC()
		c.Workspace = actor.Workspace
		c.Action = "key.create"
		c.Subject = fmt.Sprint("key/", k.ID)
		c.After = k
		_, err := tx.ExecContext(
			ctx,
			`INSERT INTO `+keysTable+` VALUES (?, ?, ?, ?, ?, ?, ?, ?, 0)`,
			k.ID,
			actor.Workspace,
			actor.User,
			k.Name,
			digest(secret),
			int(k.scopes),
			k.CreatedAt.UnixMilli(),
			sqlscan.Millis(k.ExpiresAt),
		)
		return err
	})
	k.Secret = secret
	return k, err
}

const keysTable = "api_keys (id, workspace_id, user_id, name, digest, scopes, created_at, expires_at, revoked_at)"

func (f KeyFields) key(actor Actor) (k Key, err error) {
	k.ID = NewID()
	if k.Name, err = cleanName(f.Name); err != nil {
		return Key{}, err
	}
	if k.scopes, err = parseScopes(f.Scopes); err != nil {
		return Key{}, err
	}
	if beyond := k.scopes &^ actor.Scopes; beyond != 0 {
		return Key{}, forbidden("you cannot give a key what you lack yourself: %s", strings.Join(beyond.Names(), ", "))
	}
	if k.ExpiresAt, err = link.ParseTime("expires_at", f.ExpiresAt); err != nil {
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
	k.scopes = cmp.Or(k.scopes, editor&actor.Scopes)
	k.Scopes = k.scopes.Names()
	return k, nil
}

// RevokeKey ends one of [Store.Keys] for good.
func (s *Store) RevokeKey(ctx context.Context, actor Actor, id string) (k Key, err error) {
	if err := actor.NeedKeyManagement(); err != nil {
		return Key{}, err
	}
	err = s.change(ctx, actor, func(ctx context.Context, tx *changelog.Tx, c *audit.Change) error {
		found, err := readKeys(ctx, tx, actor, `AND k.id = ?`, db.ParseID(id))
		if err != nil || len(found) == 0 {
			return cmp.Or[error](
				err,
				problem.New(http.StatusNotFound, "key_not_found", "none of your keys has this id"),
			)
		}
		k = found[0]
		k.RevokedAt = cmp.Or(k.RevokedAt, tx.Now.UTC())
		c.Workspace = actor.Workspace
		c.Action = "key.revoke"
		c.Subject = fmt.Sprint("key/", k.ID)
		c.Before = found[0]
		c.After = k
		_, err = tx.ExecContext(ctx, `UPDATE api_keys SET revoked_at = ? WHERE id = ?`, k.RevokedAt.UnixMilli(), k.ID)
		return err
	})
	return k, err
}

// NewSecret returns the text of a new key.
func NewSecret() string { return keyPrefix + rand.Text() }

// SetAdminKey makes secret the admin's key, and reports whether that is a change.
// Unless it may replace one, it does so only if there has never been any. A key
// that was revoked stays so until it is replaced by another.
func (s *Store) SetAdminKey(ctx context.Context, secret string, replace bool) (changed bool, err error) {
	if strings.HasPrefix(secret, sessionPrefix) {
		return false, errors.New("the admin key cannot begin with " + sessionPrefix + ", as the tokens of sessions do")
	}
	err = s.change(ctx, SystemActor("server"), func(ctx context.Context, tx *changelog.Tx, c *audit.Change) error {
		held, err := sqlscan.Select(ctx, tx, sqlscan.One[string], `SELECT digest FROM api_keys WHERE id = ?`, adminKey)
		if changed = len(held) == 0 || (replace && held[0] != digest(secret)); err != nil || !changed {
			return err
		}
		k := Key{ID: adminKey, Name: "admin key", Scopes: everything.Names(), CreatedAt: tx.Now.UTC()}
		c.Action = "key.create"
		c.Subject = fmt.Sprint("key/", k.ID)
		c.After = k
		return s.db.Upsert(
			ctx,
			tx.Tx,
			keysTable,
			[][]any{{k.ID, defaultWorkspace, 0, k.Name, digest(secret), int(everything), tx.Now.UnixMilli(), 0, 0}},
			"digest = new.digest, created_at = new.created_at, revoked_at = 0",
		)
	})
	if err != nil {
		return false, fmt.Errorf("store the admin key: %w", err)
	}
	return changed, nil
}
