package clicks

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/edgelink/edgelink/internal/sqlscan"
	"github.com/edgelink/edgelink/internal/wire"
)

// Erased holds the ids of erased links and of erased workspaces.
type Erased struct{ Links, Workspaces map[int64]bool }

// ReadErased returns all erased workspaces, and at least those erased links that the batches have.
func ReadErased(ctx context.Context, q sqlscan.Querier, batches ...*wire.ClickBatch) (Erased, error) {
	var first, last int64 = math.MaxInt64, 0
	for _, b := range batches {
		for _, l := range b.Links {
			first = min(first, l.ID)
			last = max(last, l.ID)
		}
	}
	type row struct {
		isLink bool
		id     int64
	}
	e := Erased{Links: map[int64]bool{}, Workspaces: map[int64]bool{}}
	if last == 0 {
		return e, nil
	}
	collect := func(r row) error {
		if r.isLink {
			e.Links[r.id] = true
		} else {
			e.Workspaces[r.id] = true
		}
		return nil
	}
	const query = `SELECT TRUE, subject_id FROM erasures WHERE kind = 'link' AND subject_id BETWEEN ? AND ?
		UNION ALL SELECT FALSE, subject_id FROM erasures WHERE kind = 'workspace'`
	columns := func(r *row) []any { return []any{&r.isLink, &r.id} }
	if err := sqlscan.Each(ctx, q, columns, collect, query, first, last); err != nil {
		return Erased{}, fmt.Errorf("read the erasures: %w", err)
	}
	return e, nil
}

// Redact returns the deliveries without the targets of erased links, and without the clicks of erased workspaces. A
// delivery that has neither keeps its batch, and any other gets a copy.
func (c *OwnerCache) Redact(ctx context.Context, q sqlscan.Querier, deliveries ...Delivery) ([]Delivery, error) {
	batches := make([]*wire.ClickBatch, len(deliveries))
	for i, d := range deliveries {
		batches[i] = d.ClickBatch
	}
	erased, err := ReadErased(ctx, q, batches...)
	if err != nil || len(erased.Links)+len(erased.Workspaces) == 0 {
		return deliveries, err
	}
	redacted := slices.Clone(deliveries)
	for i, b := range batches {
		workspaces, err := c.Workspaces(ctx, q, b.Links)
		if err != nil {
			return nil, err
		}
		if clean := erased.Redact(b, workspaces); clean != b {
			redacted[i] = Delivery{ClickBatch: clean, Data: clean.Encode()}
		}
	}
	return redacted, nil
}

// Redact is [OwnerCache.Redact] for one batch, given the workspaces of its links. The links keep their indexes.
func (e Erased) Redact(b *wire.ClickBatch, workspaces []int64) *wire.ClickBatch {
	clean := *b
	clean.Links = slices.Clone(b.Links)
	for i, l := range b.Links {
		if e.Workspaces[workspaces[i]] {
			clean.Links[i] = wire.ClickedLink{}
		} else if e.Links[l.ID] {
			clean.Links[i].Target = ""
		}
	}
	if slices.Equal(clean.Links, b.Links) {
		return b
	}
	isDropped := func(c wire.Click) bool { return e.Workspaces[workspaces[c.Link]] }
	clean.Clicks = slices.DeleteFunc(slices.Clone(b.Clicks), isDropped)
	clean.Strings = make([]string, len(b.Strings))
	for _, c := range clean.Clicks {
		for _, index := range c.Dimensions {
			clean.Strings[index] = b.Strings[index]
		}
	}
	return &clean
}
