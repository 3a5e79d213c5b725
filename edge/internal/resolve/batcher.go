package resolve

import (
	"errors"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/edgelink/edgelink/internal/link"
)

const (
	// maxBatch is the most keys in one batch.
	maxBatch = 256
	// maxWait is how long a batch waits for a free slot before its look-ups are refused.
	maxWait = time.Second
	// maxWaiting is how many look-ups may wait. Any more are refused at once.
	maxWaiting = 2048
	// batchDelay is how long a batch waits to collect more keys while another batch is running.
	batchDelay = 10 * time.Millisecond
)

var errBusy = errors.New("too many look-ups are waiting")

// A batcher coalesces concurrent look-ups into one round trip to a backend, because a round trip costs both ends
// more than any key in it. A look-up on an idle batcher starts at once, and no look-up joins a batch that has
// started. Only keys of the same group, such as a domain, share a batch.
type batcher[Group comparable, Result any] struct {
	fetch func(Group, []link.Key) (Result, error)
	// slots is a semaphore that limits the concurrent batches.
	slots chan struct{}

	mu sync.Mutex
	// open has the batch of each group that still accepts keys.
	open map[Group]*keyBatch[Result]

	waiting, refused atomic.Int64
}

type keyBatch[Result any] struct {
	keys []link.Key
	// The result and the error are set before done is closed.
	result Result
	err    error
	done   chan struct{}
}

func newBatcher[Group comparable, Result any](
	concurrency int,
	fetch func(Group, []link.Key) (Result, error),
) *batcher[Group, Result] {
	return &batcher[Group, Result]{
		fetch: fetch,
		slots: make(chan struct{}, concurrency),
		open:  map[Group]*keyBatch[Result]{},
	}
}

// Do returns the result of a batch that includes the key. The caller that opens a batch also runs it.
func (b *batcher[Group, Result]) Do(group Group, key link.Key) (result Result, _ error) {
	waiting := b.waiting.Add(1)
	defer b.waiting.Add(-1)
	if waiting > maxWaiting {
		b.refused.Add(1)
		return result, errBusy
	}
	batch, first := b.enqueue(group, key)
	if first {
		b.run(group, batch)
	}
	<-batch.done
	return batch.result, batch.err
}

func (b *batcher[Group, Result]) enqueue(group Group, key link.Key) (batch *keyBatch[Result], first bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	batch = b.open[group]
	if batch == nil || len(batch.keys) == maxBatch {
		batch = &keyBatch[Result]{done: make(chan struct{})}
		b.open[group] = batch
	}
	batch.keys = append(batch.keys, key)
	return batch, len(batch.keys) == 1
}

// run waits for a free slot and then fetches the batch.
func (b *batcher[Group, Result]) run(group Group, batch *keyBatch[Result]) {
	defer close(batch.done)
	select {
	case b.slots <- struct{}{}:
		defer func() { <-b.slots }()
		if len(b.slots) > 1 {
			time.Sleep(batchDelay)
		}
		runtime.Gosched() // Yielding lets the requests that have already arrived join the batch.
		b.seal(group, batch)
		batch.result, batch.err = b.fetch(group, batch.keys)
	case <-time.After(maxWait):
		b.seal(group, batch)
		b.refused.Add(int64(len(batch.keys)))
		batch.err = errBusy
	}
}

// seal stops a batch from accepting more keys.
func (b *batcher[Group, Result]) seal(group Group, batch *keyBatch[Result]) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.open[group] == batch {
		delete(b.open, group)
	}
}
