// Package settings keeps the settings that all edges follow: their keys, the admin URL, and the list of bots.
package settings

import (
	"context"
	"crypto/rand"
	"fmt"
	"reflect"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/audit"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/changelog"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/receipts"
	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/plainjson"
	"github.com/edgelink/edgelink/internal/wire"
)

// A Store keeps the settings.
type Store struct {
	db       *db.DB
	changes  *changelog.Log
	receipts *receipts.Issuer
}

// Open generates the edges' keys if the database is new, and stores the admin URL at which visitors sign in. A URL that
// the operator has not configured never replaces one that the operator has configured.
func Open(
	ctx context.Context,
	d *db.DB,
	changeLog *changelog.Log,
	issuer *receipts.Issuer,
	adminURL string,
	configured bool,
) (*Store, error) {
	visitorKey := make([]byte, 32)
	_, _ = rand.Read(visitorKey) // rand.Read never fails.
	first := wire.Settings{AdminURL: adminURL, AdminURLConfigured: configured, PassKey: rand.Text()}
	const insert = `INSERT INTO edge_settings (id, visitor_key, body) VALUES (1, ?, ?)`
	if _, err := d.InsertIgnore(ctx, insert, visitorKey, string(plainjson.Encode(first))); err != nil {
		return nil, fmt.Errorf("make the edges' keys: %w", err)
	}
	s := &Store{db: d, changes: changeLog, receipts: issuer}
	_, err := s.edit(ctx, accounts.SystemActor("server"), func(settings *wire.Settings) {
		if configured || !settings.AdminURLConfigured {
			settings.AdminURL = adminURL
			settings.AdminURLConfigured = configured
		}
	})
	return s, err
}

// edit changes the settings, and sends them to the edges through the change log. An edit without effect logs nothing.
func (s *Store) edit(
	ctx context.Context,
	actor accounts.Actor,
	change func(*wire.Settings),
) (changelog.SyncPoint, error) {
	write := func(ctx context.Context, tx *changelog.Tx, c *audit.Change) error {
		before, err := origin.ReadSettings(ctx, tx)
		if err != nil {
			return err
		}
		after := before
		change(&after)
		if reflect.DeepEqual(before, after) {
			return nil
		}
		tx.AppendSettings(after)
		_, err = tx.ExecContext(ctx, `UPDATE edge_settings SET body = ? WHERE id = 1`, string(plainjson.Encode(after)))
		if err != nil {
			return err
		}
		// The audit log must not contain the key.
		before.PassKey = ""
		after.PassKey = ""
		c.Action = "settings.edit"
		c.Subject = "settings"
		c.Before = before
		c.After = after
		return nil
	}
	point, err := audit.Commit(ctx, s.changes, actor.Who, write)
	if err != nil {
		return changelog.SyncPoint{}, fmt.Errorf("store the settings of edges: %w", err)
	}
	return point, nil
}
