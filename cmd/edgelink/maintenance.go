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

// sqliteFile is in the data folder.
const sqliteFile = "edgelink.db"

// databaseFlags is those of a command that works on the database, and not through a server.
type databaseFlags struct {
	Data  string `default:"edgelink-data" placeholder:"DIR" predictor:"file" help:"The folder of a server on SQLite (${default})."`
	MySQL string `name:"mysql" placeholder:"DSN" help:"The database, if it is MySQL."`
	cli.BackendTLS
}

// maintain fails for a SQLite file that is not there, unless one is being restored.
func (f databaseFlags) maintain(ctx context.Context, log *slog.Logger, task controlplane.Maintenance) (err error) {
	cfg := controlplane.Config{Maintenance: task, MySQL: f.MySQL, SQLite: filepath.Join(f.Data, sqliteFile), Log: log}
	if _, err := os.Stat(cfg.SQLite); err != nil && f.MySQL == "" && task.RestoreFrom == nil {
		return fmt.Errorf("give --data or --mysql as the server has them: %w", err)
	}
	if cfg.BackendTLS, err = f.Load(); err != nil {
		return err
	}
	cfg.Ready = func(s controlplane.Started) { fmt.Println(s.NewAdminKey) }
	return controlplane.Run(ctx, cfg)
}

// lockData makes the folder of a server, and keeps any other out of it.
func lockData(dir string) (*flock.Flock, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("make the data folder: %w", err)
	}
	lock := flock.New(filepath.Join(dir, "lock"))
	if locked, err := lock.TryLock(); err != nil {
		return nil, fmt.Errorf("lock the data folder: %w", err)
	} else if !locked {
		return nil, fmt.Errorf("another server is running in %s", dir)
	}
	return lock, nil
}

type recoverCommand struct{ databaseFlags }

func (c *recoverCommand) Run(ctx context.Context, log *slog.Logger) error {
	return c.maintain(ctx, log, controlplane.Maintenance{RecoverAdminKey: true})
}

type backupCommand struct {
	File string `arg:"" predictor:"file" help:"Where to write it, or - for standard output."`
	databaseFlags
}

// Run replaces an earlier file only with a whole backup.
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
	defer func() { _ = file.Cleanup() }() // what is left is under another name
	if err := c.maintain(ctx, log, controlplane.Maintenance{BackupTo: file}); err != nil {
		return err
	}
	return file.CloseAtomicallyReplace()
}

// makePrivate keeps other users out of a file that the shell has made for a redirection. Under "sudo -u" the file
// is another user's, who alone can change its mode.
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
	Replace bool   `env:"-" help:"Drop all that the database holds."`
	InPlace bool   `env:"-" help:"In place of a file: other tools have loaded a dump or a snapshot."`
	databaseFlags
}

func (c *restoreCommand) Run(ctx context.Context, log *slog.Logger) error {
	task := controlplane.Maintenance{Replace: c.Replace, RestoreInPlace: c.InPlace}
	task.UnverifiedLinksTo = &headedWriter{to: os.Stdout, heading: unverifiedHeading}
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

const unverifiedHeading = `These links have a click limit, and may have been used since the backup. The clicks that NATS or an edge
still holds will be spent again, but any others are lost. Disable the links that must not open once too often:
`

// A headedWriter writes a heading before the first bytes, and nothing if there are none.
type headedWriter struct {
	to      io.Writer
	heading string
}

func (w *headedWriter) Write(p []byte) (int, error) {
	if _, err := io.WriteString(w.to, w.heading); err != nil {
		return 0, err
	}
	w.heading = ""
	return w.to.Write(p)
}

// openBackup makes a file of standard input, as a backup is read twice.
func openBackup(name string) (*os.File, error) {
	if name != "-" {
		return os.Open(name)
	}
	file, err := os.CreateTemp("", "edgelink-backup-")
	if err == nil {
		err = os.Remove(file.Name())
	}
	if err == nil {
		_, err = io.Copy(file, os.Stdin)
	}
	return file, err
}
