package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"
)

// fleet times disables on eight edges, at half of what they can take and at all of it.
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
	const atMost = 180 // seconds
	codes := zipfVisits(b.links)
	half := b.playBeside(ctx, crowd{
		urls: b.edgeURLs(), connections: 256, rate: capacity / 2, visits: int(capacity / 2 * atMost), code: func(i int) string { return codes[i%len(codes)] },
	})
	time.Sleep(time.Second)
	paced, err := b.disableMany(ctx)
	if err := errors.Join(err, half.stop()); err != nil {
		return err
	}
	if l := half.load(); l.Micros >= atMost*1e6 || half.count(http.StatusFound)+half.count(http.StatusGone) != len(half.answers) {
		return errors.New("the load ended before the disables, or met with errors")
	}
	stop := b.loadEdges(ctx, b.zipf)
	saturated, err := b.disableMany(ctx)
	full, stopped := stop()
	if err := errors.Join(err, stopped); err != nil {
		return err
	}
	fmt.Printf("\nEight edges\n")
	judgeDisables(half.load().perSecond(), paced)
	judgeDisables(full, saturated)
	_, err = b.awaitTallied(ctx)
	return err
}
