package main

import (
	"context"
	"errors"
	"time"

	"github.com/edgelink/edgelink/internal/testbed"
)

// redirects compares Edgelink with both baselines on hot links. The designs take turns, so that drift in the machine's
// speed affects them alike. Edgelink's CPU is measured until the last click of its turn is counted.
func (b *bench) redirects(ctx context.Context) error {
	ceiling, err := b.startCeiling(ctx)
	if err != nil {
		return err
	}
	classic, err := b.startClassic(ctx, b.links)
	if err != nil {
		return err
	}
	edgelink := b.newEdgelinkDesign(20 * time.Second)
	if err := b.warm(ctx, b.edges[0]); err != nil {
		return err
	}
	before, err := b.awaitCounted(ctx)
	if err != nil {
		return err
	}
	if err := b.measureInTurns(ctx, "Hot links", b.Rounds, ceiling, edgelink, classic); err != nil {
		return err
	}
	after, err := b.awaitCounted(ctx)
	if err != nil {
		return err
	}
	if err := checkCount(after-before, edgelink.requests, b.Rounds); err != nil {
		return err
	}
	printRatio("nginx and the agent, of the ceiling by CPU", ceiling.cpu(), edgelink.cpu("nginx", "agent"), 0.70)
	printRatio("all processes, of the ceiling by CPU", ceiling.cpu(), edgelink.cpu(), 0.55)
	printRatio("nginx and the agent, times the classic design by CPU", classic.cpu(), edgelink.cpu("nginx", "agent"), 4)
	return nil
}

// warm loads an edge until it has put all the hot links in its hot set. It visits them evenly, because on a slow
// machine the rarest links of the Zipf load are visited too seldom to enter the hot set.
func (b *bench) warm(ctx context.Context, e *testbed.Edge) error {
	for range 30 {
		status, err := e.Status(ctx)
		if err != nil || status.HotLinks == hotLinks {
			return err
		}
		if _, err := b.wrkRedirects(ctx, e.URL, b.even, 5*time.Second); err != nil {
			return err
		}
	}
	return errors.New("the hot set did not fill")
}
