package erasure

import (
	"context"
	"database/sql"
	"slices"

	"github.com/edgelink/edgelink/controlplane/internal/abuse/cases"
	"github.com/edgelink/edgelink/controlplane/internal/bulk"
	"github.com/edgelink/edgelink/controlplane/internal/bulk/imports"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/erasure/redact"
	"github.com/edgelink/edgelink/controlplane/internal/links"
)

// eraseLinkHistory saves the texts that the link has ever had for the later steps, and then removes them from its
// history.
func (s *Store) eraseLinkHistory(ctx context.Context, e Erasure) error {
	texts, err := links.EarlierTexts(ctx, s.cfg.DB, e.workspace, e.Subject)
	if err != nil {
		return err
	}
	for some := range slices.Chunk(texts, db.MaxIn) {
		err := s.cfg.DB.Tx(ctx, func(ctx context.Context, tx *sql.Tx) error { return s.saveTexts(ctx, tx, e.ID, some) })
		if err != nil {
			return err
		}
	}
	return links.EraseHistory(ctx, s.editor, e.workspace, e.Subject)
}

func (s *Store) eraseLinkStatistics(ctx context.Context, e Erasure) error {
	return s.cfg.Clicks.Rollups.EraseTargets(ctx, e.workspace, e.Subject)
}

func (s *Store) eraseLinkFromJobs(ctx context.Context, e Erasure, texts redact.Texts) error {
	if err := bulk.AwaitEarlier(ctx, s.cfg.DB, e.workspace, e.CreatedAt); err != nil {
		return err
	}
	if err := imports.EraseLink(ctx, s.editor, e.workspace, e.Subject, texts); err != nil {
		return err
	}
	return bulk.EraseTexts(ctx, s.editor, e.workspace, texts)
}

// eraseLinkFromQueues removes the link's text from what is stored for others to read: cases, responses, deliveries
// and the quarantine. A link's owner chooses its texts, so they are matched loosely only within its workspace.
// Elsewhere, only the link's whole destinations are replaced.
func (s *Store) eraseLinkFromQueues(ctx context.Context, e Erasure, texts redact.Texts) error {
	err := cases.EraseLinks(ctx, s.editor, []int64{e.Subject}, texts.WithoutDestinations, s.cfg.Webhooks.EraseCase)
	if err != nil {
		return err
	}
	if err := links.EraseResponses(ctx, s.editor, e.workspace, texts.MentionedIn); err != nil {
		return err
	}
	if err := s.cfg.Webhooks.EraseLink(ctx, s.editor, e.workspace, e.Subject, texts); err != nil {
		return err
	}
	return s.eraseFromQuarantine(ctx, texts.WithoutDestinations)
}
