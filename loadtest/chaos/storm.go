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

// A blow is a fault, and its time within a round.
type blow struct {
	fault
	after, hold time.Duration
}

// storm strikes in rounds of up to three components at once. After each, the stack must recover.
func (r *rig) storm(ctx context.Context, s settings) error {
	dice := rand.New(rand.NewPCG(s.Seed, 0))
	end := time.Now().Add(s.For)
	preferred := cmp.Or(s.Prefer, safeguards[s.Without].against)
	between := func(least, most time.Duration) time.Duration {
		return least + time.Duration(dice.Int64N(int64(most-least)))
	}
	for done := 0; done < s.Faults && time.Now().Before(end); {
		components := r.faults(ctx, dice)
		var round []blow
		order := dice.Perm(len(components))
		if preferred != "" && dice.IntN(2) == 0 {
			order = withKindFirst(order, components, preferred)
		}
		for _, i := range order[:min(1+dice.IntN(3), s.Faults-done)] {
			b := blow{
				choose(dice, components[i], preferred),
				between(0, time.Second),
				between(200*time.Millisecond, 2*time.Second),
			}
			if dice.IntN(4) == 0 || b.long { // past the times for which an edge is current, and a lease is held
				b.hold = between(3*time.Second, 8*time.Second)
			}
			round = append(round, b)
		}
		if i := slices.IndexFunc(round, func(b blow) bool { return b.alone }); i >= 0 {
			round = round[i : i+1]
		}
		var blows errgroup.Group
		for _, b := range round {
			blows.Go(func() error { return r.deal(ctx, b) })
		}
		if err := blows.Wait(); err != nil {
			return err
		}
		if err := r.recover(ctx); err != nil {
			return err
		}
		done += len(round)
		loop.Sleep(ctx, unflushed)
	}
	return ctx.Err()
}

// withKindFirst moves a component that has a kind of fault to the front of the order.
func withKindFirst(order []int, components [][]fault, kind string) []int {
	for place, i := range order {
		if slices.ContainsFunc(components[i], func(f fault) bool { return f.kind == kind }) {
			order[0], order[place] = order[place], order[0]
			break
		}
	}
	return order
}

// choose returns the fault of a kind or, if there is none, any.
func choose(dice *rand.Rand, faults []fault, kind string) fault {
	if i := slices.IndexFunc(faults, func(f fault) bool { return f.kind == kind }); i >= 0 {
		return faults[i]
	}
	return faults[dice.IntN(len(faults))]
}

func (r *rig) deal(ctx context.Context, b blow) error {
	loop.Sleep(ctx, b.after)
	f := history.Fault{Span: history.Span{Start: r.now()}, Kind: b.kind, Target: b.target.Name, Halts: b.halts}
	fmt.Printf("%8.1fs  %-14s %-10s for %.1fs\n", f.Start.Seconds(), f.Kind, f.Target, b.hold.Seconds())
	mend, err := b.strike()
	if err != nil {
		return fmt.Errorf("%s %s: %w", f.Kind, f.Target, err)
	}
	loses := history.Span{Start: f.Start - unflushed, End: r.now()}
	loop.Sleep(ctx, b.hold)
	if err = mend(); err == nil {
		err = r.awaitAnswer(ctx, b.target)
	}
	f.End = r.now()
	if b.lasts { // a line that was cut short takes the next one with it
		loses.End = f.End + unflushed
	}
	if b.loses {
		f.Loses = &loses
	}
	r.history.Add(f)
	return err
}

// awaitAnswer does what systemd would for a control plane, which ends if it loses the database while it starts.
func (r *rig) awaitAnswer(ctx context.Context, p *testbed.Process) error {
	return await(ctx, p.Name+" answers", func(ctx context.Context) error {
		if r.isControl(p.Name) && p.Ended() {
			fmt.Printf("%8.1fs  %s has ended at its start, and is started again\n", r.now().Seconds(), p.Name)
			if err := p.Launch(); err != nil {
				return err
			}
		}
		return p.Ready(ctx)
	})
}
