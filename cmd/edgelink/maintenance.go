package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"

	"github.com/edgelink/edgelink/cmd/internal/cli"
	"github.com/edgelink/edgelink/controlplane"
)

// sqliteFile is the name of the SQLite database in the data folder.
const sqliteFile = "edgelink.db"

// databaseFlags holds the flags of the commands that open the database directly instead of calling the API.
type databaseFlags struct {
	Data  string `default:"edgelink-data" placeholder:"DIR" predictor:"file" help:"The data folder of a server that uses SQLite (${default})."`
	MySQL string `name:"mysql" placeholder:"DSN" help:"The MySQL database, if the server uses MySQL."`
	cli.BackendTLS
}

// maintain runs a maintenance task. A SQLite file must already exist, unless the task restores a backup.
func (f databaseFlags) maintain(ctx context.Context, log *slog.Logger, task controlplane.Maintenance) (err error) {
	cfg := controlplane.Config{Maintenance: task, MySQL: f.MySQL, SQLite: filepath.Join(f.Data, sqliteFile), Log: log}
	if _, err := os.Stat(cfg.SQLite); err != nil && f.MySQL == "" && task.RestoreFrom == nil {
		return fmt.Errorf("give --data or --mysql as the server has them: %w", err)
	}
	cfg.BackendTLS, err = f.LoadTLS()
	if err != nil {
		return err
	}
	cfg.Ready = func(s controlplane.Started) { fmt.Println(s.NewAdminKey) }
	return controlplane.Run(ctx, cfg)
}

// lockData creates a server's data folder, and locks it against other processes.
func lockData(dir string) (*flock.Flock, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("make the data folder: %w", err)
	}
	lock := flock.New(filepath.Join(dir, "lock"))
	locked, err := lock.TryLock()
	if err != nil {
		return nil, fmt.Errorf("lock the data folder: %w", err)
	}
	if !locked {
		return nil, fmt.Errorf("another server is running in %s", dir)
	}
	return lock, nil
}

type recoverCommand struct{ databaseFlags }

func (c *recoverCommand) Run(ctx context.Context, log *slog.Logger) error {
	return c.maintain(ctx, log, controlplane.Maintenance{RecoverAdminKey: true})
}

type backupCommand struct {
	File string `arg:"" predictor:"file" help:"The file to write, or - for standard output."`
	databaseFlags
}

// Run writes a backup. An existing file is replaced atomically, and only when the backup is complete.
func (c *backupCommand) Run(ctx context.Context, log *slog.Logger) error {
	if c.File == "-" {
		if err := makePrivate(os.Stdout); err != nil {
			return err
		}
		return c.maintain(ctx, log, controlplane.Maintenance{BackupTo: os.Stdout})
	}
	if info, err := os.Stat(c.File); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a file", c.File)
	}
	file, err := renameio.NewPendingFile(
		c.File,
		renameio.WithStaticPermissions(0o600),
		renameio.WithTempDir(filepath.Dir(c.File)),
	)
	if err != nil {
		return fmt.Errorf("write the backup: %w", err)
	}
	defer func() { _ = file.Cleanup() }() // A failed cleanup leaves only a temporary file.
	if err := c.maintain(ctx, log, controlplane.Maintenance{BackupTo: file}); err != nil {
		return err
	}
	return file.CloseAtomicallyReplace()
}

// makePrivate makes a file that the shell created for a redirection readable only by its owner. A permission error is
// ignored: under "sudo -u" the file belongs to another user, who alone can change its mode.
func makePrivate(file *os.File) error {
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return err
	}
	if err := file.Chmod(0o600); err != nil && !errors.Is(err, fs.ErrPermission) {
		return fmt.Errorf("make the backup private: %w", err)
	}
	return nil
}

type restoreCommand struct {
	File    string `arg:"" optional:"" predictor:"file" help:"A file from \"edgelink backup\", or - for standard input."`
	Replace bool   `env:"-" help:"Delete everything in the database before restoring."`
	InPlace bool   `env:"-" help:"Finish a restore after another tool has loaded a dump or a snapshot. Give no file."`
	databaseFlags
}

func (c *restoreCommand) Run(ctx context.Context, log *slog.Logger) error {
	task := controlplane.Maintenance{Replace: c.Replace, RestoreInPlace: c.InPlace}
	task.UnverifiedLinksTo = &headingWriter{to: os.Stdout, heading: unverifiedHeading}
	if c.InPlace == (c.File != "") {
		return errors.New("name a backup, or give --in-place")
	}
	if c.File != "" {
		file, err := openBackup(c.File)
		if err != nil {
			return err
		}
		defer file.Close()
		task.RestoreFrom = file
	}
	if c.MySQL == "" {
		lock, err := lockData(c.Data)
		if err != nil {
			return err
		}
		defer lock.Close()
	}
	if err := c.maintain(ctx, log, task); err != nil {
		return err
	}
	fmt.Println(`Restored. Start the control planes, and then see to what came after the backup:
  - repeat any takedown or revocation;
  - compare "edgelink edges" with the edges that run;
  - set any change to a CDN again, purge one that the backup does not know, and send the CDNs' logs again.`)
	return nil
}

// unverifiedHeading introduces the list of click-limited links that a restore prints.
const unverifiedHeading = "These links have a click limit, and may have been used since the backup. " +
	"The clicks that NATS or an edge\n" +
	"still holds will be spent again, but any others are lost. Disable the links that must not open once too often:\n"

// A headingWriter writes a heading before the first write. If nothing is written, the heading is left out.
type headingWriter struct {
	to      io.Writer
	heading string
}

func (w *headingWriter) Write(p []byte) (int, error) {
	if _, err := io.WriteString(w.to, w.heading); err != nil {
		return 0, err
	}
	w.heading = ""
	return w.to.Write(p)
}

// openBackup opens a backup. Standard input is copied to a temporary file, because a restore reads the backup twice.
func openBackup(name string) (*os.File, error) {
	if name != "-" {
		return os.Open(name)
	}
	file, err := os.CreateTemp("", "edgelink-backup-")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(file.Name()); err != nil {
		return file, err
	}
	_, err = io.Copy(file, os.Stdin)
	return file, err
}
