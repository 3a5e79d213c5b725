package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"
)

// A design is one way to make a 302, and its figures round by round.
type design struct {
	name, url string
	// A turn is a load or else wrk, with a file of visits, for a time.
	load   func(context.Context) (load, error)
	visits string
	turn   time.Duration
	// payers are the processes that it is charged for, with their children.
	payers []payer
	// settle waits for the work that a turn has left.
	settle         func(context.Context) error
	perSecond, p99 []float64
	requests       float64
}

// A payer is a process, and its microseconds for a request in each turn.
type payer struct {
	name string
	pid  int
	cpu  []float64
}

// cpu returns what the named payers, or else all, used together in each turn.
func (d *design) cpu(names ...string) []float64 {
	sums := make([]float64, len(d.p99))
	for _, p := range d.payers {
		if len(names) > 0 && !slices.Contains(names, p.name) {
			continue
		}
		for i := range sums {
			sums[i] += p.cpu[i]
		}
	}
	return sums
}

func (b *bench) edgelink(turn time.Duration) *design {
	e := b.edges[0]
	return &design{
		name: "Edgelink", url: e.URL, turn: turn,
		payers: []payer{
			{name: "nginx", pid: e.NginxPID()},
			{name: "agent", pid: e.PID()},
			{name: "NATS", pid: b.NATS.PID()},
			{
				name: "control plane",
				pid:  b.control.PID(),
			},
			{name: "database", pid: b.MySQL.PID()},
			{name: "Redis", pid: b.Redis.PID()},
		},
		settle: func(ctx context.Context) error { _, err := b.awaitTallied(ctx); return err },
	}
}

// inTurns measures the designs, prints their figures, and adds them to the chart.
func (b *bench) inTurns(ctx context.Context, title string, rounds int, designs ...*design) error {
	for range rounds {
		for _, d := range designs {
			if err := b.takeTurn(ctx, d); err != nil {
				return err
			}
		}
	}
	b.tables = append(b.tables, table{title, designs})
	fmt.Printf(
		"\n%s: means of %d rounds\n  %-10s %12s %10s %14s\n",
		title,
		rounds,
		"",
		"requests/s",
		"p99",
		"CPU/request",
	)
	for _, d := range designs {
		fmt.Printf("  %-10s %12.0f %7.2f ms %11.1f µs ", d.name, mean(d.perSecond), mean(d.p99)/1000, mean(d.cpu()))
		for _, p := range d.payers {
			fmt.Printf("  %s %.2f", p.name, mean(p.cpu))
		}
		fmt.Println()
	}
	return drawChart(b.Chart, b.tables)
}

func (b *bench) takeTurn(ctx context.Context, d *design) error {
	_, err := d.charge(func() (_ float64, err error) {
		var l load
		if d.load != nil {
			l, err = d.load(ctx)
		} else {
			l, err = b.redirectsOnly(ctx, d.url, cmp.Or(d.visits, b.zipf), d.turn)
		}
		if err == nil && d.settle != nil {
			err = d.settle(ctx)
		}
		d.perSecond, d.p99 = append(d.perSecond, l.perSecond()), append(d.p99, l.P99)
		d.requests += l.Requests
		return l.Requests, err
	})
	return err
}

// charge notes what each payer has used for each of the things that some work has done.
func (d *design) charge(work func() (float64, error)) (done float64, _ error) {
	pids := make([]int, len(d.payers))
	for i, p := range d.payers {
		pids[i] = p.pid
	}
	before, err := cpuTimes(pids)
	if err == nil {
		done, err = work()
	}
	if err != nil {
		return 0, err
	}
	after, err := cpuTimes(pids)
	for i, p := range d.payers {
		d.payers[i].cpu = append(d.payers[i].cpu, float64((after[p.pid]-before[p.pid]).Microseconds())/done)
	}
	return done, err
}

// compare judges the ratio of the means, and shows how the rounds' own ratios spread.
func compare(what string, over, under []float64, target float64) {
	ratios := make([]float64, len(over))
	for i := range ratios {
		ratios[i] = over[i] / under[i]
	}
	ratio := mean(over) / mean(under)
	figure := fmt.Sprintf(
		"%.2f; single rounds' quartiles %.2f-%.2f",
		ratio,
		quantile(ratios, .25),
		quantile(ratios, .75),
	)
	verdict(what, figure, fmt.Sprintf("%.2f", target), ratio >= target)
}
