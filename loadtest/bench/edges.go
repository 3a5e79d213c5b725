package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/edgelink/edgelink/internal/loop"
	"github.com/edgelink/edgelink/internal/testbed"
)

const noStore = "--store-mb=0"

func (b *bench) productionFlags() []string {
	return []string{"--nginx-workers=1", "--trusted-proxy=127.0.0.1", "--geoip=" + b.geoDBPath()}
}

// addEdge starts an edge that is configured as in production, and waits until it is ready.
func (b *bench) addEdge(ctx context.Context, flags ...string) error {
	name := fmt.Sprint("edge-", len(b.Processes))
	e, err := b.StartEdge(ctx, name, testbed.FreeAddr(), slices.Concat(b.productionFlags(), b.edgeFlags, flags)...)
	if err != nil {
		return err
	}
	b.edges = append(b.edges, e)
	return b.awaitReady(ctx, e)
}

// dropEdges stops all edges but the first two. An ephemeral edge leaves the registry when it stops.
func (b *bench) dropEdges() {
	for _, e := range b.edges[2:] {
		e.Stop()
	}
	b.edges = b.edges[:2]
}

// withFlag restarts a program with an extra flag, runs work, and restarts the program without the flag.
func withFlag(ctx context.Context, p *testbed.Process, flag string, work func() error) error {
	restart := func(command []string) error {
		p.Stop()
		p.Command = command
		return p.Start(ctx)
	}
	usual := slices.Clip(p.Command)
	if err := restart(append(usual, flag)); err != nil {
		return err
	}
	return errors.Join(work(), restart(usual))
}

func (b *bench) awaitReady(ctx context.Context, e *testbed.Edge) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	for {
		err := testbed.Answers(e.URL + "/-/ready")(ctx)
		if err == nil || !loop.Sleep(ctx, 20*time.Millisecond) {
			return err
		}
	}
}

// awaitStatus waits until an edge's status page meets a condition.
func awaitStatus(ctx context.Context, e *testbed.Edge, meets func(testbed.EdgeStatus) bool) error {
	for {
		status, err := e.Status(ctx)
		if err != nil || meets(status) {
			return err
		}
		loop.Sleep(ctx, 100*time.Millisecond)
	}
}

// withoutStore makes a scenario measure the tiers behind the link store, on edges that store only their hot set.
func withoutStore(run func(*bench, context.Context) error) func(*bench, context.Context) error {
	return func(b *bench, ctx context.Context) error {
		return withFlag(ctx, b.edges[0].Process, noStore, func() error {
			return withFlag(ctx, b.edges[1].Process, noStore, func() error { return run(b, ctx) })
		})
	}
}

func (b *bench) edgeURLs() (urls []string) {
	for _, e := range b.edges {
		urls = append(urls, e.URL)
	}
	return urls
}

func (b *bench) statuses(ctx context.Context) (all []testbed.EdgeStatus, failure error) {
	for _, e := range b.edges {
		status, err := e.Status(ctx)
		all = append(all, status)
		failure = errors.Join(failure, err)
	}
	return all, failure
}
