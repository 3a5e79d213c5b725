package erasure

import (
	"context"
	"fmt"

	"github.com/edgelink/edgelink/controlplane/internal/analytics/clicks"
	"github.com/edgelink/edgelink/controlplane/internal/erasure/redact"
	"github.com/edgelink/edgelink/internal/sqlscan"
	"github.com/edgelink/edgelink/internal/wire"
)

// eraseFromQuarantine empties the reasons and the copies in the quarantine that have one of the texts. The items
// stay, so reports still know that they lack them.
func (s *Store) eraseFromQuarantine(ctx context.Context, texts redact.Texts) error {
	rows := redact.Rows{
		Table:   "quarantine",
		Key:     []string{"queue", "item"},
		Columns: []string{"reason", "data"},
		Where:   `TRUE`,
	}
	return s.editor.Rewrite(ctx, rows, func(values [][]byte) {
		if texts.MentionedIn(string(values[0])) {
			values[0] = []byte(redact.Placeholder)
		}
		if texts.FoundIn(values[1]) {
			values[1] = nil
		}
	})
}

// redactQuarantinedClicks rewrites those batches of clicks in the quarantine that can be decoded.
func (s *Store) redactQuarantinedClicks(ctx context.Context, redactBatches clicks.RedactFunc) error {
	type key struct{ queue, item string }
	keys, err := sqlscan.Select(ctx, s.cfg.DB, func(k *key) []any { return []any{&k.queue, &k.item} },
		`SELECT queue, item FROM quarantine WHERE LENGTH(data) > 0`)
	if err != nil {
		return fmt.Errorf("read the quarantine: %w", err)
	}
	const byKey = ` WHERE queue = ? AND item = ?`
	for _, k := range keys {
		var data []byte
		err := s.cfg.DB.QueryRowContext(ctx, `SELECT data FROM quarantine`+byKey, k.queue, k.item).Scan(&data)
		if err != nil {
			return fmt.Errorf("read the quarantine: %w", err)
		}
		batch, err := wire.DecodeClicks(data)
		if err != nil { // The item is something else, or is damaged.
			continue
		}
		redacted, err := redactBatches(ctx, clicks.Delivery{ClickBatch: batch})
		if err == nil && redacted[0].ClickBatch != batch {
			_, err = s.cfg.DB.ExecContext(
				ctx,
				`UPDATE quarantine SET data = ?`+byKey,
				redacted[0].Data,
				k.queue,
				k.item,
			)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
