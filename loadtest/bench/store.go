package main

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// store times how long a new edge takes to load all links and to open them again, and measures what they cost it.
func (b *bench) store(ctx context.Context) error {
	if err := b.ensureColdLinks(ctx); err != nil {
		return err
	}
	defer b.dropEdges()
	start := time.Now()
	if err := b.addEdge(ctx, "--ephemeral"); err != nil {
		return err
	}
	e := b.edges[len(b.edges)-1]
	ready := time.Since(start)
	whileLoading, err := b.disableWhileLoading(ctx, e)
	if err != nil {
		return err
	}
	loaded := time.Since(start)
	status, statusErr := e.Status(ctx)
	memory, memoryErr := peakMB(e.PID())
	if err := errors.Join(statusErr, memoryErr); err != nil {
		return err
	}
	fmt.Printf("\nA new edge, whose store is %s with %d links\n", status.Store, status.StoreLinks)
	fmt.Printf("  it serves after %s, and has loaded its store after %.1f s\n", formatMillis(ready), loaded.Seconds())
	fmt.Printf("  %d disables meanwhile: %s\n", len(whileLoading), formatLatencies(whileLoading))
	perLink := float64(status.StoreBytes) / float64(status.StoreLinks)
	printFigure("disk for a link", fmt.Sprintf("%.0f bytes", perLink), "under 250", perLink < 250)
	printFigure("the agent's peak resident memory", fmt.Sprintf("%.0f MB", memory), "under 150 MB", memory < 150)

	disables, err := sample(200, func(i int) (time.Duration, error) { return b.disable(ctx, b.links[i]) })
	if err != nil {
		return err
	}
	fmt.Printf("  %d disables afterwards: %s\n", len(disables), formatLatencies(disables))

	e.Kill()
	start = time.Now()
	if err := e.Start(ctx); err != nil {
		return err
	}
	fmt.Printf("  after a kill, a new agent answers after %.1f s\n", time.Since(start).Seconds())
	return nil
}
