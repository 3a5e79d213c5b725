package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/edgelink/edgelink/internal/testbed"
)

const (
	// spamHost is where every tenth of the many links leads.
	spamHost = "spam.example"
	// So many of its links are among the hot ones, and the hottest of those are watched.
	hotSpam, watchedSpam = 1000, 20
)

func isSpam(i int) bool { return i%10 == 5 }

// abuse takes a host down and lifts that again. Hot links are measured in turns, with and
// without the takedown in force.
func (b *bench) abuse(ctx context.Context) error {
	if err := b.needMany(ctx); err != nil {
		return err
	}
	var spam []testbed.Link
	for i, l := range b.many {
		if isSpam(i) {
			spam = append(spam, l)
		}
	}
	slices.Reverse(spam) // the hottest are the last that a walk by id would come to
	var (
		hot       = [2]*design{b.edgelink(10 * time.Second), b.edgelink(10 * time.Second)}
		takedowns []takedown
	)
	measure := func(d *design) error { // after a turn in which the edge finds its hot set again
		return errors.Join(b.takeTurn(ctx, b.edgelink(10*time.Second)), b.takeTurn(ctx, d))
	}
	for range max(1, b.Rounds/2) {
		if err := measure(hot[0]); err != nil {
			return err
		}
		t, err := b.takeDown(ctx, spam)
		if err == nil {
			err = measure(hot[1])
		}
		if err == nil {
			t.lifted, err = b.lift(ctx, t)
		}
		takedowns = append(takedowns, t)
		if err != nil {
			return err
		}
	}

	of := func(field func(takedown) time.Duration) (figure string, slowest time.Duration) {
		var times []time.Duration
		for _, t := range takedowns {
			times = append(times, field(t))
		}
		return fmt.Sprintf(
				"%.2f to %.2f s",
				slices.Min(times).Seconds(),
				slices.Max(times).Seconds(),
			), slices.Max(
				times,
			)
	}
	fmt.Printf(
		"\n%d takedowns of %d links among %d, on two edges under %.0f requests/s\n",
		len(takedowns),
		len(spam),
		len(b.many),
		takedowns[0].load,
	)
	figure, slowest := of(func(t takedown) time.Duration { return t.dead })
	verdict("its hottest links are dead", figure, "1 s", slowest < time.Second)
	figure, slowest = of(func(t takedown) time.Duration { return t.confirmed })
	verdict("it is confirmed", figure, "5 s", slowest < 5*time.Second)
	settled, _ := of(func(t takedown) time.Duration { return t.settled })
	lifted, _ := of(func(t takedown) time.Duration { return t.lifted })
	fmt.Printf("  each link has its own hold: %s\n  without the load, it is undone in %s\n", settled, lifted)
	compare(
		"other hot links with it in force, of those without, by CPU",
		hot[0].cpu("nginx", "agent"),
		hot[1].cpu("nginx", "agent"),
		0.95,
	)
	return nil
}

// A takedown has its times from the request on.
type takedown struct {
	path                             string
	load                             float64
	dead, confirmed, settled, lifted time.Duration
}

type caseState struct {
	ID      string
	Links   int
	Settled bool
	Receipt testbed.Receipt
}

func (b *bench) takeDown(ctx context.Context, spam []testbed.Link) (t takedown, _ error) {
	var mixed []testbed.Link
	for i, l := range spam[:min(hotSpam, len(spam))] {
		mixed = append(append(mixed, l), b.links[i*9:i*9+9]...)
	}
	visits, err := b.writeVisits("spam", zipfVisits(mixed))
	if err != nil {
		return t, err
	}
	stop := b.loadEdges(ctx, visits)
	err = b.timeTakedown(ctx, spam, &t)
	load, loadErr := stop()
	t.load = load
	return t, errors.Join(err, loadErr)
}

func (b *bench) timeTakedown(ctx context.Context, spam []testbed.Link, t *takedown) error {
	time.Sleep(10 * time.Second)
	if r, err := b.edges[1].Visit(ctx, spam[watchedSpam].Code); err != nil || r.Tier() != "hot" {
		return errors.Join(errors.New("the host's links did not become hot"), err)
	}
	var watcher errgroup.Group
	start := time.Now()
	watcher.Go(func() error {
		err := b.awaitGone(ctx, spam[:watchedSpam], time.Minute)
		t.dead = time.Since(start)
		return err
	})
	var c caseState
	err := b.control.Call(ctx, http.MethodPost, "/api/v1/takedowns", testbed.Fields{"host": spamHost}, &c)
	t.path = "/api/v1/cases/" + c.ID
	if err == nil && c.Receipt.Status != "confirmed" {
		err = b.awaitCase(ctx, t.path, false)
	}
	t.confirmed = time.Since(start)
	if err == nil && c.Links != len(spam) {
		err = fmt.Errorf("the takedown has %d links, and not %d", c.Links, len(spam))
	}
	if err := errors.Join(err, watcher.Wait()); err != nil {
		return err
	}
	var sampled []testbed.Link
	for i := 0; i < len(spam); i += len(spam)/100 + 1 {
		sampled = append(sampled, spam[i])
	}
	err = errors.Join(b.awaitGone(ctx, sampled, 0), b.awaitCase(ctx, t.path, true))
	t.settled = time.Since(start)
	return err
}

// awaitGone visits all the links at once on both edges, each until it answers 410.
func (b *bench) awaitGone(ctx context.Context, links []testbed.Link, patience time.Duration) error {
	var visitors errgroup.Group
	deadline := time.Now().Add(patience)
	for _, l := range links {
		for _, e := range b.edges {
			visitors.Go(func() error {
				for ; ; time.Sleep(20 * time.Millisecond) {
					if r, err := e.Visit(ctx, l.Code); err != nil || r.Status == http.StatusGone {
						return err
					} else if time.Now().After(deadline) {
						return fmt.Errorf("%s answers %d for a link that is taken down", e.Name, r.Status)
					}
				}
			})
		}
	}
	return visitors.Wait()
}

func (b *bench) awaitCase(ctx context.Context, path string, settled bool) error {
	for ; ; time.Sleep(50 * time.Millisecond) {
		var c caseState
		if err := b.control.Call(
			ctx,
			http.MethodGet,
			path,
			nil,
			&c,
		); err != nil ||
			c.Receipt.Status == "confirmed" && (c.Settled || !settled) {
			return err
		}
	}
}

func (b *bench) lift(ctx context.Context, t takedown) (time.Duration, error) {
	start := time.Now()
	err := errors.Join(b.control.Call(ctx, http.MethodPost, t.path+"/undo", nil, nil), b.awaitCase(ctx, t.path, true))
	return time.Since(start), errors.Join(err, b.awaitRedis(ctx))
}
