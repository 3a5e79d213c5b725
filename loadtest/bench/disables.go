package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/edgelink/edgelink/internal/testbed"
)

// disables times those, and the rise of a cold link, while visitors of both
// edges take all of the servers' core that they can get.
func (b *bench) disables(ctx context.Context) error {
	for _, e := range b.edges {
		if err := b.warm(ctx, e); err != nil {
			return err
		}
	}
	stop := b.loadEdges(ctx, b.zipf)
	time.Sleep(time.Second)
	took, err1 := b.disableMany(ctx)
	rises, err2 := sample(20, func(int) (time.Duration, error) { return b.goViral(ctx) })
	load, err := stop()
	if err := errors.Join(err1, err2, err); err != nil {
		return err
	}

	fmt.Printf("\nTwo edges\n")
	judgeDisables(load, took)
	slowest := slices.Max(rises)
	verdict(
		fmt.Sprintf("first visit to hot, %d links", len(rises)),
		fmt.Sprintf(
			"median %s, slowest %s",
			millis(quantile(rises, .5)),
			millis(slowest),
		),
		"2 s",
		slowest < 2*time.Second,
	)
	return nil
}

func (b *bench) disableMany(ctx context.Context) ([]time.Duration, error) {
	return sample(1000, func(i int) (time.Duration, error) { return b.disable(ctx, b.links[i*7%hotLinks]) })
}

func judgeDisables(load float64, times []time.Duration) {
	p99 := quantile(times, .99)
	verdict(
		fmt.Sprintf("disable to confirmed, %d hot links under %.0f requests/s", len(times), load),
		fmt.Sprintf(
			"median %s, p99 %s, slowest %s",
			millis(quantile(times, .5)),
			millis(p99),
			millis(slices.Max(times)),
		),
		"p99 under 50 ms",
		p99 < 50*time.Millisecond,
	)
}

// loadEdges visits them all until stop, which returns the requests per second.
func (b *bench) loadEdges(ctx context.Context, visits string) (stop func() (float64, error)) {
	ctx, cancel := context.WithCancel(ctx)
	var (
		visitors errgroup.Group
		loads    = make([]load, len(b.edges))
	)
	for i, e := range b.edges {
		visitors.Go(func() (err error) {
			loads[i], err = b.wrk(ctx, e.URL, visits, connections/len(b.edges), 10*time.Minute)
			return err
		})
	}
	return func() (perSecond float64, _ error) {
		cancel()
		err := visitors.Wait()
		for _, l := range loads {
			perSecond += l.perSecond()
		}
		return perSecond, err
	}
}

func sample(n int, measure func(i int) (time.Duration, error)) (times []time.Duration, _ error) {
	for i := range n {
		d, err := measure(i)
		if err != nil {
			return nil, err
		}
		times = append(times, d)
	}
	return times, nil
}

// disable returns how long the call took, and enables the link again.
func (b *bench) disable(ctx context.Context, l testbed.Link) (time.Duration, error) {
	start := time.Now()
	disabled, err := b.control.Link(ctx, http.MethodPost, "/"+l.ID+"/disable", nil)
	took := time.Since(start)
	if err != nil || disabled.Receipt.Status != "confirmed" {
		return 0, errors.Join(fmt.Errorf("the receipt is %q", disabled.Receipt.Status), err)
	}
	for _, e := range b.edges {
		if r, err := e.Visit(ctx, l.Code); err != nil || r.Status != http.StatusGone {
			return 0, errors.Join(fmt.Errorf("%s answers %d after the receipt", e.Name, r.Status), err)
		}
	}
	_, err = b.control.Link(ctx, http.MethodPost, "/"+l.ID+"/enable", nil)
	return took, err
}

// goViral visits a new link up to 100 times a second, on an edge whose hot set
// is full, and returns how long it takes Lua to answer.
func (b *bench) goViral(ctx context.Context) (time.Duration, error) {
	l, err := b.control.Link(ctx, http.MethodPost, "", testbed.Fields{"url": destination(0)})
	if err != nil {
		return 0, err
	}
	for start, tick := time.Now(), time.Tick(10*time.Millisecond); time.Since(start) < 20*time.Second; <-tick {
		if r, err := b.edges[1].Visit(ctx, l.Code); err != nil || r.Tier() == "hot" {
			return time.Since(start), err
		}
	}
	return 0, errors.New("a viral link did not become hot")
}
