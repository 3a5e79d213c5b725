package origin

import (
	"context"
	"fmt"

	"github.com/edgelink/edgelink/internal/link"
)

// Link returns the record of key, also when no link has it, and the epoch that
// its sequence belongs to. One statement reads both the link and the head of
// the log, so the record was true at that head.
func Link(ctx context.Context, q Querier, key link.Key) (r link.Record, epoch string, err error) {
	r.Key = key
	err = q.QueryRowContext(ctx, `
		SELECT h.epoch, h.seq, COALESCE(l.id, 0), COALESCE(l.url, ''), COALESCE(l.expires_at, 0), COALESCE(l.disabled, 0)
		FROM change_head h LEFT JOIN links l ON l.domain_id = ? AND l.code = ? AND l.deleted_seq = 0
		WHERE h.id = 1`, key.Domain, key.Code,
	).Scan(&epoch, &r.Seq, &r.ID, &r.URL, &r.ExpiresAt, &r.Disabled)
	if err != nil {
		return link.Record{}, "", fmt.Errorf("read link: %w", err)
	}
	return r, epoch, nil
}

// Domains returns all short domains, oldest first.
func Domains(ctx context.Context, q Querier) (link.Domains, error) {
	ds, err := Select(ctx, q, func(d *link.Domain) []any { return []any{&d.ID, &d.Scheme, &d.Host, &d.Port, &d.Default} },
		`SELECT id, scheme, host, port, is_default FROM domains ORDER BY id`)
	if err != nil {
		return nil, fmt.Errorf("read domains: %w", err)
	}
	return ds, nil
}
