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

// A Tx writes cases, under the change log's lock.
type Tx struct {
	DB *db.DB
	Tx *changelog.Tx
}

func (d *Store) Commit(ctx context.Context, fn func(context.Context, Tx) error) error {
	_, err := d.changes.Commit(
		ctx,
		func(ctx context.Context, tx *changelog.Tx) error { return fn(ctx, Tx{d.db, tx}) },
	)
	return err
}

// Latest returns the newest case on a topic, or a zero one.
func (d Tx) Latest(ctx context.Context, topic int64) (Record, error) {
	found, err := Select(ctx, d.Tx, `WHERE topic = ? ORDER BY id DESC LIMIT 1`, topic)
	return append(found, Record{})[0], err
}

// linksNotInCases returns those of the links that are in none of the cases that a condition selects.
func (d Tx) linksNotInCases(ctx context.Context, ids []int64, condition string, arg int64) ([]int64, error) {
	filed, err := db.SelectIn(
		ctx,
		d.Tx,
		sqlscan.One[int64],
		`SELECT m.link_id FROM case_links m`+d.DB.Using(
			"case_links_by_link",
		)+d.DB.Then()+`cases c ON c.id = m.case_id WHERE m.link_id IN %s AND `+condition,
		ids,
		arg,
	)
	if err != nil {
		return nil, fmt.Errorf("read the links of a case: %w", err)
	}
	slices.Sort(filed)
	return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(ids))), func(id int64) bool {
		_, found := slices.BinarySearch(filed, id)
		return found
	}), nil
}

// Save stores a case, new or not, with any further links. It tells the audit log, the
// rules and the edges what they need to know of its decisions.
func (d Tx) Save(ctx context.Context, c *Record, ids []int64) error {
	if c.ID == 0 {
		if err := d.Tx.QueryRowContext(ctx, `SELECT COALESCE(MAX(id), 0) + 1 FROM cases`).Scan(&c.ID); err != nil {
			return fmt.Errorf("number a case: %w", err)
		}
	}
	ids, err := d.linksNotInCases(ctx, ids, "c.id = ?", c.ID)
	if err != nil {
		return err
	}
	if err := addLinks(ctx, d.DB, d.Tx.Tx, c.ID, ids); err != nil {
		return err
	}
	c.Links += len(ids)
	decided := len(c.unaudited) > 0
	if decided {
		if err := d.publishDecisions(ctx, c); err != nil {
			return err
		}
	}
	if err := d.updateReceipts(ctx, c, decided); err != nil {
		return err
	}
	return d.DB.Upsert(ctx, d.Tx.Tx, "cases (id, kind, topic, is_open, effect, settled, body)",
		[][]any{{c.ID, string(c.Kind), c.Topic, c.Open, int8(c.Effect), c.Settled, string(plainjson.Encode(c))}},
		"topic = new.topic, is_open = new.is_open, effect = new.effect, settled = new.settled, body = new.body")
}

// updateReceipts keeps those of a case pending for as long as its effect goes link by link.
func (d Tx) updateReceipts(ctx context.Context, c *Record, decided bool) (err error) {
	switch {
	case c.Settled:
		for _, seq := range c.Deferred {
			if err := d.Tx.CompleteDeferred(ctx, seq); err != nil {
				return err
			}
		}
		c.Deferred = nil
	case !c.Banning && (decided || len(c.Deferred) == 0):
		c.Seq, err = d.Tx.Defer(ctx)
		c.Deferred = append(c.Deferred, c.Seq)
	}
	return err
}

func addLinks(ctx context.Context, d *db.DB, tx *sql.Tx, caseID int64, ids []int64) error {
	rows := make([][]any, len(ids))
	for i, id := range ids {
		rows[i] = []any{caseID, id}
	}
	return d.Upsert(ctx, tx, "case_links (case_id, link_id)", rows, "case_id = case_id")
}

func (d Tx) publishDecisions(ctx context.Context, c *Record) error {
	if c.Kind == KindTakedown || c.Kind == KindFeed && len(c.Decisions) > 1 {
		if err := abuse.InvalidateRules(ctx, d.Tx); err != nil {
			return err
		}
	}
	if c.Ban != nil && !c.Settled {
		var err error
		if c.Banning, err = d.setBan(ctx, c, c.Effect == link.ModerationBlock); err != nil {
			return err
		}
		if err := d.syncStoppedDomains(ctx, c); err != nil {
			return err
		}
	}
	var entries []audit.Change
	for _, made := range c.unaudited {
		after := map[string]any{
			"kind":    c.Kind,
			"subject": c.Subject,
			"effect":  made.Effect,
			"open":    made.Open,
			"reason":  made.Reason,
		}
		if c.Step != stepCollect { // or they are not counted yet
			after["links"] = c.Links
		}
		entries = append(
			entries,
			audit.Change{Who: made.Who, Action: "case." + made.Action, Subject: abuse.Subject("case", c.ID), After: after},
		)
	}
	c.unaudited = nil
	c.Seq = d.Tx.NextSeq() - 1
	return audit.Record(ctx, d.Tx, entries...)
}

// NewTx returns a writer of cases in a transaction of the change log.
func NewTx(d *db.DB, tx *changelog.Tx) Tx { return Tx{DB: d, Tx: tx} }
