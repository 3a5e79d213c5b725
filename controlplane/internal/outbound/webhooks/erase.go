package webhooks

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/edgelink/edgelink/controlplane/internal/audit"
	"github.com/edgelink/edgelink/controlplane/internal/erasure/redact"
	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/internal/plainjson"
)

// awaitQueued waits until the present entries of the audit log have been queued. From then on, no delivery is added
// with the text that an entry had before it was redacted.
func (s *Store) awaitQueued(ctx context.Context) error {
	end, err := audit.End(ctx, s.db)
	if err != nil {
		return err
	}
	return redact.Repeat(ctx, func(ctx context.Context) (more bool, _ error) {
		hooks, err := s.readableHooks(ctx)
		if err != nil || len(hooks) == 0 {
			return false, err
		}
		queued, err := checkpoint.Read(ctx, s.db)
		return queued < end, err
	})
}

func deliveryRows(where string, args ...any) redact.Rows {
	key := []string{"webhook_id", "event_id"}
	return redact.Rows{Table: "deliveries", Key: key, Columns: []string{"event"}, Where: where, Args: args}
}

// These SQL conditions select events by their type.
const (
	isAboutLink = `INSTR(event, '"type":"link.') > 0`
	isAboutCase = `INSTR(event, '"type":"case.') > 0`
)

// idField and workspaceField return a field as an encoded event has it.
func idField(id int64) string        { return fmt.Sprintf(`"id":"%d"`, id) }
func workspaceField(id int64) string { return fmt.Sprintf(`"workspace_id":"%d"`, id) }

// EraseLink removes an erased link's text from the deliveries of its workspace's events, whether they are pending,
// finished or quarantined. The audit log must have been redacted first.
func (s *Store) EraseLink(ctx context.Context, ed *redact.Editor, workspace, id int64, texts redact.Texts) error {
	if err := s.awaitQueued(ctx); err != nil {
		return err
	}
	const where = `webhook_id IN (SELECT id FROM webhooks WHERE workspace_id IN (0, ?)) AND INSTR(event, ?) > 0
		AND (NOT ` + isAboutLink + ` OR INSTR(event, ?) > 0)`
	rows := deliveryRows(where, workspace, workspaceField(workspace), idField(id))
	linkID := strconv.FormatInt(id, 10)
	err := ed.Rewrite(ctx, rows, func(values [][]byte) { values[0] = redactEvent(values[0], linkID, texts) })
	if err != nil {
		return err
	}
	const emptyDamaged = `UPDATE quarantine SET data = '' WHERE queue = ? AND INSTR(data, ?) > 0 AND INSTR(data, ?) > 0`
	_, err = s.db.ExecContext(ctx, emptyDamaged, badDeliveries.Name, workspaceField(workspace), idField(id))
	return err
}

func redactEvent(encoded []byte, linkID string, texts redact.Texts) []byte {
	var e Event
	if err := json.Unmarshal(encoded, &e); err != nil {
		return []byte(redact.Placeholder)
	}
	data := plainjson.Encode(e.Data)
	switch {
	case !strings.HasPrefix(e.Type, "link."):
		data = redact.Objects(data, redact.Fields(texts.MentionedIn, "name", "subject", "reason"))
	case e.text("id") == linkID:
		data = links.ErasedValues(data)
	}
	e.Data = nil
	_ = json.Unmarshal(data, &e.Data) // Both functions return an object for an object.
	return plainjson.Encode(e)
}

// EraseCase edits the deliveries of a case's events. The audit log must have been redacted first.
func (s *Store) EraseCase(ctx context.Context, ed *redact.Editor, id int64, edit func(redact.Object)) error {
	if err := s.awaitQueued(ctx); err != nil {
		return err
	}
	return ed.RewriteObjects(ctx, deliveryRows(isAboutCase+` AND INSTR(event, ?) > 0`, idField(id)), edit)
}

// ErasePerson removes a user's address from the deliveries. An address in a link's own fields is that link's text, and
// stays. The audit log must have been redacted first.
func (s *Store) ErasePerson(ctx context.Context, ed *redact.Editor, p redact.Person) error {
	if err := s.awaitQueued(ctx); err != nil {
		return err
	}
	const hasAddress = `INSTR(event, ?) > 0 AND `
	if err := ed.RewriteObjects(ctx, deliveryRows(hasAddress+isAboutLink, p.Email), p.RedactActor); err != nil {
		return err
	}
	return ed.RewriteObjects(ctx, deliveryRows(hasAddress+`NOT `+isAboutLink, p.Email), p.Redact)
}

// EraseWorkspace deletes a workspace's webhooks, and the deliveries of its events to any webhook. The workspace's
// audit log must have been deleted first.
func (s *Store) EraseWorkspace(ctx context.Context, ed *redact.Editor, workspace int64) error {
	if err := ed.Delete(ctx, "webhooks", `workspace_id = ?`, workspace); err != nil {
		return err
	}
	if err := s.awaitQueued(ctx); err != nil {
		return err
	}
	const where = `webhook_id NOT IN (SELECT id FROM webhooks) OR INSTR(event, ?) > 0`
	return ed.Delete(ctx, "deliveries", where, workspaceField(workspace))
}
