package backup

import (
	"bufio"
	"cmp"
	"context"
	"database/sql"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/klauspost/compress/gzip"

	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/changelog"
	"github.com/edgelink/edgelink/controlplane/internal/jobs"
	"github.com/edgelink/edgelink/controlplane/internal/links/clicklimit"
	"github.com/edgelink/edgelink/controlplane/internal/links/codes"
	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

// Codes and ids that were given out after a backup must never get a new owner. So both skip
// more than could have been made since, which also keeps two restores of one backup apart.
const skipAtLeast, skipPerSecond = 10_000_000, 20_000

// versionWithNewestLink is the first version of the schema in which the head names the newest link.
const versionWithNewestLink = 99

// unfinished is set from a restore's first row to its last.
const unfinished jobs.Checkpoint[bool] = "restore"

// CheckWhole refuses a database whose restore was cut short. It works on a schema of any version, so that it can
// come before a migration.
func CheckWhole(ctx context.Context, d *db.DB) error {
	version, err := d.Version(ctx)
	if err != nil {
		return err
	}
	if !slices.Contains(db.Tables(min(version, db.NewestVersion())), "bookmarks") {
		return nil
	}
	partly, err := unfinished.Read(ctx, d)
	if partly {
		return errors.New(
			"a restore of this database is under way or was cut short; let it finish, or run it again with --replace",
		)
	}
	return err
}

// Restore loads a backup into a database that is empty or, with replace, into any. It reads
// the whole file before it changes anything.
func Restore(ctx context.Context, d *db.DB, file io.ReadSeeker, replace bool) error {
	h, err := read(file, func(chunk) error { return ctx.Err() })
	if err != nil {
		return err
	}
	if err := makeRoom(ctx, d, replace); err != nil {
		return err
	}
	if err := d.Migrate(ctx, h.Version); err != nil {
		return err
	}
	if err := unfinished.Set(ctx, d, true); err != nil {
		return err
	}
	if _, err := read(file, func(c chunk) error { return load(ctx, d, c) }); err != nil {
		return err
	}
	if err := d.Migrate(ctx, db.NewestVersion()); err != nil {
		return err
	}
	return renew(ctx, d, h.Seq, h.Made)
}

func makeRoom(ctx context.Context, d *db.DB, replace bool) error {
	switch version, err := d.Version(ctx); {
	case err != nil || version == 0:
		return err
	case !replace:
		return errors.New("the database is not empty; --replace drops all that it holds")
	}
	// A database that is too damaged to say is not in use.
	if held, _ := jobs.Held(ctx, d); held {
		return errRunning
	}
	return d.Empty(ctx)
}

var errRunning = errors.New("a control plane is running on this database; stop them all, and leave the edges running")

var columnName = regexp.MustCompile(`^\w+$`)

func read(file io.ReadSeeker, each func(chunk) error) (h header, _ error) {
	if _, err := file.Seek(0, io.SeekStart); err != nil {
		return h, fmt.Errorf("a backup is read twice, and so must be a file: %w", err)
	}
	damaged := func(cause error) (header, error) {
		return h, fmt.Errorf("the backup is damaged or cut short: %w", cause)
	}
	buffered := bufio.NewReader(file)
	if start, _ := buffered.ReadSlice('\n'); string(start) != magic {
		return h, errors.New(
			`the file is not from "edgelink backup"; load any other dump with its own tool, and then run "edgelink restore --in-place"`,
		)
	}
	packed, err := gzip.NewReader(buffered)
	if err != nil {
		return damaged(err)
	}
	in := gob.NewDecoder(packed)
	if err := in.Decode(&h); err != nil || h.Version < 1 {
		return damaged(cmp.Or(err, errors.New("it has no version")))
	}
	if h.Version > db.NewestVersion() {
		return h, errors.New("the backup is of a later release; restore it with that")
	}
	for tables := db.Tables(h.Version); ; {
		var c chunk
		switch err := in.Decode(&c); {
		case err != nil:
			return damaged(err)
		case c.Table == "":
			if _, err := io.Copy(io.Discard, packed); err != nil { // which tests the checksum
				return damaged(err)
			}
			return h, nil
		case !slices.Contains(tables, c.Table) || slices.ContainsFunc(c.Columns, func(name string) bool { return !columnName.MatchString(name) }):
			return damaged(errors.New("it has an unknown table"))
		}
		if err := each(c); err != nil {
			return h, err
		}
	}
}

func load(ctx context.Context, d *db.DB, c chunk) error {
	if c.Table == "bookmarks" {
		c.Rows = slices.DeleteFunc(c.Rows, func(row []any) bool { return row[0] == string(unfinished) })
	}
	return d.LongTx(ctx, func(ctx context.Context, tx *sql.Tx) error {
		return db.Insert(ctx, tx, c.Table+" ("+strings.Join(c.Columns, ", ")+")", c.Rows)
	})
}

// Renew is the last step of a restore, for a database that other tools have wound back.
func Renew(ctx context.Context, d *db.DB) error {
	version, err := d.Version(ctx)
	if err != nil || version == 0 {
		return cmp.Or(err, errors.New("the database is empty; load the dump into it first"))
	}
	if held, err := jobs.Held(ctx, d); err != nil || held {
		return cmp.Or(err, errRunning)
	}
	if err := CheckWhole(ctx, d); err != nil {
		return err
	}
	// All that may refuse the database comes before the migration, and so reads only what every schema has.
	seq, err := readHeadSeq(ctx, d)
	if err != nil {
		return err
	}
	if version >= versionWithNewestLink {
		err = origin.CheckComplete(ctx, d)
	}
	if errors.Is(err, origin.ErrIncomplete) {
		return errors.New("the database lacks its newest links, so the dump was cut short; load it again")
	}
	if err != nil {
		return err
	}
	// It is no older than the last that it has heard of an edge, or of a change.
	var known time.Time
	err = d.QueryRowContext(ctx, `SELECT MAX(t) FROM (SELECT MAX(seen_at) AS t FROM edges UNION SELECT MAX(made_at) FROM audit
		UNION SELECT MAX(committed_at) FROM changes) times`).
		Scan(sqlscan.Time(&known))
	if err != nil {
		return fmt.Errorf("find how old the database is: %w", err)
	}
	if err := d.Migrate(ctx, db.NewestVersion()); err != nil {
		return err
	}
	return renew(ctx, d, seq, cmp.Or(known, time.Now()))
}

func renew(ctx context.Context, d *db.DB, seq int64, made time.Time) error {
	mayBeLost := int64(max(0, time.Since(made).Seconds()) * skipPerSecond)
	err := d.LongTx(ctx, func(ctx context.Context, tx *sql.Tx) error { return Recover(ctx, d, tx, seq, mayBeLost) })
	if err != nil {
		return fmt.Errorf("begin a new epoch: %w", err)
	}
	return unfinished.Set(ctx, d, false)
}

// Recover is a [changelog.Recovery]. It makes a database that has lost commits safe to go on from.
func Recover(ctx context.Context, d *db.DB, tx *sql.Tx, seq, lost int64) error {
	skip := skipAtLeast + lost
	if err := codes.Skip(ctx, tx, skip); err != nil {
		return err
	}
	if err := clicklimit.BeginReplay(ctx, d, tx); err != nil {
		return err
	}
	return changelog.BeginEpoch(ctx, d, tx, seq, skip)
}
