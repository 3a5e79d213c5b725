package main

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/edgelink/edgelink/controlplane"
)

// sqliteFile is in the data folder.
const sqliteFile = "edgelink.db"

type recoverCommand struct {
	Data  string `default:"edgelink-data" placeholder:"DIR" predictor:"file" help:"The folder of a server on SQLite (${default})."`
	MySQL string `name:"mysql" placeholder:"DSN" help:"The database, if it is MySQL."`
}

func (c *recoverCommand) Run(ctx context.Context, log *slog.Logger) error {
	cfg := controlplane.Config{RecoverAdminKey: true, MySQL: c.MySQL, SQLite: filepath.Join(c.Data, sqliteFile), Log: log}
	if _, err := os.Stat(cfg.SQLite); err != nil && c.MySQL == "" {
		return fmt.Errorf("give --data or --mysql as the server has them: %w", err)
	}
	cfg.Ready = func(s controlplane.Started) { fmt.Println(s.NewAdminKey) }
	return controlplane.Run(ctx, cfg)
}
