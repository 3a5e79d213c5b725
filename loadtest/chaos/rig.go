package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/Shopify/toxiproxy/v2"
	"github.com/rs/zerolog"

	"github.com/edgelink/edgelink/internal/loop"
	"github.com/edgelink/edgelink/internal/testbed"
	"github.com/edgelink/edgelink/loadtest/history"
)

// A rig is the stack, in which each program reaches each backend through a proxy of its own.
type rig struct {
	*testbed.Stack
	controls []*testbed.Control
	edges    []*testbed.Edge
	cables   []cable
	history  *history.History
	began    time.Time
	lost     lostTimes
}

// A cable is the way from a program to a backend.
type cable struct {
	*toxiproxy.Proxy
	from, to string
}

// Small tiers leave links to every one of them.
var edgeFlags = []string{
	"--debug-headers",
	"--nginx-workers=2",
	"--max-misses=0",
	"--hot-links=100",
	"--memory-mb=1",
	"--spool-mb=256",
}

func (r *rig) now() time.Duration { return time.Since(r.began) }

func (r *rig) isControl(name string) bool {
	return slices.ContainsFunc(r.controls, func(c *testbed.Control) bool { return c.Name == name })
}

func (r *rig) start(ctx context.Context, mysqlFlags []string) (err error) {
	if r.MySQL, err = r.StartMySQLWith(ctx, "mysql", testbed.FreeAddr(), "", mysqlFlags...); err != nil {
		return err
	}
	if err := r.Complete(ctx); err != nil {
		return err
	}
	for _, name := range []string{"control-1", "control-2"} {
		c, err := r.StartControl(ctx, name, testbed.FreeAddr(), "--domain="+domains[0])
		if err != nil {
			return err
		}
		c.Stop()
		if r.controls, err = append(r.controls, c), r.plugIn(ctx, c.Process); err != nil {
			return err
		}
	}
	for i, name := range []string{"edge-1", "edge-2", "plain"} {
		e, err := r.AddEdge(name, testbed.FreeAddr(), append(edgeFlags, fmt.Sprint("--nginx=", i < 2))...)
		if err != nil {
			return err
		}
		r.edges = append(r.edges, e)
		if err := mountDisk(e.Data); err != nil {
			return fmt.Errorf("give %s a disk: %w", name, err)
		}
		if err := r.plugIn(ctx, e.Process); err != nil {
			return err
		}
	}
	return nil
}

// plugIn starts a program with cables in place of the backends' own addresses.
func (r *rig) plugIn(ctx context.Context, p *testbed.Process) error {
	server := toxiproxy.NewServer(toxiproxy.NewMetricsContainer(nil), zerolog.Nop())
	for backend, addr := range map[string]string{r.MySQL.Name: r.MySQL.Addr, r.Redis.Name: r.Redis.Addr, r.NATS.Name: r.NATS.Addr} {
		c := cable{toxiproxy.NewProxy(server, backend, testbed.FreeAddr(), addr), p.Name, backend}
		if err := c.Start(); err != nil {
			return err
		}
		r.cables = append(r.cables, c)
		for i := range p.Env {
			p.Env[i] = strings.ReplaceAll(p.Env[i], addr, c.Listen)
		}
	}
	return p.Start(ctx)
}

func (r *rig) close() {
	r.Close()
	for _, c := range r.cables {
		c.Stop()
	}
	for _, e := range r.edges {
		_ = unmountDisk(e.Data) // or else it goes with this process
	}
}

// await asks again and again until there is no error.
func await(ctx context.Context, what string, ask func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		err := ask(ctx)
		if err == nil {
			return nil
		}
		if !loop.Sleep(ctx, 50*time.Millisecond) {
			return fmt.Errorf("gave up waiting until %s: %w", what, err)
		}
	}
}

// recover returns once each control plane has made a link that all edges have confirmed, and serve.
func (r *rig) recover(ctx context.Context) error {
	for _, c := range r.controls {
		err := await(ctx, "a write through "+c.Name+" is confirmed and served", func(ctx context.Context) error {
			start := r.now()
			l, err := c.Link(ctx, "POST", "", testbed.Fields{"url": "https://example.com/"})
			if err != nil || !r.hear(start, l.Receipt) {
				return cmp.Or(err, fmt.Errorf("its receipt is %+v", l.Receipt))
			}
			for _, e := range r.edges {
				if reply, err := e.Visit(ctx, l.Code, "Host", domains[0]); err != nil || reply.Location() != l.URL {
					return cmp.Or(err, fmt.Errorf("%s answers %d", e.Name, reply.Status))
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// hear notes a receipt that was asked for at the given time, and reports whether it is confirmed.
func (r *rig) hear(asked time.Duration, receipt testbed.Receipt) bool {
	if receipt.Status == "confirmed" {
		r.history.Add(history.Confirmation{Span: history.Span{Start: asked, End: r.now()}, Seq: receipt.Seq})
	}
	return receipt.Status == "confirmed"
}

// luaFailure is how nginx logs one in a handler, and in set_by_lua.
var luaFailure = regexp.MustCompile(`(runtime error|failed to run \w+_by_lua).*`)

// checkLogs finds a program that has crashed by itself, or has let a secret out.
func (r *rig) checkLogs() (err error) {
	for _, p := range r.Processes {
		for what, text := range map[string]string{"a panic": "panic", "a crash": "fatal error", "a data race": "DATA RACE", "the secret": r.Secret} {
			if strings.Contains(p.Log(), text) {
				err = errors.Join(err, fmt.Errorf("the log of %s has %s", p.Name, what))
			}
		}
	}
	for _, e := range r.edges {
		text, _ := os.ReadFile(filepath.Join(e.Data, "nginx", "error.log")) // an edge without nginx has none
		if cause := luaFailure.Find(text); cause != nil {
			err = errors.Join(err, fmt.Errorf("in the nginx of %s, Lua has failed: %.300s", e.Name, cause))
		}
	}
	return err
}
