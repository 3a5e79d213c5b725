package main

import (
	"context"
	"errors"
	"time"

	"github.com/edgelink/edgelink/internal/testbed"
)

// redirects measures the designs in turn, so that a machine whose speed drifts
// treats them alike. Edgelink's turn lasts until its last click is tallied.
func (b *bench) redirects(ctx context.Context) error {
	ceiling, err := b.startCeiling(ctx)
	if err != nil {
		return err
	}
	classic, err := b.classic(ctx, b.links)
	if err != nil {
		return err
	}
	edgelink := b.edgelink(20 * time.Second)
	if err := b.warm(ctx, b.edges[0]); err != nil {
		return err
	}
	before, err := b.awaitTallied(ctx)
	if err := errors.Join(err, b.inTurns(ctx, "Hot links", b.Rounds, ceiling, edgelink, classic)); err != nil {
		return err
	}
	after, err := b.awaitTallied(ctx)
	if err := errors.Join(err, checkCount(after-before, edgelink.requests, b.Rounds)); err != nil {
		return err
	}
	compare("nginx and the agent, of the ceiling by CPU", ceiling.cpu(), edgelink.cpu("nginx", "agent"), 0.70)
	compare("all processes, of the ceiling by CPU", ceiling.cpu(), edgelink.cpu(), 0.55)
	compare("nginx and the agent, times the classic design by CPU", classic.cpu(), edgelink.cpu("nginx", "agent"), 4)
	return nil
}

// warm loads an edge until it has found the hot links by itself. They are visited evenly,
// as on a slow machine the rarest of the measured load come too seldom to take a place.
func (b *bench) warm(ctx context.Context, e *testbed.Edge) error {
	for range 30 {
		if status, err := e.Status(ctx); err != nil || status.HotLinks == hotLinks {
			return err
		}
		if _, err := b.redirectsOnly(ctx, e.URL, b.even, 5*time.Second); err != nil {
			return err
		}
	}
	return errors.New("the hot set did not fill")
}
