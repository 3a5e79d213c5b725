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

// A logbook is one of the audit logs.
type logbook int

const (
	ofWorkspace logbook = iota
	ofDesk
	ofInstallation
)

func auditPage(book logbook) step {
	return func(v *visit) error {
		query := v.read(v.query)
		q := audit.Query{
			Subject: query.text("subject"), Action: query.text("action"), Actor: query.text("actor"),
			Words: query.text("q"), ActionName: func(action string) string { return v.name("action", action) },
			OfDesk: book == ofDesk, Cursor: query.Get("after"), Limit: pageSize,
		}
		entries, next, err := v.Accounts.Audit(v.ctx, v.actor, q, book != ofWorkspace)
		if err != nil {
			return err
		}
		return v.render("audit", struct {
			Entries []entry
			Next    string
		}{v.showEntries(entries), next})
	}
}

// An entry is one of an audit log, with the fields that it has changed.
type entry struct {
	audit.Entry
	Fields []difference
	// Title is as [audit.Entry.Title] has it before the unchanged fields are left out.
	Title string
}

type difference struct{ Name, Before, After string }

// Undoable reports whether it is an edit.
func (e entry) Undoable() bool { return e.Before != nil && e.After != nil }

// Page returns the path, in a workspace, of a subject that has a page.
func (e entry) Page() string {
	switch kind, id, _ := strings.Cut(e.Subject, "/"); kind {
	case "link":
		return "/links/" + id + "/history"
	case "case":
		return "/abuse/cases/" + id
	}
	return ""
}

func (v *visit) showEntries(entries []audit.Entry) (shown []entry) {
	for _, stored := range entries {
		e := entry{Entry: stored.Shown(), Title: stored.Title()}
		text := func(name string, values audit.Values) string {
			var value any
			_ = json.Unmarshal(values[name], &value) // or else there is none
			if text, isText := value.(string); isText && (name == "reason" || name == "error") {
				value = v.reason(e.Who, text)
			}
			return fmt.Sprintf("%.2000s", v.spell(name, value))
		}
		for _, name := range slices.Sorted(maps.Keys(stored.Changed())) {
			if d := (difference{name, text(name, e.Before), text(name, e.After)}); d.Before+d.After != "" {
				e.Fields = append(e.Fields, d)
			}
		}
		shown = append(shown, e)
	}
	return shown
}

// spell writes a field's JSON value for people. Each object of a list gets a line.
func (v *visit) spell(field string, value any) string {
	var parts []string
	switch value := value.(type) {
	case bool:
		return v.name("truth", value)
	case float64:
		return strconv.FormatFloat(value, 'f', -1, 64)
	case string:
		if t, err := time.Parse(
			time.RFC3339,
			value,
		); err == nil &&
			(strings.HasSuffix(field, "_at") || field == "from" || field == "until") {
			return v.format(t.In(v.zone), "time")
		}
		if slices.Contains([]string{"effect", "kind", "state"}, field) {
			return v.name(field, value)
		}
		if field == "role" {
			return cmp.Or(v.words["role."+value], v.name("rank", value))
		}
		return link.Readable(value)
	case []any:
		between := ", "
		for _, item := range value {
			if _, isObject := item.(map[string]any); isObject {
				between = "\n"
			}
			parts = append(parts, v.spell(field, item))
		}
		return strings.Join(parts, between)
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(value)) {
			parts = append(
				parts,
				cmp.Or(v.words["condition."+name], v.name("field", name))+": "+v.spell(name, value[name]),
			)
		}
	}
	return strings.Join(parts, " · ")
}
