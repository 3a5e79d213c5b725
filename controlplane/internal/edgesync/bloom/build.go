package bloom

import (
	"context"
	"fmt"
	"time"

	"github.com/bits-and-blooms/bloom/v3"

	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/sqlscan"
	"github.com/edgelink/edgelink/internal/wire"
)

const (
	// falsePositives is the false positive rate of a full filter. It costs 1.2 bytes a link.
	falsePositives = 0.01
	scanStep       = 10_000
)

// A draft is a snapshot that is not stored yet.
type draft struct {
	snapshot
	filter *bloom.BloomFilter
}

// build makes a filter from a scan of the links. It needs no lock: a link's id is the sequence number of the
// change that created it, so the scan finds every link that existed at the head and still does. Edges get
// the later links from the change log.
func build(ctx context.Context, q sqlscan.Querier, head origin.Head, capacity int64) (draft, error) {
	s := snapshot{epoch: head.Epoch, seq: head.Seq, capacity: capacity, builtAt: time.Now().UnixMilli()}
	filter := bloom.NewWithEstimates(uint(s.capacity), falsePositives)

	// A filter built while a dump is being loaded would reject the missing links until its next rebuild.
	if err := origin.CheckComplete(ctx, q); err != nil {
		return draft{}, err
	}
	// The domains are read after the head, so they include each one that has ignored case since then or earlier.
	domains, err := origin.ReadDomains(ctx, q)
	if err != nil {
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
			for entry := range wire.FilterEntries(r.Key, domains) {
				filter.AddString(entry)
				s.links++
			}
			after = r.ID
		}
		if len(page) < scanStep {
			return draft{s, filter}, origin.CheckComplete(ctx, q)
		}
	}
}

// topUp applies the change log to a snapshot, up to the head. That spares a starting edge from reading those changes.
func topUp(ctx context.Context, q sqlscan.Querier, s snapshot, head origin.Head, domains link.Domains) (draft, error) {
	stored, err := origin.ReadFilter(ctx, q, s.generation)
	if err != nil {
		return draft{}, err
	}
	for stored.Seq < head.Seq {
		page, err := origin.ReadChanges(ctx, q, stored.Seq, head.Seq)
		if err != nil {
			return draft{}, err
		}
		s.links += stored.Apply(page, domains)
	}
	s.seq = stored.Seq
	return draft{s, stored.Filter}, nil
}
