package webhooks

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/audit"
	"github.com/edgelink/edgelink/internal/plainjson"
	"github.com/edgelink/edgelink/internal/problem"
)

// An Event is the payload that a webhook in the standard format receives.
type Event struct {
	ID        string       `json:"id"`
	Type      string       `json:"type"`
	Time      time.Time    `json:"timestamp"`
	Workspace int64        `json:"workspace_id,string,omitempty"`
	Actor     audit.Who    `json:"actor,omitzero"`
	Data      audit.Values `json:"data"`
}

// An eventType is a type of event, with the actions in the audit log that produce it.
type eventType struct {
	name, headline string
	actions        []string
	// moderationOnly is true for an event that only the installation's webhooks may get.
	moderationOnly bool
}

// These events do not come from the audit log.
const (
	milestoneEvent = "link.milestone"
	testEvent      = "webhook.test"
)

var eventTypes = []eventType{
	{name: "link.created", headline: "Link created", actions: []string{"link.create"}},
	{name: "link.updated", headline: "Link edited", actions: []string{"link.edit", "link.undo"}},
	{name: "link.disabled", headline: "Link disabled", actions: []string{"link.disable"}},
	{name: "link.enabled", headline: "Link enabled", actions: []string{"link.enable"}},
	{name: "link.deleted", headline: "Link deleted", actions: []string{"link.delete"}},
	{name: "link.restored", headline: "Link restored", actions: []string{"link.restore"}},
	{name: "link.erased", headline: "Link erased", actions: []string{"link.erase"}},
	{name: "link.broken", headline: "Destination is broken", actions: []string{"check.fail"}},
	{name: "link.recovered", headline: "Destination works again", actions: []string{"check.pass"}},
	{name: milestoneEvent, headline: "Milestone reached"},
	{name: "links.created", headline: "Links created", actions: []string{"links.create"}},
	{name: "links.deleted", headline: "Expired links deleted", actions: []string{"links.delete"}},
	{name: "links.moderated", headline: "The abuse desk has decided on links", actions: []string{"links.moderate"}},
	{name: "import.finished", headline: "Import has ended", actions: []string{"import.finish", "import.cancel"}},
	{
		name:     "bulk_edit.finished",
		headline: "Bulk edit has ended",
		actions:  []string{"bulk_edit.finish", "bulk_edit.cancel"},
	},
	{name: "user.erased", headline: "User erased", actions: []string{"user.erase"}, moderationOnly: true},
	{
		name:           "workspace.erased",
		headline:       "Workspace erased",
		actions:        []string{"workspace.erase"},
		moderationOnly: true,
	},
	{name: "report.created", headline: "Link reported", actions: []string{"report.create"}, moderationOnly: true},
	{name: "case.opened", headline: "Case opened", actions: []string{"case.open"}, moderationOnly: true},
	{
		name:           "case.decided",
		headline:       "Case decided",
		actions:        []string{"case.approve", "case.warn", "case.block", "case.undo"},
		moderationOnly: true,
	},
	{
		name:           "feed.held",
		headline:       "A feed's update waits for an admin",
		actions:        []string{"feed.hold"},
		moderationOnly: true,
	},
	{
		name:           "feed.failed",
		headline:       "A feed could not be fetched",
		actions:        []string{"feed.fail"},
		moderationOnly: true,
	},
}

// matches reports whether a pattern is the name of an event type, or the type's group, such as "link.*".
func matches(pattern, name string) bool {
	group, _, _ := strings.Cut(name, ".")
	return pattern == name || pattern == group+".*"
}

// EventTypes returns the events that a webhook of a workspace, or of the installation, can get.
func EventTypes(installation bool) (available []string) {
	for _, t := range eventTypes {
		if !t.moderationOnly || installation {
			available = append(available, t.name)
		}
	}
	return available
}

// parseTypes normalizes a webhook's list of patterns. Each must match an event that the workspace can get.
func parseTypes(given []string, workspace int64) ([]string, error) {
	available := EventTypes(workspace == audit.Installation)
	patterns := []string{}
	for _, pattern := range given {
		pattern = strings.ToLower(strings.TrimSpace(pattern))
		known := slices.ContainsFunc(available, func(name string) bool { return matches(pattern, name) })
		if !known {
			return nil, problem.Invalid("events", "event_unknown",
				"%.40q is none of the events that this webhook can get: %s", pattern, strings.Join(available, ", "))
		}
		if !slices.Contains(patterns, pattern) {
			patterns = append(patterns, pattern)
		}
	}
	return patterns, nil
}

// wants reports whether the webhook gets an event of the given type that has happened in the given workspace.
func (h hook) wants(name string, workspace int64) bool {
	return !h.Disabled && (h.Workspace == audit.Installation || h.Workspace == workspace) &&
		(len(h.Events) == 0 || h.SubscribesTo(name))
}

// SubscribesTo reports whether the webhook's events name a type, or its group.
func (w Webhook) SubscribesTo(name string) bool {
	return slices.ContainsFunc(w.Events, func(pattern string) bool { return matches(pattern, name) })
}

// eventOf returns the event for an entry of the audit log, or false if the entry's action produces no event.
func eventOf(entry audit.Entry) (_ Event, ok bool) {
	i := slices.IndexFunc(eventTypes, func(t eventType) bool { return slices.Contains(t.actions, entry.Action) })
	if i < 0 {
		return Event{}, false
	}
	e := Event{
		ID:        fmt.Sprintf("evt_%012d", entry.ID),
		Type:      eventTypes[i].name,
		Time:      entry.Time,
		Workspace: entry.Workspace,
		Actor:     entry.Who,
		Data:      audit.Values{},
	}
	fields := entry.After
	if fields == nil {
		fields = entry.Before
	} else if entry.Before != nil {
		e.Data["previous"] = plainjson.Encode(entry.Shown().Before)
	}
	maps.Copy(e.Data, fields)
	if e.Data["password"] != nil {
		e.Data["has_password"] = plainjson.Encode(true)
		delete(e.Data, "password")
	}
	if _, id, found := strings.Cut(entry.Subject, "/"); found {
		e.Data["id"] = plainjson.Encode(id)
	}
	return e, true
}

// text returns a field of the event's data as text. A string is unquoted.
func (e Event) text(name string) string {
	text := string(e.Data[name])
	_ = json.Unmarshal(e.Data[name], &text) // A value that is not a string stays as JSON.
	return text
}
