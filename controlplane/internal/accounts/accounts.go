// Package accounts owns workspaces, users, their sessions and API keys, and says
// who is acting and what they may do.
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

// Store keeps the accounts.
type Store struct {
	db     *db.DB
	log    *changelog.Log
	guard  *password.Verifier
	screen KeyCreationCheck
	// decoy is a hash to check against when there is no user to sign in.
	decoy func() (string, error)

	// known has the actors of recent requests. A write moves on to a new
	// generation, which puts all of them out of reach.
	known      cache.Of[credentials, Actor]
	generation atomic.Int64
}

// A KeyCreationCheck returns an error for an actor who may make no more API keys.
type KeyCreationCheck func(context.Context, Actor) error

// Open makes the default workspace if the database is new.
func Open(
	ctx context.Context,
	d *db.DB,
	log *changelog.Log,
	guard *password.Verifier,
	screen KeyCreationCheck,
) (*Store, error) {
	if _, err := d.InsertIgnore(
		ctx,
		`INSERT INTO workspaces (id, name, handle, time_zone) VALUES (?, 'Default', 'default', 'UTC')`,
		defaultWorkspace,
	); err != nil {
		return nil, fmt.Errorf("create the default workspace: %w", err)
	}
	return &Store{
		db: d, log: log, guard: guard, screen: screen,
		decoy: sync.OnceValues(func() (string, error) { return password.Hash(rand.Text()) }),
		known: otter.Must(&otter.Options[credentials, Actor]{
			MaximumSize:      10_000,
			ExpiryCalculator: otter.ExpiryWriting[credentials, Actor](CredentialTTL),
		}),
	}, nil
}

// change is how every account is written. The lock that it holds also makes a
// look for a duplicate final.
func (s *Store) change(
	ctx context.Context,
	actor Actor,
	fn func(context.Context, *changelog.Tx, *audit.Change) error,
) error {
	defer s.generation.Add(1)
	_, err := audit.Commit(ctx, s.log, actor.Who, fn)
	return err
}

// Audit returns a page of the audit log of the actor's workspace or, if asked,
// of the installation's own, and the cursor of the next. Of the installation's, a
// moderator gets what the abuse desk has done.
func (s *Store) Audit(
	ctx context.Context,
	actor Actor,
	q audit.Query,
	installation bool,
) ([]audit.Entry, string, error) {
	q.Workspace = actor.Workspace
	need := ManageWorkspace
	if installation {
		q.Workspace, q.OfDesk, need = audit.Installation, q.OfDesk || !actor.Can(Administer), Moderate
	}
	if err := actor.Need(need); err != nil {
		return nil, "", err
	}
	return audit.Read(ctx, s.db, q)
}

// WithConflictCheck returns the actor for a change that is decided by what is read from now on. The change is refused if
// somebody else changes its subject first.
func (s *Store) WithConflictCheck(ctx context.Context, actor Actor) (Actor, error) {
	last, err := audit.End(ctx, s.db)
	actor.ReadBefore = last + 1
	return actor, err
}

// NewID returns an id that says nothing of how many there are. Users and keys
// draw from one range, so that an id alone can name the creator of a link.
func NewID() int64 {
	var b [8]byte
	_, _ = rand.Read(b[:]) // it never fails
	return 1e14 + int64(binary.BigEndian.Uint64(b[:])%9e14)
}

// digest is all that is stored of a key or a session's token. They are random, so
// a quick hash will do.
func digest(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:])
}

func cleanName(name string) (string, error) {
	name = strings.TrimSpace(name)
	if name == "" || utf8.RuneCountInString(name) > maxNameLength || strings.ContainsFunc(name, unicode.IsControl) {
		return "", problem.Invalid("name", "name_invalid", "a name is one line of 1 to %d characters", maxNameLength)
	}
	return name, nil
}
