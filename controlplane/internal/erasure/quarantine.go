package erasure

import (
	"context"
	"fmt"

	"github.com/klauspost/compress/s2"

	"github.com/edgelink/edgelink/controlplane/internal/analytics/clicks"
	"github.com/edgelink/edgelink/controlplane/internal/erasure/redact"
	"github.com/edgelink/edgelink/internal/sqlscan"
	"github.com/edgelink/edgelink/internal/wire"
)

// eraseFromQuarantine passes the reasons and the damaged items in the quarantine through clean. A damaged item may be
// any workspace's, so clean must replace no more than the erased text.
func (s *Store) eraseFromQuarantine(ctx context.Context, clean func(string) string) error {
	rows := redact.Rows{
		Table:   "quarantine",
		Key:     []string{"queue", "item"},
		Columns: []string{"reason", "data"},
		Where:   `TRUE`,
	}
	return s.editor.Rewrite(ctx, rows, func(values [][]byte) {
		values[0] = []byte(clean(string(values[0])))
		values[1] = cleanItem(values[1], clean)
	})
}

// maxUnpackedBytes bounds the size of a compressed item that is searched.
const maxUnpackedBytes = 64 << 20

// cleanItem passes data of an unknown format through clean. It looks inside S2 compression.
func cleanItem(data []byte, clean func(string) string) []byte {
	if _, err := wire.DecodeClicks(data); err == nil { // A readable batch of clicks is redacted by its links' ids.
		return data
	}
	if size, err := s2.DecodedLen(data); err != nil || size > maxUnpackedBytes {
		return []byte(clean(string(data)))
	}
	unpacked, err := s2.Decode(nil, data)
	if err != nil {
		return []byte(clean(string(data)))
	}
	if cleaned := clean(string(unpacked)); cleaned != string(unpacked) {
		return s2.Encode(nil, []byte(cleaned))
	}
	return data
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
