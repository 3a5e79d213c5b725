package main

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/edgelink/edgelink/internal/loop"
	"github.com/edgelink/edgelink/internal/testbed"
	"github.com/edgelink/edgelink/loadtest/history"
)

// A scheduledFault is a fault with its delay from the start of a round, and its duration.
type scheduledFault struct {
	fault
	delay, duration time.Duration
}

// injectFaults breaks up to three components at once, in rounds. The stack must recover after each round.
func (r *cluster) injectFaults(ctx context.Context, s settings) error {
	rng := rand.New(rand.NewPCG(s.Seed, 0))
	end := time.Now().Add(s.For)
	preferred := cmp.Or(s.Prefer, safeguards[s.Without].against)
	between := func(least, most time.Duration) time.Duration {
		return least + time.Duration(rng.Int64N(int64(most-least)))
	}
	for done := 0; done < s.Faults && time.Now().Before(end); {
		components := r.faults(ctx, rng)
		var round []scheduledFault
		order := rng.Perm(len(components))
		if preferred != "" && rng.IntN(2) == 0 {
			order = withKindFirst(order, components, preferred)
		}
		for _, i := range order[:min(1+rng.IntN(3), s.Faults-done)] {
			b := scheduledFault{
				fault:    chooseFault(rng, components[i], preferred),
				delay:    between(0, time.Second),
				duration: between(200*time.Millisecond, 2*time.Second),
			}
			// A long fault outlasts both a lease and the time for which an edge counts as up to date.
			if rng.IntN(4) == 0 || b.long {
				b.duration = between(3*time.Second, 8*time.Second)
			}
			round = append(round, b)
		}
		if i := slices.IndexFunc(round, func(b scheduledFault) bool { return b.exclusive }); i >= 0 {
			round = round[i : i+1]
		}
		var group errgroup.Group
		for _, b := range round {
			group.Go(func() error { return r.runFault(ctx, b) })
		}
		if err := group.Wait(); err != nil {
			return err
		}
		if err := r.awaitRecovery(ctx); err != nil {
			return err
		}
		done += len(round)
		loop.Sleep(ctx, flushWindow)
	}
	return ctx.Err()
}

// withKindFirst moves the first component that has the given kind of fault to the front of the order.
func withKindFirst(order []int, components [][]fault, kind string) []int {
	for position, i := range order {
		if slices.ContainsFunc(components[i], func(f fault) bool { return f.kind == kind }) {
			order[0], order[position] = order[position], order[0]
			break
		}
	}
	return order
}

// chooseFault returns the fault of the given kind, or a random fault if there is none.
func chooseFault(rng *rand.Rand, faults []fault, kind string) fault {
	if i := slices.IndexFunc(faults, func(f fault) bool { return f.kind == kind }); i >= 0 {
		return faults[i]
	}
	return faults[rng.IntN(len(faults))]
}

// runFault injects a fault, repairs it after its duration, and records it in the history.
func (r *cluster) runFault(ctx context.Context, b scheduledFault) error {
	loop.Sleep(ctx, b.delay)
	f := history.Fault{Span: history.Span{Start: r.now()}, Kind: b.kind, Target: b.target.Name, Halts: b.halts}
	fmt.Printf("%8.1fs  %-14s %-10s for %.1fs\n", f.Start.Seconds(), f.Kind, f.Target, b.duration.Seconds())
	repair, err := b.inject()
	if err != nil {
		return fmt.Errorf("%s %s: %w", f.Kind, f.Target, err)
	}
	lossSpan := history.Span{Start: f.Start - flushWindow, End: r.now()}
	loop.Sleep(ctx, b.duration)
	err = repair()
	if err == nil {
		err = r.awaitReady(ctx, b.target)
	}
	f.End = r.now()
	if b.losesUntilRepair { // A line that a full disk cut short also spoils the next line.
		lossSpan.End = f.End + flushWindow
	}
	if b.losesClicks {
		f.Loses = &lossSpan
	}
	r.history.Add(f)
	return err
}

// awaitReady waits until a process is ready. A control plane exits if it loses the database during start-up, so
// awaitReady starts it again, as systemd would.
func (r *cluster) awaitReady(ctx context.Context, p *testbed.Process) error {
	return await(ctx, p.Name+" answers", func(ctx context.Context) error {
		if r.isControl(p.Name) && p.Ended() {
			fmt.Printf("%8.1fs  %s exited during start-up, starting it again\n", r.now().Seconds(), p.Name)
			if err := p.Launch(); err != nil {
				return err
			}
		}
		return p.Ready(ctx)
	})
}
