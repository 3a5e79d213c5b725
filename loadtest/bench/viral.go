package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/edgelink/edgelink/internal/testbed"
)

// viral sends half of all that the edges can take to one link that only the database has.
func (b *bench) viral(ctx context.Context) error {
	const duration, settled = 10 * time.Second, 2 * time.Second
	ceiling, err := b.startCeiling(ctx)
	if err != nil {
		return err
	}
	capacity, err := b.hotCapacity(ctx)
	if err != nil {
		return err
	}
	var (
		c                  = crowd{connections: 512, rate: capacity / 2, visits: int(capacity / 2 * duration.Seconds())}
		failed             int
		lookups            []int64
		early, late, ideal []float64
	)
	for range b.Rounds {
		l, err := b.coldLink(ctx)
		if err != nil {
			return err
		}
		c.code = func(int) string { return l.Code }
		c.urls = b.edgeURLs()
		before, err1 := b.statuses(ctx)
		got, err2 := b.play(ctx, c)
		after, err3 := b.statuses(ctx)
		_, err4 := b.awaitTallied(ctx)
		c.urls = []string{ceiling.url}
		best, err := b.play(ctx, c)
		if err := errors.Join(err1, err2, err3, err4, err, ceiling.settle(ctx)); err != nil {
			return err
		}
		for i := range after {
			lookups = append(lookups, after[i].DBLookups-before[i].DBLookups)
		}
		p99 := func(as answers, from time.Duration) float64 {
			return quantile(as.times(http.StatusFound, from), .99).Seconds() * 1000
		}
		early = append(early, p99(got[:int(c.rate*settled.Seconds())], 0))
		late = append(late, p99(got, settled))
		ideal = append(ideal, p99(best, settled))
		failed += got.load().Refused
	}
	fmt.Printf(
		"\nA cold link goes viral: %.0f requests/s for %s, %d times\n  p99 of the first two seconds: %.1f ms\n",
		c.rate,
		duration,
		b.Rounds,
		mean(early),
	)
	verdict("errors", fmt.Sprint(failed), "none", failed == 0)
	verdict(
		"look-ups in the database",
		fmt.Sprintf("%d to %d by each edge", slices.Min(lookups), slices.Max(lookups)),
		"1",
		slices.Max(lookups) == 1,
	)
	verdict(
		"p99 from the third second",
		fmt.Sprintf("%.2f ms, %.1f times the ceiling's %.2f ms", mean(late), mean(late)/mean(ideal), mean(ideal)),
		"twice",
		mean(late) <= 2*mean(ideal),
	)
	return nil
}

// hotCapacity returns the requests a second that the edges take on hot links, with every click counted.
func (b *bench) hotCapacity(ctx context.Context) (float64, error) {
	for _, e := range b.edges {
		if err := b.warm(ctx, e); err != nil {
			return 0, err
		}
	}
	stop := b.loadEdges(ctx, b.zipf)
	time.Sleep(10 * time.Second)
	capacity, err := stop()
	_, untallied := b.awaitTallied(ctx)
	return capacity, errors.Join(err, untallied)
}

func (b *bench) coldLink(ctx context.Context) (testbed.Link, error) {
	l, err := b.control.Link(ctx, http.MethodPost, "", testbed.Fields{"url": destination(0)})
	if err := errors.Join(err, b.awaitRedis(ctx)); err != nil {
		return l, err
	}
	client := b.RedisClient()
	defer client.Close()
	keys, err := client.Keys(ctx, "el:*/"+l.Code).Result()
	return l, errors.Join(err, client.Del(ctx, keys...).Err())
}
