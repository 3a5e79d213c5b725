package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"time"
)

// scan measures a load in which nine of every ten requests guess a code, and the tenth visits a hot link.
func (b *bench) scan(ctx context.Context) error {
	if err := b.warm(ctx, b.edges[0]); err != nil {
		return err
	}
	return withFlag(ctx, b.edges[0].Process, "--max-misses=0", func() error { return b.scanUnthrottled(ctx) })
}

func (b *bench) scanUnthrottled(ctx context.Context) error {
	const visits = 100_000
	classic, err := b.startClassic(ctx, b.links)
	if err != nil {
		return err
	}
	edgelink := b.newEdgelinkDesign(0)
	normal := zipfVisits(b.links)
	code := func(i int) string {
		if i%10 == 0 {
			return normal[i%len(normal)]
		}
		return rand.Text()[:7]
	}
	for _, d := range []*design{edgelink, classic} {
		d.generateLoad = func(ctx context.Context) (loadResult, error) {
			spec := loadSpec{urls: []string{d.url}, connections: connections, visits: visits, code: code}
			got, err := b.runLoad(ctx, spec)
			if err != nil || got.count(http.StatusFound) != visits/10 || got.count(http.StatusNotFound) != visits/10*9 {
				return loadResult{}, errors.Join(fmt.Errorf("%s gave a wrong answer", d.name), err)
			}
			return got.summarize(), nil
		}
	}
	e := b.edges[0]
	if err := errors.Join(b.awaitReady(ctx, e), edgelink.drain(ctx)); err != nil {
		return err
	}
	// For its first minute, nginx looks on disk for every key that is missing from its cache's index.
	time.Sleep(time.Minute)
	if err := b.measureInTurns(ctx, "A scan beside normal traffic", b.Rounds, edgelink, classic); err != nil {
		return err
	}
	printRatio(
		"nginx, the agent and Redis, of the classic design by CPU",
		classic.cpu(),
		edgelink.cpu("nginx", "agent", "Redis"),
		0.8,
	)
	status, err := e.Status(ctx)
	share := 100 * float64(status.RedisLookups) / float64(b.Rounds*visits/10*9)
	printFigure("guesses that reach Redis", fmt.Sprintf("%.2f%%", share), "under 2%", share < 2)
	return err
}
