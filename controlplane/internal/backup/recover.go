package backup

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/changelog"
	"github.com/edgelink/edgelink/controlplane/internal/jobs"
	"github.com/edgelink/edgelink/controlplane/internal/links/clicklimit"
	"github.com/edgelink/edgelink/controlplane/internal/links/codes"
	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

// A code or an id that was issued after a backup must never get a new owner. So a restore advances both counters by
// more than could have been issued since the backup. That also keeps two restores of one backup apart.
const (
	skipAtLeast   = 10_000_000
	skipPerSecond = 20_000
)

// versionWithNewestLink is the first version of the schema in which the change log's head names the newest link.
const versionWithNewestLink = 99

// Renew performs the last step of a restore, for a database that another tool has restored. It migrates the schema and
// starts a new epoch.
func Renew(ctx context.Context, d *db.DB) error {
	version, err := d.Version(ctx)
	if err != nil {
		return err
	}
	if version == 0 {
		return errors.New("the database is empty; load the dump into it first")
	}
	held, err := jobs.Held(ctx, d)
	if err != nil {
		return err
	}
	if held {
		return errRunning
	}
	if err := CheckWhole(ctx, d); err != nil {
		return err
	}
	// Every check that can refuse the database runs before the migration, so it reads only what that schema has.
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
	// The dump was made no earlier than its last heartbeat of an edge, audit entry or change.
	const query = `SELECT MAX(t) FROM (SELECT MAX(seen_at) AS t FROM edges UNION SELECT MAX(made_at) FROM audit
		UNION SELECT MAX(committed_at) FROM changes) times`
	var lastActivity time.Time
	err = d.QueryRowContext(ctx, query).Scan(sqlscan.Time(&lastActivity))
	if err != nil {
		return fmt.Errorf("find how old the database is: %w", err)
	}
	if err := d.Migrate(ctx, db.NewestVersion()); err != nil {
		return err
	}
	return finishRestore(ctx, d, seq, cmp.Or(lastActivity, time.Now()))
}

// finishRestore starts a new epoch in a database that holds the commits up to seq, which were made until a given time.
func finishRestore(ctx context.Context, d *db.DB, seq int64, made time.Time) error {
	mayBeLost := int64(max(0, time.Since(made).Seconds()) * skipPerSecond)
	err := d.LongTx(ctx, func(ctx context.Context, tx *sql.Tx) error { return Recover(ctx, d, tx, seq, mayBeLost) })
	if err != nil {
		return fmt.Errorf("begin a new epoch: %w", err)
	}
	return restoreInProgress.Set(ctx, d, false)
}

// Recover is a [changelog.Recovery]. It makes a database that has lost commits safe to use again: it skips the codes
// and ids that the lost commits may have used, starts recounting click limits, and starts a new epoch.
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
