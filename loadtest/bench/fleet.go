package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"
)

// fleet times disables on eight edges, at up to half of their capacity. Half already fills the core that they share,
// because evenly spaced requests cost more than wrk's bursts.
func (b *bench) fleet(ctx context.Context) error {
	// Load the first two edges, so that the new edges start with the hot set.
	if _, err := b.hotCapacity(ctx); err != nil {
		return err
	}
	defer b.dropEdges()
	for len(b.edges) < 8 {
		if err := b.addEdge(ctx, "--ephemeral"); err != nil {
			return err
		}
	}
	capacity, err := b.hotCapacity(ctx)
	if err != nil {
		return err
	}
	fmt.Printf("\nEight edges, which take %.0f requests/s\n", capacity)
	for _, share := range []float64{0.1, 0.25, 0.5} {
		if err := b.timeDisablesAt(ctx, share*capacity); err != nil {
			return err
		}
	}
	return nil
}

// timeDisablesAt times disables while the edges serve hot links at a fixed rate.
func (b *bench) timeDisablesAt(ctx context.Context, rate float64) error {
	const maxSeconds = 300
	codes := zipfVisits(b.links)
	visits := b.startLoad(ctx, loadSpec{
		urls:        b.edgeURLs(),
		connections: 256,
		rate:        rate,
		visits:      int(rate * maxSeconds),
		code:        func(i int) string { return codes[i%len(codes)] },
	})
	time.Sleep(time.Second)
	took, err := b.disableMany(ctx)
	if err := errors.Join(err, visits.stop()); err != nil {
		return err
	}
	answered := visits.count(http.StatusFound) + visits.count(http.StatusGone)
	if visits.summarize().Micros >= maxSeconds*1e6 || answered != len(visits.responses) {
		return errors.New("the load ended before the disables, or met with errors")
	}
	printDisables(visits.summarize().perSecond(), took)
	_, err = b.awaitCounted(ctx)
	return err
}
