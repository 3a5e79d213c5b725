package bulk

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/audit"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/erasure/redact"
	"github.com/edgelink/edgelink/internal/plainjson"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

func jobRows(where string, args []any, columns ...string) redact.Rows {
	return redact.Rows{Table: "bulk_jobs", Key: []string{"id"}, Columns: columns, Where: where, Args: args}
}

// AwaitEarlier returns [redact.ErrNotYet] while a job of a workspace that began before a time has not ended. Such a
// job may still copy erased text into its progress, and it needs its plan and its rows as they are.
func AwaitEarlier(ctx context.Context, q sqlscan.Querier, workspace int64, before time.Time) error {
	const query = `SELECT EXISTS (SELECT 1 FROM bulk_jobs
		WHERE workspace_id = ? AND state IN (?, ?) AND created_at <= ?)`
	var busy bool
	err := q.QueryRowContext(ctx, query, workspace, stateStoring, StateRunning, before.UnixMilli()).Scan(&busy)
	if err == nil && busy {
		return redact.ErrNotYet
	}
	return err
}

// hasEnded is the SQL condition that a job's rows, plan and progress no longer change.
const hasEnded = `state NOT IN ('storing', 'running')`

// EndedImports returns the ids of a workspace's imports that have ended.
func EndedImports(ctx context.Context, q sqlscan.Querier, workspace int64) ([]int64, error) {
	const query = `SELECT id FROM bulk_jobs WHERE workspace_id = ? AND kind = ? AND ` + hasEnded
	return sqlscan.Select(ctx, q, sqlscan.One[int64], query, workspace, string(Import))
}

// EraseTexts removes an erased link's text from the names, plans and progress of a workspace's jobs, and from the
// jobs' audit entries.
func EraseTexts(ctx context.Context, ed *redact.Editor, workspace int64, texts redact.Texts) error {
	rows := jobRows(`workspace_id = ? AND `+hasEnded, []any{workspace}, "name", "plan", "progress")
	err := ed.Rewrite(ctx, rows, func(values [][]byte) {
		if texts.MentionedIn(string(values[0])) {
			values[0] = []byte(redact.Placeholder)
		}
		values[1] = redactPlan(values[1], texts)
		values[2] = redact.Objects(values[2], func(o redact.Object) { redactProgress(o, texts) })
	})
	if err != nil {
		return err
	}
	for _, kind := range []Kind{Import, BulkEdit} {
		// The range holds the subjects that begin with the kind and a slash, because "0" follows "/".
		err := audit.Redact(ctx, ed, redact.Fields(texts.MentionedIn, "name"),
			`workspace_id = ? AND subject > ? AND subject < ?`, workspace, string(kind)+"/", string(kind)+"0")
		if err != nil {
			return err
		}
	}
	return nil
}

// redactPlan edits the change and the filter of a bulk edit. The rest of a plan has no text of a link.
func redactPlan(encoded []byte, texts redact.Texts) []byte {
	var plan Plan
	if json.Unmarshal(encoded, &plan) != nil || plan.Edit == nil {
		return encoded
	}
	edit := redact.Objects(plainjson.Encode(plan.Edit), redact.Fields(texts.MentionedIn))
	plan.Edit = new(Edit)
	if err := json.Unmarshal(edit, plan.Edit); err != nil { // The placeholder has replaced a time.
		plan.Edit = new(Edit)
	}
	return plainjson.Encode(plan)
}

func redactProgress(o redact.Object, texts redact.Texts) {
	if url, isSample := o["url"].(string); isSample && texts.Has(url) {
		redact.Fields(redact.Always, "url", "title")(o)
	}
	redact.Fields(texts.MentionedIn, "detail", "error")(o)
	redact.Fields(texts.Has, "title")(o)
}

// ErasePerson removes a user's name from the plans of the user's jobs. The rest of a plan is its workspace's text.
func ErasePerson(ctx context.Context, ed *redact.Editor, p redact.Person) error {
	return ed.RewriteObjects(ctx, jobRows(`INSTR(plan, ?) > 0`, []any{p.Email}, "plan"), p.RedactActor)
}

// EraseWorkspace removes all jobs of a workspace. It returns [redact.ErrNotYet] until [Store.RemoveExpired] has deleted
// them with their parts.
func EraseWorkspace(ctx context.Context, d *db.DB, workspace int64) error {
	const markGone = `UPDATE bulk_jobs SET state = ?, keep_until = 1 WHERE workspace_id = ?`
	result, err := d.ExecContext(ctx, markGone, stateGone, workspace)
	if err != nil {
		return fmt.Errorf("remove a workspace's jobs: %w", err)
	}
	remaining, err := result.RowsAffected()
	if err == nil && remaining > 0 {
		return redact.ErrNotYet
	}
	return err
}
