package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"time"
)

// scan has nine guesses of a code for each visit to a hot link.
func (b *bench) scan(ctx context.Context) error {
	if err := b.warm(ctx, b.edges[0]); err != nil {
		return err
	}
	return withFlag(ctx, b.edges[0].Process, "--max-misses=0", func() error { return b.scanUnthrottled(ctx) })
}

func (b *bench) scanUnthrottled(ctx context.Context) error {
	const visits = 100_000
	classic, err := b.classic(ctx, b.links)
	if err != nil {
		return err
	}
	edgelink := b.edgelink(0)
	normal := zipfVisits(b.links)
	for _, d := range []*design{edgelink, classic} {
		d.load = func(ctx context.Context) (load, error) {
			got, err := b.play(
				ctx,
				crowd{urls: []string{d.url}, connections: connections, visits: visits, code: func(i int) string {
					if i%10 == 0 {
						return normal[i%len(normal)]
					}
					return rand.Text()[:7]
				}},
			)
			if err != nil || got.count(http.StatusFound) != visits/10 || got.count(http.StatusNotFound) != visits/10*9 {
				return load{}, errors.Join(fmt.Errorf("%s gave a wrong answer", d.name), err)
			}
			return got.load(), nil
		}
	}
	e := b.edges[0]
	if err := errors.Join(b.awaitReady(ctx, e), edgelink.settle(ctx)); err != nil {
		return err
	}
	time.Sleep(time.Minute) // until then, nginx looks on the disk for what its cache's index lacks
	if err := b.inTurns(ctx, "A scan beside normal traffic", b.Rounds, edgelink, classic); err != nil {
		return err
	}
	compare(
		"nginx, the agent and Redis, of the classic design by CPU",
		classic.cpu(),
		edgelink.cpu("nginx", "agent", "Redis"),
		0.8,
	)
	status, err := e.Status(ctx)
	share := 100 * float64(status.RedisLookups) / float64(b.Rounds*visits/10*9)
	verdict("guesses that reach Redis", fmt.Sprintf("%.2f%%", share), "under 2%", share < 2)
	return err
}
