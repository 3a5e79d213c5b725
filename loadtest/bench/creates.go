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

// creates measures the rate of single creates, each confirmed by both edges.
func (b *bench) creates(ctx context.Context) error {
	if err := b.checkDurable(ctx); err != nil {
		return err
	}
	rate, p99, err := createSingly(ctx, b.control.API, 600)
	if err != nil {
		return err
	}
	fmt.Printf("\nCreates, each durable and confirmed by two edges\n")
	printFigure(fmt.Sprintf("singly, from %d clients", connections),
		fmt.Sprintf("%.0f a second, p99 %s", rate, formatMillis(p99)), "2000", rate >= 2000)
	return nil
}

// createSingly has concurrent clients create links one at a time. The parameter each is the number for one client.
func createSingly(ctx context.Context, api testbed.API, each int) (perSecond float64, p99 time.Duration, _ error) {
	times := make([][]time.Duration, connections)
	g, ctx := errgroup.WithContext(ctx)
	start := time.Now()
	for client := range connections {
		g.Go(func() (err error) {
			times[client], err = sample(each, func(i int) (time.Duration, error) {
				sent := time.Now()
				l, err := api.Link(ctx, http.MethodPost, "", testbed.Fields{"url": destination(client*each + i)})
				if err == nil && l.Receipt.Status != "confirmed" {
					err = fmt.Errorf("a receipt is %q", l.Receipt.Status)
				}
				return time.Since(sent), err
			})
			return err
		})
	}
	if err := g.Wait(); err != nil {
		return 0, 0, err
	}
	return float64(connections*each) / time.Since(start).Seconds(), quantile(slices.Concat(times...), .99), nil
}

// checkDurable fails unless the database flushes every commit to disk.
func (b *bench) checkDurable(ctx context.Context) error {
	var flush int
	err := b.db.QueryRowContext(ctx, `SELECT @@innodb_flush_log_at_trx_commit`).Scan(&flush)
	if err != nil || flush != 1 {
		return errors.Join(errors.New("the database's commits are not durable"), err)
	}
	return nil
}
