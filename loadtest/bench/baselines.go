package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"text/template"
	"time"

	"github.com/edgelink/edgelink/internal/testbed"
	"github.com/edgelink/edgelink/loadtest"
	"github.com/edgelink/edgelink/nginx"
)

// startCeiling returns the baseline that is an nginx with only "return 302" and an edge's access log. It starts that
// nginx on the first call.
func (b *bench) startCeiling(ctx context.Context) (*design, error) {
	if b.ceiling != nil {
		return b.ceiling, nil
	}
	binary, err := testbed.Find("openresty") // An edge prefers OpenResty too.
	if err != nil {
		if binary, err = testbed.Find("nginx"); err != nil {
			return nil, err
		}
	}
	addr := testbed.FreeAddr()
	dir := filepath.Join(b.Dir, "ceiling")
	var conf, log bytes.Buffer
	confValues := map[string]any{"Root": os.Geteuid() == 0, "Listen": addr, "Target": destination(0)}
	logValues := map[string]any{"LoggedHeaders": []string{"$http_x_forwarded_for", "", "", ""}}
	err = errors.Join(
		template.Must(template.New("").Parse(loadtest.Ceiling)).Execute(&conf, confValues),
		template.Must(template.ParseFS(nginx.Files, "log.conf")).Execute(&log, logValues),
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
	b.ceiling = &design{
		name:      "ceiling",
		url:       "http://" + addr,
		turn:      8 * time.Second,
		processes: []process{{name: "nginx", pid: p.PID()}},
		drain:     func(context.Context) error { return os.Truncate(filepath.Join(dir, "access.log"), 0) },
	}
	return b.ceiling, nil
}

// startClassic stores the links in Redis and starts the classic baseline. Each scenario starts its own and leaves it
// running, as an idle one uses no CPU.
func (b *bench) startClassic(ctx context.Context, links []testbed.Link) (*design, error) {
	client := b.RedisClient()
	defer client.Close()
	for some := range slices.Chunk(links, 1000) {
		pairs := map[string]string{}
		for i, l := range some {
			pairs["classic:"+l.Code] = destination(i)
		}
		if err := client.MSet(ctx, pairs).Err(); err != nil {
			return nil, err
		}
	}
	addr := testbed.FreeAddr()
	name := fmt.Sprint("classic-", len(b.Processes))
	p := b.Add(name, []string{filepath.Join(b.Bin, "classic")}, testbed.Accepts(addr))
	p.Env = []string{"REDIS=" + b.Redis.URL, "LISTEN=" + addr}
	if err := p.Start(ctx); err != nil {
		return nil, err
	}
	return &design{
		name:      "classic",
		url:       "http://" + addr,
		turn:      4 * time.Second,
		processes: []process{{name: "gin", pid: p.PID()}, {name: "Redis", pid: b.Redis.PID()}},
	}, nil
}
