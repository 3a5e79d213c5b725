package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"
)

// blast measures first clicks: each cold link is clicked once, as after an SMS campaign. It then repeats the load with
// Redis emptied, at half the measured rate and at the full rate.
func (b *bench) blast(ctx context.Context) error {
	if err := errors.Join(b.ensureColdLinks(ctx), b.warm(ctx, b.edges[0])); err != nil {
		return err
	}
	classic, err := b.startClassic(ctx, b.coldLinks)
	if err != nil {
		return err
	}
	edgelink := b.newEdgelinkDesign(0)
	for _, d := range []*design{edgelink, classic} {
		d.generateLoad = b.firstClickLoad(d.url, len(b.coldLinks)/b.Rounds)
	}
	before, err := b.edges[0].Status(ctx)
	if err != nil {
		return err
	}
	if err := edgelink.drain(ctx); err != nil {
		return err
	}
	title := fmt.Sprintf("%d links, each clicked once", len(b.coldLinks))
	if err := b.measureInTurns(ctx, title, b.Rounds, edgelink, classic); err != nil {
		return err
	}
	after, err := b.edges[0].Status(ctx)
	if err != nil {
		return err
	}
	fmt.Printf("  look-ups: %d in Redis, and %d in the database\n",
		after.RedisLookups-before.RedisLookups, after.DBLookups-before.DBLookups)
	printRatio(
		"nginx, the agent and Redis, of the classic design by CPU",
		classic.cpu(),
		edgelink.cpu("nginx", "agent", "Redis"),
		0.6,
	)

	rate := mean(edgelink.perSecond)
	if err := b.loadWithEmptyRedis(ctx, "half that rate", rate/2, printErrors); err != nil {
		return err
	}
	return b.loadWithEmptyRedis(ctx, "that whole rate, which is past capacity", rate, printOverload)
}

// printErrors prints the result of a load within capacity, in which every cold link should be redirected.
func printErrors(cold, _ responses) {
	refused := cold.summarize().Refused
	printFigure("errors", fmt.Sprint(refused), "none", refused == 0)
}

// printOverload prints the result of a load past capacity, in which the edge should shed cold links quickly and keep
// serving hot links.
func printOverload(cold, hot responses) {
	all := append(cold.times(http.StatusServiceUnavailable, 0), cold.times(http.StatusFound, 0)...)
	shedQuickly := cold.summarize().Refused > 0 && quantile(all, .95) < time.Second
	printFigure("all of those answers", formatLatencies(all), "some 503s, and p95 under a second", shedQuickly)

	times := hot.times(http.StatusFound, 0)
	refused := hot.summarize().Refused
	unharmed := refused == 0 && quantile(times, .95) < 50*time.Millisecond
	figure := fmt.Sprintf("%d errors; %s", refused, formatLatencies(times))
	printFigure("hot links", figure, "no error, and p95 under 50 ms", unharmed)
	fmt.Printf("  hot links from the sixth second: %s\n", formatLatencies(hot.times(http.StatusFound, 5*time.Second)))
}

// firstClickLoad returns a function that visits the next n cold links, once each, every time that it is called.
func (b *bench) firstClickLoad(url string, n int) func(context.Context) (loadResult, error) {
	rest := b.coldLinks
	return func(ctx context.Context) (loadResult, error) {
		links := rest[:n]
		rest = rest[n:]
		got, err := b.runLoad(ctx, loadSpec{
			urls:        []string{url},
			connections: connections,
			visits:      n,
			code:        func(i int) string { return links[i].Code },
		})
		if err != nil {
			return loadResult{}, err
		}
		if found := got.count(http.StatusFound); found != n {
			return loadResult{}, fmt.Errorf("%d of %d requests to %s were redirected", found, n, url)
		}
		return got.summarize(), nil
	}
}

// loadWithEmptyRedis empties Redis and the agent's cache, and then visits cold and hot links at fixed rates.
func (b *bench) loadWithEmptyRedis(
	ctx context.Context,
	title string,
	rate float64,
	printResult func(cold, hot responses),
) error {
	const seconds = 20
	const hotRate = 500
	e := b.edges[0]
	e.Stop() // A restart empties the agent's cache.
	if err := errors.Join(e.Start(ctx), b.awaitReady(ctx, e), b.runRedisCommand(ctx, "FLUSHALL")); err != nil {
		return err
	}
	beside := b.startLoad(ctx, loadSpec{
		urls:        []string{e.URL},
		connections: 1000,
		rate:        hotRate,
		visits:      hotRate * seconds,
		code:        func(i int) string { return b.links[i%1000].Code },
	})
	cold, err := b.runLoad(ctx, loadSpec{
		urls:        []string{e.URL},
		connections: 4000,
		rate:        rate,
		visits:      min(len(b.coldLinks), int(rate*seconds)),
		code:        func(i int) string { return b.coldLinks[i].Code },
	})
	if err := errors.Join(err, beside.stop()); err != nil {
		return err
	}
	found := cold.times(http.StatusFound, 0)
	if len(found)+cold.count(http.StatusServiceUnavailable) != len(cold) {
		return errors.New("a link got an answer that is neither its redirect nor 503")
	}
	fmt.Printf("\nRedis emptied, at %s: %d requests at %.0f a second\n", title, len(cold), rate)
	fmt.Printf("  %d redirects: %s\n", len(found), formatLatencies(found))
	if refusals := cold.times(http.StatusServiceUnavailable, 0); len(refusals) > 0 {
		fmt.Printf("  %d answers of 503: %s\n", len(refusals), formatLatencies(refusals))
	}
	printResult(cold, beside.responses)
	_, err = b.awaitCounted(ctx)
	return err
}
