package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"
)

// growth starts two new stacks, one with ten times as many links as the other, and compares them in turns. Their
// edges store only the hot set, so that first clicks reach Redis and the database.
func (b *bench) growth(ctx context.Context) error {
	var (
		stacks                    [2]*bench
		hot, cached, stored, made [2]*design
	)
	for i, links := range []int{b.Links, 10 * b.Links} {
		s := &bench{settings: b.settings, profiles: b.profiles, edgeFlags: []string{noStore}}
		s.Links = links
		defer s.close()
		if err := s.start(ctx, b.Bin); err != nil {
			return err
		}
		if err := s.fill(ctx); err != nil {
			return err
		}
		// Without the shuffle, consecutive visits would read neighbouring rows.
		shuffle(rand.Shuffle, s.coldLinks)
		stacks[i] = s
		hot[i] = s.newEdgelinkDesign(8 * time.Second)
		cached[i] = s.newEdgelinkDesign(0)
		stored[i] = s.newEdgelinkDesign(0)
		made[i] = s.newEdgelinkDesign(0)
		hot[i].visits = s.zipf
		cached[i].generateLoad = s.firstClickLoad(cached[i].url, min(30_000, len(s.coldLinks)/b.Rounds/2))
		stored[i].generateLoad = cached[i].generateLoad
		made[i].generateLoad = func(ctx context.Context) (loadResult, error) {
			const each = 150
			rate, p99, err := createSingly(ctx, s.control.API, each)
			return loadResult{
				Requests: connections * each,
				Micros:   connections * each / rate * 1e6,
				P99:      float64(p99.Microseconds()),
			}, err
		}
		for _, d := range []*design{hot[i], cached[i], stored[i], made[i]} {
			d.name = fmt.Sprint(links)
		}
	}
	time.Sleep(90 * time.Second) // Let the control planes rebuild their Bloom filters at a size that fits.
	if err := stacks[1].timeNewEdge(ctx); err != nil {
		return err
	}
	for _, work := range []struct {
		title   string
		designs [2]*design
		// emptied is true if Redis is emptied before the work.
		emptied bool
	}{
		{"Hot links", hot, false},
		{"First clicks from Redis", cached, false},
		{"Single creates", made, false},
		{"First clicks from the database", stored, true},
	} {
		for _, s := range stacks {
			if work.emptied {
				if err := s.runRedisCommand(ctx, "FLUSHALL"); err != nil {
					return err
				}
			}
		}
		small := work.designs[0]
		large := work.designs[1]
		if err := b.measureInTurns(ctx, work.title+", by the number of links", b.Rounds, small, large); err != nil {
			return err
		}
		byTime := mean(small.perSecond) / mean(large.perSecond)
		byCPU := mean(large.cpu()) / mean(small.cpu())
		printFigure(
			"with ten times the links",
			fmt.Sprintf("%.2f times the time, and %.2f times the CPU", byTime, byCPU),
			"1.25",
			max(byTime, byCPU) <= 1.25,
		)
	}

	peak, err := peakMB(stacks[1].edges[0].PID())
	printFigure("the agent's peak resident memory", fmt.Sprintf("%.0f MB", peak), "under 150 MB", peak < 150)
	return err
}

// timeNewEdge starts an edge with an empty data folder, and times it until it is ready and until it has its filter.
func (b *bench) timeNewEdge(ctx context.Context) error {
	defer b.dropEdges()
	start := time.Now()
	if err := b.addEdge(ctx, "--ephemeral"); err != nil {
		return err
	}
	ready := time.Since(start)
	for time.Since(start) < time.Minute {
		status, err := b.edges[2].Status(ctx)
		if err != nil {
			return err
		}
		if status.FilterBytes > 0 {
			took := time.Since(start)
			fmt.Printf("\nWith %d links, a new edge is ready after %s\n", b.Links, formatMillis(ready))
			printFigure(
				fmt.Sprintf("it has a filter of %d bytes after", status.FilterBytes),
				formatMillis(took),
				"5 s",
				took < 5*time.Second,
			)
			return nil
		}
		time.Sleep(20 * time.Millisecond)
	}
	return errors.New("a new edge got no filter")
}

// fill creates the cold links and warms the hot set. That is not measured, so the control plane borrows the load
// generator's core while it creates the links.
func (b *bench) fill(ctx context.Context) error {
	if err := b.runRedisCommand(ctx, "CONFIG", "SET", "maxmemory", "4gb"); err != nil {
		return err
	}
	if err := pin(ctx, b.control.PID(), loadCore); err != nil {
		return err
	}
	if err := b.ensureColdLinks(ctx); err != nil {
		return err
	}
	if err := pin(ctx, b.control.PID(), serverCore); err != nil {
		return err
	}
	if err := b.warm(ctx, b.edges[0]); err != nil {
		return err
	}
	_, err := b.awaitCounted(ctx)
	return err
}
