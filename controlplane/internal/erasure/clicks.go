package erasure

import (
	"context"
	"fmt"
	"slices"

	"github.com/edgelink/edgelink/controlplane/internal/analytics/clicks"
	"github.com/edgelink/edgelink/controlplane/internal/erasure/redact"
	"github.com/edgelink/edgelink/internal/wire"
)

// eraseClicks redacts the batches of clicks that wait in the stream, in staging or in the quarantine.
func (s *Store) eraseClicks(ctx context.Context, e Erasure) error {
	stores := s.cfg.Clicks
	redactBatches := stores.Owners.RedactFunc(s.cfg.DB)
	if err := s.scanStream(ctx, e, redactBatches); err != nil {
		return err
	}
	if err := stores.Staged.Redact(ctx, stores.Owners); err != nil {
		return err
	}
	return s.redactQuarantinedClicks(ctx, redactBatches)
}

// scanStream redacts the next part of the stream, and saves its position. It returns [redact.ErrNotYet] until it has
// reached the stream's end.
func (s *Store) scanStream(ctx context.Context, e Erasure, redactBatches clicks.RedactFunc) error {
	scan := clicks.Scan{
		Since:    e.since,
		Position: e.clicksPosition,
		Matches:  func(ctx context.Context, b *wire.ClickBatch) (bool, error) { return s.hasClicksOf(ctx, e, b) },
		Redact:   redactBatches,
	}
	more, scanErr := s.cfg.Clicks.Stream.Redact(ctx, &scan)
	const save = `UPDATE erasures SET clicks_position = ? WHERE id = ?`
	if _, err := s.cfg.DB.ExecContext(ctx, save, scan.Position, e.ID); err != nil {
		return fmt.Errorf("save an erasure's position in the stream of clicks: %w", err)
	}
	if more {
		return redact.ErrNotYet
	}
	return scanErr
}

// hasClicksOf reports whether a batch has a target of an erased link, or a link of an erased workspace. It needs no
// query for a link, and for a workspace only if the owner of one of the batch's links is not cached.
func (s *Store) hasClicksOf(ctx context.Context, e Erasure, b *wire.ClickBatch) (bool, error) {
	if e.Kind == KindLink {
		hasTarget := func(l wire.ClickedLink) bool { return l.ID == e.Subject && l.Target != "" }
		return slices.ContainsFunc(b.Links, hasTarget), nil
	}
	workspaces, err := s.cfg.Clicks.Owners.Workspaces(ctx, s.cfg.DB, b.Links)
	return slices.Contains(workspaces, e.Subject), err
}
