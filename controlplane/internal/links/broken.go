package links

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/edgelink/edgelink/controlplane/internal/audit"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/changelog"
	"github.com/edgelink/edgelink/internal/link"
)

// SetBroken records the result of a destination check, unless the link's destinations have changed since it was read.
// An empty reason says that the destinations work.
func (s *Store) SetBroken(ctx context.Context, who audit.Who, checked Link, reason string) error {
	if reason == checked.Broken {
		return nil
	}
	_, err := audit.Commit(ctx, s.changes, who, func(ctx context.Context, tx *changelog.Tx, entry *audit.Change) error {
		found, err := s.readByID(ctx, tx, link.Domains{checked.Domain}, []int64{checked.ID})
		if err != nil {
			return err
		}
		l := found[checked.ID]
		if len(removedDestinations(checked, l)) > 0 {
			return nil
		}
		if (l.Broken == "") != (reason == "") {
			entry.Workspace = l.Workspace
			entry.Action = "check.fail"
			entry.Subject = fmt.Sprint("check/", l.ID)
			entry.After = struct {
				Summary
				Reason string `json:"reason"`
			}{Summary: l.Summary(), Reason: reason}
			if reason == "" {
				entry.Action = "check.pass"
			}
		}
		l.Broken = reason
		return s.storeBroken(ctx, tx.Tx, l)
	})
	return err
}

func (s *Store) storeBroken(ctx context.Context, tx *sql.Tx, l Link) error {
	if l.Broken != "" {
		return s.db.Upsert(ctx, tx,
			"broken_links (link_id, workspace_id, reason)", [][]any{{l.ID, l.Workspace, l.Broken}},
			"reason = new.reason")
	}
	if _, err := tx.ExecContext(ctx, `DELETE FROM broken_links WHERE link_id = ?`, l.ID); err != nil {
		return fmt.Errorf("unflag a link: %w", err)
	}
	return nil
}
