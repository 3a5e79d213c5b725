// Package changelog owns the change log: committing to it, delivering it to edges
// and to Redis, the register of edges, and the receipts that their
// acknowledgements add up to.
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

// commitTimeout bounds a commit with its wait for the lock.
const commitTimeout = 10 * time.Second

// Log is one control plane's handle on the change log.
type Log struct {
	// CDN, if set, says how far the CDNs are with the changes up to one.
	CDN func(ctx context.Context, epoch string, seq int64) (string, error)
	// Timed, if set, is told how long each write has waited for its receipt.
	Timed func(status string, took time.Duration)

	db       *db.DB
	recovery Recovery
	nats     *nats.Conn
	log      *slog.Logger

	// committing keeps this process's messages in the order of their commits.
	committing sync.Mutex
	committed  jobs.Waker
	history    history
	reports    reports
	// unverified is woken by a report with a position that is not in the history.
	unverified jobs.Waker
	membership membershipQueue
}

// Open starts the log if the database is new.
func Open(ctx context.Context, d *db.DB, recovery Recovery, log *slog.Logger) (*Log, error) {
	if _, err := d.InsertIgnore(
		ctx,
		`INSERT INTO change_head (id, epoch, seq, pruned) VALUES (1, ?, 0, 0)`,
		newEpoch(),
	); err != nil {
		return nil, fmt.Errorf("start the change log: %w", err)
	}
	l := &Log{
		db: d, recovery: recovery, log: log, committed: jobs.NewWaker(), unverified: jobs.NewWaker(),
		reports:    reports{latest: map[string]report{}, news: make(chan struct{})},
		membership: membershipQueue{requests: map[string]membershipRequest{}, waiting: jobs.NewWaker()},
	}
	head, err := origin.ReadHead(ctx, d)
	l.history.add(head.Position)
	return l, err
}

// Connect must come before any commit that has changes for the edges. It listens
// to them for as long as nc is open.
func (l *Log) Connect(nc *nats.Conn) error {
	l.nats = nc
	if _, err := nc.Subscribe(wire.HeartbeatsSubject, l.hear); err != nil {
		return fmt.Errorf("listen to the edges: %w", err)
	}
	return nil
}

// Run does the work that edges' reports call for, until ctx ends.
func (l *Log) Run(ctx context.Context) {
	var workers sync.WaitGroup
	workers.Go(func() { l.keepVerifying(ctx) })
	workers.Go(func() { l.serveMembership(ctx) })
	workers.Wait()
}

// Commit runs fn, perhaps more than once, and commits its work together with
// the changes that it appended. It then sends them on their way to the edges.
func (l *Log) Commit(ctx context.Context, fn func(context.Context, *Tx) error) (Ticket, error) {
	ctx, cancel := context.WithTimeout(ctx, commitTimeout)
	defer cancel()
	l.committing.Lock()
	defer l.committing.Unlock()

	var (
		ticket   Ticket
		messages [][]byte
	)
	err := l.locked(ctx, nil, func(ctx context.Context, tx *Tx) (err error) {
		// Edges join under the same lock: one that is missing here has yet to
		// read the head, and will find these changes before it serves.
		if err := tx.readEdges(ctx); err != nil {
			return err
		}
		if err := fn(ctx, tx); err != nil {
			return err
		}
		if messages, err = tx.store(ctx); err != nil {
			return err
		}
		outdates := slices.ContainsFunc(tx.changes, func(c wire.Change) bool { return c.Kind != wire.LinkAdded })
		ticket = Ticket{epoch: tx.head.Epoch, seq: tx.head.Seq, edges: tx.edges, adds: len(tx.changes) > 0 && !outdates}
		return nil
	})
	if err != nil {
		return Ticket{}, err
	}
	ticket.committed = time.Now()
	l.publish(messages)
	l.committed.Wake()
	return ticket, nil
}

// locked runs fn in a transaction that holds the log's lock. Before that, it begins a new
// epoch if the log has lost what this control plane has seen, or one of the witnesses.
func (l *Log) locked(ctx context.Context, witnesses []wire.Position, fn func(context.Context, *Tx) error) error {
	var tx *Tx
	var lost int64
	err := l.db.Tx(ctx, func(ctx context.Context, sqlTx *sql.Tx) (err error) {
		tx = &Tx{Tx: sqlTx, db: l.db}
		if err := tx.lockHead(ctx); err != nil {
			return err
		}
		if lost, err = l.recoverFromFork(ctx, tx, witnesses); err != nil {
			return err
		}
		tx.Now = time.Now()
		return fn(ctx, tx)
	})
	if err != nil {
		return err
	}
	l.history.add(tx.head.Position)
	if lost != 0 {
		l.log.Error(
			"the database has lost commits, so a new epoch has begun; repeat the latest takedowns and revocations",
			"lost_up_to_seq",
			lost,
		)
	}
	return nil
}

// publish is best effort: an edge reads from the database what does not arrive.
func (l *Log) publish(messages [][]byte) {
	for _, message := range messages {
		if err := l.nats.Publish(wire.ChangesSubject, message); err != nil {
			l.log.Debug("changes were not published", "error", err)
			return
		}
	}
}
