// Package registry is the edges as the installation's admins run them: their
// register, and the settings that all of them go by.
package registry

import (
	"context"
	"crypto/rand"
	"fmt"
	"reflect"

	"github.com/nats-io/nats.go"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/audit"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/changelog"
	"github.com/edgelink/edgelink/internal/backend"
	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/plainjson"
	"github.com/edgelink/edgelink/internal/wire"
)

// Fleet is all edges.
type Fleet struct {
	// NATS and Redis, which may be nil, are where [Fleet.Inspect] asks.
	NATS  *nats.Conn
	Redis *backend.Redis

	db      *db.DB
	changes *changelog.Log
}

// Open makes the edges' keys if the database is new, and tells them where
// visitors sign in. An address that the operator has not named displaces none that they have.
func Open(ctx context.Context, d *db.DB, changeLog *changelog.Log, adminURL string, named bool) (*Fleet, error) {
	visitorKey := make([]byte, 32)
	_, _ = rand.Read(visitorKey) // it never fails
	first := wire.Settings{AdminURL: adminURL, AdminURLConfigured: named, PassKey: rand.Text()}
	if _, err := d.InsertIgnore(
		ctx,
		`INSERT INTO edge_settings (id, visitor_key, body) VALUES (1, ?, ?)`,
		visitorKey,
		string(plainjson.Encode(first)),
	); err != nil {
		return nil, fmt.Errorf("make the edges' keys: %w", err)
	}
	f := &Fleet{db: d, changes: changeLog}
	_, err := f.edit(ctx, accounts.Job("server"), func(s *wire.Settings) {
		if named || !s.AdminURLConfigured {
			s.AdminURL, s.AdminURLConfigured = adminURL, named
		}
	})
	return f, err
}

func (f *Fleet) edit(ctx context.Context, actor accounts.Actor, change func(*wire.Settings)) (changelog.Ticket, error) {
	ticket, err := audit.Commit(
		ctx,
		f.changes,
		actor.Who,
		func(ctx context.Context, tx *changelog.Tx, c *audit.Change) error {
			before, err := origin.ReadSettings(ctx, tx)
			after := before
			change(&after)
			if err != nil || reflect.DeepEqual(before, after) {
				return err
			}
			tx.AppendSettings(after)
			_, err = tx.ExecContext(
				ctx,
				`UPDATE edge_settings SET body = ? WHERE id = 1`,
				string(plainjson.Encode(after)),
			)
			before.PassKey = ""
			after.PassKey = ""
			c.Action = "settings.edit"
			c.Subject = "settings"
			c.Before = before
			c.After = after
			return err
		},
	)
	if err != nil {
		return changelog.Ticket{}, fmt.Errorf("store the settings of edges: %w", err)
	}
	return ticket, nil
}

// Edges returns the register, by name.
func (f *Fleet) Edges(ctx context.Context, actor accounts.Actor) ([]changelog.Edge, error) {
	if err := actor.Need(accounts.Moderate); err != nil {
		return nil, err
	}
	return f.changes.Edges(ctx)
}

// RemoveEdge takes a silent edge off the register, so that receipts no longer
// count on it. If it comes back, it joins again.
func (f *Fleet) RemoveEdge(ctx context.Context, actor accounts.Actor, id string) error {
	if err := actor.Need(accounts.Administer); err != nil {
		return err
	}
	edge, err := f.changes.SilentEdge(ctx, id)
	if err != nil {
		return err
	}
	_, err = audit.Commit(
		ctx,
		f.changes,
		actor.Who,
		func(ctx context.Context, tx *changelog.Tx, c *audit.Change) error {
			c.Action = "edge.remove"
			c.Subject = "edge/" + id
			c.Before = edge
			return tx.Deregister(ctx, id)
		},
	)
	return err
}
