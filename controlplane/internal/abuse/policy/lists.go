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
	blockList = "block"
	allowList = "allow"
	// maxEntries limits both lists together. A longer list belongs in a feed.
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

// A Listing is a request to add patterns to a list, or to remove them from it.
type Listing struct {
	Patterns []string `json:"patterns" minItems:"1" maxItems:"1000" doc:"Each pattern has the form example.com, *.example.com or example.com/path."`
	Reason   string   `json:"reason,omitempty"`
}

func readEntries(ctx context.Context, q sqlscan.Querier) ([]ListEntry, error) {
	return abuse.SelectJSON[ListEntry](ctx, q, `SELECT body FROM list_entries`)
}

// readEntry returns the entry for a pattern, or nil if neither list has the pattern.
func readEntry(ctx context.Context, tx *changelog.Tx, p link.Pattern) (*ListEntry, error) {
	const query = `SELECT (SELECT body FROM list_entries WHERE digest = ?)`
	var entry *ListEntry
	if err := tx.QueryRowContext(ctx, query, db.Digest(p)).Scan(sqlscan.JSON(&entry)); err != nil {
		return nil, fmt.Errorf("read the lists: %w", err)
	}
	return entry, nil
}

// Entries returns the entries of a list, sorted by pattern.
func (ed *Editor) Entries(ctx context.Context, actor accounts.Actor, list string) ([]ListEntry, error) {
	if err := actor.Need(accounts.Moderate); err != nil {
		return nil, err
	}
	all, err := readEntries(ctx, ed.db)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(all, func(a, b ListEntry) int { return cmp.Compare(a.Pattern, b.Pattern) })
	return slices.DeleteFunc(all, func(e ListEntry) bool { return e.List != list }), nil
}

// AddToList adds patterns to a list, which removes them from the other list. Existing links stay as they are.
func (ed *Editor) AddToList(ctx context.Context, actor accounts.Actor, list string, l Listing) ([]ListEntry, error) {
	return ed.editList(ctx, actor, list, l, ed.saveEntry)
}

// RemoveFromList removes patterns from a list. It changes nothing unless all of them are on that list.
func (ed *Editor) RemoveFromList(
	ctx context.Context,
	actor accounts.Actor,
	list string,
	l Listing,
) ([]ListEntry, error) {
	return ed.editList(ctx, actor, list, l, deleteEntry)
}

// An entryEdit changes the entry for one pattern, and returns the audit entry. before is nil if there was no entry.
type entryEdit func(_ context.Context, _ *changelog.Tx, before *ListEntry, e ListEntry) (audit.Change, error)

func (ed *Editor) saveEntry(
	ctx context.Context,
	tx *changelog.Tx,
	before *ListEntry,
	e ListEntry,
) (audit.Change, error) {
	row := []any{db.Digest(e.Pattern), string(plainjson.Encode(e))}
	err := ed.db.Upsert(ctx, tx.Tx, "list_entries (digest, body)", [][]any{row}, "body = new.body")
	if err != nil {
		return audit.Change{}, err
	}
	return audit.Change{Action: "list.add", Before: before, After: e}, e.prefixRule().Save(ctx, tx)
}

func deleteEntry(ctx context.Context, tx *changelog.Tx, before *ListEntry, e ListEntry) (audit.Change, error) {
	if before == nil || before.List != e.List {
		return audit.Change{}, problem.New(http.StatusNotFound, "entry_not_found",
			"%.200s is not on the %s list; nothing was changed", e.Pattern, e.List)
	}
	_, err := tx.ExecContext(ctx, `DELETE FROM list_entries WHERE digest = ?`, db.Digest(e.Pattern))
	if err != nil {
		return audit.Change{}, err
	}
	change := audit.Change{Action: "list.remove", Before: before, After: map[string]string{"reason": e.Reason}}
	return change, e.prefixRule().Delete(ctx, tx)
}

// prefixRule returns the entry as edges apply it to forwarded paths.
func (e ListEntry) prefixRule() abuse.PrefixRule {
	rule := abuse.PrefixRule{ID: db.Digest(e.Pattern), Pattern: e.Pattern}
	if e.List == blockList {
		rule.Effect = link.ModerationBlock
	}
	return rule
}

func (ed *Editor) editList(
	ctx context.Context,
	actor accounts.Actor,
	list string,
	l Listing,
	edit entryEdit,
) ([]ListEntry, error) {
	if err := actor.Need(accounts.Moderate); err != nil {
		return nil, err
	}
	entries, err := l.entries(list, actor.Who)
	if err != nil {
		return nil, err
	}
	apply := func(ctx context.Context, tx *changelog.Tx, _ *audit.Change) error {
		var changes []audit.Change
		var wasAllowed bool
		for _, e := range entries {
			before, err := readEntry(ctx, tx, e.Pattern)
			if err != nil {
				return err
			}
			change, err := edit(ctx, tx, before, e)
			if err != nil {
				return err
			}
			change.Who = actor.Who
			change.Subject = fmt.Sprintf("list/%.70s", e.Pattern)
			changes = append(changes, change)
			if before != nil && before.List == allowList {
				wasAllowed = true
			}
		}
		if wasAllowed { // The allow list may have been shielding links from a feed.
			if err := feeds.ScheduleSweep(ctx, ed.db, tx); err != nil {
				return err
			}
		}
		if err := checkListSize(ctx, tx); err != nil {
			return err
		}
		return audit.Record(ctx, tx, changes...)
	}
	return entries, ed.enforcer.ChangeRules(ctx, actor.Who, apply)
}

// entries validates a listing, and returns an entry for each distinct pattern.
func (l Listing) entries(list string, who audit.Who) ([]ListEntry, error) {
	if err := abuse.CheckReason(l.Reason); err != nil {
		return nil, err
	}
	now := time.Now().UTC().Truncate(time.Millisecond)
	var entries []ListEntry
	for _, text := range l.Patterns {
		p, err := link.ParsePattern(text)
		if err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(entries, func(e ListEntry) bool { return e.Pattern == p }) {
			entries = append(entries, ListEntry{Pattern: p, List: list, Reason: l.Reason, Who: who, Time: now})
		}
	}
	return entries, nil
}

func checkListSize(ctx context.Context, tx *changelog.Tx) error {
	var n int
	if err := tx.QueryRowContext(ctx, `SELECT COUNT(*) FROM list_entries`).Scan(&n); err != nil {
		return err
	}
	if n > maxEntries {
		return problem.Invalid("patterns", "too_many_entries",
			"the lists hold %d patterns together; a feed takes more", maxEntries)
	}
	return nil
}
