package changelog

import (
	"context"
	"database/sql"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/plainjson"
	"github.com/edgelink/edgelink/internal/wire"
)

// batchTextBytes keeps a batch below NATS's default message limit of 1 MiB, even if all its text must be escaped.
const batchTextBytes = 256 << 10

// A Tx is a transaction that holds the log's lock, so no other write runs at the same time.
type Tx struct {
	*sql.Tx
	// Now is the time of every change in the transaction.
	Now time.Time

	db   *db.DB
	head origin.Head
	// newestLink is the id of the newest row in the table of links, which may be an alias.
	newestLink int64
	// edges is the list of registered edges. No edge can join before the commit.
	edges            []Edge
	usesLaterFeature bool
	changes          []wire.Change
}

// DryRunTx returns a transaction for a dry run of a write. It holds no lock, its changes are never stored, and their
// sequence numbers are far above those of real changes.
func DryRunTx(ctx context.Context, sqlTx *sql.Tx, now time.Time) (*Tx, error) {
	tx := &Tx{Tx: sqlTx, Now: now}
	tx.head.Seq = math.MaxInt64 / 2
	return tx, tx.readEdges(ctx)
}

func (tx *Tx) readEdges(ctx context.Context) (err error) {
	tx.edges, err = ReadEdges(ctx, tx)
	return err
}

// lockHead takes the log's lock. It fails while a dump is still being loaded into the database.
func (tx *Tx) lockHead(ctx context.Context) error {
	var complete bool
	err := tx.QueryRowContext(ctx, `SELECT epoch, seq, batch_id, pruned, newest_link, `+origin.LinksComplete+`
		FROM change_head h WHERE id = 1`+tx.db.ForUpdate()).
		Scan(&tx.head.Epoch, &tx.head.Seq, &tx.head.BatchID, &tx.head.Pruned, &tx.newestLink, &complete)
	if err != nil {
		return fmt.Errorf("lock the change log: %w", err)
	}
	if complete {
		return nil
	}
	// The statement may have read the links before it waited for the lock, so the check is repeated under the lock.
	return origin.CheckComplete(ctx, tx)
}

// NextSeq returns the sequence number that the next change will get.
func (tx *Tx) NextSeq() int64 { return tx.head.Seq + 1 }

// AppendLink logs the new record of a link, with the tags that the edit has added or removed.
func (tx *Tx) AppendLink(kind wire.Kind, r link.Record, retagged ...string) {
	r.Seq = tx.NextSeq()
	tx.newestLink = max(tx.newestLink, r.ID)
	tx.append(wire.Change{Kind: kind, Link: &r, Retagged: retagged})
}

// NoteAlias records the id of an alias's row, by which readers can tell whether the table of links is complete.
func (tx *Tx) NoteAlias(id int64) { tx.newestLink = max(tx.newestLink, id) }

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

// storeChanges writes the appended changes to the log in batches, and returns one NATS message for each batch.
func (tx *Tx) storeChanges(ctx context.Context) (messages [][]byte, _ error) {
	if len(tx.changes) == 0 {
		return nil, nil
	}
	var rows [][]any
	for rest := tx.changes; len(rest) > 0; {
		batch := wire.Batch{
			Version: wire.Version,
			Epoch:   tx.head.Epoch,
			ID:      1 + rand.Int64N(math.MaxInt64),
			Parent:  tx.head.BatchID,
			Changes: rest[:countFittingInMessage(rest)],
		}
		message := plainjson.Encode(batch)
		outdates := slices.ContainsFunc(batch.Changes, func(c wire.Change) bool { return c.Kind == wire.LinkChanged })
		rows = append(rows, []any{batch.End().Seq, batch.ID, outdates, tx.Now.UnixMilli(), string(message)})
		messages = append(messages, message)
		tx.head.BatchID = batch.ID
		rest = rest[len(batch.Changes):]
	}
	if err := db.Insert(ctx, tx.Tx, "changes (seq, batch_id, outdates, committed_at, body)", rows); err != nil {
		return nil, err
	}
	_, err := tx.ExecContext(ctx, `UPDATE change_head SET seq = ?, batch_id = ?, newest_link = ? WHERE id = 1`,
		tx.head.Seq, tx.head.BatchID, tx.newestLink)
	if err != nil {
		return nil, fmt.Errorf("advance the change log: %w", err)
	}
	if tx.usesLaterFeature {
		return messages, laterFeatureUsed.SetIn(ctx, tx.db, tx.Tx, true)
	}
	return messages, nil
}

// countFittingInMessage returns how many of the first changes fit in one message.
func countFittingInMessage(changes []wire.Change) (n int) {
	for size := 0; n < min(len(changes), wire.MaxBatch) && size < batchTextBytes; n++ {
		if r := changes[n].Link; r != nil {
			size += r.Size() + len(strings.Join(changes[n].Retagged, `","`))
		}
		size += len(changes[n].Bans) * link.MaxPatternBytes
	}
	return n
}
