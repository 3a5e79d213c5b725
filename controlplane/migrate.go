package controlplane

import (
	"context"

	"github.com/edgelink/edgelink/controlplane/internal/backup"
	"github.com/edgelink/edgelink/controlplane/internal/db"
)

// Migrate brings the database's schema up to date, as [Run] does when it starts. It returns the schema's versions
// before and after, where an empty database has version zero. It uses only the database settings and the logger of cfg.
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
	from, err = database.Version(ctx)
	if err != nil {
		return 0, 0, err
	}
	if err := database.Migrate(ctx, db.NewestVersion()); err != nil {
		return 0, 0, err
	}
	return from, db.NewestVersion(), nil
}
