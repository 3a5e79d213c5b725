package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"
)

// fleet times disables on eight edges, at up to half of the visits that they can take.
// That fills the core which they share, as even visits cost more than wrk's bursts.
func (b *bench) fleet(ctx context.Context) error {
	if _, err := b.hotCapacity(ctx); err != nil { // after which new edges start with the hot set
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
		if err := b.disableAt(ctx, share*capacity); err != nil {
			return err
		}
	}
	return nil
}

// disableAt times them beside visits at a fixed rate.
func (b *bench) disableAt(ctx context.Context, rate float64) error {
	const atMost = 300 // seconds
	codes := zipfVisits(b.links)
	visits := b.playBeside(ctx, crowd{
		urls:        b.edgeURLs(),
		connections: 256,
		rate:        rate,
		visits:      int(rate * atMost),
		code:        func(i int) string { return codes[i%len(codes)] },
	})
	time.Sleep(time.Second)
	took, err := b.disableMany(ctx)
	if err := errors.Join(err, visits.stop()); err != nil {
		return err
	}
	if visits.load().Micros >= atMost*1e6 ||
		visits.count(http.StatusFound)+visits.count(http.StatusGone) != len(visits.answers) {
		return errors.New("the load ended before the disables, or met with errors")
	}
	judgeDisables(visits.load().perSecond(), took)
	_, err = b.awaitTallied(ctx)
	return err
}
