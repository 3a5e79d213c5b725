package erasure

import (
	"context"
	"regexp"
	"strconv"

	"github.com/edgelink/edgelink/controlplane/internal/abuse/cases"
	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/audit"
	"github.com/edgelink/edgelink/controlplane/internal/bulk"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/changelog"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/settings"
	"github.com/edgelink/edgelink/controlplane/internal/erasure/redact"
	"github.com/edgelink/edgelink/controlplane/internal/images"
	"github.com/edgelink/edgelink/controlplane/internal/links"
)

// systemActor is the actor of the writes that an erasure makes by itself.
func systemActor() accounts.Actor { return accounts.SystemActor("erasure") }

func (s *Store) deleteLinks(ctx context.Context, e Erasure) error {
	// The workspace's own webhooks go first, so that they hear nothing of the steps.
	if err := s.editor.Delete(ctx, "webhooks", `workspace_id = ?`, e.Subject); err != nil {
		return err
	}
	return s.cfg.Links.DeleteAll(ctx, systemActor(), e.Subject)
}

func (s *Store) eraseWorkspaceJobs(ctx context.Context, e Erasure) error {
	if err := bulk.EraseWorkspace(ctx, s.cfg.DB, e.Subject); err != nil {
		return err
	}
	// A step of a job, or a slow request, may have added links since they were deleted.
	return s.cfg.Links.DeleteAll(ctx, systemActor(), e.Subject)
}

func (s *Store) eraseDomains(ctx context.Context, e Erasure) error {
	return s.cfg.Domains.EraseWorkspace(ctx, s.editor, systemActor(), e.Subject)
}

// announce tells the edges of the erasure, which gives the erasure its receipt.
func (s *Store) announce(ctx context.Context, e Erasure) error {
	_, err := s.cfg.Changes.Commit(ctx, func(ctx context.Context, tx *changelog.Tx) error {
		seq, err := settings.AnnounceErasure(ctx, tx)
		if err != nil {
			return err
		}
		_, err = tx.ExecContext(ctx, `UPDATE erasures SET seq = ? WHERE id = ?`, seq, e.ID)
		return err
	})
	return err
}

func (s *Store) eraseWorkspaceLinks(ctx context.Context, e Erasure) error {
	// Without the texts of a million links at hand, any URL in a case of theirs is taken to be one of them.
	anyURL := regexp.MustCompile(`\S*://\S*`)
	withoutURLs := func(text string) string { return anyURL.ReplaceAllString(text, redact.Placeholder) }
	err := s.cfg.Links.EachDeleted(ctx, e.Subject, func(ctx context.Context, ids []int64) error {
		if err := s.cfg.Links.Purge(ctx, ids); err != nil {
			return err
		}
		return cases.EraseLinks(ctx, s.editor, ids, withoutURLs, s.cfg.Webhooks.EraseCase)
	})
	if err != nil {
		return err
	}
	return s.cfg.Changes.WithLock(ctx, func(ctx context.Context, tx *changelog.Tx) error {
		return images.EraseWorkspace(ctx, tx.Tx, e.Subject)
	})
}

func (s *Store) eraseWorkspaceHistory(ctx context.Context, e Erasure) error {
	if err := cases.EraseWorkspace(ctx, s.editor, e.Subject); err != nil {
		return err
	}
	if err := links.EraseWorkspaceResponses(ctx, s.editor, e.Subject); err != nil {
		return err
	}
	if err := audit.EraseWorkspace(ctx, s.editor, systemActor().Who, e.Subject); err != nil {
		return err
	}
	if err := s.cfg.Webhooks.EraseWorkspace(ctx, s.editor, e.Subject); err != nil {
		return err
	}
	// Events and the keys of rollups have the workspace's id.
	id := strconv.FormatInt(e.Subject, 10)
	return s.editor.Delete(ctx, "quarantine", `INSTR(item, ?) > 0 OR INSTR(data, ?) > 0`, id, id)
}

func (s *Store) eraseWorkspaceStatistics(ctx context.Context, e Erasure) error {
	rollups := s.cfg.Clicks.Rollups
	err := s.cfg.Links.EachDeleted(ctx, e.Subject, func(ctx context.Context, ids []int64) error {
		return rollups.EraseLinks(ctx, e.Subject, ids)
	})
	if err != nil {
		return err
	}
	return rollups.EraseWorkspace(ctx, e.Subject)
}
