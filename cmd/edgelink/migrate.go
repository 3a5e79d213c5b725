package main

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/edgelink/edgelink/controlplane"
)

type migrateCommand struct{ databaseFlags }

// Run logs each migration as it begins, and prints the outcome.
func (c *migrateCommand) Run(ctx context.Context, log *slog.Logger) error {
	certificates, err := c.LoadTLS()
	if err != nil {
		return err
	}
	cfg := controlplane.Config{
		MySQL: c.MySQL, SQLite: filepath.Join(c.Data, sqliteFile), BackendTLS: certificates, Log: log,
	}
	if c.MySQL == "" {
		if _, err := os.Stat(cfg.SQLite); err != nil {
			return fmt.Errorf("give --data or --mysql as the server has them: %w", err)
		}
		lock, err := lockData(c.Data)
		if err != nil {
			return err
		}
		defer lock.Close()
	}
	from, to, err := controlplane.Migrate(ctx, cfg)
	switch {
	case err != nil:
		return err
	case from == to:
		fmt.Printf("The schema is up to date, at version %d.\n", to)
	case from == 0:
		fmt.Printf("Created the schema, at version %d.\n", to)
	default:
		fmt.Printf("Migrated the schema from version %d to %d.\n", from, to)
	}
	return nil
}
