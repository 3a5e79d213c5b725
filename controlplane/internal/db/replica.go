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

// A Replica is a copy of the database that may be behind, or away.
type Replica struct {
	*DB
	primary *DB
	state   atomic.Pointer[ReplicaState]
}

// ReplicaState is what was last seen of a replica.
type ReplicaState struct {
	// Lag is in whole seconds, and only known if Err is nil.
	Lag time.Duration
	Err error
	// term ends when the replica is no longer fit to read, and is nil while it is not.
	term context.Context
}

// InUse reports whether statistics are read from it.
func (s ReplicaState) InUse() bool { return s.term != nil }

// OpenReplica makes [DB.Recent] go to a replica while [Replica.Watch] finds it fit. It does not connect yet.
func (d *DB) OpenReplica(source backend.DatabaseConfig, conns int, log *slog.Logger) error {
	replica, err := open(source, conns, log)
	if err != nil {
		return fmt.Errorf("the replica: %w", err)
	}
	d.Replica = &Replica{DB: replica, primary: d}
	d.Replica.state.Store(&ReplicaState{Err: errors.New("it has not been asked yet")})
	return nil
}

// State returns what was last seen.
func (r *Replica) State() ReplicaState { return *r.state.Load() }

// Watch measures the lag each second until ctx ends.
func (r *Replica) Watch(ctx context.Context, log *slog.Logger) {
	report := retrylog.New(log, "read statistics from the replica")
	end := func() {}
	defer func() { end() }()
	for tick := time.Tick(time.Second); ctx.Err() == nil; {
		next := ReplicaState{term: r.State().term}
		next.Lag, next.Err = r.measure(ctx)
		unfit := next.Err
		if next.Lag > MaxLag {
			unfit = fmt.Errorf("it is %s behind", next.Lag)
		}
		report.Record(ctx, unfit)
		if unfit != nil {
			next.term = nil
			end()
		} else if next.term == nil {
			term, cancel := context.WithCancel(ctx)
			next.term = term
			end = cancel
		}
		r.state.Store(&next)
		select {
		case <-ctx.Done():
		case <-tick:
		}
	}
}

// measure compares the two copies of the jobs' lease, which is renewed each second. That
// takes no privilege, and works for any kind of replication.
func (r *Replica) measure(ctx context.Context) (time.Duration, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	var epochs [2]string
	var beats [2]int64
	for i, d := range []*DB{r.primary, r.DB} {
		err := d.QueryRowContext(ctx, `SELECT epoch, COALESCE((SELECT MAX(held_until) FROM leases), 0) FROM change_head`).
			Scan(&epochs[i], &beats[i])
		if err != nil {
			return 0, err
		}
	}
	if epochs[0] != epochs[1] {
		return 0, errors.New("it is a copy of another database")
	}
	return time.Duration(max(0, beats[0]-beats[1])) * time.Second, nil
}

// Recent is [DB.Snapshot] for what may be some seconds old. If the replica fails, or falls
// behind meanwhile, fn is run again on the primary.
func (d *DB) Recent(ctx context.Context, fn func(context.Context, *sql.Tx) error) error {
	if d.Replica != nil {
		if term := d.Replica.State().term; term != nil {
			there, cancel := context.WithCancel(ctx)
			defer cancel()
			defer context.AfterFunc(term, cancel)()
			err := d.Replica.Snapshot(there, func(tx *sql.Tx) error { return fn(there, tx) })
			if err == nil || problem.Code(err) != "" {
				return err
			}
		}
	}
	return d.Snapshot(ctx, func(tx *sql.Tx) error { return fn(ctx, tx) })
}
