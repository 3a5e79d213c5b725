package db

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/edgelink/edgelink/internal/backend"
	"github.com/edgelink/edgelink/internal/problem"
	"github.com/edgelink/edgelink/internal/retrylog"
)

// MaxLag is how far behind a replica may be and still be read.
const MaxLag = 5 * time.Second

// A Replica is a read-only copy of the database, which may lag or be unreachable.
type Replica struct {
	*DB
	primary *DB
	state   atomic.Pointer[ReplicaState]
}

// ReplicaState is the result of the latest check of a replica.
type ReplicaState struct {
	// Lag is in whole seconds, and only known if Err is nil.
	Lag time.Duration
	Err error
	// usable is canceled when the replica stops being fit to read. It is nil while the replica is unfit.
	usable context.Context
}

// InUse reports whether statistics are read from the replica.
func (s ReplicaState) InUse() bool { return s.usable != nil }

// OpenReplica adds a read replica, which is used while its lag is at most [MaxLag]. It does not connect yet.
func (d *DB) OpenReplica(source backend.DatabaseConfig, conns int, log *slog.Logger) error {
	replica, err := open(source, conns, log)
	if err != nil {
		return fmt.Errorf("the replica: %w", err)
	}
	d.Replica = &Replica{DB: replica, primary: d}
	d.Replica.state.Store(&ReplicaState{Err: errors.New("it has not been asked yet")})
	return nil
}

// State returns the result of the latest check.
func (r *Replica) State() ReplicaState { return *r.state.Load() }

// Watch measures the lag each second until ctx ends, and takes the replica in and out of use.
func (r *Replica) Watch(ctx context.Context, log *slog.Logger) {
	failures := retrylog.New(log, "read statistics from the replica")
	end := func() {}
	defer func() { end() }()
	for tick := time.Tick(time.Second); ctx.Err() == nil; {
		next := ReplicaState{usable: r.State().usable}
		next.Lag, next.Err = r.measureLag(ctx)
		unfit := next.Err
		if next.Lag > MaxLag {
			unfit = fmt.Errorf("it is %s behind", next.Lag)
		}
		failures.Record(ctx, unfit)
		if unfit != nil {
			next.usable = nil
			end()
		} else if next.usable == nil {
			usable, cancel := context.WithCancel(ctx)
			next.usable = usable
			end = cancel
		}
		r.state.Store(&next)
		select {
		case <-ctx.Done():
		case <-tick:
		}
	}
}

// measureLag returns the lag. It compares the expiry of the jobs' lease, which is renewed each second, on the
// primary and on the replica. That needs no privilege, and works for any kind of replication.
func (r *Replica) measureLag(ctx context.Context) (time.Duration, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	primaryEpoch, primaryExpiry, err := r.primary.readLeaseExpiry(ctx)
	if err != nil {
		return 0, err
	}
	epoch, expiry, err := r.readLeaseExpiry(ctx)
	if err != nil {
		return 0, err
	}
	if epoch != primaryEpoch {
		return 0, errors.New("it is a copy of another database")
	}
	return time.Duration(max(0, primaryExpiry-expiry)) * time.Second, nil
}

// readLeaseExpiry returns the change log's epoch, and the expiry of the jobs' lease in Unix seconds.
func (d *DB) readLeaseExpiry(ctx context.Context) (epoch string, expiry int64, err error) {
	const query = `SELECT epoch, COALESCE((SELECT MAX(held_until) FROM leases), 0) FROM change_head`
	err = d.QueryRowContext(ctx, query).Scan(&epoch, &expiry)
	return epoch, expiry, err
}

// Recent is [DB.Snapshot] for reads that may be a few seconds stale. It uses the replica if that is fit.
// If the replica fails, or falls behind meanwhile, fn is run again on the primary.
func (d *DB) Recent(ctx context.Context, fn func(context.Context, *sql.Tx) error) error {
	if d.Replica != nil {
		if usable := d.Replica.State().usable; usable != nil {
			replicaCtx, cancel := context.WithCancel(ctx)
			defer cancel()
			defer context.AfterFunc(usable, cancel)()
			err := d.Replica.Snapshot(replicaCtx, func(tx *sql.Tx) error { return fn(replicaCtx, tx) })
			if err == nil || problem.Code(err) != "" {
				return err
			}
		}
	}
	return d.Snapshot(ctx, func(tx *sql.Tx) error { return fn(ctx, tx) })
}
