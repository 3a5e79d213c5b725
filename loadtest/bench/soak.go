package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/edgelink/edgelink/internal/loop"
	"github.com/edgelink/edgelink/internal/testbed"
)

// soak keeps up a mixed load, and watches memory, descriptors and disks.
func (b *bench) soak(ctx context.Context) error {
	if b.Soak < time.Minute {
		return errors.New("--soak must be a minute or more")
	}
	// The stream grows up to its limit, which a soak should reach.
	return withFlag(ctx, b.control.Process, "--click-stream-mb=64", func() error { return b.watchMixedLoad(ctx) })
}

func (b *bench) watchMixedLoad(ctx context.Context) error {
	if err := errors.Join(b.needMany(ctx), b.warm(ctx, b.edges[0]), b.warm(ctx, b.edges[1])); err != nil {
		return err
	}
	before, err := b.awaitTallied(ctx)
	if err != nil {
		return err
	}
	var (
		work, working = errgroup.WithContext(ctx)
		gauges        = b.gauges()
		end           = time.Now().Add(b.Soak)
		visits        mixedVisits
		writes        int
	)
	work.Go(func() (err error) { visits, err = b.visitUntil(working, end); return err })
	work.Go(func() (err error) { writes, err = b.writeUntil(working, end); return err })
	work.Go(func() error { return watchUntil(working, end, gauges) })
	if err := work.Wait(); err != nil {
		return err
	}
	fmt.Printf("\nA soak of %s: %d requests, and %d writes\n", b.Soak, visits.all, writes)
	verdict("wrong answers, by status", fmt.Sprint(visits.wrong), "none", len(visits.wrong) == 0)
	for _, g := range gauges {
		g.judge()
	}
	after, err := b.awaitTallied(ctx)
	verdict(
		"clicks counted",
		fmt.Sprint(after-before),
		fmt.Sprint(visits.redirected),
		int(after-before) == visits.redirected,
	)
	return err
}

type mixedVisits struct {
	all, redirected int
	wrong           map[int32]int
}

// visitUntil sends 8,000 visits a second. Of twenty, one is to a cold link, one a guess, and the rest to hot links.
func (b *bench) visitUntil(ctx context.Context, end time.Time) (mixedVisits, error) {
	const rate, cold, guess = 8000, 0, 1
	v := mixedVisits{wrong: map[int32]int{}}
	hot := zipfVisits(b.links)
	for time.Now().Before(end) && ctx.Err() == nil { // with new connections each minute
		got, err := b.play(
			ctx,
			crowd{urls: b.edgeURLs(), connections: 256, rate: rate, visits: 60 * rate, code: func(i int) string {
				switch i += v.all; i % 20 {
				case cold:
					return b.many[i/20%len(b.many)].Code
				case guess:
					return rand.Text()[:7]
				}
				return hot[i%len(hot)]
			}},
		)
		if err != nil {
			return v, err
		}
		for i, a := range got {
			right := a.status == http.StatusFound || a.status == http.StatusGone && i%20 != cold
			if i%20 == guess {
				right = a.status == http.StatusNotFound
			}
			if !right {
				v.wrong[a.status]++
			}
		}
		v.all, v.redirected = v.all+len(got), v.redirected+got.count(http.StatusFound)
	}
	return v, nil
}

// writeUntil makes links, and disables and enables hot ones.
func (b *bench) writeUntil(ctx context.Context, end time.Time) (writes int, _ error) {
	for i := 0; time.Now().Before(end) && loop.Sleep(ctx, 100*time.Millisecond); i++ {
		_, err := b.control.Link(ctx, http.MethodPost, "", testbed.Fields{"url": destination(i)})
		if _, disabling := b.disable(ctx, b.links[i%hotLinks]); err != nil || disabling != nil {
			return 0, errors.Join(err, disabling)
		}
		writes += 3
	}
	return writes, nil
}
