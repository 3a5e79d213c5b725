package policy

import (
	"context"
	"fmt"
	"net/http"
	"strconv"

	"github.com/edgelink/edgelink/controlplane/internal/abuse"
	"github.com/edgelink/edgelink/controlplane/internal/audit"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/changelog"
	"github.com/edgelink/edgelink/controlplane/internal/erasure/redact"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/problem"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

// CheckWorkspaceUnused refuses to erase the workspace that takes the links of the public.
func CheckWorkspaceUnused(ctx context.Context, q sqlscan.Querier, workspace int64) error {
	p, err := readPolicy(ctx, q)
	if err != nil {
		return err
	}
	if id := strconv.FormatInt(workspace, 10); p.AnonymousWorkspace == id || p.PublicWorkspace == id {
		return problem.New(http.StatusConflict, "workspace_in_use",
			"the abuse policy puts the links of the public into this workspace; change the policy first")
	}
	return nil
}

// EraseStandings deletes the standings of an erased user or workspace and of its keys, and
// removes their names from the audit log. The transaction must be the one that erases the owner, before its keys go.
func EraseStandings(ctx context.Context, tx *changelog.Tx, owner link.Owner) error {
	const query = `SELECT id FROM api_keys WHERE user_id = NULLIF(?, 0) OR workspace_id = ?`
	keys, err := sqlscan.Select(ctx, tx, sqlscan.One[int64], query, owner.Creator, owner.Workspace)
	if err != nil {
		return err
	}
	subjects := []string{abuse.Subject("creator", owner.Creator), abuse.Subject("workspace", owner.Workspace)}
	for _, key := range keys {
		subjects = append(subjects, abuse.Subject("key", key))
	}
	for _, subject := range subjects {
		if _, err := tx.ExecContext(ctx, `DELETE FROM standings WHERE subject = ?`, subject); err != nil {
			return fmt.Errorf("delete a standing: %w", err)
		}
		_, err := tx.ExecContext(ctx, `UPDATE audit SET became = '{}' WHERE workspace_id = ? AND subject = ?`,
			audit.Installation, "standing/"+subject)
		if err != nil {
			return fmt.Errorf("erase the audit entries of a standing: %w", err)
		}
	}
	if _, err := tx.ExecContext(ctx, `DELETE FROM quota_use WHERE workspace_id = ?`, owner.Workspace); err != nil {
		return err
	}
	return abuse.InvalidateRules(ctx, tx)
}

// ErasePerson removes a user's address from the list entries and the standings that the user has made.
func ErasePerson(ctx context.Context, ed *redact.Editor, p redact.Person) error {
	for table, key := range map[string]string{"list_entries": "digest", "standings": "subject"} {
		rows := redact.Rows{Table: table, Key: []string{key}, Columns: []string{"body"}}
		if err := p.RedactColumn(ctx, ed, rows); err != nil {
			return err
		}
	}
	return ed.Changes.WithLock(ctx, abuse.InvalidateRules)
}
