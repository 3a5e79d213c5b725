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

// disables times how long a disable takes to be confirmed while wrk loads both edges as hard as it can.
func (b *bench) disables(ctx context.Context) error {
	for _, e := range b.edges {
		if err := b.warm(ctx, e); err != nil {
			return err
		}
	}
	stop := b.loadEdges(ctx, b.zipf)
	time.Sleep(time.Second)
	took, disableErr := b.disableMany(ctx)
	load, loadErr := stop()
	if err := errors.Join(disableErr, loadErr); err != nil {
		return err
	}

	fmt.Printf("\nTwo edges\n")
	printDisables(load, took)
	return nil
}

func (b *bench) disableMany(ctx context.Context) ([]time.Duration, error) {
	return sample(1000, func(i int) (time.Duration, error) { return b.disable(ctx, b.links[i*7%hotLinks]) })
}

func printDisables(load float64, times []time.Duration) {
	p99 := quantile(times, .99)
	printFigure(
		fmt.Sprintf("disable to confirmed, %d hot links under %.0f requests/s", len(times), load),
		fmt.Sprintf("median %s, p99 %s, slowest %s",
			formatMillis(quantile(times, .5)), formatMillis(p99), formatMillis(slices.Max(times))),
		"p99 under 50 ms",
		p99 < 50*time.Millisecond,
	)
}

// loadEdges runs wrk against every edge until stop is called. stop returns the total requests a second.
func (b *bench) loadEdges(ctx context.Context, visits string) (stop func() (float64, error)) {
	ctx, cancel := context.WithCancel(ctx)
	var (
		visitors errgroup.Group
		loads    = make([]loadResult, len(b.edges))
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

// sample calls measure n times in sequence, and returns the durations.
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

// disable disables a link, checks that every edge answers 410, and enables it again. It returns how long the disable
// took to be confirmed.
func (b *bench) disable(ctx context.Context, l testbed.Link) (time.Duration, error) {
	start := time.Now()
	disabled, err := b.control.Link(ctx, http.MethodPost, "/"+l.ID+"/disable", nil)
	took := time.Since(start)
	if err != nil || disabled.Receipt.Status != "confirmed" {
		return 0, errors.Join(fmt.Errorf("the receipt is %q", disabled.Receipt.Status), err)
	}
	for _, e := range b.edges {
		r, err := e.Visit(ctx, l.Code)
		if err != nil || r.Status != http.StatusGone {
			return 0, errors.Join(fmt.Errorf("%s answers %d after the receipt", e.Name, r.Status), err)
		}
	}
	_, err = b.control.Link(ctx, http.MethodPost, "/"+l.ID+"/enable", nil)
	return took, err
}
