// Package installation owns the settings that an admin changes while the control planes run: the URL schemes that
// destinations may have, and the origins whose pages may call the API. The settings are read from the database when
// they are needed, so an edit holds on every control plane once it is committed. Edges do not use them.
package installation

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/audit"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/changelog"
	"github.com/edgelink/edgelink/internal/plainjson"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

// originsTimeout limits how long a cross-origin request waits for the stored list of origins.
const originsTimeout = 2 * time.Second

// Lists are the settings that are stored.
type Lists struct {
	Schemes []string `json:"allowed_schemes" nullable:"false" doc:"The URL schemes that destinations may have besides http and https."`
	Origins []string `json:"cors_origins" nullable:"false" doc:"The origins whose pages may call the API with a key."`
}

// Settings are the settings in force.
type Settings struct {
	Lists
	ServerSchemes []string `json:"server_schemes" nullable:"false" doc:"The schemes that this server was started with. They are allowed too, and only a restart changes them."`
}

// A Store keeps the settings.
type Store struct {
	db            *db.DB
	changes       *changelog.Log
	serverSchemes []string
	// lastRead stands in for the stored origins while the database is down.
	lastRead atomic.Pointer[Lists]
}

// New returns a store. The lower-case serverSchemes are allowed whatever an admin sets.
func New(d *db.DB, changes *changelog.Log, serverSchemes []string) *Store {
	s := &Store{db: d, changes: changes, serverSchemes: sortedSet(serverSchemes)}
	s.lastRead.Store(new(Lists))
	return s
}

// Get returns the settings to an admin.
func (s *Store) Get(ctx context.Context, actor accounts.Actor) (Settings, error) {
	if err := actor.Need(accounts.Administer); err != nil {
		return Settings{}, err
	}
	lists, err := read(ctx, s.db)
	return Settings{Lists: lists, ServerSchemes: s.serverSchemes}, err
}

// Schemes returns all schemes that destinations may have besides http and https.
func (s *Store) Schemes(ctx context.Context) ([]string, error) {
	lists, err := read(ctx, s.db)
	return slices.Concat(lists.Schemes, s.serverSchemes), err
}

// AllowsOrigin reports whether the pages of an origin may call the API. If the database fails, the list that was last
// read can still allow the origin, so that its pages can read the API's error. Any other origin then gets the error.
func (s *Store) AllowsOrigin(ctx context.Context, origin string) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, originsTimeout)
	defer cancel()
	lists, err := read(ctx, s.db)
	if err == nil {
		s.lastRead.Store(&lists)
		return slices.Contains(lists.Origins, origin), nil
	}
	if slices.Contains(s.lastRead.Load().Origins, origin) {
		return true, nil
	}
	return false, err
}

// Edit changes the settings, and returns the result.
func (s *Store) Edit(ctx context.Context, actor accounts.Actor, edit Edit) (Settings, error) {
	if err := actor.Need(accounts.Administer); err != nil {
		return Settings{}, err
	}
	var after Lists
	write := func(ctx context.Context, tx *changelog.Tx, c *audit.Change) error {
		before, err := read(ctx, tx)
		if err != nil {
			return err
		}
		after, err = edit.apply(before, s.serverSchemes)
		if err != nil {
			return err
		}
		c.Action = "installation.edit"
		c.Subject = "installation"
		c.Before = before
		c.After = after
		const replace = `REPLACE INTO installation_settings (id, body) VALUES (1, ?)`
		_, err = tx.ExecContext(ctx, replace, string(plainjson.Encode(after)))
		return err
	}
	if _, err := audit.Commit(ctx, s.changes, actor.Who, write); err != nil {
		return Settings{}, fmt.Errorf("store the installation's settings: %w", err)
	}
	s.lastRead.Store(&after)
	return Settings{Lists: after, ServerSchemes: s.serverSchemes}, nil
}

func read(ctx context.Context, q sqlscan.Querier) (Lists, error) {
	lists := Lists{Schemes: []string{}, Origins: []string{}}
	err := q.QueryRowContext(ctx, `SELECT body FROM installation_settings WHERE id = 1`).Scan(sqlscan.JSON(&lists))
	if err != nil && !errors.Is(err, sql.ErrNoRows) {
		return Lists{}, fmt.Errorf("read the installation's settings: %w", err)
	}
	return lists, nil
}
