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

// A auditLog is one of the audit logs.
type auditLog int

const (
	workspaceLog auditLog = iota
	moderationLog
	installationLog
)

func auditPage(book auditLog) handler {
	return func(r *request) error {
		query := r.reader(r.query)
		q := audit.Query{
			Subject: query.text("subject"), Action: query.text("action"), Actor: query.text("actor"),
			Words: query.text("q"), ActionName: func(action string) string { return r.name("action", action) },
			OfDesk: book == moderationLog, Cursor: query.Get("after"), Limit: pageSize,
		}
		entries, next, err := r.Accounts.Audit(r.ctx, r.actor, q, book != workspaceLog)
		if err != nil {
			return err
		}
		return r.render("audit", struct {
			Entries []auditEntry
			Next    string
		}{r.auditEntries(entries), next})
	}
}

// An auditEntry is one of an audit log, with the fields that it has changed.
type auditEntry struct {
	audit.Entry
	Fields []fieldChange
	// Title is as [audit.Entry.Title] has it before the unchanged fields are left out.
	Title string
}

type fieldChange struct{ Name, Before, After string }

// Undoable reports whether it is an edit.
func (e auditEntry) Undoable() bool { return e.Before != nil && e.After != nil }

// Page returns the path, in a workspace, of a subject that has a page.
func (e auditEntry) Page() string {
	switch kind, id, _ := strings.Cut(e.Subject, "/"); kind {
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
			_ = json.Unmarshal(values[name], &value) // or else there is none
			if text, isText := value.(string); isText && (name == "reason" || name == "error") {
				value = r.reason(e.Who, text)
			}
			return fmt.Sprintf("%.2000s", r.formatAuditValue(name, value))
		}
		for _, name := range slices.Sorted(maps.Keys(stored.Changed())) {
			if d := (fieldChange{name, text(name, e.Before), text(name, e.After)}); d.Before+d.After != "" {
				e.Fields = append(e.Fields, d)
			}
		}
		shown = append(shown, e)
	}
	return shown
}

// formatAuditValue writes a field's JSON value for people. Each object of a list gets a line.
func (r *request) formatAuditValue(field string, value any) string {
	var parts []string
	switch value := value.(type) {
	case bool:
		return r.name("truth", value)
	case float64:
		return strconv.FormatFloat(value, 'f', -1, 64)
	case string:
		if t, err := time.Parse(
			time.RFC3339,
			value,
		); err == nil &&
			(strings.HasSuffix(field, "_at") || field == "from" || field == "until") {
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
		between := ", "
		for _, item := range value {
			if _, isObject := item.(map[string]any); isObject {
				between = "\n"
			}
			parts = append(parts, r.formatAuditValue(field, item))
		}
		return strings.Join(parts, between)
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(value)) {
			parts = append(
				parts,
				cmp.Or(r.words["condition."+name], r.name("field", name))+": "+r.formatAuditValue(name, value[name]),
			)
		}
	}
	return strings.Join(parts, " · ")
}
