package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/edgelink/edgelink/internal/testbed"
)

// scale makes a million links in batches, and then fills every cache of an agent.
func (b *bench) scale(ctx context.Context) error {
	if err := b.checkDurable(ctx); err != nil {
		return err
	}
	start := time.Now()
	if err := b.createInBatches(ctx); err != nil {
		return err
	}
	if err := b.awaitRedis(ctx); err != nil {
		return err
	}
	rate := float64(b.Links) / time.Since(start).Seconds()
	fmt.Printf("\n%d more links\n", b.Links)
	verdict(
		"in batches of 1,000, until Redis has them too",
		fmt.Sprintf("%.0f links a second", rate),
		"10000",
		rate >= 10_000,
	)

	e := b.edges[0]
	if err := b.warm(ctx, e); err != nil {
		return err
	}
	once, err := b.writeOnce()
	if err != nil {
		return err
	}
	l, err := b.redirectsOnly(ctx, e.URL, once, 40*time.Second)
	if err != nil {
		return err
	}
	status, err := e.Status(ctx)
	if err != nil {
		return err
	}
	peak, err := peakMB(e.PID())
	fmt.Printf("  visited one after the other: %.0f links at %.0f a second\n", l.Requests, l.perSecond())
	fmt.Printf(
		"  the agent holds %d hot links, %d more in memory, and a filter of %d bytes\n",
		status.HotLinks,
		status.MemoryLinks,
		status.FilterBytes,
	)
	verdict("the agent's peak resident memory", fmt.Sprintf("%.0f MB", peak), "under 100 MB", peak < 100)
	return err
}

// writeOnce returns a file of one visit to each of the many links.
func (b *bench) writeOnce() (string, error) {
	codes := make([]string, len(b.many))
	for i, l := range b.many {
		codes[i] = l.Code
	}
	return b.writeVisits("once", codes)
}

// campaign is the tag of every tenth link.
const campaign = "campaign"

// needMany makes the links, unless an earlier scenario has.
func (b *bench) needMany(ctx context.Context) error {
	if b.many != nil {
		return nil
	}
	if err := b.createInBatches(ctx); err != nil {
		return err
	}
	return b.awaitRedis(ctx)
}

// createInBatches remembers a million or so of the links, spread evenly.
func (b *bench) createInBatches(ctx context.Context) error {
	const clients, batch = 4, 1000
	stride := max(1, b.Links/1_000_000)
	b.many = make([]testbed.Link, b.Links/stride)
	g, ctx := errgroup.WithContext(ctx)
	g.SetLimit(clients)
	for first := 0; first < b.Links && ctx.Err() == nil; first += batch {
		g.Go(func() error {
			links, err := b.control.CreateMany(ctx, min(batch, b.Links-first), func(i int) testbed.Fields {
				if i%10 == 0 {
					return testbed.Fields{"url": destination(first + i), "tags": []string{campaign}}
				}
				if isSpam(i) {
					return testbed.Fields{"url": strings.Replace(destination(first+i), "example.com", spamHost, 1)}
				}
				return testbed.Fields{"url": destination(first + i)}
			})
			for i, l := range links {
				if n := (first + i) / stride; n < len(b.many) &&
					(first+i)%stride == n%stride { // not always the tagged one
					b.many[n] = testbed.Link{ID: l.ID, Code: l.Code, Tags: l.Tags}
				}
			}
			return err
		})
	}
	return g.Wait()
}

// awaitRedis returns when Redis has been given the whole log.
func (b *bench) awaitRedis(ctx context.Context) error {
	client := b.RedisClient()
	defer client.Close()
	var epoch, head string
	if err := b.db.QueryRowContext(ctx, `SELECT epoch, seq FROM change_head`).Scan(&epoch, &head); err != nil {
		return err
	}
	for {
		if cursor, err := client.Get(ctx, "el:"+epoch+":1:cursor").Result(); err != nil || cursor == head {
			return err
		}
		time.Sleep(20 * time.Millisecond)
	}
}

func (b *bench) tellRedis(ctx context.Context, command ...any) error {
	client := b.RedisClient()
	defer client.Close()
	return client.WithTimeout(5*time.Minute).Do(ctx, command...).Err() // ten million keys take a while to drop
}
