package audit

import (
	"context"
	"fmt"
	"strings"

	"github.com/edgelink/edgelink/controlplane/internal/edgesync/changelog"
	"github.com/edgelink/edgelink/controlplane/internal/erasure/redact"
)

// idsPerScan is how many entries one query of an erasure looks through.
const idsPerScan = 50_000

// Redact edits the values of the entries that meet an SQL condition, as [redact.Objects] does. Only an erasure may
// change entries.
func Redact(ctx context.Context, ed *redact.Editor, edit func(redact.Object), where string, args ...any) error {
	return ed.RewriteObjects(ctx, entryRows(where, args, "was", "became"), edit)
}

// RewriteValues replaces the encoded values of the entries that meet an SQL condition. Only an erasure may do that.
func RewriteValues(ctx context.Context, ed *redact.Editor, edit func([]byte) []byte, where string, args ...any) error {
	return ed.Rewrite(ctx, entryRows(where, args, "was", "became"), func(values [][]byte) {
		for i, value := range values {
			values[i] = edit(value)
		}
	})
}

func entryRows(where string, args []any, columns ...string) redact.Rows {
	return redact.Rows{Table: "audit", Key: []string{"id"}, Columns: columns, Where: where, Args: args}
}

// ErasePerson removes a user's address and name from the log. The entries after lastEntry are left alone unless the
// user made them, because somebody may have signed up with the same address since.
func ErasePerson(ctx context.Context, ed *redact.Editor, p redact.Person, lastEntry int64) error {
	end, err := End(ctx, ed.DB)
	if err != nil {
		return err
	}
	const where = `id > ? AND id <= ? AND (user_id = ? OR
		id <= ? AND (INSTR(subject, ?) > 0 OR INSTR(was, ?) > 0 OR INSTR(became, ?) > 0))`
	for after := int64(0); after < end; after += idsPerScan {
		args := []any{after, after + idsPerScan, p.ID, lastEntry, p.Email, p.Email, p.Email}
		rows := entryRows(where, args, "actor", "subject", "was", "became")
		if err := ed.Rewrite(ctx, rows, func(values [][]byte) { removePerson(p, values) }); err != nil {
			return err
		}
	}
	return nil
}

// removePerson edits an entry's actor, subject, and old and new values.
func removePerson(p redact.Person, columns [][]byte) {
	columns[0] = []byte(p.Without(string(columns[0])))
	kind, name, _ := strings.Cut(string(columns[1]), "/")
	if kind == "link" || kind == "check" { // An address in a link's own fields is that link's text.
		return
	}
	edit := p.Redact
	if name == p.Email {
		columns[1] = fmt.Append(nil, kind, "/", p.ID)
		edit = func(o redact.Object) {
			p.Redact(o)
			redact.Fields(redact.Always, "client", "issuer")(o)
		}
	}
	columns[2] = redact.Objects(columns[2], edit)
	columns[3] = redact.Objects(columns[3], edit)
}

// EraseWorkspace deletes a workspace's log. It first adds an entry to the installation's log, because the next id
// follows the greatest one in the table, and a reader that follows the log would miss an id that is given out twice.
func EraseWorkspace(ctx context.Context, ed *redact.Editor, who Who, workspace int64) error {
	err := ed.Changes.WithLock(ctx, func(ctx context.Context, tx *changelog.Tx) error {
		subject := fmt.Sprint("workspace/", workspace)
		return Record(ctx, tx, Change{Who: who, Action: "workspace.erase_log", Subject: subject, Before: Values{}})
	})
	if err != nil {
		return err
	}
	return ed.Delete(ctx, "audit", `workspace_id = ?`, workspace)
}
