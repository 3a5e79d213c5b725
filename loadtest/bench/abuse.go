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
	// spamHost is the destination of every tenth cold link.
	spamHost = "spam.example"
	// hotSpam is how many of spamHost's links are made hot before a takedown.
	hotSpam = 1000
	// watchedSpam is how many of the hottest of those links are polled until they answer 410.
	watchedSpam = 20
)

func isSpam(i int) bool { return i%10 == 5 }

// abuse takes a host down and undoes the takedown. It also measures other hot links in turns, without and with the
// takedown in force.
func (b *bench) abuse(ctx context.Context) error {
	if err := b.ensureColdLinks(ctx); err != nil {
		return err
	}
	var spam []testbed.Link
	for i, l := range b.coldLinks {
		if isSpam(i) {
			spam = append(spam, l)
		}
	}
	slices.Reverse(spam) // The hottest links are then the last that a scan in id order reaches.
	var (
		hot       = [2]*design{b.newEdgelinkDesign(10 * time.Second), b.newEdgelinkDesign(10 * time.Second)}
		takedowns []takedown
	)
	measure := func(d *design) error {
		// The first turn is not recorded. It lets the edge rebuild its hot set.
		return errors.Join(b.takeTurn(ctx, b.newEdgelinkDesign(10*time.Second)), b.takeTurn(ctx, d))
	}
	for range max(1, b.Rounds/2) {
		if err := measure(hot[0]); err != nil {
			return err
		}
		t, err := b.takeDown(ctx, spam)
		if err != nil {
			return err
		}
		if err := measure(hot[1]); err != nil {
			return err
		}
		if t.undone, err = b.undoTakedown(ctx, t); err != nil {
			return err
		}
		takedowns = append(takedowns, t)
	}

	formatRange := func(field func(takedown) time.Duration) (figure string, slowest time.Duration) {
		var times []time.Duration
		for _, t := range takedowns {
			times = append(times, field(t))
		}
		slowest = slices.Max(times)
		return fmt.Sprintf("%.2f to %.2f s", slices.Min(times).Seconds(), slowest.Seconds()), slowest
	}
	fmt.Printf("\n%d takedowns of %d links among %d, on two edges under %.0f requests/s\n",
		len(takedowns), len(spam), len(b.coldLinks), takedowns[0].perSecond)
	figure, slowest := formatRange(func(t takedown) time.Duration { return t.gone })
	printFigure("its hottest links answer 410", figure, "1 s", slowest < time.Second)
	figure, slowest = formatRange(func(t takedown) time.Duration { return t.confirmed })
	printFigure("it is confirmed", figure, "5 s", slowest < 5*time.Second)
	settled, _ := formatRange(func(t takedown) time.Duration { return t.settled })
	undone, _ := formatRange(func(t takedown) time.Duration { return t.undone })
	fmt.Printf("  each link has its own hold: %s\n  without the load, it is undone in %s\n", settled, undone)
	printRatio(
		"other hot links with it in force, of those without, by CPU",
		hot[0].cpu("nginx", "agent"),
		hot[1].cpu("nginx", "agent"),
		0.95,
	)
	return nil
}

// A takedown holds the measurements of one takedown.
type takedown struct {
	// path is the API path of its case.
	path string
	// perSecond is the rate that the edges served meanwhile.
	perSecond float64
	// gone, confirmed and settled count from the takedown's request, and undone from the request to undo it.
	gone, confirmed, settled, undone time.Duration
}

type caseState struct {
	ID      string
	Links   int
	Settled bool
	Receipt testbed.Receipt
}

// takeDown times a takedown of spamHost under a load in which every tenth hot link leads there.
func (b *bench) takeDown(ctx context.Context, spam []testbed.Link) (t takedown, _ error) {
	var mixed []testbed.Link
	for i, l := range spam[:min(hotSpam, len(spam))] {
		mixed = append(mixed, l)
		mixed = append(mixed, b.links[i*9:i*9+9]...)
	}
	visits, err := b.writeVisits("spam", zipfVisits(mixed))
	if err != nil {
		return t, err
	}
	stop := b.loadEdges(ctx, visits)
	err = b.timeTakedown(ctx, spam, &t)
	load, loadErr := stop()
	t.perSecond = load
	return t, errors.Join(err, loadErr)
}

func (b *bench) timeTakedown(ctx context.Context, spam []testbed.Link, t *takedown) error {
	time.Sleep(10 * time.Second)
	r, err := b.edges[1].Visit(ctx, spam[watchedSpam].Code)
	if err != nil || r.Tier() != "hot" {
		return errors.Join(errors.New("the host's links did not become hot"), err)
	}
	var watcher errgroup.Group
	start := time.Now()
	watcher.Go(func() error {
		err := b.awaitGone(ctx, spam[:watchedSpam], time.Minute)
		t.gone = time.Since(start)
		return err
	})
	var c caseState
	err = b.control.Call(ctx, http.MethodPost, "/api/v1/takedowns", testbed.Fields{"host": spamHost}, &c)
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

// awaitGone polls all the links concurrently on every edge, until each answers 410.
func (b *bench) awaitGone(ctx context.Context, links []testbed.Link, timeout time.Duration) error {
	var visitors errgroup.Group
	deadline := time.Now().Add(timeout)
	for _, l := range links {
		for _, e := range b.edges {
			visitors.Go(func() error {
				for ; ; time.Sleep(20 * time.Millisecond) {
					r, err := e.Visit(ctx, l.Code)
					if err != nil || r.Status == http.StatusGone {
						return err
					}
					if time.Now().After(deadline) {
						return fmt.Errorf("%s answers %d for a link that is taken down", e.Name, r.Status)
					}
				}
			})
		}
	}
	return visitors.Wait()
}

// awaitCase waits until a case's receipt is confirmed and, if settled is true, until the case is settled too.
func (b *bench) awaitCase(ctx context.Context, path string, settled bool) error {
	for ; ; time.Sleep(50 * time.Millisecond) {
		var c caseState
		if err := b.control.Call(ctx, http.MethodGet, path, nil, &c); err != nil {
			return err
		}
		if c.Receipt.Status == "confirmed" && (c.Settled || !settled) {
			return nil
		}
	}
}

func (b *bench) undoTakedown(ctx context.Context, t takedown) (time.Duration, error) {
	start := time.Now()
	if err := b.control.Call(ctx, http.MethodPost, t.path+"/undo", nil, nil); err != nil {
		return 0, err
	}
	if err := b.awaitCase(ctx, t.path, true); err != nil {
		return 0, err
	}
	took := time.Since(start)
	return took, b.awaitRedis(ctx)
}
