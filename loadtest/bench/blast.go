package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"
)

// blast has each of the many links clicked once, as after a campaign by SMS, and then
// again with Redis emptied.
func (b *bench) blast(ctx context.Context) error {
	if err := errors.Join(b.needMany(ctx), b.warm(ctx, b.edges[0])); err != nil {
		return err
	}
	classic, err := b.classic(ctx, b.many)
	if err != nil {
		return err
	}
	edgelink := b.edgelink(0)
	for _, d := range []*design{edgelink, classic} {
		d.load = b.eachOnce(d.url, len(b.many)/b.Rounds)
	}
	before, err := b.edges[0].Status(ctx)
	if err := errors.Join(
		err,
		edgelink.settle(ctx),
		b.inTurns(ctx, fmt.Sprintf("%d links, each clicked once", len(b.many)), b.Rounds, edgelink, classic),
	); err != nil {
		return err
	}
	after, err := b.edges[0].Status(ctx)
	if err != nil {
		return err
	}
	fmt.Printf(
		"  look-ups: %d in Redis, and %d in the database\n",
		after.RedisLookups-before.RedisLookups,
		after.DBLookups-before.DBLookups,
	)
	compare(
		"nginx, the agent and Redis, of the classic design by CPU",
		classic.cpu(),
		edgelink.cpu("nginx", "agent", "Redis"),
		0.6,
	)

	rate := mean(edgelink.perSecond)
	if err := b.withoutRedis(ctx, "half that rate", rate/2, func(cold, _ answers) {
		verdict("errors", fmt.Sprint(cold.load().Refused), "none", cold.load().Refused == 0)
	}); err != nil {
		return err
	}
	return b.withoutRedis(ctx, "that whole rate, which is past capacity", rate, func(cold, hot answers) {
		all := append(cold.times(http.StatusServiceUnavailable, 0), cold.times(http.StatusFound, 0)...)
		verdict(
			"all of those answers",
			spread(all),
			"some 503s, and p95 under a second",
			cold.load().Refused > 0 && quantile(all, .95) < time.Second,
		)
		times := hot.times(http.StatusFound, 0)
		verdict(
			"hot links",
			fmt.Sprintf("%d errors; %s", hot.load().Refused, spread(times)),
			"no error, and p95 under 50 ms",
			hot.load().Refused == 0 && quantile(times, .95) < 50*time.Millisecond,
		)
		fmt.Printf("  hot links from the sixth second: %s\n", spread(hot.times(http.StatusFound, 5*time.Second)))
	})
}

// eachOnce returns a load that visits the next n of the many links each time.
func (b *bench) eachOnce(url string, n int) func(context.Context) (load, error) {
	rest := b.many
	return func(ctx context.Context) (load, error) {
		links := rest[:n]
		rest = rest[n:]
		got, err := b.play(
			ctx,
			crowd{
				urls:        []string{url},
				connections: connections,
				visits:      n,
				code:        func(i int) string { return links[i].Code },
			},
		)
		if err == nil && got.count(http.StatusFound) != n {
			err = fmt.Errorf("%d of %d requests to %s were redirected", got.count(http.StatusFound), n, url)
		}
		if err != nil {
			return load{}, err
		}
		return got.load(), nil
	}
}

// withoutRedis empties it, and visits cold links at a fixed rate and hot ones beside them.
func (b *bench) withoutRedis(ctx context.Context, title string, rate float64, judge func(cold, hot answers)) error {
	const duration, hotRate = 20, 500
	e := b.edges[0]
	e.Stop() // and so its memory is empty too
	if err := errors.Join(e.Start(ctx), b.awaitReady(ctx, e), b.tellRedis(ctx, "FLUSHALL")); err != nil {
		return err
	}
	beside := b.playBeside(
		ctx,
		crowd{
			urls:        []string{e.URL},
			connections: 1000,
			rate:        hotRate,
			visits:      hotRate * duration,
			code:        func(i int) string { return b.links[i%1000].Code },
		},
	)
	cold, err := b.play(
		ctx,
		crowd{
			urls:        []string{e.URL},
			connections: 4000,
			rate:        rate,
			visits:      min(len(b.many), int(rate*duration)),
			code:        func(i int) string { return b.many[i].Code },
		},
	)
	if err := errors.Join(err, beside.stop()); err != nil {
		return err
	}
	found := cold.times(http.StatusFound, 0)
	if len(found)+cold.count(http.StatusServiceUnavailable) != len(cold) {
		return errors.New("a link got an answer that is neither its redirect nor 503")
	}
	fmt.Printf(
		"\nRedis emptied, at %s: %d requests at %.0f a second\n  %d redirects: %s\n",
		title,
		len(cold),
		rate,
		len(found),
		spread(found),
	)
	if refusals := cold.times(http.StatusServiceUnavailable, 0); len(refusals) > 0 {
		fmt.Printf("  %d answers of 503: %s\n", len(refusals), spread(refusals))
	}
	judge(cold, beside.answers)
	_, err = b.awaitTallied(ctx)
	return err
}
