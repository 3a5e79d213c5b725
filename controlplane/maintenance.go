package controlplane

import (
	"context"
	"fmt"
	"io"

	"github.com/nats-io/nats.go"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/backup"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/changelog"
)

// Maintenance is a task that [Run] does instead of serving, and that needs only the database. At most one task is set.
type Maintenance struct {
	// RecoverAdminKey replaces the admin's key with a new one, and passes it to Ready. It
	// works beside a running server.
	RecoverAdminKey bool
	// BackupTo receives a backup. It works beside a running server.
	BackupTo io.Writer
	// RestoreFrom is a backup to load while no control plane runs. Unless Replace is set, the database must be empty.
	RestoreFrom io.ReadSeeker
	Replace     bool
	// RestoreInPlace makes a database safe to use after other tools have restored it to an earlier state.
	RestoreInPlace bool
	// UnverifiedLinksTo, if set, gets a line for each link that has clicks left of its limit after a restore.
	// Such a link may have had clicks that neither the database nor NATS still holds.
	UnverifiedLinksTo io.Writer
}

func maintain(ctx context.Context, cfg Config) error {
	database, err := db.Connect(ctx, cfg.databaseConfig(), cfg.MySQLConnections, cfg.Log)
	if err != nil {
		return err
	}
	defer database.Close()
	m := cfg.Maintenance
	switch {
	case m.BackupTo != nil:
		return backup.Write(ctx, database, m.BackupTo)
	case m.RestoreFrom != nil || m.RestoreInPlace:
		return restore(ctx, database, m)
	}
	return recoverAdminKey(ctx, database, cfg)
}

func restore(ctx context.Context, database *db.DB, m Maintenance) (err error) {
	if m.RestoreFrom != nil {
		err = backup.Restore(ctx, database, m.RestoreFrom, m.Replace)
	} else {
		err = backup.Renew(ctx, database)
	}
	if err != nil || m.UnverifiedLinksTo == nil {
		return err
	}
	if err := backup.ListUnverifiedLinks(ctx, database, m.UnverifiedLinksTo); err != nil {
		return fmt.Errorf("the database is restored, but its limited links could not be listed: %w", err)
	}
	return nil
}

// migrateAndOpenLog brings the schema up to date and opens the change log. It refuses a database whose restore is
// unfinished.
func migrateAndOpenLog(ctx context.Context, database *db.DB, nc *nats.Conn, cfg Config) (*changelog.Log, error) {
	if err := backup.CheckWhole(ctx, database); err != nil {
		return nil, err
	}
	if err := database.Migrate(ctx, db.NewestVersion()); err != nil {
		return nil, err
	}
	return changelog.Open(ctx, database, nc, backup.Recover, cfg.Log)
}

func recoverAdminKey(ctx context.Context, database *db.DB, cfg Config) error {
	if err := refuseOlderSchema(ctx, database); err != nil {
		return err
	}
	changeLog, err := migrateAndOpenLog(ctx, database, nil, cfg)
	if err != nil {
		return err
	}
	// Replacing the admin key needs no password verifier and no abuse check.
	store, err := accounts.Open(ctx, database, changeLog, nil, nil)
	if err != nil {
		return err
	}
	key := accounts.NewSecret()
	if _, err := store.SetAdminKey(ctx, key, true); err != nil {
		return err
	}
	cfg.Ready(Started{NewAdminKey: key})
	return nil
}
