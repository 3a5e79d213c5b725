// Package accounts owns workspaces, users, members, invitations, sessions and API keys. It authenticates a request as
// an [Actor], whose [Scopes] say what the request may do.
//
// A session has the scopes of its user's roles: the role in the installation, and the role in the workspace. A key has
// the scopes that it was created with. If the key belongs to a user, that user's current roles narrow its scopes.
package accounts

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"unicode"
	"unicode/utf8"

	"github.com/maypok86/otter/v2"

	"github.com/edgelink/edgelink/controlplane/internal/audit"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/changelog"
	"github.com/edgelink/edgelink/internal/cache"
	"github.com/edgelink/edgelink/internal/password"
	"github.com/edgelink/edgelink/internal/problem"
)

const maxNameLength = 60

// A Store keeps the accounts in the database, and authenticates requests.
type Store struct {
	db               *db.DB
	changes          *changelog.Log
	passwords        *password.Verifier
	checkKeyCreation KeyCreationCheck
	// dummyHash is verified when there is no such user, so that the time of a sign-in does not reveal who exists.
	dummyHash func() (string, error)

	// actors caches the actors of recent requests. The generation is part of the cache's key, and every write
	// increments it, which invalidates the whole cache.
	actors     cache.Of[actorCacheKey, Actor]
	generation atomic.Int64
}

// A KeyCreationCheck returns an error for an actor who may not create API keys, for example because of a ban.
type KeyCreationCheck func(context.Context, Actor) error

// Open returns the store. It creates the default workspace if the database is new.
func Open(
	ctx context.Context, d *db.DB, changes *changelog.Log, passwords *password.Verifier, check KeyCreationCheck,
) (*Store, error) {
	const insert = `INSERT INTO workspaces (id, name, handle, time_zone) VALUES (?, 'Default', 'default', 'UTC')`
	if _, err := d.InsertIgnore(ctx, insert, DefaultWorkspace); err != nil {
		return nil, fmt.Errorf("create the default workspace: %w", err)
	}
	return &Store{
		db:               d,
		changes:          changes,
		passwords:        passwords,
		checkKeyCreation: check,
		dummyHash:        sync.OnceValues(func() (string, error) { return password.Hash(rand.Text()) }),
		actors: otter.Must(&otter.Options[actorCacheKey, Actor]{
			MaximumSize:      10_000,
			ExpiryCalculator: otter.ExpiryWriting[actorCacheKey, Actor](CredentialTTL),
		}),
	}, nil
}

// commit runs a write together with its audit entry, and invalidates the cache of actors. The write holds the change
// log's lock, so a check for a duplicate cannot race with another write.
func (s *Store) commit(
	ctx context.Context, actor Actor, write func(context.Context, *changelog.Tx, *audit.Change) error,
) error {
	defer s.generation.Add(1)
	_, err := audit.Commit(ctx, s.changes, actor.Who, write)
	return err
}

// Audit returns a page of an audit log, and the cursor of the next page. It reads the log of the actor's workspace,
// or the installation's own log. Of the installation's log, a moderator sees only the entries about moderation.
func (s *Store) Audit(
	ctx context.Context,
	actor Actor,
	q audit.Query,
	installation bool,
) ([]audit.Entry, string, error) {
	q.Workspace = actor.Workspace
	need := ManageWorkspace
	if installation {
		q.Workspace = audit.Installation
		q.ModerationOnly = q.ModerationOnly || !actor.Can(Administer)
		need = Moderate
	}
	if err := actor.Need(need); err != nil {
		return nil, "", err
	}
	return audit.Read(ctx, s.db, q)
}

// WithConflictCheck turns on optimistic concurrency control for an actor. The returned actor's changes are refused if
// somebody else has changed their subject since this call.
func (s *Store) WithConflictCheck(ctx context.Context, actor Actor) (Actor, error) {
	last, err := audit.End(ctx, s.db)
	actor.ReadBefore = last + 1
	return actor, err
}

// NewID returns a random id, which does not reveal how many ids exist. Users and keys draw their ids from one range,
// so an id alone identifies the creator of a link.
func NewID() int64 {
	var b [8]byte
	_, _ = rand.Read(b[:]) // Read never fails.
	return 1e14 + int64(binary.BigEndian.Uint64(b[:])%9e14)
}

// Digest returns the only form in which a key or a token is stored. These secrets are random, so a fast hash is safe.
func Digest(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:])
}

// CleanName returns a name without the spaces around it, or a problem if it is no valid name.
func CleanName(name string) (string, error) {
	name = strings.TrimSpace(name)
	if name == "" || utf8.RuneCountInString(name) > maxNameLength || strings.ContainsFunc(name, unicode.IsControl) {
		return "", problem.Invalid("name", "name_invalid", "a name is one line of 1 to %d characters", maxNameLength)
	}
	return name, nil
}

// fold returns the form in which email addresses and workspace names are compared.
func fold(name string) string { return strings.ToLower(strings.TrimSpace(name)) }
