package links

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/audit"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/changelog"
	"github.com/edgelink/edgelink/controlplane/internal/erasure/redact"
	"github.com/edgelink/edgelink/controlplane/internal/images"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/plainjson"
	"github.com/edgelink/edgelink/internal/sqlscan"
	"github.com/edgelink/edgelink/internal/wire"
)

// keptFields are the fields of a link's audit entries and webhook events that an erasure keeps. Any other field is
// erased, so a new field of a link is covered without a change here.
var keptFields = []string{
	"id", "short_url", "aliases", "tags", "clicks", "disabled", "locked", "starts_at", "expires_at", "erasure_id",
	"evidence",
}

// ErasedValues returns a link's encoded values without the fields that an erasure removes.
func ErasedValues(encoded []byte) []byte {
	var values audit.Values
	if err := json.Unmarshal(encoded, &values); err != nil {
		return []byte("{}")
	}
	maps.DeleteFunc(values, func(name string, _ json.RawMessage) bool { return !slices.Contains(keptFields, name) })
	return plainjson.Encode(values)
}

// erasedTexts returns the texts in those of a link's encoded values that an erasure removes.
func erasedTexts(encoded []byte) (texts []string) {
	redact.Objects(encoded, func(o redact.Object) {
		for name, value := range o {
			if text, _ := value.(string); strings.TrimSpace(text) != "" && !slices.Contains(keptFields, name) {
				texts = append(texts, text)
			}
		}
	})
	return texts
}

// An EraseHook runs in the transaction that erases a link, and gets the link as it was. Its error stops the erasure.
type EraseHook func(context.Context, *changelog.Tx, Link) error

// GetErasable returns a link that the actor may erase. The link may be live, deleted, or erased already.
func (s *Store) GetErasable(ctx context.Context, actor accounts.Actor, id int64) (Link, error) {
	found, err := s.readable(ctx, actor, []int64{id})
	if err != nil {
		return Link{}, err
	}
	l, ok := found[id]
	if !ok {
		return Link{}, NotFound()
	}
	return l, actor.In(l.Workspace).Need(accounts.WriteLinks)
}

// Erase deletes a link if it is live, and empties its row and its indexes, in one commit. The row keeps the link's
// addresses, so a generated code stays retired. [EraseHistory] must follow.
//
// Unlike a deletion, an erasure counts against the actor's rate limits, because it makes every edge rewrite its files.
func (s *Store) Erase(ctx context.Context, actor accounts.Actor, l Link, hook EraseHook) error {
	if err := s.enforcer.AllowRate(ctx, actor, 1); err != nil {
		return err
	}
	if l.Deleted() {
		_, err := s.changes.Commit(ctx, func(ctx context.Context, tx *changelog.Tx) error {
			return eraseDeleted(ctx, tx, l, hook)
		})
		return err
	}
	erase := func(ctx context.Context, tx *changelog.Tx, results []Result) error {
		if err := results[0].Err; err != nil {
			return err
		}
		if err := publishDeletion(ctx, tx, results[0].Link); err != nil {
			return err
		}
		if err := hook(ctx, tx, results[0].Link); err != nil {
			return err
		}
		return wipe(ctx, tx, []int64{l.ID})
	}
	return s.WriteStep(ctx, actor, []Op{{ID: l.ID, Delete: true}}, erase)
}

// publishDeletion takes the text out of the audit entry of a deletion that this transaction has made, and lets
// webhooks see the entry. So a subscriber to deletions hears of this one, and does not get the text once more.
func publishDeletion(ctx context.Context, tx *changelog.Tx, l Link) error {
	entry, err := audit.End(ctx, tx)
	if err != nil {
		return err
	}
	values := ErasedValues(plainjson.Encode(l.logged()))
	_, err = tx.ExecContext(ctx, `UPDATE audit SET was = ?, in_bulk = FALSE WHERE id = ?`, string(values), entry)
	return err
}

func eraseDeleted(ctx context.Context, tx *changelog.Tx, l Link, hook EraseHook) error {
	var unchanged bool
	const check = `SELECT deleted_seq = ? AND url <> '' FROM links WHERE id = ?`
	if err := tx.QueryRowContext(ctx, check, l.deletedSeq, l.ID).Scan(&unchanged); err != nil {
		return fmt.Errorf("read a link: %w", err)
	}
	if !unchanged { // The link has been restored or erased since it was read.
		return ErrChanged
	}
	// The deletion is logged again for each address that no other link has taken, in case a cache has missed it.
	const query = `SELECT DISTINCT domain_id, code FROM links a WHERE (id = ? OR alias_of = ?) AND NOT EXISTS
		(SELECT 1 FROM links b WHERE b.domain_id = a.domain_id AND b.code = a.code AND b.deleted_seq = 0)`
	keys, err := sqlscan.Select(
		ctx,
		tx,
		func(k *link.Key) []any { return []any{&k.Domain, &k.Code} },
		query,
		l.ID,
		l.ID,
	)
	if err != nil {
		return fmt.Errorf("read a link's addresses: %w", err)
	}
	for _, key := range keys {
		tx.AppendLink(wire.LinkChanged, link.Record{Key: key})
	}
	if err := hook(ctx, tx, l); err != nil {
		return err
	}
	return wipe(ctx, tx, []int64{l.ID})
}

// wipe removes the texts and images of deleted links. The deletion has taken them out of the search indexes already.
func wipe(ctx context.Context, tx *changelog.Tx, ids []int64) error {
	list, args := db.In(ids)
	statements := []string{
		`UPDATE links SET url = '', title = '', notes = '', behaviour = '', disabled_reason = '', digest = 0
			WHERE id IN `,
		`DELETE FROM link_external_data WHERE link_id IN `,
		`DELETE FROM past_destinations WHERE link_id IN `,
		`DELETE FROM broken_links WHERE link_id IN `,
		`DELETE FROM scan_findings WHERE link_id IN `,
	}
	for _, statement := range statements {
		if _, err := tx.ExecContext(ctx, statement+list, args...); err != nil {
			return fmt.Errorf("erase links: %w", err)
		}
	}
	for _, id := range ids {
		if err := images.Erase(ctx, tx.Tx, images.OfLink(id)); err != nil {
			return err
		}
	}
	return nil
}

// Texts returns the texts of the link that an erasure removes.
func (l Link) Texts() []string { return erasedTexts(plainjson.Encode(l.logged())) }

// inHistory selects the audit entries about a link's edits and checks.
const inHistory = `workspace_id = ? AND subject IN (?, ?)`

func historyArgs(workspace, id int64) []any {
	return []any{workspace, subjectOf(id), fmt.Sprint("check/", id)}
}

// EarlierTexts returns the texts in a link's history that an erasure removes.
func EarlierTexts(ctx context.Context, q sqlscan.Querier, workspace, id int64) ([]string, error) {
	texts := map[string]bool{}
	columns := func(values *[2][]byte) []any { return []any{&values[0], &values[1]} }
	collect := func(values [2][]byte) error {
		for _, text := range slices.Concat(erasedTexts(values[0]), erasedTexts(values[1])) {
			texts[text] = true
		}
		return nil
	}
	const query = `SELECT was, became FROM audit WHERE ` + inHistory
	if err := sqlscan.Each(ctx, q, columns, collect, query, historyArgs(workspace, id)...); err != nil {
		return nil, fmt.Errorf("read a link's history: %w", err)
	}
	return slices.Collect(maps.Keys(texts)), nil
}

// EraseHistory removes the texts from a link's audit entries. Who did what, and when, stays.
func EraseHistory(ctx context.Context, ed *redact.Editor, workspace, id int64) error {
	return audit.RewriteValues(ctx, ed, ErasedValues, inHistory, historyArgs(workspace, id)...)
}

// EraseResponses replaces the matching error messages in the responses that are stored for a workspace's idempotency
// keys. Those messages are the only text that a stored response has.
func EraseResponses(ctx context.Context, ed *redact.Editor, workspace int64, matches func(string) bool) error {
	names, err := responsesWithProblems(ctx, ed.DB, workspace)
	if err != nil {
		return err
	}
	rows := redact.Rows{Table: "idempotent_writes", Key: []string{"name"}, Columns: []string{"results"}}
	for some := range slices.Chunk(names, db.MaxIn) {
		list, args := db.In(some)
		rows.Where = `name IN ` + list
		rows.Args = args
		if err := ed.RewriteObjects(ctx, rows, redact.Fields(matches, "detail")); err != nil {
			return err
		}
	}
	return nil
}

// responsesWithProblems returns the names of the stored responses that have both an error message and a link of a
// workspace. A response without a link is never stored.
func responsesWithProblems(ctx context.Context, q sqlscan.Querier, workspace int64) (names []string, _ error) {
	columns := func(r *storedResponse) []any { return []any{&r.name, sqlscan.JSON(&r.results)} }
	const query = `SELECT name, results FROM idempotent_writes WHERE INSTR(results, '"problem"') > 0`
	namesByLink := map[int64][]string{}
	collect := func(r storedResponse) error {
		// All links of a response are in one workspace, so the first is enough.
		if i := slices.IndexFunc(r.results, func(r storedResult) bool { return r.Link != 0 }); i >= 0 {
			namesByLink[r.results[i].Link] = append(namesByLink[r.results[i].Link], r.name)
		}
		return nil
	}
	if err := sqlscan.Each(ctx, q, columns, collect, query); err != nil {
		return nil, fmt.Errorf("read the stored responses: %w", err)
	}
	ids, err := db.SelectIn(ctx, q, sqlscan.One[int64], `SELECT id FROM links WHERE id IN %s AND workspace_id = ?`,
		slices.Collect(maps.Keys(namesByLink)), workspace)
	for _, id := range ids {
		names = append(names, namesByLink[id]...)
	}
	return names, err
}
