package main

import (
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

	"github.com/edgelink/edgelink/internal/loop"
	"github.com/edgelink/edgelink/internal/testbed"
	"github.com/edgelink/edgelink/loadtest/history"
)

// A cluster is the stack under test. Each program reaches each backend through a proxy of its own.
type cluster struct {
	*testbed.Stack
	controls []*testbed.Control
	edges    []*testbed.Edge
	proxies  []proxy
	history  *history.History
	began    time.Time
	lost     lostSpans
	// isEarlierCommit is true if the programs may lack the link store, renames and restores.
	isEarlierCommit bool
}

// A proxy carries the connections from one program to one backend.
type proxy struct {
	*toxiproxy.Proxy
	from, to string
}

// edgeFlags keep the hot set and the agent's cache small, so that every cache tier answers some requests.
var edgeFlags = []string{
	"--debug-headers",
	"--nginx-workers=2",
	"--max-misses=0",
	"--hot-links=100",
	"--memory-mb=1",
	"--spool-mb=256",
}

// storeMB has each edge's --store-mb. The first store overflows during a run, the second has only the hot set, and the
// third has every link.
var storeMB = []int{1, 0, 64}

func (r *cluster) now() time.Duration { return time.Since(r.began) }

func (r *cluster) isControl(name string) bool {
	return slices.ContainsFunc(r.controls, func(c *testbed.Control) bool { return c.Name == name })
}

func (r *cluster) start(ctx context.Context, mysqlFlags []string) (err error) {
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
		r.controls = append(r.controls, c)
		if err := r.startBehindProxies(ctx, c.Process); err != nil {
			return err
		}
	}
	for i, name := range []string{"edge-1", "edge-2", "plain"} {
		flags := append(slices.Clone(edgeFlags), fmt.Sprint("--nginx=", i < 2))
		if !r.isEarlierCommit {
			flags = append(flags, fmt.Sprint("--store-mb=", storeMB[i]))
		}
		e, err := r.AddEdge(name, testbed.FreeAddr(), flags...)
		if err != nil {
			return err
		}
		r.edges = append(r.edges, e)
		if err := mountDisk(e.Data); err != nil {
			return fmt.Errorf("give %s a disk: %w", name, err)
		}
		if err := r.startBehindProxies(ctx, e.Process); err != nil {
			return err
		}
	}
	if r.isEarlierCommit {
		return nil
	}
	return r.startJoinedEdge(ctx)
}

// startJoinedEdge starts a distant edge that reaches nothing but the two control planes.
func (r *cluster) startJoinedEdge(ctx context.Context) error {
	const roundTrip, jitter = 200 * time.Millisecond, 20 * time.Millisecond
	e, err := r.AddEdge("joined", testbed.FreeAddr(), edgeFlags...)
	if err != nil {
		return err
	}
	r.edges = append(r.edges, e)
	if err := mountDisk(e.Data); err != nil {
		return fmt.Errorf("give %s a disk: %w", e.Name, err)
	}
	var urls []string
	for _, control := range r.controls {
		c, err := r.addProxy(e.Name, control.Name, strings.TrimPrefix(control.URL, "http://"))
		if err != nil {
			return err
		}
		if err := testbed.AddDistance(c.Proxy, roundTrip, jitter); err != nil {
			return err
		}
		urls = append(urls, "http://"+c.Listen)
	}
	token, err := r.controls[0].NewJoinToken(ctx)
	if err != nil {
		return err
	}
	e.Join(token, urls...)
	return e.Start(ctx)
}

func (r *cluster) addProxy(from, to, addr string) (proxy, error) {
	started, err := testbed.StartProxy(to, addr)
	c := proxy{started, from, to}
	if err == nil {
		r.proxies = append(r.proxies, c)
	}
	return c, err
}

// startBehindProxies starts a program with the addresses of new proxies in place of the backends' addresses.
func (r *cluster) startBehindProxies(ctx context.Context, p *testbed.Process) error {
	backends := map[string]string{r.MySQL.Name: r.MySQL.Addr, r.Redis.Name: r.Redis.Addr, r.NATS.Name: r.NATS.Addr}
	for backend, addr := range backends {
		c, err := r.addProxy(p.Name, backend, addr)
		if err != nil {
			return err
		}
		for i := range p.Env {
			p.Env[i] = strings.ReplaceAll(p.Env[i], addr, c.Listen)
		}
	}
	return p.Start(ctx)
}

func (r *cluster) close() {
	r.Close()
	for _, c := range r.proxies {
		c.Stop()
	}
	for _, e := range r.edges {
		_ = unmountDisk(e.Data) // If this fails, the mount ends with the process's mount namespace.
	}
}

// await polls check until it returns nil, for at most recoveryTimeout.
func await(ctx context.Context, what string, check func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, recoveryTimeout)
	defer cancel()
	for {
		err := check(ctx)
		if err == nil {
			return nil
		}
		if !loop.Sleep(ctx, 50*time.Millisecond) {
			return fmt.Errorf("gave up waiting until %s: %w", what, err)
		}
	}
}

// awaitRecovery waits until each control plane has created a link that every edge has confirmed and serves.
func (r *cluster) awaitRecovery(ctx context.Context) error {
	for _, c := range r.controls {
		probe := func(ctx context.Context) error { return r.probeWrite(ctx, c) }
		if err := await(ctx, "a write through "+c.Name+" is confirmed and served", probe); err != nil {
			return err
		}
	}
	return nil
}

// probeWrite creates a link through a control plane, and fails unless it is confirmed and every edge serves it.
func (r *cluster) probeWrite(ctx context.Context, c *testbed.Control) error {
	start := r.now()
	l, err := c.Link(ctx, "POST", "", testbed.Fields{"url": "https://example.com/"})
	if err != nil {
		return err
	}
	confirmed := r.recordReceipt(start, l.Receipt)
	if !confirmed {
		return fmt.Errorf("its receipt is %+v", l.Receipt)
	}
	for _, e := range r.edges {
		reply, err := e.Visit(ctx, l.Code, "Host", domains[0])
		if err != nil {
			return err
		}
		if reply.Location() != l.URL {
			return fmt.Errorf("%s answers %d", e.Name, reply.Status)
		}
	}
	return nil
}

// recordReceipt adds a receipt to the history if it is confirmed, and reports whether it is. asked is the time at
// which its request started.
func (r *cluster) recordReceipt(asked time.Duration, receipt testbed.Receipt) bool {
	if receipt.Status == "confirmed" {
		r.history.Add(history.Confirmation{Span: history.Span{Start: asked, End: r.now()}, Seq: receipt.Seq})
	}
	return receipt.Status == "confirmed"
}

// luaFailure matches nginx's log line for a Lua error, in a handler or in set_by_lua.
var luaFailure = regexp.MustCompile(`(runtime error|failed to run \w+_by_lua).*`)

// checkLogs fails if a program's log shows a crash, a data race, a Lua error or the admin's secret.
func (r *cluster) checkLogs() (err error) {
	forbidden := map[string]string{
		"a panic":     "panic",
		"a crash":     "fatal error",
		"a data race": "DATA RACE",
		"the secret":  r.Secret,
	}
	for _, p := range r.Processes {
		for what, text := range forbidden {
			if strings.Contains(p.Log(), text) {
				err = errors.Join(err, fmt.Errorf("the log of %s has %s", p.Name, what))
			}
		}
	}
	for _, e := range r.edges {
		text, _ := os.ReadFile(filepath.Join(e.Data, "nginx", "error.log")) // An edge without nginx has no such file.
		if cause := luaFailure.Find(text); cause != nil {
			err = errors.Join(err, fmt.Errorf("in the nginx of %s, Lua has failed: %.300s", e.Name, cause))
		}
	}
	return err
}
