package main

import (
	"bytes"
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
	// pids are the processes that it is charged for, with their children.
	pids                []int
	perSecond, p99, cpu []float64
}

// redirects measures the designs in turn, in short rounds, so that a machine
// whose speed drifts treats them alike.
func (b *bench) redirects(ctx context.Context) error {
	ceiling, err := b.startCeiling(ctx)
	if err != nil {
		return err
	}
	classic, err := b.startClassic(ctx)
	if err != nil {
		return err
	}
	e := b.edges[0]
	edgelink := &design{name: "Edgelink", url: e.URL, pids: []int{e.PID(), e.NginxPID()}}
	if err := b.warm(ctx, e); err != nil {
		return err
	}
	designs := []*design{ceiling, edgelink, classic}
	for range b.Rounds {
		for _, d := range designs {
			if err := b.round(ctx, d); err != nil {
				return err
			}
		}
		if err := os.Truncate(filepath.Join(b.Dir, "ceiling", "access.log"), 0); err != nil {
			return err
		}
	}

	fmt.Printf("\nHot links: means of %d rounds\n  %-10s %12s %10s %14s\n", b.Rounds, "", "requests/s", "p99", "CPU/request")
	for _, d := range designs {
		fmt.Printf("  %-10s %12.0f %7.2f ms %11.1f µs\n", d.name, mean(d.perSecond), mean(d.p99)/1000, mean(d.cpu))
	}
	compare("of the ceiling, by requests/s", edgelink.perSecond, ceiling.perSecond, 0.70)
	compare("of the ceiling, by CPU", ceiling.cpu, edgelink.cpu, 0.70)
	compare("times the classic design, by requests/s", edgelink.perSecond, classic.perSecond, 4)
	compare("times the classic design, by CPU", classic.cpu, edgelink.cpu, 4)
	return nil
}

func (b *bench) round(ctx context.Context, d *design) error {
	before, err := cpuTime(d.pids...)
	if err != nil {
		return err
	}
	l, err := b.redirectsOnly(ctx, d.url, b.zipf, time.Second)
	if err != nil {
		return err
	}
	time.Sleep(400 * time.Millisecond) // the last of the log is written and read
	after, err := cpuTime(d.pids...)
	d.perSecond, d.p99 = append(d.perSecond, l.perSecond()), append(d.p99, l.P99)
	d.cpu = append(d.cpu, float64((after-before).Microseconds())/l.Requests)
	return err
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
	var conf bytes.Buffer
	err = errors.Join(
		template.Must(template.New("").Parse(loadtest.Ceiling)).
			Execute(&conf, map[string]any{"Root": os.Geteuid() == 0, "Listen": addr, "Target": destination(0)}),
		os.CopyFS(dir, nginx.Files),
		os.WriteFile(filepath.Join(dir, "ceiling.conf"), conf.Bytes(), 0o600))
	if err != nil {
		return nil, err
	}
	p := b.Add("ceiling", []string{binary, "-p", dir, "-c", "ceiling.conf", "-e", "stderr"}, testbed.Accepts(addr))
	if err := p.Start(ctx); err != nil {
		return nil, err
	}
	return &design{name: "ceiling", url: "http://" + addr, pids: []int{p.PID()}}, nil
}

func (b *bench) startClassic(ctx context.Context) (*design, error) {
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
	p := b.Add("classic", []string{filepath.Join(b.Bin, "classic")}, testbed.Accepts(addr))
	p.Env = []string{"REDIS=" + b.Redis.URL, "LISTEN=" + addr}
	if err := p.Start(ctx); err != nil {
		return nil, err
	}
	return &design{name: "classic", url: "http://" + addr, pids: []int{p.PID(), b.Redis.PID()}}, nil
}
