package main

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/edgelink/edgelink/internal/testbed"
)

// viral sends half of the edges' capacity to one link that is only in the database.
func (b *bench) viral(ctx context.Context) error {
	const duration = 10 * time.Second
	const settled = 2 * time.Second // The p99 is measured separately before and after this time.
	ceiling, err := b.startCeiling(ctx)
	if err != nil {
		return err
	}
	capacity, err := b.hotCapacity(ctx)
	if err != nil {
		return err
	}
	var (
		c = loadSpec{
			connections: 512,
			rate:        capacity / 2,
			visits:      int(capacity / 2 * duration.Seconds()),
		}
		failed             int
		lookups            []int64
		early, late, ideal []float64
	)
	for range b.Rounds {
		l, err := b.createUncachedLink(ctx)
		if err != nil {
			return err
		}
		c.code = func(int) string { return l.Code }
		c.urls = b.edgeURLs()
		got, roundLookups, err := b.runLoadCountingLookups(ctx, c)
		if err != nil {
			return err
		}
		lookups = append(lookups, roundLookups...)
		c.urls = []string{ceiling.url}
		best, err := b.runLoad(ctx, c)
		if err != nil {
			return err
		}
		if err := ceiling.drain(ctx); err != nil {
			return err
		}
		p99 := func(rs responses, from time.Duration) float64 {
			return quantile(rs.times(http.StatusFound, from), .99).Seconds() * 1000
		}
		early = append(early, p99(got[:int(c.rate*settled.Seconds())], 0))
		late = append(late, p99(got, settled))
		ideal = append(ideal, p99(best, settled))
		failed += got.summarize().Refused
	}
	fmt.Printf("\nA cold link goes viral: %.0f requests/s for %s, %d times\n", c.rate, duration, b.Rounds)
	fmt.Printf("  p99 of the first two seconds: %.1f ms\n", mean(early))
	printFigure("errors", fmt.Sprint(failed), "none", failed == 0)
	printFigure(
		"look-ups in the database",
		fmt.Sprintf("%d to %d by each edge", slices.Min(lookups), slices.Max(lookups)),
		"1",
		slices.Max(lookups) == 1,
	)
	printFigure(
		"p99 from the third second",
		fmt.Sprintf("%.2f ms, %.1f times the ceiling's %.2f ms", mean(late), mean(late)/mean(ideal), mean(ideal)),
		"twice",
		mean(late) <= 2*mean(ideal),
	)
	return nil
}

// runLoadCountingLookups runs a load and waits until its clicks are counted. It also returns the number of database
// look-ups that each edge made meanwhile.
func (b *bench) runLoadCountingLookups(ctx context.Context, c loadSpec) (_ responses, lookups []int64, _ error) {
	before, err := b.statuses(ctx)
	if err != nil {
		return nil, nil, err
	}
	got, err := b.runLoad(ctx, c)
	if err != nil {
		return nil, nil, err
	}
	after, err := b.statuses(ctx)
	if err != nil {
		return nil, nil, err
	}
	for i := range after {
		lookups = append(lookups, after[i].DBLookups-before[i].DBLookups)
	}
	_, err = b.awaitCounted(ctx)
	return got, lookups, err
}

// hotCapacity returns the requests a second that the edges can serve on hot links, with every click counted.
func (b *bench) hotCapacity(ctx context.Context) (float64, error) {
	for _, e := range b.edges {
		if err := b.warm(ctx, e); err != nil {
			return 0, err
		}
	}
	stop := b.loadEdges(ctx, b.zipf)
	time.Sleep(10 * time.Second)
	capacity, err := stop()
	if err != nil {
		return 0, err
	}
	_, err = b.awaitCounted(ctx)
	return capacity, err
}

// createUncachedLink creates a link and deletes it from Redis, so that only the database has it.
func (b *bench) createUncachedLink(ctx context.Context) (testbed.Link, error) {
	l, err := b.createLink(ctx, testbed.Fields{"url": destination(0)})
	if err != nil {
		return l, err
	}
	if err := b.awaitRedis(ctx); err != nil {
		return l, err
	}
	client := b.RedisClient()
	defer client.Close()
	keys, err := client.Keys(ctx, "el:*/"+l.Code).Result()
	if err != nil {
		return l, err
	}
	return l, client.Del(ctx, keys...).Err()
}
