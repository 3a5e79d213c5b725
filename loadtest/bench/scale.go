package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/edgelink/edgelink/internal/testbed"
)

// scale times creating the cold links in batches, and then measures an agent's memory with all of its caches full.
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
	printFigure(
		"in batches of 1,000, until Redis has them too",
		fmt.Sprintf("%.0f links a second", rate),
		"10000",
		rate >= 10_000,
	)

	e := b.edges[0]
	if err := b.warm(ctx, e); err != nil {
		return err
	}
	coldVisits, err := b.writeColdVisits()
	if err != nil {
		return err
	}
	l, err := b.wrkRedirects(ctx, e.URL, coldVisits, 40*time.Second)
	if err != nil {
		return err
	}
	status, err := e.Status(ctx)
	if err != nil {
		return err
	}
	peak, err := peakMB(e.PID())
	fmt.Printf("  visited one after the other: %.0f links at %.0f a second\n", l.Requests, l.perSecond())
	fmt.Printf("  the agent holds %d hot links, %d more in memory, and a filter of %d bytes\n",
		status.HotLinks, status.MemoryLinks, status.FilterBytes)
	printFigure("the agent's peak resident memory", fmt.Sprintf("%.0f MB", peak), "under 100 MB", peak < 100)
	return err
}

// writeColdVisits writes a file for wrk that visits each cold link once, and returns its path.
func (b *bench) writeColdVisits() (string, error) {
	return b.writeVisits("once", codesOf(b.coldLinks))
}

// campaignTag is the tag of every tenth cold link.
const campaignTag = "campaign"

// ensureColdLinks creates the cold links, unless an earlier scenario has created them.
func (b *bench) ensureColdLinks(ctx context.Context) error {
	if b.coldLinks != nil {
		return nil
	}
	if err := b.createInBatches(ctx); err != nil {
		return err
	}
	return b.awaitRedis(ctx)
}

// createInBatches creates b.Links links. It keeps an evenly spaced sample of about a million in b.coldLinks.
func (b *bench) createInBatches(ctx context.Context) error {
	const clients = 4
	const batch = 1000
	stride := max(1, b.Links/1_000_000)
	b.coldLinks = make([]testbed.Link, b.Links/stride)
	g, ctx := errgroup.WithContext(ctx)
	g.SetLimit(clients)
	for first := 0; first < b.Links && ctx.Err() == nil; first += batch {
		g.Go(func() error {
			links, err := b.control.CreateMany(ctx, min(batch, b.Links-first), func(i int) testbed.Fields {
				if i%10 == 0 {
					return testbed.Fields{"url": destination(first + i), "tags": []string{campaignTag}}
				}
				if isSpam(i) {
					return testbed.Fields{"url": strings.Replace(destination(first+i), "example.com", spamHost, 1)}
				}
				return testbed.Fields{"url": destination(first + i)}
			})
			for i, l := range links {
				// The offset within each stride varies, or the sample could hold only tagged links.
				n := (first + i) / stride
				if n < len(b.coldLinks) && (first+i)%stride == n%stride {
					b.coldLinks[n] = testbed.Link{ID: l.ID, Code: l.Code, Tags: l.Tags}
				}
			}
			return err
		})
	}
	return g.Wait()
}

// awaitRedis waits until the whole change log has been applied to Redis.
func (b *bench) awaitRedis(ctx context.Context) error {
	client := b.RedisClient()
	defer client.Close()
	var epoch, head string
	if err := b.db.QueryRowContext(ctx, `SELECT epoch, seq FROM change_head`).Scan(&epoch, &head); err != nil {
		return err
	}
	for {
		cursor, err := client.Get(ctx, "el:"+epoch+":1:cursor").Result()
		if err != nil || cursor == head {
			return err
		}
		time.Sleep(20 * time.Millisecond)
	}
}

func (b *bench) runRedisCommand(ctx context.Context, command ...any) error {
	client := b.RedisClient()
	defer client.Close()
	// Flushing ten million keys takes longer than the default timeout.
	return client.WithTimeout(5*time.Minute).Do(ctx, command...).Err()
}
