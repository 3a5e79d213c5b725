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
	// The click stream grows until it reaches its size limit, so the limit must be small enough for a soak to reach.
	return withFlag(ctx, b.control.Process, "--click-stream-mb=64", func() error { return b.watchMixedLoad(ctx) })
}

func (b *bench) watchMixedLoad(ctx context.Context) error {
	if err := errors.Join(b.ensureColdLinks(ctx), b.warm(ctx, b.edges[0]), b.warm(ctx, b.edges[1])); err != nil {
		return err
	}
	before, err := b.awaitCounted(ctx)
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
	work.Go(func() (err error) {
		visits, err = b.visitUntil(working, end)
		return err
	})
	work.Go(func() (err error) {
		writes, err = b.writeUntil(working, end)
		return err
	})
	work.Go(func() error { return sampleGauges(working, end, gauges) })
	if err := work.Wait(); err != nil {
		return err
	}
	fmt.Printf("\nA soak of %s: %d requests, and %d writes\n", b.Soak, visits.all, writes)
	printFigure("wrong answers, by status", fmt.Sprint(visits.wrong), "none", len(visits.wrong) == 0)
	for _, g := range gauges {
		g.printTrend()
	}
	after, err := b.awaitCounted(ctx)
	counted := int(after - before)
	printFigure("clicks counted", fmt.Sprint(counted), fmt.Sprint(visits.redirected), counted == visits.redirected)
	return err
}

// mixedVisits counts a soak's requests, and its wrong responses by status.
type mixedVisits struct {
	all, redirected int
	wrong           map[int32]int
}

// visitUntil sends 8,000 requests a second. Of every twenty, one is for a cold link, one guesses a code, and the rest
// are for hot links.
func (b *bench) visitUntil(ctx context.Context, end time.Time) (mixedVisits, error) {
	const (
		rate = 8000
		// cold and guess are positions in each group of twenty requests.
		cold  = 0
		guess = 1
	)
	v := mixedVisits{wrong: map[int32]int{}}
	hot := zipfVisits(b.links)
	code := func(i int) string {
		i += v.all
		switch i % 20 {
		case cold:
			return b.coldLinks[i/20%len(b.coldLinks)].Code
		case guess:
			return rand.Text()[:7]
		}
		return hot[i%len(hot)]
	}
	for time.Now().Before(end) && ctx.Err() == nil { // Each pass takes a minute, and opens new connections.
		spec := loadSpec{urls: b.edgeURLs(), connections: 256, rate: rate, visits: 60 * rate, code: code}
		got, err := b.runLoad(ctx, spec)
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
		v.all += len(got)
		v.redirected += got.count(http.StatusFound)
	}
	return v, nil
}

// writeUntil creates links, and disables and enables hot links, until the end time.
func (b *bench) writeUntil(ctx context.Context, end time.Time) (writes int, _ error) {
	for i := 0; time.Now().Before(end) && loop.Sleep(ctx, 100*time.Millisecond); i++ {
		if _, err := b.createLink(ctx, testbed.Fields{"url": destination(i)}); err != nil {
			return 0, err
		}
		if _, err := b.disable(ctx, b.links[i%hotLinks]); err != nil {
			return 0, err
		}
		writes += 3
	}
	return writes, nil
}
