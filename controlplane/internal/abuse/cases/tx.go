package cases

import (
	"context"
	"database/sql"
	"fmt"
	"slices"

	"github.com/edgelink/edgelink/controlplane/internal/abuse"
	"github.com/edgelink/edgelink/controlplane/internal/audit"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/changelog"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/plainjson"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

// A Tx writes cases in a transaction of the change log, and so under the log's lock.
type Tx struct {
	// Log is the underlying transaction.
	Log *changelog.Tx
	db  *db.DB
}

// NewTx returns a writer of cases in a transaction that the caller commits.
func NewTx(d *db.DB, tx *changelog.Tx) Tx { return Tx{Log: tx, db: d} }

// Commit runs fn in a new transaction, perhaps more than once, and commits it.
func (s *Store) Commit(ctx context.Context, fn func(context.Context, Tx) error) error {
	_, err := s.changes.Commit(ctx, func(ctx context.Context, tx *changelog.Tx) error {
		return fn(ctx, NewTx(s.db, tx))
	})
	return err
}

// Latest returns the newest case on a topic, or a zero record if there is none.
func (tx Tx) Latest(ctx context.Context, topic int64) (Record, error) {
	found, err := Select(ctx, tx.Log, `WHERE topic = ? ORDER BY id DESC LIMIT 1`, topic)
	if err != nil || len(found) == 0 {
		return Record{}, err
	}
	return found[0], nil
}

// Save inserts or updates a case, and adds links to it. It also publishes the case's new decisions.
func (tx Tx) Save(ctx context.Context, c *Record, linkIDs []int64) error {
	if c.ID == 0 {
		err := tx.Log.QueryRowContext(ctx, `SELECT COALESCE(MAX(id), 0) + 1 FROM cases`).Scan(&c.ID)
		if err != nil {
			return fmt.Errorf("number a case: %w", err)
		}
	}
	added, err := tx.linksNotInCases(ctx, linkIDs, "c.id = ?", c.ID)
	if err != nil {
		return err
	}
	if err := addLinks(ctx, tx.db, tx.Log.Tx, c.ID, added); err != nil {
		return err
	}
	c.Links += len(added)

	decided := len(c.unaudited) > 0
	if decided {
		if err := tx.publishDecisions(ctx, c); err != nil {
			return err
		}
	}
	if err := tx.updateReceipts(ctx, c, decided); err != nil {
		return err
	}
	row := []any{c.ID, string(c.Kind), c.Topic, c.Open, int8(c.Effect), c.Settled, string(plainjson.Encode(c))}
	return tx.db.Upsert(ctx, tx.Log.Tx, "cases (id, kind, topic, is_open, effect, settled, body)", [][]any{row},
		"topic = new.topic, is_open = new.is_open, effect = new.effect, settled = new.settled, body = new.body")
}

// linksNotInCases returns, sorted and each once, the links that are in none of the cases that an SQL condition selects.
func (tx Tx) linksNotInCases(ctx context.Context, linkIDs []int64, condition string, arg int64) ([]int64, error) {
	query := `SELECT m.link_id FROM case_links m` + tx.db.UseIndex("case_links_by_link") + tx.db.OrderedJoin() +
		`cases c ON c.id = m.case_id WHERE m.link_id IN %s AND ` + condition
	members, err := db.SelectIn(ctx, tx.Log, sqlscan.One[int64], query, linkIDs, arg)
	if err != nil {
		return nil, fmt.Errorf("read the links of a case: %w", err)
	}
	slices.Sort(members)
	distinct := slices.Compact(slices.Sorted(slices.Values(linkIDs)))
	return slices.DeleteFunc(distinct, func(id int64) bool {
		_, isMember := slices.BinarySearch(members, id)
		return isMember
	}), nil
}

func addLinks(ctx context.Context, d *db.DB, tx *sql.Tx, caseID int64, linkIDs []int64) error {
	rows := make([][]any, len(linkIDs))
	for i, id := range linkIDs {
		rows[i] = []any{caseID, id}
	}
	return d.Upsert(ctx, tx, "case_links (case_id, link_id)", rows, "case_id = case_id")
}

// updateReceipts keeps a case's receipts pending while its effect reaches the edges link by link, and completes them
// once the case is settled. A published ban has the effect at once, so its receipt does not wait.
func (tx Tx) updateReceipts(ctx context.Context, c *Record, decided bool) error {
	switch {
	case c.Settled:
		for _, seq := range c.Deferred {
			if err := tx.Log.CompleteDeferred(ctx, seq); err != nil {
				return err
			}
		}
		c.Deferred = nil
	case !c.BanPublished && (decided || len(c.Deferred) == 0):
		seq, err := tx.Log.Defer(ctx)
		if err != nil {
			return err
		}
		c.Seq = seq
		c.Deferred = append(c.Deferred, seq)
	}
	return nil
}

// publishDecisions passes a case's new decisions on to the policy's rules, the edges and the audit log.
func (tx Tx) publishDecisions(ctx context.Context, c *Record) error {
	// The rules include the takedowns, and the feed entries that a later decision has overruled.
	if c.Kind == KindTakedown || c.Kind == KindFeed && len(c.Decisions) > 1 {
		if err := abuse.InvalidateRules(ctx, tx.Log); err != nil {
			return err
		}
	}
	if c.Ban != nil && !c.Settled {
		if err := tx.savePrefixRule(ctx, c); err != nil {
			return err
		}
		published, err := tx.setBan(ctx, c, c.Effect == link.ModerationBlock)
		if err != nil {
			return err
		}
		c.BanPublished = published
		if err := tx.syncStoppedDomains(ctx, c); err != nil {
			return err
		}
	}
	var entries []audit.Change
	for _, d := range c.unaudited {
		entries = append(entries, c.auditEntry(d))
	}
	c.unaudited = nil
	c.Seq = tx.Log.NextSeq() - 1
	return audit.Record(ctx, tx.Log, entries...)
}

func (c *Record) auditEntry(d Decision) audit.Change {
	after := map[string]any{
		"kind":    c.Kind,
		"subject": c.Subject,
		"effect":  d.Effect,
		"open":    d.Open,
		"reason":  d.Reason,
	}
	if c.Step != stepCollect { // The number of links is unknown until they have been collected.
		after["links"] = c.Links
	}
	return audit.Change{Who: d.Who, Action: "case." + d.Action, Subject: abuse.Subject("case", c.ID), After: after}
}
