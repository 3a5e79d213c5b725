package jobs

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/db"
)

// The holder stops its jobs well before another control plane may take over: at most renewEvery+renewTimeout
// passes between two renewals, and the lease's expiry is rounded to whole seconds.
const (
	leaseSeconds = 6
	renewEvery   = time.Second
	renewTimeout = 1500 * time.Millisecond
)

// Held reports whether any control plane holds the lease, and so is running the jobs.
func Held(ctx context.Context, d *db.DB) (held bool, _ error) {
	query := `SELECT COUNT(*) > 0 FROM leases WHERE held_until >= ` + d.Now()
	if err := d.QueryRowContext(ctx, query).Scan(&held); err != nil {
		return false, fmt.Errorf("read the lease: %w", err)
	}
	return held, nil
}

// A lease is one process's claim to run the jobs. It expires by the database's clock.
type lease struct {
	db     *db.DB
	holder string
	// rowExists is true once the lease's row is known to be in the table.
	rowExists bool
}

// renew extends the lease, or acquires it if it has expired. It reports whether this process holds the lease.
func (l *lease) renew(ctx context.Context) (held bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, renewTimeout)
	defer cancel()
	if !l.rowExists {
		const create = `INSERT INTO leases (name, holder, held_until) VALUES ('jobs', '', 0)`
		if _, err := l.db.InsertIgnore(ctx, create); err != nil {
			return false, fmt.Errorf("create the lease: %w", err)
		}
		l.rowExists = true
	}
	res, err := l.db.ExecContext(ctx, `UPDATE leases SET holder = ?, held_until = `+l.db.Now()+` + ?
		WHERE name = 'jobs' AND (holder = ? OR held_until < `+l.db.Now()+`)`, l.holder, leaseSeconds, l.holder)
	if err != nil {
		return false, fmt.Errorf("renew the lease: %w", err)
	}
	n, err := res.RowsAffected()
	return n == 1, err
}

// release gives the lease up, so that the next holder need not wait for it to expire.
func (l *lease) release(ctx context.Context, log *slog.Logger) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), renewTimeout)
	defer cancel()
	const expire = `UPDATE leases SET held_until = 0 WHERE name = 'jobs' AND holder = ?`
	if _, err := l.db.ExecContext(ctx, expire, l.holder); err != nil {
		log.Debug("could not release the jobs' lease, it will expire", "error", err)
	}
}
