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

func (b *bench) startCeiling(ctx context.Context) (*design, error) {
	if b.ceiling != nil {
		return b.ceiling, nil
	}
	binary, err := testbed.Find("openresty") // the edge's own order
	if err != nil {
		if binary, err = testbed.Find("nginx"); err != nil {
			return nil, err
		}
	}
	addr := testbed.FreeAddr()
	dir := filepath.Join(b.Dir, "ceiling")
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
	b.ceiling = &design{
		name: "ceiling", url: "http://" + addr, turn: 8 * time.Second, payers: []payer{{name: "nginx", pid: p.PID()}},
		settle: func(context.Context) error { return os.Truncate(filepath.Join(dir, "access.log"), 0) },
	}
	return b.ceiling, nil
}

// classic starts one for each scenario; an idle one costs nothing.
func (b *bench) classic(ctx context.Context, links []testbed.Link) (*design, error) {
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
	p := b.Add(
		fmt.Sprint("classic-", len(b.Processes)),
		[]string{filepath.Join(b.Bin, "classic")},
		testbed.Accepts(addr),
	)
	p.Env = []string{"REDIS=" + b.Redis.URL, "LISTEN=" + addr}
	if err := p.Start(ctx); err != nil {
		return nil, err
	}
	return &design{
		name: "classic", url: "http://" + addr, turn: 4 * time.Second,
		payers: []payer{{name: "gin", pid: p.PID()}, {name: "Redis", pid: b.Redis.PID()}},
	}, nil
}
