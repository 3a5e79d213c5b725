package staging

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/edgelink/edgelink/controlplane/internal/analytics/clicks"
	"github.com/edgelink/edgelink/internal/packed"
)

// Redact rewrites the staged batches that have erased text.
func (s *Store) Redact(ctx context.Context, owners *clicks.OwnerCache) error {
	for batch, err := range s.All(ctx, s.db) {
		// A batch may be rolled up meanwhile, and a damaged one is on its way to the quarantine.
		if errors.Is(err, sql.ErrNoRows) || errors.Is(err, packed.ErrDamaged) {
			continue
		}
		if err != nil {
			return err
		}
		redacted, err := owners.Redact(ctx, s.db, clicks.Delivery{ClickBatch: batch.ClickBatch})
		if err != nil {
			return err
		}
		if redacted[0].ClickBatch == batch.ClickBatch {
			continue
		}
		id := batch.ID
		const update = `UPDATE parked_clicks SET batch = ? WHERE ` + whereBatchID
		if _, err := s.db.ExecContext(ctx, update, redacted[0].Data, id.StagedAt, id.Log, id.FirstOffset); err != nil {
			return fmt.Errorf("rewrite staged clicks: %w", err)
		}
		s.decoded.Invalidate(id)
	}
	return nil
}
