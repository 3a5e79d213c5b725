package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"text/template"
	"time"

	"github.com/edgelink/edgelink/internal/testbed"
	"github.com/edgelink/edgelink/loadtest"
	"github.com/edgelink/edgelink/nginx"
)

// A design is one way to make a 302, and its figures round by round.
type design struct {
	name, url string
	// visits is a file for wrk.
	visits string
	turn   time.Duration
	// payers are the processes that it is charged for, with their children.
	payers []payer
	// settle waits for the work that a turn has left.
	settle         func(context.Context) error
	perSecond, p99 []float64
}

// A payer is a process, and its microseconds for a request in each turn.
type payer struct {
	name string
	pid  int
	cpu  []float64
}

// cpu returns what the first n payers used together in each turn.
func (d *design) cpu(n int) []float64 {
	sums := make([]float64, len(d.p99))
	for _, p := range d.payers[:n] {
		for i := range sums {
			sums[i] += p.cpu[i]
		}
	}
	return sums
}

// redirects measures the designs in turn, so that a machine whose speed drifts
// treats them alike. Edgelink's turn lasts until its last click is tallied.
func (b *bench) redirects(ctx context.Context) error {
	ceiling, err := b.startCeiling(ctx)
	if err != nil {
		return err
	}
	classic, err := b.classic(ctx)
	if err != nil {
		return err
	}
	edgelink := b.edgelink(20 * time.Second)
	if err := errors.Join(b.warm(ctx, b.edges[0]), edgelink.settle(ctx)); err != nil {
		return err
	}
	if err := b.inTurns(ctx, "Hot links", b.Rounds, ceiling, edgelink, classic); err != nil {
		return err
	}
	compare("nginx and the agent, of the ceiling by CPU", ceiling.cpu(1), edgelink.cpu(2), 0.60)
	compare("all processes, of the ceiling by CPU", ceiling.cpu(1), edgelink.cpu(len(edgelink.payers)), 0.45)
	compare("nginx and the agent, times the classic design by CPU", classic.cpu(2), edgelink.cpu(2), 4)
	return nil
}

func (b *bench) edgelink(turn time.Duration) *design {
	e := b.edges[0]
	return &design{
		name: "Edgelink", url: e.URL, turn: turn,
		payers: []payer{
			{name: "nginx", pid: e.NginxPID()}, {name: "agent", pid: e.PID()}, {name: "NATS", pid: b.NATS.PID()},
			{name: "control plane", pid: b.control.PID()}, {name: "database", pid: b.MySQL.PID()}, {name: "Redis", pid: b.Redis.PID()},
		},
		settle: func(ctx context.Context) error { _, err := b.awaitTallied(ctx); return err },
	}
}

// inTurns measures the designs, and prints their figures.
func (b *bench) inTurns(ctx context.Context, title string, rounds int, designs ...*design) error {
	for range rounds {
		for _, d := range designs {
			if err := b.takeTurn(ctx, d); err != nil {
				return err
			}
		}
	}
	fmt.Printf("\n%s, every click counted: means of %d rounds\n  %-10s %12s %10s %14s\n", title, rounds, "", "requests/s", "p99", "CPU/request")
	for _, d := range designs {
		fmt.Printf("  %-10s %12.0f %7.2f ms %11.1f µs ", d.name, mean(d.perSecond), mean(d.p99)/1000, mean(d.cpu(len(d.payers))))
		for _, p := range d.payers {
			fmt.Printf("  %s %.2f", p.name, mean(p.cpu))
		}
		fmt.Println()
	}
	return nil
}

func (b *bench) takeTurn(ctx context.Context, d *design) error {
	_, err := d.charge(func() (float64, error) {
		l, err := b.redirectsOnly(ctx, d.url, cmp.Or(d.visits, b.zipf), d.turn)
		if err == nil && d.settle != nil {
			err = d.settle(ctx)
		}
		d.perSecond, d.p99 = append(d.perSecond, l.perSecond()), append(d.p99, l.P99)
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
	figure := fmt.Sprintf("%.2f; single rounds' quartiles %.2f-%.2f", ratio, quantile(ratios, .25), quantile(ratios, .75))
	verdict(what, figure, fmt.Sprintf("%.2f", target), ratio >= target)
}

// warm loads an edge until it has found the hot links by itself.
func (b *bench) warm(ctx context.Context, e *testbed.Edge) error {
	for range 30 {
		if status, err := e.Status(ctx); err != nil || status.HotLinks == hotLinks {
			return err
		}
		if _, err := b.redirectsOnly(ctx, e.URL, b.zipf, 5*time.Second); err != nil {
			return err
		}
	}
	return errors.New("the hot set did not fill")
}

func (b *bench) startCeiling(ctx context.Context) (*design, error) {
	binary, err := testbed.Find("openresty") // the edge's own order
	if err != nil {
		if binary, err = testbed.Find("nginx"); err != nil {
			return nil, err
		}
	}
	addr, dir := testbed.FreeAddr(), filepath.Join(b.Dir, "ceiling")
	var conf, log bytes.Buffer
	err = errors.Join(
		template.Must(template.New("").Parse(loadtest.Ceiling)).
			Execute(&conf, map[string]any{"Root": os.Geteuid() == 0, "Listen": addr, "Target": destination(0)}),
		template.Must(template.ParseFS(nginx.Files, "log.conf")).
			Execute(&log, map[string]any{"LoggedHeaders": []string{"$http_x_forwarded_for", "", "", ""}}),
		os.Mkdir(dir, 0o700),
		os.WriteFile(filepath.Join(dir, "log.conf"), log.Bytes(), 0o600),
		os.WriteFile(filepath.Join(dir, "ceiling.conf"), conf.Bytes(), 0o600))
	if err != nil {
		return nil, err
	}
	p := b.Add("ceiling", []string{binary, "-p", dir, "-c", "ceiling.conf", "-e", "stderr"}, testbed.Accepts(addr))
	if err := p.Start(ctx); err != nil {
		return nil, err
	}
	return &design{
		name: "ceiling", url: "http://" + addr, turn: 8 * time.Second, payers: []payer{{name: "nginx", pid: p.PID()}},
		settle: func(context.Context) error { return os.Truncate(filepath.Join(dir, "access.log"), 0) },
	}, nil
}

// classic starts one for each scenario; an idle one costs nothing.
func (b *bench) classic(ctx context.Context) (*design, error) {
	client := b.RedisClient()
	defer client.Close()
	pairs := map[string]string{}
	for _, l := range b.links {
		pairs["classic:"+l.Code] = l.URL
	}
	if err := client.MSet(ctx, pairs).Err(); err != nil {
		return nil, err
	}
	addr := testbed.FreeAddr()
	p := b.Add(fmt.Sprint("classic-", len(b.Processes)), []string{filepath.Join(b.Bin, "classic")}, testbed.Accepts(addr))
	p.Env = []string{"REDIS=" + b.Redis.URL, "LISTEN=" + addr}
	if err := p.Start(ctx); err != nil {
		return nil, err
	}
	return &design{
		name: "classic", url: "http://" + addr, turn: 4 * time.Second,
		payers: []payer{{name: "gin", pid: p.PID()}, {name: "Redis", pid: b.Redis.PID()}},
	}, nil
}
