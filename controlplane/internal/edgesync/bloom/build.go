package bloom

import (
	"context"
	"fmt"
	"time"

	"github.com/bits-and-blooms/bloom/v3"

	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

const (
	// falsePositives at capacity costs 1.2 bytes a link.
	falsePositives = 0.01
	scanStep       = 10_000
)

// A draft is a snapshot that is not stored yet.
type draft struct {
	snapshot
	filter *bloom.BloomFilter
}

// build needs no lock. A link's id is the sequence that made it, so the scan
// finds all that existed at the head and still does; the log has the rest.
func build(ctx context.Context, q sqlscan.Querier, head origin.Head, capacity int64) (draft, error) {
	s := snapshot{epoch: head.Epoch, seq: head.Seq, capacity: capacity, builtAt: time.Now().UnixMilli()}
	filter := bloom.NewWithEstimates(uint(s.capacity), falsePositives)

	// A filter of a table that a dump is being loaded into would turn links away until its next rebuild.
	if err := origin.CheckComplete(ctx, q); err != nil {
		return draft{}, err
	}
	for after := int64(0); ; {
		page, err := sqlscan.Select(ctx, q, func(r *link.Record) []any { return []any{&r.ID, &r.Domain, &r.Code} },
			`SELECT id, domain_id, code FROM links WHERE id > ? AND id <= ? AND deleted_seq = 0 ORDER BY id LIMIT ?`,
			after, head.Seq, scanStep)
		if err != nil {
			return draft{}, fmt.Errorf("read the links: %w", err)
		}
		for _, r := range page {
			filter.AddString(r.Key.String())
			after = r.ID
		}
		s.links += int64(len(page))
		if len(page) < scanStep {
			return draft{s, filter}, origin.CheckComplete(ctx, q)
		}
	}
}

// topUp brings a snapshot to the head from the log, which a starting edge would have to read otherwise.
func topUp(ctx context.Context, q sqlscan.Querier, s snapshot, head origin.Head) (draft, error) {
	stored, err := origin.ReadFilter(ctx, q, s.generation)
	if err != nil {
		return draft{}, err
	}
	for stored.Seq < head.Seq {
		page, err := origin.ReadChanges(ctx, q, stored.Seq, head.Seq)
		if err != nil {
			return draft{}, err
		}
		s.links += stored.Apply(page)
	}
	s.seq = stored.Seq
	return draft{s, stored.Filter}, nil
}
