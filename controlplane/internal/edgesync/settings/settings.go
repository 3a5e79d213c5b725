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

// Open makes the edges' keys if the database is new, and tells them where
// visitors sign in. An address that the operator has not named displaces none that they have.
func Open(
	ctx context.Context,
	d *db.DB,
	changeLog *changelog.Log,
	issuer *receipts.Issuer,
	adminURL string,
	configured bool,
) (*Store, error) {
	visitorKey := make([]byte, 32)
	_, _ = rand.Read(visitorKey) // it never fails
	first := wire.Settings{AdminURL: adminURL, AdminURLConfigured: configured, PassKey: rand.Text()}
	if _, err := d.InsertIgnore(
		ctx,
		`INSERT INTO edge_settings (id, visitor_key, body) VALUES (1, ?, ?)`,
		visitorKey,
		string(plainjson.Encode(first)),
	); err != nil {
		return nil, fmt.Errorf("make the edges' keys: %w", err)
	}
	s := &Store{db: d, changes: changeLog, receipts: issuer}
	_, err := s.edit(ctx, accounts.SystemActor("server"), func(s *wire.Settings) {
		if configured || !s.AdminURLConfigured {
			s.AdminURL, s.AdminURLConfigured = adminURL, configured
		}
	})
	return s, err
}

func (s *Store) edit(
	ctx context.Context,
	actor accounts.Actor,
	change func(*wire.Settings),
) (changelog.SyncPoint, error) {
	point, err := audit.Commit(
		ctx,
		s.changes,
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
		return changelog.SyncPoint{}, fmt.Errorf("store the settings of edges: %w", err)
	}
	return point, nil
}
