// Package changes owns the change log: committing to it, delivering it to edges
// and to Redis, the register of edges, and the receipts that their
// acknowledgements add up to.
package changes

import (
	"context"
	"crypto/rand"
	"database/sql"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/jobs"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/wire"
)

// batchTextBytes keeps a batch, with all its text escaped, below NATS's default
// limit of 1 MiB.
const batchTextBytes = 256 << 10

// Log is one control plane's handle on the change log.
type Log struct {
	// CDN, if set, says how far the CDNs are with the changes up to one.
	CDN func(ctx context.Context, epoch string, seq int64) (string, error)
	// Timed, if set, is told how long each write has waited for its receipt.
	Timed func(status string, took time.Duration)

	db   *db.DB
	nats *nats.Conn
	log  *slog.Logger

	// committing keeps this process's messages in the order of their commits.
	committing sync.Mutex
	committed  jobs.Waker
	reports    reports
}

// Open starts the log if the database is new.
func Open(ctx context.Context, d *db.DB, log *slog.Logger) (*Log, error) {
	if _, err := d.Seed(ctx, `INSERT INTO change_head (id, epoch, seq, pruned) VALUES (1, ?, 0, 0)`, newEpoch()); err != nil {
		return nil, fmt.Errorf("start the change log: %w", err)
	}
	l := &Log{db: d, log: log, committed: jobs.NewWaker()}
	l.reports.latest, l.reports.news = map[string]report{}, make(chan struct{})
	return l, nil
}

func newEpoch() string { return rand.Text()[:10] }

// BeginEpoch starts the log afresh at a sequence, so that edges drop all that they hold and
// nothing in Redis is read again. The registered edges are waited for as if just heard.
func BeginEpoch(ctx context.Context, d *db.DB, tx *sql.Tx, seq int64) error {
	if _, err := tx.ExecContext(ctx, `DELETE FROM changes`); err != nil {
		return err
	}
	if _, err := tx.ExecContext(ctx, `UPDATE edges SET seen_at = ?`, time.Now().UnixMilli()); err != nil {
		return err
	}
	return d.Upsert(ctx, tx, "change_head (id, epoch, seq, pruned)", [][]any{{1, newEpoch(), seq, seq}}, "epoch = new.epoch, seq = new.seq, pruned = new.pruned")
}

// Connect must come before any commit that has changes for the edges. It listens
// to them for as long as nc is open.
func (l *Log) Connect(nc *nats.Conn) error {
	l.nats = nc
	if _, err := nc.Subscribe(wire.ReportsSubject, l.hear); err != nil {
		return fmt.Errorf("listen to the edges: %w", err)
	}
	return nil
}

// A Tx is a transaction that holds the log's lock: no other write is under way.
type Tx struct {
	*sql.Tx
	// Now is the time of every change in the transaction.
	Now time.Time

	head    origin.Head
	changes []wire.Change
}

// Imagine returns a transaction for trying a write out. It holds no lock, its changes
// go nowhere, and their sequences are none that a real one has.
func Imagine(tx *sql.Tx, now time.Time) *Tx {
	return &Tx{Tx: tx, Now: now, head: origin.Head{Seq: math.MaxInt64 / 2}}
}

// NextSeq returns the sequence that the next change will get.
func (tx *Tx) NextSeq() int64 { return tx.head.Seq + 1 }

// AppendLink logs the new record of a link, and the tags that an edit has given
// it or taken from it.
func (tx *Tx) AppendLink(kind wire.Kind, r link.Record, retagged ...string) {
	r.Seq = tx.NextSeq()
	tx.append(wire.Change{Kind: kind, Link: &r, Retagged: retagged})
}

// AppendDomains logs the new list of domains.
func (tx *Tx) AppendDomains(ds link.Domains) {
	tx.append(wire.Change{Kind: wire.DomainsChanged, Domains: ds})
}

// AppendSettings logs the new settings of edges.
func (tx *Tx) AppendSettings(s wire.Settings) {
	tx.append(wire.Change{Kind: wire.SettingsChanged, Settings: &s})
}

// AppendBans logs the new list of bans.
func (tx *Tx) AppendBans(bans link.Bans) {
	tx.append(wire.Change{Kind: wire.BansChanged, Bans: bans})
}

func (tx *Tx) append(c wire.Change) {
	tx.head.Seq++
	c.Seq = tx.head.Seq
	tx.changes = append(tx.changes, c)
}

// Commit runs fn, perhaps more than once, and commits its work together with
// the changes that it appended. It then sends them on their way to the edges.
func (l *Log) Commit(ctx context.Context, fn func(context.Context, *Tx) error) (Ticket, error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	l.committing.Lock()
	defer l.committing.Unlock()

	var (
		ticket   Ticket
		messages [][]byte
	)
	err := l.locked(ctx, func(ctx context.Context, tx *Tx) (err error) {
		if err := fn(ctx, tx); err != nil {
			return err
		}
		if messages, err = tx.store(ctx); err != nil {
			return err
		}
		// Edges join under the same lock: one that is missing here has yet to
		// read the head, and will find these changes before it serves.
		ticket = Ticket{epoch: tx.head.Epoch, seq: tx.head.Seq}
		ticket.adds = len(tx.changes) > 0 && !slices.ContainsFunc(tx.changes, func(c wire.Change) bool { return c.Kind != wire.LinkAdded })
		ticket.edges, err = readRegister(ctx, tx)
		return err
	})
	if err != nil {
		return Ticket{}, err
	}
	ticket.committed = time.Now()
	l.publish(messages)
	l.committed.Wake()
	return ticket, nil
}

func (l *Log) locked(ctx context.Context, fn func(context.Context, *Tx) error) error {
	return l.db.Tx(ctx, func(ctx context.Context, sqlTx *sql.Tx) error {
		tx := &Tx{Tx: sqlTx}
		err := tx.QueryRowContext(ctx, `SELECT epoch, seq, pruned FROM change_head WHERE id = 1`+l.db.ForUpdate()).
			Scan(&tx.head.Epoch, &tx.head.Seq, &tx.head.Pruned)
		if err != nil {
			return fmt.Errorf("lock the change log: %w", err)
		}
		tx.Now = time.Now()
		return fn(ctx, tx)
	})
}

// store writes the appended changes, and returns them as messages.
func (tx *Tx) store(ctx context.Context) (messages [][]byte, err error) {
	if len(tx.changes) == 0 {
		return nil, nil
	}
	var rows [][]any
	for rest := tx.changes; len(rest) > 0; {
		n, message := tx.encodeSome(rest)
		outdates := slices.ContainsFunc(rest[:n], func(c wire.Change) bool { return c.Kind == wire.LinkChanged })
		rows = append(rows, []any{rest[n-1].Seq, outdates, tx.Now.UnixMilli(), string(message)})
		messages, rest = append(messages, message), rest[n:]
	}
	if err := db.Insert(ctx, tx.Tx, "changes (seq, outdates, committed_at, body)", rows); err != nil {
		return nil, err
	}
	if _, err := tx.ExecContext(ctx, `UPDATE change_head SET seq = ? WHERE id = 1`, tx.head.Seq); err != nil {
		return nil, fmt.Errorf("advance the change log: %w", err)
	}
	return messages, nil
}

// encodeSome returns a batch of the first n changes that fits in a message.
func (tx *Tx) encodeSome(changes []wire.Change) (n int, message []byte) {
	for size := 0; n < min(len(changes), wire.MaxBatch) && size < batchTextBytes; n++ {
		if r := changes[n].Link; r != nil {
			size += r.Bytes() + len(strings.Join(changes[n].Retagged, `","`))
		}
		size += len(changes[n].Bans) * link.MaxPatternBytes
	}
	return n, wire.Encode(wire.Batch{Version: wire.Version, Epoch: tx.head.Epoch, Changes: changes[:n]})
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
