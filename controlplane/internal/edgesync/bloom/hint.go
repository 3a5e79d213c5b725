package bloom

import (
	"context"
	"sync"
	"time"

	"github.com/bits-and-blooms/bloom/v3"

	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

// A Hint tells which keys are probably in use, without asking the database. It holds the newest snapshot,
// plus the keys that this process has claimed since, so it has both false positives and false negatives.
// It loads nothing until it is first used.
type Hint struct {
	db sqlscan.Querier

	mu         sync.Mutex
	filter     *bloom.BloomFilter
	generation int64
	checked    time.Time
}

// NewHint returns a hint that reads its snapshots from q.
func NewHint(q sqlscan.Querier) *Hint {
	return &Hint{db: q, filter: bloom.NewWithEstimates(scanStep, falsePositives)}
}

// Claim reports whether a key seems free, and marks it as in use.
func (h *Hint) Claim(ctx context.Context, key link.Key) (bool, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if time.Since(h.checked) > time.Second {
		if err := h.refresh(ctx); err != nil {
			return false, err
		}
	}
	return !h.filter.TestOrAddString(key.String()), nil
}

// refresh loads the newest snapshot if it has changed.
func (h *Hint) refresh(ctx context.Context) error {
	generation, err := origin.ReadNewestFilterGeneration(ctx, h.db)
	if err == nil && generation != h.generation {
		snapshot, err := origin.ReadFilter(ctx, h.db, generation)
		if err != nil {
			return err
		}
		h.filter = snapshot.Filter
		h.generation = generation
	}
	h.checked = time.Now()
	return err
}
