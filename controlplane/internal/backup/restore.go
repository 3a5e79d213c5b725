package backup

import (
	"bufio"
	"context"
	"database/sql"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/klauspost/compress/gzip"

	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/jobs"
)

// restoreInProgress is true from before a restore loads its first row until the restore has finished.
const restoreInProgress jobs.Checkpoint[bool] = "restore"

// CheckWhole refuses a database whose restore has not finished. It works on every version of the schema, so it can
// run before a migration.
func CheckWhole(ctx context.Context, d *db.DB) error {
	version, err := d.Version(ctx)
	if err != nil {
		return err
	}
	if !slices.Contains(db.Tables(min(version, db.NewestVersion())), "bookmarks") {
		return nil
	}
	inProgress, err := restoreInProgress.Read(ctx, d)
	if inProgress {
		return errors.New(
			"a restore of this database is under way or was cut short; let it finish, or run it again with --replace",
		)
	}
	return err
}

// Restore loads a backup into an empty database. With replace, it first drops whatever the database holds. It checks
// the whole file before it changes anything.
func Restore(ctx context.Context, d *db.DB, file io.ReadSeeker, replace bool) error {
	h, err := readBackup(file, func(chunk) error { return ctx.Err() })
	if err != nil {
		return err
	}
	if err := ensureEmpty(ctx, d, replace); err != nil {
		return err
	}
	if err := d.Migrate(ctx, h.Version); err != nil {
		return err
	}
	if err := restoreInProgress.Set(ctx, d, true); err != nil {
		return err
	}
	if _, err := readBackup(file, func(c chunk) error { return insertChunk(ctx, d, c) }); err != nil {
		return err
	}
	if err := d.Migrate(ctx, db.NewestVersion()); err != nil {
		return err
	}
	return finishRestore(ctx, d, h.Seq, h.Made)
}

// ensureEmpty refuses a database that is not empty, or empties it if replace is true and no control plane uses it.
func ensureEmpty(ctx context.Context, d *db.DB, replace bool) error {
	version, err := d.Version(ctx)
	if err != nil || version == 0 {
		return err
	}
	if !replace {
		return errors.New("the database is not empty; --replace drops all that it holds")
	}
	// The error is ignored, because a database whose lease cannot be read is too damaged to be in use.
	if held, _ := jobs.Held(ctx, d); held {
		return errRunning
	}
	return d.Empty(ctx)
}

var errRunning = errors.New("a control plane is running on this database; stop them all, and leave the edges running")

var columnName = regexp.MustCompile(`^\w+$`)

// readBackup reads a backup from its start, and calls visit for each chunk.
func readBackup(file io.ReadSeeker, visit func(chunk) error) (header, error) {
	if _, err := file.Seek(0, io.SeekStart); err != nil {
		return header{}, fmt.Errorf("a backup is read twice, and so must be a file: %w", err)
	}
	buffered := bufio.NewReader(file)
	firstLine, _ := buffered.ReadSlice('\n')
	if string(firstLine) != magic {
		return header{}, errors.New(`the file is not from "edgelink backup"; ` +
			`load any other dump with its own tool, and then run "edgelink restore --in-place"`)
	}
	decompressed, err := gzip.NewReader(buffered)
	if err != nil {
		return header{}, damaged(err)
	}
	in := gob.NewDecoder(decompressed)
	var h header
	if err := in.Decode(&h); err != nil {
		return header{}, damaged(err)
	}
	if h.Version < 1 {
		return header{}, damaged(errors.New("it has no version"))
	}
	if h.Version > db.NewestVersion() {
		return header{}, errors.New("the backup is of a later release; restore it with that")
	}
	if err := readChunks(in, db.Tables(h.Version), visit); err != nil {
		return header{}, err
	}
	// Reading to the end of the stream verifies its checksum.
	if _, err := io.Copy(io.Discard, decompressed); err != nil {
		return header{}, damaged(err)
	}
	return h, nil
}

// readChunks calls visit for each chunk before the empty one. It checks the names of the table and the columns first,
// because they become part of an SQL statement.
func readChunks(in *gob.Decoder, tables []string, visit func(chunk) error) error {
	isInvalidColumn := func(name string) bool { return !columnName.MatchString(name) }
	for {
		var c chunk
		if err := in.Decode(&c); err != nil {
			return damaged(err)
		}
		if c.Table == "" {
			return nil
		}
		if !slices.Contains(tables, c.Table) || slices.ContainsFunc(c.Columns, isInvalidColumn) {
			return damaged(errors.New("it has an unknown table"))
		}
		if err := visit(c); err != nil {
			return err
		}
	}
}

func damaged(cause error) error {
	return fmt.Errorf("the backup is damaged or cut short: %w", cause)
}

// insertChunk inserts a chunk's rows. It skips the backup's own restoreInProgress, which this restore has already set.
func insertChunk(ctx context.Context, d *db.DB, c chunk) error {
	if c.Table == "bookmarks" {
		c.Rows = slices.DeleteFunc(c.Rows, func(row []any) bool { return row[0] == string(restoreInProgress) })
	}
	return d.LongTx(ctx, func(ctx context.Context, tx *sql.Tx) error {
		return db.Insert(ctx, tx, c.Table+" ("+strings.Join(c.Columns, ", ")+")", c.Rows)
	})
}
