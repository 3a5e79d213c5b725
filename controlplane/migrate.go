package controlplane

import (
	"context"

	"github.com/edgelink/edgelink/controlplane/internal/backup"
	"github.com/edgelink/edgelink/controlplane/internal/db"
)

// Migrate brings the database's schema up to date, as [Run] does when it starts. It returns the
// versions before and after; that of an empty database is zero. Only the settings of the database
// and the log are used.
func Migrate(ctx context.Context, cfg Config) (from, to int, err error) {
	cfg.setDefaults()
	database, err := db.Connect(ctx, cfg.databaseConfig(), cfg.MySQLConnections, cfg.Log)
	if err != nil {
		return 0, 0, err
	}
	defer database.Close()
	if err := backup.CheckWhole(ctx, database); err != nil {
		return 0, 0, err
	}
	if from, err = database.Version(ctx); err != nil {
		return 0, 0, err
	}
	if err := database.Migrate(ctx, db.NewestVersion()); err != nil {
		return 0, 0, err
	}
	return from, db.NewestVersion(), nil
}
