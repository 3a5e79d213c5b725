package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"time"

	"github.com/Shopify/toxiproxy/v2"

	"github.com/edgelink/edgelink/internal/loop"
	"github.com/edgelink/edgelink/internal/testbed"
)

const (
	distantRoundTrip = 200 * time.Millisecond
	// distantKBPerSecond is 50 Mbit/s. The proxy limits each connection, and the store is loaded over one.
	distantKBPerSecond = 6250
)

// distant measures an edge that has joined across a long and narrow link.
func (b *bench) distant(ctx context.Context) error {
	if err := b.ensureColdLinks(ctx); err != nil {
		return err
	}
	proxy, err := testbed.StartProxy("gateway", strings.TrimPrefix(b.control.URL, "http://"))
	if err != nil {
		return err
	}
	defer proxy.Stop()
	defer b.dropEdges()
	start := time.Now()
	e, err := b.joinEdge(ctx, proxy)
	if err != nil {
		return err
	}
	fmt.Printf("\nA new edge, %s and 50 Mbit/s from its control plane\n", distantRoundTrip)
	fmt.Printf("  it serves after %.1f s\n", time.Since(start).Seconds())

	whileLoading, err := b.disableWhileLoading(ctx, e)
	if err != nil {
		return err
	}
	loaded := time.Since(start)
	status, err := e.Status(ctx)
	if err != nil {
		return err
	}
	title := fmt.Sprintf("its store is %s with %d links after", status.Store, status.StoreLinks)
	printFigure(title, fmt.Sprintf("%.1f s", loaded.Seconds()), "60 s", loaded < time.Minute)
	fmt.Printf("  %d disables meanwhile: %s\n", len(whileLoading), formatLatencies(whileLoading))

	if err := b.timeFirstClicks(ctx, e); err != nil {
		return err
	}
	disables, err := sample(200, func(i int) (time.Duration, error) { return b.disable(ctx, b.links[i]) })
	if err != nil {
		return err
	}
	p99 := quantile(disables, .99)
	figure := fmt.Sprintf("median %s, p99 %s", formatMillis(quantile(disables, .5)), formatMillis(p99))
	printFigure("disable to confirmed", figure, "p99 under 300 ms", p99 < distantRoundTrip+100*time.Millisecond)
	return nil
}

// joinEdge starts an edge that reaches the control plane only through a slow proxy.
func (b *bench) joinEdge(ctx context.Context, proxy *toxiproxy.Proxy) (*testbed.Edge, error) {
	distanceErr := testbed.AddDistance(proxy, distantRoundTrip, 0)
	rateErr := testbed.AddToxic(proxy, "rate", "bandwidth", "downstream", testbed.Fields{"rate": distantKBPerSecond})
	token, tokenErr := b.control.NewJoinToken(ctx)
	e, err := b.AddEdge("distant", testbed.FreeAddr(), append(b.productionFlags(), "--ephemeral")...)
	if err := errors.Join(distanceErr, rateErr, tokenErr, err); err != nil {
		return nil, err
	}
	e.Join(token, "http://"+proxy.Listen)
	b.edges = append(b.edges, e)
	return e, e.Start(ctx)
}

// disableWhileLoading times up to twenty disables a second, until an edge has loaded its store.
func (b *bench) disableWhileLoading(ctx context.Context, e *testbed.Edge) (times []time.Duration, _ error) {
	for i := 0; ; i++ {
		loop.Sleep(ctx, 50*time.Millisecond)
		took, err := b.disable(ctx, b.links[i%hotLinks])
		if err != nil {
			return nil, err
		}
		times = append(times, took)
		status, err := e.Status(ctx)
		if err != nil || status.Store != "loading" {
			return times, err
		}
	}
}

// timeFirstClicks visits random cold links at a fixed rate, once each.
func (b *bench) timeFirstClicks(ctx context.Context, e *testbed.Edge) error {
	const rate, visits = 1000, 20_000
	order := rand.Perm(len(b.coldLinks))
	got, err := b.runLoad(ctx, loadSpec{
		urls:        []string{e.URL},
		connections: connections,
		rate:        rate,
		visits:      min(visits, len(order)),
		code:        func(i int) string { return b.coldLinks[order[i]].Code },
	})
	if err != nil {
		return err
	}
	times := got.times(http.StatusFound, 0)
	if len(times) != len(got) {
		return fmt.Errorf("%d of %d first clicks were redirected", len(times), len(got))
	}
	p99 := quantile(times, .99)
	figure := fmt.Sprintf("median %s, p99 %s", formatMillis(quantile(times, .5)), formatMillis(p99))
	printFigure(fmt.Sprintf("first clicks, %d a second", rate), figure, "p99 under 5 ms", p99 < 5*time.Millisecond)
	_, err = b.awaitCounted(ctx)
	return err
}
