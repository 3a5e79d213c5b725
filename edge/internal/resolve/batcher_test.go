package resolve

import (
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/edgelink/edgelink/internal/link"
)

// gatedBatcher is a batcher whose batches block until gate is closed, and then return their own keys.
type gatedBatcher struct {
	*batcher[int64, []link.Key]
	gate    chan struct{}
	sizes   []int
	lookups sync.WaitGroup
}

func newGatedBatcher(concurrency int) *gatedBatcher {
	d := &gatedBatcher{gate: make(chan struct{})}
	d.batcher = newBatcher(concurrency, func(_ int64, keys []link.Key) ([]link.Key, error) {
		d.sizes = append(d.sizes, len(keys))
		<-d.gate
		return keys, nil
	})
	return d
}

// send starts some look-ups, and returns when all of them are blocked.
func (d *gatedBatcher) send(t *testing.T, domain int64, lookups int, want error) {
	for i := range lookups {
		d.lookups.Go(func() {
			key := link.Key{Domain: domain, Code: fmt.Sprint(i)}
			keys, err := d.Do(domain, key)
			assert.Equal(t, want, err)
			assert.Equal(t, want == nil, slices.Contains(keys, key))
		})
	}
	synctest.Wait()
}

func TestWaitingLookupsShareABatchByGroup(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newGatedBatcher(1)
		d.send(t, 1, 1, nil)
		d.send(t, 1, maxBatch+5, nil)
		d.send(t, 2, 3, nil)
		close(d.gate)
		d.lookups.Wait()
		assert.ElementsMatch(t, []int{1, maxBatch, 5, 3}, d.sizes)
	})
}

func TestABatchWaitsForMoreKeysOnlyWhileAnotherIsRunning(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newGatedBatcher(4)
		d.send(t, 1, 1, nil)
		assert.Equal(t, []int{1}, d.sizes, "at once")
		for range 3 {
			d.send(t, 1, 1, nil)
			time.Sleep(batchDelay / 4)
		}
		close(d.gate)
		d.lookups.Wait()
		assert.Equal(t, []int{1, 3}, d.sizes)
	})
}

func TestLookupsAreRefusedWhenTooManyWaitOrForTooLong(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newGatedBatcher(1)
		go d.Do(1, promo) //nolint:errcheck // This look-up only occupies the slot.
		synctest.Wait()
		d.send(t, 1, maxWaiting+9, errBusy)
		assert.EqualValues(t, 10, d.refused.Load(), "at once")
		d.lookups.Wait()
		assert.EqualValues(t, maxWaiting+9, d.refused.Load())
		close(d.gate)
	})
}
