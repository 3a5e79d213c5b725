package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"
)

// growth holds a second stack, with ten times the links, beside a fresh one.
func (b *bench) growth(ctx context.Context) error {
	var (
		stacks                    [2]*bench
		hot, cached, stored, made [2]*design
	)
	for i, links := range []int{b.Links, 10 * b.Links} {
		s := &bench{settings: b.settings, people: b.people}
		s.Links = links
		defer s.close()
		if err := s.start(ctx, b.Bin); err != nil {
			return err
		}
		if err := s.fill(ctx); err != nil {
			return err
		}
		rand.Shuffle(
			len(s.many),
			func(i, j int) { s.many[i], s.many[j] = s.many[j], s.many[i] },
		) // or visits would read neighbouring rows
		stacks[i] = s
		hot[i] = s.edgelink(8 * time.Second)
		cached[i] = s.edgelink(0)
		stored[i] = s.edgelink(0)
		made[i] = s.edgelink(0)
		hot[i].visits = s.zipf
		cached[i].load = s.eachOnce(cached[i].url, min(30_000, len(s.many)/b.Rounds/2))
		stored[i].load = cached[i].load
		made[i].load = func(ctx context.Context) (load, error) {
			const each = 150
			rate, p99, err := createSingly(ctx, s.control.API, each)
			return load{
				Requests: connections * each,
				Micros:   connections * each / rate * 1e6,
				P99:      float64(p99.Microseconds()),
			}, err
		}
		for _, d := range []*design{hot[i], cached[i], stored[i], made[i]} {
			d.name = fmt.Sprint(links)
		}
	}
	time.Sleep(90 * time.Second) // in which the filter is trimmed
	if err := stacks[1].timeNewEdge(ctx); err != nil {
		return err
	}
	for _, work := range []struct {
		title   string
		designs [2]*design
		// emptied is true for work that begins with Redis emptied.
		emptied bool
	}{{"Hot links", hot, false}, {"First clicks from Redis", cached, false}, {"Single creates", made, false}, {"First clicks from the database", stored, true}} {
		for _, s := range stacks {
			if work.emptied {
				if err := s.tellRedis(ctx, "FLUSHALL"); err != nil {
					return err
				}
			}
		}
		small := work.designs[0]
		large := work.designs[1]
		if err := b.inTurns(ctx, work.title+", by the number of links", b.Rounds, small, large); err != nil {
			return err
		}
		byTime := mean(small.perSecond) / mean(large.perSecond)
		byCPU := mean(large.cpu()) / mean(small.cpu())
		verdict(
			"with ten times the links",
			fmt.Sprintf("%.2f times the time, and %.2f times the CPU", byTime, byCPU),
			"1.25",
			max(byTime, byCPU) <= 1.25,
		)
	}

	peak, err := peakMB(stacks[1].edges[0].PID())
	verdict("the agent's peak resident memory", fmt.Sprintf("%.0f MB", peak), "under 150 MB", peak < 150)
	return err
}

// timeNewEdge starts one with an empty folder, and waits for its filter too.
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
		if took := time.Since(start); status.FilterBytes > 0 {
			fmt.Printf("\nWith %d links, a new edge is ready after %s\n", b.Links, millis(ready))
			verdict(
				fmt.Sprintf("it has a filter of %d bytes after", status.FilterBytes),
				millis(took),
				"5 s",
				took < 5*time.Second,
			)
			return nil
		}
		time.Sleep(20 * time.Millisecond)
	}
	return errors.New("a new edge got no filter")
}

// fill makes the links and the hot set. That is not measured, so it may use both cores.
func (b *bench) fill(ctx context.Context) error {
	err := errors.Join(b.tellRedis(ctx, "CONFIG", "SET", "maxmemory", "4gb"), pin(ctx, b.control.PID(), loadCore))
	if err == nil {
		err = errors.Join(b.needMany(ctx), pin(ctx, b.control.PID(), serverCore), b.warm(ctx, b.edges[0]))
	}
	if err == nil {
		_, err = b.awaitTallied(ctx)
	}
	return err
}
