// Package accounts owns workspaces and API keys, and says who is acting.
package accounts

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"database/sql"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"time"
	_ "time/tzdata" // zone names must not depend on the machine

	"github.com/maypok86/otter/v2"

	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/problem"
)

const (
	defaultWorkspace = 1
	adminKey         = 1
	// keyRecheck is how long a key still works after it has been replaced.
	keyRecheck = time.Second
)

// An Actor is whoever a request was made by.
type Actor struct {
	Workspace int64
}

// A Workspace owns links.
type Workspace struct {
	Name     string `json:"name"`
	TimeZone string `json:"time_zone" doc:"An IANA name." example:"Asia/Shanghai"`
}

// Store keeps workspaces and keys.
type Store struct {
	db *db.DB
	// known has the actors of recent keys, by digest.
	known *otter.Cache[string, Actor]
}

// Open makes the default workspace if the database is new.
func Open(ctx context.Context, d *db.DB) (*Store, error) {
	if _, err := d.Seed(ctx, `INSERT INTO workspaces (id, name, time_zone) VALUES (?, 'Default', 'UTC')`, defaultWorkspace); err != nil {
		return nil, fmt.Errorf("create the default workspace: %w", err)
	}
	return &Store{db: d, known: otter.Must(&otter.Options[string, Actor]{
		MaximumSize:      10_000,
		ExpiryCalculator: otter.ExpiryWriting[string, Actor](keyRecheck),
	})}, nil
}

// SetAdminKey makes key the admin's key, in place of any earlier one. Given no
// key, it makes one if there is none, and returns it this once.
func (s *Store) SetAdminKey(ctx context.Context, key string) (made string, err error) {
	if key == "" {
		made = "el_" + rand.Text()
	}
	first, err := s.db.Seed(ctx, `INSERT INTO api_keys (id, workspace_id, digest) VALUES (?, ?, ?)`,
		adminKey, defaultWorkspace, digest(key+made))
	if err == nil && !first && key != "" {
		_, err = s.db.ExecContext(ctx, `UPDATE api_keys SET digest = ? WHERE id = ?`, digest(key), adminKey)
	}
	if err != nil {
		return "", fmt.Errorf("store the admin key: %w", err)
	}
	if !first {
		return "", nil
	}
	return made, nil
}

// Authenticate returns the actor that an API key stands for.
func (s *Store) Authenticate(ctx context.Context, key string) (Actor, error) {
	sum := digest(key)
	a, ok := s.known.GetIfPresent(sum)
	if ok {
		return a, nil
	}
	err := s.db.QueryRowContext(ctx, `SELECT workspace_id FROM api_keys WHERE digest = ?`, sum).Scan(&a.Workspace)
	if errors.Is(err, sql.ErrNoRows) {
		return Actor{}, problem.New(http.StatusUnauthorized, "key_invalid", "the API key is not known")
	}
	if err != nil {
		return Actor{}, fmt.Errorf("check the API key: %w", err)
	}
	s.known.Set(sum, a)
	return a, nil
}

func digest(key string) string {
	sum := sha256.Sum256([]byte(key))
	return hex.EncodeToString(sum[:])
}

// Workspace returns the actor's workspace.
func (s *Store) Workspace(ctx context.Context, a Actor) (Workspace, error) {
	var w Workspace
	err := s.db.QueryRowContext(ctx, `SELECT name, time_zone FROM workspaces WHERE id = ?`, a.Workspace).Scan(&w.Name, &w.TimeZone)
	if err != nil {
		return Workspace{}, fmt.Errorf("read the workspace: %w", err)
	}
	return w, nil
}

// SetTimeZone changes the time zone of the actor's workspace.
func (s *Store) SetTimeZone(ctx context.Context, a Actor, zone string) (Workspace, error) {
	if _, err := ParseZone(zone); err != nil {
		return Workspace{}, err
	}
	if _, err := s.db.ExecContext(ctx, `UPDATE workspaces SET time_zone = ? WHERE id = ?`, zone, a.Workspace); err != nil {
		return Workspace{}, fmt.Errorf("store the time zone: %w", err)
	}
	return s.Workspace(ctx, a)
}

// ParseZone returns the time zone with an IANA name.
func ParseZone(name string) (*time.Location, error) {
	zone, err := time.LoadLocation(name)
	if err != nil || name == "" || name == "Local" {
		return nil, problem.Invalid("time_zone", "time_zone_unknown", "%.64q is not a time zone; write it like Asia/Shanghai", name)
	}
	return zone, nil
}

// Zone returns the time zone that a workspace reports in.
func Zone(ctx context.Context, q origin.Querier, workspace int64) (*time.Location, error) {
	var name string
	if err := q.QueryRowContext(ctx, `SELECT time_zone FROM workspaces WHERE id = ?`, workspace).Scan(&name); err != nil {
		return nil, fmt.Errorf("read the time zone: %w", err)
	}
	return ParseZone(name)
}
