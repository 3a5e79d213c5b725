package audit

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

// Values holds the fields of a subject, by name.
type Values map[string]json.RawMessage

// An Entry is a recorded change, with all the fields of its subject.
type Entry struct {
	ID        int64     `json:"id,string,omitempty"`
	Workspace int64     `json:"-"`
	Time      time.Time `json:"time"`
	Who       Who       `json:"actor"`
	Action    string    `json:"action" example:"link.edit"`
	Subject   string    `json:"subject" example:"link/12"`
	Before    Values    `json:"before" nullable:"true" doc:"The fields that changed, as they were. Null for something new."`
	After     Values    `json:"after" nullable:"true" doc:"The fields that changed, with their new values. Null for something removed."`
}

func (e Entry) cursor() string { return strconv.FormatInt(e.ID, 10) }

// Title returns the display name of the entry's subject, such as a link's short URL, or "" if it has none.
func (e Entry) Title() (title string) {
	for _, name := range []string{"short_url", "subject", "name"} {
		for _, values := range []Values{e.After, e.Before} {
			if json.Unmarshal(values[name], &title) == nil && title != "" {
				return title
			}
		}
	}
	return ""
}

// Changed returns the names of the fields that differ.
func (e Entry) Changed() map[string]bool {
	changed := map[string]bool{}
	for _, values := range []Values{e.Before, e.After} {
		for name := range values {
			if !bytes.Equal(e.Before[name], e.After[name]) {
				changed[name] = true
			}
		}
	}
	return changed
}

// Shown returns the entry as users see it. It has only the fields that changed, with null for a
// missing value, and a password's hash is hidden.
func (e Entry) Shown() Entry {
	changed := e.Changed()
	narrow := func(all Values) Values {
		some := maps.Clone(all)
		maps.DeleteFunc(some, func(name string, _ json.RawMessage) bool { return !changed[name] })
		for name := range changed {
			if all != nil && all[name] == nil {
				some[name] = json.RawMessage("null")
			} else if all != nil && name == "password" {
				some[name] = json.RawMessage(`"(hidden)"`)
			}
		}
		return some
	}
	e.Before = narrow(e.Before)
	e.After = narrow(e.After)
	return e
}

// A Query selects a page of a workspace's entries, the newest first.
type Query struct {
	Workspace int64
	// Subject, Action and Actor are ignored if empty.
	Subject, Action, Actor string
	// Words must all occur in the entry's visible text, ignoring case.
	Words string
	// ActionName, if set, returns an action's display name, which Words also match.
	ActionName func(action string) string
	// ModerationOnly selects only the entries about moderation.
	ModerationOnly bool
	// Cursor is the value that [Read] returned with the previous page.
	Cursor string
	Limit  int
}

// Read returns a page of entries and the cursor of the next page, which is "" after the last one.
func Read(ctx context.Context, d *db.DB, q Query) (page []Entry, next string, err error) {
	if strings.TrimSpace(q.Words) != "" {
		return search(ctx, d, q)
	}
	return readPage(ctx, d, q)
}

func readPage(ctx context.Context, d *db.DB, q Query) (page []Entry, next string, err error) {
	before, err := db.Before(q.Cursor)
	if err != nil {
		return nil, "", err
	}
	index := "audit_by_workspace"
	where := "workspace_id = ? AND id < ?"
	args := []any{q.Workspace, before}
	// The filters are in order of rising selectivity, so the last one that is set chooses the index.
	filters := []struct{ column, value string }{{"actor", q.Actor}, {"action", q.Action}, {"subject", q.Subject}}
	for _, by := range filters {
		if by.value != "" {
			index = "audit_by_" + by.column
			where = where + " AND " + by.column + " = ?"
			args = append(args, by.value)
		}
	}
	if q.ModerationOnly {
		where += ` AND SUBSTR(action, 1, INSTR(action, '.'))
			IN ('case.', 'report.', 'list.', 'feed.', 'policy.', 'standing.')`
	}
	page, err = read(ctx, d, d.UseIndex(index)+` WHERE `+where+` ORDER BY id DESC LIMIT ?`, append(args, q.Limit+1)...)
	if len(page) > q.Limit {
		page = page[:q.Limit]
		next = page[q.Limit-1].cursor()
	}
	return page, next, err
}

// Between returns the entries of all workspaces with ids in (after, last], except the steps of bulk
// operations. Ids follow commit order, so a reader that follows them misses no entry.
func Between(ctx context.Context, q sqlscan.Querier, after, last int64) ([]Entry, error) {
	return read(ctx, q, ` WHERE id > ? AND id <= ? AND NOT in_bulk ORDER BY id`, after, last)
}

// End returns the id of the newest entry.
func End(ctx context.Context, q sqlscan.Querier) (last int64, _ error) {
	if err := q.QueryRowContext(ctx, `SELECT COALESCE(MAX(id), 0) FROM audit`).Scan(&last); err != nil {
		return 0, fmt.Errorf("find the end of the audit log: %w", err)
	}
	return last, nil
}

// read selects entries. The clauses follow the table's name in the query.
func read(ctx context.Context, q sqlscan.Querier, clauses string, args ...any) ([]Entry, error) {
	const query = `SELECT id, workspace_id, made_at, user_id, key_id, actor, action, subject, was, became FROM audit`
	columns := func(e *Entry) []any {
		return []any{
			&e.ID, &e.Workspace, sqlscan.Time(&e.Time), &e.Who.User, &e.Who.Key, &e.Who.Name,
			&e.Action, &e.Subject, sqlscan.JSON(&e.Before), sqlscan.JSON(&e.After),
		}
	}
	entries, err := sqlscan.Select(ctx, q, columns, query+clauses, args...)
	if err != nil {
		return nil, fmt.Errorf("read the audit log: %w", err)
	}
	return entries, nil
}
