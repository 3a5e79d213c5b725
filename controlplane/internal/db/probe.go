package db

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/edgelink/edgelink/internal/datadir"
)

// ProbeWrite runs a trial write. It returns the reason why the database does not accept writes, or nil if it does.
func (d *DB) ProbeWrite(ctx context.Context, write func(context.Context) error) error {
	if d.mysql {
		return d.probeMySQL(ctx, write)
	}
	return d.probeSQLite(ctx, write)
}

func (d *DB) probeMySQL(ctx context.Context, write func(context.Context) error) error {
	err := write(ctx)
	if err == nil {
		return nil
	}
	// The driver reports a read-only server as a bad connection. The setting may come as a number or a word.
	var readOnly string
	queryErr := d.QueryRowContext(ctx, `SELECT @@read_only`).Scan(&readOnly)
	if queryErr == nil && readOnly != "0" && readOnly != "OFF" {
		return errors.New("the server is read-only")
	}
	return err
}

func (d *DB) probeSQLite(ctx context.Context, write func(context.Context) error) error {
	// On a full disk, a small write can still fit into the write-ahead log, whose file is reused.
	var path string
	err := d.QueryRowContext(ctx, `SELECT file FROM pragma_database_list WHERE name = 'main'`).Scan(&path)
	if err != nil {
		return fmt.Errorf("find the database's file: %w", err)
	}
	if err := datadir.Probe(filepath.Dir(path)); err != nil {
		return err
	}
	// SQLite has one writer at a time. Waiting for its lock shows that others are writing, which is no failure.
	// That wait does not end with ctx, so it is left to end by itself, within the busy timeout.
	done := make(chan error, 1)
	go func() { done <- write(ctx) }()
	select {
	case err := <-done:
		if ctx.Err() == nil {
			return err
		}
	case <-ctx.Done():
	}
	return nil
}
