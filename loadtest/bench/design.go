package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

// A design is one way to serve a redirect, either Edgelink or a baseline, with its measurements from each round.
type design struct {
	name, url string
	// generateLoad runs one turn. If it is nil, wrk requests the codes in the file visits for the duration turn.
	generateLoad func(context.Context) (loadResult, error)
	visits       string
	turn         time.Duration
	// processes lists the processes whose CPU, with their children's, counts towards the design.
	processes []process
	// drain waits for the background work that a turn has left. It may be nil.
	drain          func(context.Context) error
	perSecond, p99 []float64
	requests       float64
}

// A process is a measured process, with its microseconds of CPU per request in each turn.
type process struct {
	name string
	pid  int
	cpu  []float64
}

// cpu returns, for each turn, the sum of the named processes' CPU per request. With no names, it sums all processes.
func (d *design) cpu(names ...string) []float64 {
	sums := make([]float64, len(d.p99))
	for _, p := range d.processes {
		if len(names) > 0 && !slices.Contains(names, p.name) {
			continue
		}
		for i := range sums {
			sums[i] += p.cpu[i]
		}
	}
	return sums
}

// newEdgelinkDesign returns the design that is the first edge and everything behind it.
func (b *bench) newEdgelinkDesign(turn time.Duration) *design {
	e := b.edges[0]
	return &design{
		name: "Edgelink",
		url:  e.URL,
		turn: turn,
		processes: []process{
			{name: "nginx", pid: e.NginxPID()},
			{name: "agent", pid: e.PID()},
			{name: "NATS", pid: b.NATS.PID()},
			{name: "control plane", pid: b.control.PID()},
			{name: "database", pid: b.MySQL.PID()},
			{name: "Redis", pid: b.Redis.PID()},
		},
		drain: func(ctx context.Context) error {
			_, err := b.awaitCounted(ctx)
			return err
		},
	}
}

// measureInTurns gives each design one turn a round, and prints the figures.
func (b *bench) measureInTurns(ctx context.Context, title string, rounds int, designs ...*design) error {
	for range rounds {
		for _, d := range designs {
			if err := b.takeTurn(ctx, d); err != nil {
				return err
			}
		}
	}
	return b.printComparison(title, designs)
}

// takeTurnsAtOnce gives all designs a turn at the same time.
func (b *bench) takeTurnsAtOnce(ctx context.Context, designs []*design) error {
	var turns errgroup.Group
	for _, d := range designs {
		turns.Go(func() error { return b.takeTurn(ctx, d) })
	}
	return turns.Wait()
}

// printComparison prints the designs' figures, and adds them to the chart.
func (b *bench) printComparison(title string, designs []*design) error {
	b.comparisons = append(b.comparisons, comparison{title, designs})
	fmt.Printf("\n%s: means of %d rounds\n", title, len(designs[0].p99))
	fmt.Printf("  %-10s %12s %10s %14s\n", "", "requests/s", "p99", "CPU/request")
	for _, d := range designs {
		fmt.Printf("  %-10s %12.0f %7.2f ms %11.1f µs ", d.name, mean(d.perSecond), mean(d.p99)/1000, mean(d.cpu()))
		for _, p := range d.processes {
			fmt.Printf("  %s %.2f", p.name, mean(p.cpu))
		}
		fmt.Println()
	}
	return drawChart(b.Chart, b.comparisons)
}

func (b *bench) takeTurn(ctx context.Context, d *design) error {
	_, err := d.measureCPU(func() (_ float64, err error) {
		var l loadResult
		if d.generateLoad != nil {
			l, err = d.generateLoad(ctx)
		} else {
			l, err = b.wrkRedirects(ctx, d.url, cmp.Or(d.visits, b.zipf), d.turn)
		}
		if err == nil && d.drain != nil {
			err = d.drain(ctx)
		}
		d.perSecond = append(d.perSecond, l.perSecond())
		d.p99 = append(d.p99, l.P99)
		d.requests += l.Requests
		return l.Requests, err
	})
	return err
}

// measureCPU runs work, which returns its number of operations, and records each process's CPU per operation.
func (d *design) measureCPU(work func() (float64, error)) (done float64, _ error) {
	pids := make([]int, len(d.processes))
	for i, p := range d.processes {
		pids[i] = p.pid
	}
	before, err := cpuTimes(pids)
	if err != nil {
		return 0, err
	}
	done, err = work()
	if err != nil {
		return 0, err
	}
	after, err := cpuTimes(pids)
	for i, p := range d.processes {
		used := after[p.pid] - before[p.pid]
		d.processes[i].cpu = append(d.processes[i].cpu, float64(used.Microseconds())/done)
	}
	return done, err
}

// printRatio prints the ratio of two series' means beside its target, with the quartiles of the single rounds' ratios.
func printRatio(what string, over, under []float64, target float64) {
	ratios := make([]float64, len(over))
	for i := range ratios {
		ratios[i] = over[i] / under[i]
	}
	ratio := mean(over) / mean(under)
	figure := fmt.Sprintf("%.2f; single rounds' quartiles %.2f-%.2f",
		ratio, quantile(ratios, .25), quantile(ratios, .75))
	printFigure(what, figure, fmt.Sprintf("%.2f", target), ratio >= target)
}
