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

// clicks keeps an edge under full load, and meanwhile watches its backlog and
// times single clicks on their way into the statistics.
func (b *bench) clicks(ctx context.Context) error {
	const duration = 2 * time.Minute
	e := b.edges[0]
	if err := b.warm(ctx, e); err != nil {
		return err
	}
	before, err := b.awaitCounted(ctx)
	if err != nil {
		return err
	}
	var (
		l                  loadResult
		backlogs           []int64
		totals, breakdowns []time.Duration
		g                  errgroup.Group
		end                = time.Now().Add(duration)
	)
	g.Go(func() (err error) {
		l, err = b.wrkRedirects(ctx, e.URL, b.zipf, duration)
		return err
	})
	g.Go(func() error {
		for ; time.Now().Before(end); time.Sleep(250 * time.Millisecond) {
			status, err := e.Status(ctx)
			if err != nil || status.Dropped > 0 {
				return errors.Join(fmt.Errorf("%d clicks are dropped", status.Dropped), err)
			}
			backlogs = append(backlogs, status.Backlog)
		}
		return nil
	})
	g.Go(func() error {
		for time.Until(end) > 5*time.Second {
			total, breakdown, err := b.timeClick(ctx, e)
			if err != nil {
				return err
			}
			totals = append(totals, total)
			breakdowns = append(breakdowns, breakdown)
		}
		return nil
	})
	if err := g.Wait(); err != nil {
		return err
	}
	after, err := b.awaitCounted(ctx)
	if err != nil {
		return err
	}
	counted := after - before - int64(len(totals))
	if err := checkCount(counted, l.Requests, 1); err != nil {
		return err
	}

	fmt.Printf("\n%s of full load: %.0f requests/s, %d clicks counted\n", duration, l.perSecond(), counted)
	quarter := len(backlogs) / 4
	second := quantile(backlogs[quarter:2*quarter], .5)
	last := quantile(backlogs[3*quarter:], .5)
	printFigure(
		"the edge's backlog",
		fmt.Sprintf("median %d MB in the second quarter and %d in the last, at most %d",
			second/1e6, last/1e6, slices.Max(backlogs)/1e6),
		"no more than half again",
		2*last <= 3*second,
	)
	printFigure(
		fmt.Sprintf("click to its link's total, %d clicks", len(totals)),
		formatLatencies(totals),
		"3 s",
		slices.Max(totals) < 3*time.Second,
	)
	printFigure("click to its breakdowns", formatLatencies(breakdowns), "30 s", slices.Max(breakdowns) < 30*time.Second)
	return nil
}

// checkCount compares the counted clicks with wrk's count of redirects. Each run of wrk leaves out the requests that
// are in flight when it stops, so there may be one extra click for each connection and run.
func checkCount(clicks int64, redirects float64, runs int) error {
	extra := int(clicks) - int(redirects)
	if extra < 0 || extra > runs*connections {
		return fmt.Errorf("%.0f redirects were counted as %d", redirects, clicks)
	}
	return nil
}

// timeClick clicks a new link, and returns how long the click takes to show in the link's total and in its breakdowns.
func (b *bench) timeClick(ctx context.Context, e *testbed.Edge) (total, breakdown time.Duration, err error) {
	l, err := b.createLink(ctx, testbed.Fields{"url": destination(0)})
	if err != nil {
		return 0, 0, err
	}
	start := time.Now()
	if _, err := e.Visit(ctx, l.Code+"?channel=probe", "User-Agent", testbed.Phone); err != nil {
		return 0, 0, err
	}
	for ; l.Clicks == 0; time.Sleep(20 * time.Millisecond) {
		if l, err = b.control.Link(ctx, http.MethodGet, "/"+l.ID, nil); err != nil {
			return 0, 0, err
		}
	}
	total = time.Since(start)
	for ; ; time.Sleep(100 * time.Millisecond) {
		stats, err := b.control.Stats(ctx, "/links/"+l.ID+"/stats")
		if err != nil || stats.By("channel")["probe"] == 1 {
			return total, time.Since(start), err
		}
	}
}

// awaitCounted waits until no click is left in a spool or staged for a rollup, and returns the total of all clicks.
func (b *bench) awaitCounted(ctx context.Context) (clicks int64, err error) {
	time.Sleep(600 * time.Millisecond) // Let nginx flush its access log, and the agent notice.
	for busy := true; busy; time.Sleep(100 * time.Millisecond) {
		busy = false
		for _, e := range b.edges {
			status, err := e.Status(ctx)
			if err != nil {
				return 0, err
			}
			busy = busy || status.Backlog > 0
		}
		if !busy {
			if err := b.db.QueryRowContext(ctx, `SELECT EXISTS (SELECT 1 FROM parked_clicks)`).Scan(&busy); err != nil {
				return 0, err
			}
		}
	}
	err = b.db.QueryRowContext(ctx, `SELECT COALESCE(SUM(clicks + bots), 0) FROM link_totals`).Scan(&clicks)
	return clicks, err
}
