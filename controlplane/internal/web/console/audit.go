package console

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/audit"
	"github.com/edgelink/edgelink/internal/link"
)

// An auditLog selects one of the audit logs.
type auditLog int

const (
	workspaceLog auditLog = iota
	moderationLog
	installationLog
)

func auditPage(log auditLog) handler {
	return func(r *request) error {
		query := r.reader(r.query)
		q := audit.Query{
			Subject:        query.text("subject"),
			Action:         query.text("action"),
			Actor:          query.text("actor"),
			Words:          query.text("q"),
			ActionName:     func(action string) string { return r.name("action", action) },
			ModerationOnly: log == moderationLog,
			Cursor:         query.Get("after"),
			Limit:          pageSize,
		}
		entries, next, err := r.Accounts.Audit(r.ctx, r.actor, q, log != workspaceLog)
		if err != nil {
			return err
		}
		return r.render("audit", struct {
			Entries []auditEntry
			Next    string
		}{Entries: r.auditEntries(entries), Next: next})
	}
}

// An auditEntry is an entry of an audit log, with its changed fields formatted for display.
type auditEntry struct {
	audit.Entry
	Fields []fieldChange
	// Title is the result of [audit.Entry.Title] before the unchanged fields are left out.
	Title string
}

type fieldChange struct{ Name, Before, After string }

// Undoable reports whether the entry records an edit, as opposed to a creation or a deletion.
func (e auditEntry) Undoable() bool { return e.Before != nil && e.After != nil }

// Page returns the path of the subject's page, relative to a workspace. It returns "" if the subject has no page.
func (e auditEntry) Page() string {
	kind, id, _ := strings.Cut(e.Subject, "/")
	switch kind {
	case "link":
		return "/links/" + id + "/history"
	case "case":
		return "/abuse/cases/" + id
	}
	return ""
}

func (r *request) auditEntries(entries []audit.Entry) (shown []auditEntry) {
	for _, stored := range entries {
		e := auditEntry{Entry: stored.Shown(), Title: stored.Title()}
		text := func(name string, values audit.Values) string {
			var value any
			// A missing field leaves the value nil.
			_ = json.Unmarshal(values[name], &value)
			if text, isText := value.(string); isText && (name == "reason" || name == "error") {
				value = r.reason(e.Who, text)
			}
			return fmt.Sprintf("%.2000s", r.formatAuditValue(name, value))
		}
		for _, name := range slices.Sorted(maps.Keys(stored.Changed())) {
			change := fieldChange{Name: name, Before: text(name, e.Before), After: text(name, e.After)}
			if change.Before != "" || change.After != "" {
				e.Fields = append(e.Fields, change)
			}
		}
		shown = append(shown, e)
	}
	return shown
}

// formatAuditValue formats the JSON value of a field for display. Each object in a list gets its own line.
func (r *request) formatAuditValue(field string, value any) string {
	var parts []string
	switch value := value.(type) {
	case bool:
		return r.name("truth", value)
	case float64:
		return strconv.FormatFloat(value, 'f', -1, 64)
	case string:
		isTimeField := strings.HasSuffix(field, "_at") || field == "from" || field == "until"
		t, err := time.Parse(time.RFC3339, value)
		if err == nil && isTimeField {
			return r.format(t.In(r.zone), "time")
		}
		if slices.Contains([]string{"effect", "kind", "state"}, field) {
			return r.name(field, value)
		}
		if field == "role" {
			return cmp.Or(r.words["role."+value], r.name("rank", value))
		}
		return link.Readable(value)
	case []any:
		separator := ", "
		for _, item := range value {
			if _, isObject := item.(map[string]any); isObject {
				separator = "\n"
			}
			parts = append(parts, r.formatAuditValue(field, item))
		}
		return strings.Join(parts, separator)
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(value)) {
			label := cmp.Or(r.words["condition."+name], r.name("field", name))
			parts = append(parts, label+": "+r.formatAuditValue(name, value[name]))
		}
	}
	return strings.Join(parts, " · ")
}
