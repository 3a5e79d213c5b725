package policy

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/abuse"
	"github.com/edgelink/edgelink/controlplane/internal/abuse/feeds"
	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/audit"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/changelog"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/plainjson"
	"github.com/edgelink/edgelink/internal/problem"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

const (
	blockList, allowList = "block", "allow"
	// maxEntries is for both lists together. Feeds are for more.
	maxEntries = 20_000
)

// A ListEntry is a pattern on the block list or the allow list.
type ListEntry struct {
	Pattern link.Pattern `json:"pattern"`
	List    string       `json:"list" enum:"block,allow"`
	Reason  string       `json:"reason"`
	Who     audit.Who    `json:"actor"`
	Time    time.Time    `json:"time"`
}

// A Listing puts patterns on a list, or takes them off.
type Listing struct {
	Patterns []string `json:"patterns" minItems:"1" maxItems:"1000" doc:"Each is like example.com, *.example.com or example.com/path."`
	Reason   string   `json:"reason,omitempty"`
}

func readEntries(ctx context.Context, q sqlscan.Querier, rest string, args ...any) ([]ListEntry, error) {
	return abuse.SelectJSON[ListEntry](ctx, q, `SELECT body FROM list_entries `+rest, args...)
}

// Entries returns a list, by pattern.
func (d *Editor) Entries(ctx context.Context, actor accounts.Actor, list string) ([]ListEntry, error) {
	if err := actor.Need(accounts.Moderate); err != nil {
		return nil, err
	}
	all, err := readEntries(ctx, d.db, ``)
	slices.SortFunc(all, func(a, b ListEntry) int { return cmp.Compare(a.Pattern, b.Pattern) })
	return slices.DeleteFunc(all, func(e ListEntry) bool { return e.List != list }), err
}

// AddToList puts patterns on a list, and so takes them off the other. Links that
// exist are left as they are.
func (d *Editor) AddToList(ctx context.Context, actor accounts.Actor, list string, l Listing) ([]ListEntry, error) {
	return d.editList(
		ctx,
		actor,
		list,
		l,
		func(ctx context.Context, tx *changelog.Tx, before *ListEntry, e ListEntry) (audit.Change, error) {
			err := d.db.Upsert(
				ctx,
				tx.Tx,
				"list_entries (digest, body)",
				[][]any{{db.Digest(e.Pattern), string(plainjson.Encode(e))}},
				"body = new.body",
			)
			return audit.Change{Action: "list.add", Before: before, After: e}, err
		},
	)
}

// RemoveFromList takes patterns off a list.
func (d *Editor) RemoveFromList(ctx context.Context, actor accounts.Actor, list string, l Listing) ([]ListEntry, error) {
	return d.editList(
		ctx,
		actor,
		list,
		l,
		func(ctx context.Context, tx *changelog.Tx, before *ListEntry, e ListEntry) (audit.Change, error) {
			if before == nil || before.List != list {
				return audit.Change{}, problem.New(
					http.StatusNotFound,
					"entry_not_found",
					"%.200s is not on the %s list; nothing was changed",
					e.Pattern,
					list,
				)
			}
			_, err := tx.ExecContext(ctx, `DELETE FROM list_entries WHERE digest = ?`, db.Digest(e.Pattern))
			return audit.Change{
				Action: "list.remove",
				Before: before,
				After:  map[string]string{"reason": e.Reason},
			}, err
		},
	)
}

// A listEdit changes one pattern, whose entry was before, or nil.
type listEdit func(_ context.Context, _ *changelog.Tx, before *ListEntry, e ListEntry) (audit.Change, error)

func (d *Editor) editList(
	ctx context.Context,
	actor accounts.Actor,
	list string,
	l Listing,
	edit listEdit,
) (entries []ListEntry, _ error) {
	if err := cmp.Or(actor.Need(accounts.Moderate), abuse.CheckReason(l.Reason)); err != nil {
		return nil, err
	}
	for _, given := range l.Patterns {
		p, err := link.ParsePattern(given)
		if err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(entries, func(e ListEntry) bool { return e.Pattern == p }) {
			entries = append(
				entries,
				ListEntry{p, list, l.Reason, actor.Who, time.Now().UTC().Truncate(time.Millisecond)},
			)
		}
	}
	return entries, d.enforcer.ChangeRules(
		ctx,
		actor.Who,
		func(ctx context.Context, tx *changelog.Tx, _ *audit.Change) error {
			var (
				made       []audit.Change
				wasAllowed bool
			)
			for _, e := range entries {
				var before *ListEntry
				if err := tx.QueryRowContext(ctx, `SELECT (SELECT body FROM list_entries WHERE digest = ?)`, db.Digest(e.Pattern)).
					Scan(sqlscan.JSON(&before)); err != nil {
					return fmt.Errorf("read the lists: %w", err)
				}
				c, err := edit(ctx, tx, before, e)
				if err != nil {
					return err
				}
				c.Who = actor.Who
				c.Subject = fmt.Sprintf("list/%.70s", e.Pattern)
				made = append(made, c)
				wasAllowed = wasAllowed || before != nil && before.List == allowList
			}
			if wasAllowed {
				if err := feeds.ScheduleSweep(ctx, d.db, tx); err != nil {
					return err
				}
			}
			var n int
			if err := tx.QueryRowContext(ctx, `SELECT COUNT(*) FROM list_entries`).
				Scan(&n); err != nil ||
				n > maxEntries {
				return cmp.Or[error](
					err,
					problem.Invalid(
						"patterns",
						"too_many_entries",
						"the lists hold %d patterns together; a feed takes more",
						maxEntries,
					),
				)
			}
			return audit.Record(ctx, tx, made...)
		},
	)
}
