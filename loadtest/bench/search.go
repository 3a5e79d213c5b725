package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"time"

	"github.com/edgelink/edgelink/internal/testbed"
)

// search times the first page of a list for each filter, with a value that nearly all links match and with a value
// that one old link or none matches.
func (b *bench) search(ctx context.Context) error {
	old := b.links[len(b.links)-1]
	rare := testbed.Fields{"url": "https://rare.example/", "title": "春季 Needle", "tags": []string{"rare"}}
	if _, err := b.control.Link(ctx, http.MethodPatch, "/"+old.ID, rare); err != nil {
		return err
	}
	if _, err := b.control.Link(ctx, http.MethodPost, "/"+old.ID+"/disable", nil); err != nil {
		return err
	}
	var key struct{ ID, Key string }
	if err := b.control.Call(ctx, http.MethodPost, "/api/v1/keys", testbed.Fields{"name": "idle"}, &key); err != nil {
		return err
	}
	if err := b.ensureColdLinks(ctx); err != nil {
		return err
	}
	fmt.Printf("\nThe first page of a list, among %d links\n", len(b.coldLinks)+len(b.links))
	for _, c := range []struct {
		query        string
		found        int
		targetMillis int
	}{
		{"", 50, 200},
		{"code=" + old.Code, 1, 200},
		{"host=example.com", 50, 200},
		{"host=rare.example", 1, 200},
		{"tag=" + campaignTag, 50, 200},
		{"tag=rare", 1, 200},
		{"state=active", 50, 200},
		{"state=disabled", 1, 200},
		{"state=expired", 0, 200},
		{"creator=1", 50, 200},
		{"creator=" + key.ID, 0, 200},
		{"created_from=2020-01-01", 50, 200},
		{"created_to=2020-01-01", 0, 200},
		{"host=example.com&state=active&tag=" + campaignTag, 50, 200},
		{"q=spring", 50, 1000},
		{"q=needle", 1, 1000},
		{"q=spring-sales", 0, 1000},
	} {
		times, err := sample(5, func(int) (time.Duration, error) {
			var page struct{ Links []testbed.Link }
			start := time.Now()
			err := b.control.Call(ctx, http.MethodGet, "/api/v1/links?"+c.query, nil, &page)
			if err == nil && len(page.Links) != c.found {
				err = fmt.Errorf("?%s finds %d links", c.query, len(page.Links))
			}
			return time.Since(start), err
		})
		if err != nil {
			return err
		}
		target := time.Duration(c.targetMillis) * time.Millisecond
		printFigure("?"+c.query, formatLatencies(times), formatMillis(target), slices.Max(times) < target)
	}
	if _, err := b.control.Link(ctx, http.MethodPost, "/"+old.ID+"/enable", nil); err != nil {
		return err
	}
	return b.timeReuse(ctx)
}

// timeReuse alternates creates with "reuse" between the full database and an empty one on the same server. The edges
// are stopped meanwhile, so that neither control plane waits for one.
func (b *bench) timeReuse(ctx context.Context) error {
	if _, err := b.db.ExecContext(ctx, `CREATE DATABASE empty_one`); err != nil {
		return err
	}
	addr := testbed.FreeAddr()
	command := []string{
		filepath.Join(b.Bin, "edgelink"),
		"control",
		"--admin-listen=" + addr,
		"--mysql=" + b.MySQL.DSN("empty_one"),
		// The second control plane has its own NATS, or it would consume the first one's clicks.
		"--nats-listen=" + testbed.FreeAddr(),
	}
	empty := &testbed.Control{API: testbed.API{URL: "http://" + addr, Key: b.Secret}}
	empty.Process = b.Add("empty", command, testbed.Answers(empty.URL+"/readyz"))
	empty.Env = []string{"EDGELINK_ADMIN_KEY=" + b.Secret, "EDGELINK_REDIS=" + b.Redis.URL}
	if err := empty.Start(ctx); err != nil {
		return err
	}
	defer empty.Stop()
	for _, e := range b.edges {
		e.Stop()
	}
	time.Sleep(3 * time.Second) // After this the edges count as silent.
	controls := [2]*testbed.Control{b.control, empty}
	var sums [2]time.Duration
	for i := range 2000 {
		start := time.Now()
		// Each control plane gets each URL twice: it creates the link, and then finds it.
		in := testbed.Fields{"url": destination(i/4) + "&reuse", "reuse": true}
		if _, err := controls[i%2].Link(ctx, http.MethodPost, "", in); err != nil {
			return err
		}
		sums[i%2] += time.Since(start)
	}
	ratio := sums[0].Seconds() / sums[1].Seconds()
	printFigure(
		"a create with reuse, against one on an empty database",
		fmt.Sprintf("%.2f times the mean of %s", ratio, formatMillis(sums[1]/1000)),
		"1.25",
		ratio <= 1.25,
	)
	return errors.Join(b.edges[0].Start(ctx), b.edges[1].Start(ctx))
}
