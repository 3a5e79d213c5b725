// Package changelog owns the change log, which is the outbox for everything that an edge acts on. It commits
// changes together with the writes that cause them, publishes them over NATS, and detects a log that has forked.
package changelog

import (
	"context"
	"database/sql"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/jobs"
	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/wire"
)

// commitTimeout bounds a commit, including its wait for the log's lock.
const commitTimeout = 10 * time.Second

// Log is one control plane's handle on the change log.
type Log struct {
	db       *db.DB
	recovery Recovery
	nats     *nats.Conn
	log      *slog.Logger

	// committing keeps this process's messages in the order of their commits.
	committing sync.Mutex
	committed  jobs.Waker
	verified   verifiedPositions
}

// Open returns the log, and creates its head if the database is new. The NATS connection may be nil in a program whose
// commits have no changes for the edges.
func Open(ctx context.Context, d *db.DB, nc *nats.Conn, recovery Recovery, log *slog.Logger) (*Log, error) {
	const insertHead = `INSERT INTO change_head (id, epoch, seq, pruned) VALUES (1, ?, 0, 0)`
	if _, err := d.InsertIgnore(ctx, insertHead, newEpoch()); err != nil {
		return nil, fmt.Errorf("start the change log: %w", err)
	}
	head, err := origin.ReadHead(ctx, d)
	if err != nil {
		return nil, err
	}
	l := &Log{db: d, recovery: recovery, nats: nc, log: log, committed: jobs.NewWaker()}
	l.verified.add(head.Position)
	return l, nil
}

// Committed is woken after each commit of this control plane. One job may wait on it.
func (l *Log) Committed() jobs.Waker { return l.committed }

// Commit runs fn in a transaction, and commits its work together with the changes that it has appended. It then
// publishes the changes to the edges. The function runs again if the transaction is retried.
func (l *Log) Commit(ctx context.Context, fn func(context.Context, *Tx) error) (SyncPoint, error) {
	ctx, cancel := context.WithTimeout(ctx, commitTimeout)
	defer cancel()
	l.committing.Lock()
	defer l.committing.Unlock()

	var (
		point    SyncPoint
		messages [][]byte
	)
	err := l.locked(ctx, nil, func(ctx context.Context, tx *Tx) (err error) {
		// Edges join under the same lock. So an edge that is missing here has yet to read the head, and will find these
		// changes before it serves.
		if err := tx.readEdges(ctx); err != nil {
			return err
		}
		if err := fn(ctx, tx); err != nil {
			return err
		}
		messages, err = tx.storeChanges(ctx)
		if err != nil {
			return err
		}
		invalidates := slices.ContainsFunc(tx.changes, func(c wire.Change) bool { return c.Kind != wire.LinkAdded })
		point = SyncPoint{
			Epoch:         tx.head.Epoch,
			Seq:           tx.head.Seq,
			Edges:         tx.edges,
			OnlyAddsLinks: len(tx.changes) > 0 && !invalidates,
		}
		return nil
	})
	if err != nil {
		return SyncPoint{}, err
	}
	point.CommittedAt = time.Now()
	l.publish(messages)
	l.committed.Wake()
	return point, nil
}

// WithLock runs fn in a transaction that holds the log's lock, and that appends no changes.
func (l *Log) WithLock(ctx context.Context, fn func(context.Context, *Tx) error) error {
	return l.locked(ctx, nil, fn)
}

// locked runs fn in a transaction that holds the log's lock. It first begins a new epoch if the log has lost this
// control plane's newest position, or one of the observed positions.
func (l *Log) locked(ctx context.Context, observed []wire.Position, fn func(context.Context, *Tx) error) error {
	var tx *Tx
	var lost int64
	err := l.db.Tx(ctx, func(ctx context.Context, sqlTx *sql.Tx) (err error) {
		tx = &Tx{Tx: sqlTx, db: l.db}
		if err := tx.lockHead(ctx); err != nil {
			return err
		}
		lost, err = l.recoverFromFork(ctx, tx, observed)
		if err != nil {
			return err
		}
		tx.Now = time.Now()
		return fn(ctx, tx)
	})
	if err != nil {
		return err
	}
	l.verified.add(tx.head.Position)
	if lost != 0 {
		l.log.Error(
			"the database has lost commits, so a new epoch has begun; repeat the latest takedowns and revocations",
			"lost_up_to_seq",
			lost,
		)
	}
	return nil
}

// publish sends changes to the edges over NATS. It is best effort, because an edge reads the changes that it has missed
// from the database.
func (l *Log) publish(messages [][]byte) {
	for _, message := range messages {
		if err := l.nats.Publish(wire.ChangesSubject, message); err != nil {
			l.log.Debug("changes were not published", "error", err)
			return
		}
	}
}
