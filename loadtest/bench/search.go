package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/edgelink/edgelink/internal/testbed"
)

// search asks for the first page of each filter: once where nearly all links
// match, and once where only the oldest does.
func (b *bench) search(ctx context.Context) error {
	old := b.links[len(b.links)-1]
	var key struct{ ID, Key string }
	_, edited := b.control.Link(
		ctx,
		http.MethodPatch,
		"/"+old.ID,
		testbed.Fields{"url": "https://rare.example/", "title": "春季 Needle", "tags": []string{"rare"}},
	)
	_, disabled := b.control.Link(ctx, http.MethodPost, "/"+old.ID+"/disable", nil)
	if err := errors.Join(
		edited,
		disabled,
		b.control.Call(ctx, http.MethodPost, "/api/v1/keys", testbed.Fields{"name": "idle"}, &key),
		b.needMany(ctx),
	); err != nil {
		return err
	}
	fmt.Printf("\nThe first page of a list, among %d links\n", len(b.many)+len(b.links))
	for _, c := range []struct {
		query  string
		found  int
		target time.Duration
	}{
		{"", 50, 200}, {"code=" + old.Code, 1, 200}, {"host=example.com", 50, 200}, {"host=rare.example", 1, 200},
		{"tag=" + campaign, 50, 200}, {"tag=rare", 1, 200}, {"state=active", 50, 200}, {"state=disabled", 1, 200}, {"state=expired", 0, 200},
		{"creator=1", 50, 200}, {"creator=" + key.ID, 0, 200}, {"created_from=2020-01-01", 50, 200}, {"created_to=2020-01-01", 0, 200},
		{"host=example.com&state=active&tag=" + campaign, 50, 200}, {"q=spring", 50, 1000}, {"q=needle", 1, 1000}, {"q=spring-sales", 0, 1000},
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
		verdict(
			"?"+c.query,
			spread(times),
			millis(c.target*time.Millisecond),
			slices.Max(times) < c.target*time.Millisecond,
		)
	}
	_, err := b.control.Link(ctx, http.MethodPost, "/"+old.ID+"/enable", nil)
	return errors.Join(err, b.reuse(ctx))
}

// reuse takes turns between this database and an empty one on the same server.
// Neither has an edge to wait for.
func (b *bench) reuse(ctx context.Context) error {
	if _, err := b.db.ExecContext(ctx, `CREATE DATABASE empty_one`); err != nil {
		return err
	}
	// On the same NATS it would take this one's clicks.
	own := []string{"--mysql=" + b.MySQL.DSN("empty_one"), "--nats-listen=" + testbed.FreeAddr()}
	empty := &testbed.Control{API: testbed.API{URL: "http://" + testbed.FreeAddr(), Key: b.Secret}}
	empty.Process = b.Add(
		"empty",
		append(
			[]string{
				filepath.Join(b.Bin, "edgelink"),
				"control",
				"--admin-listen=" + strings.TrimPrefix(empty.URL, "http://"),
			},
			own...),
		testbed.Answers(empty.URL+"/readyz"),
	)
	empty.Env = []string{"EDGELINK_ADMIN_KEY=" + b.Secret, "EDGELINK_REDIS=" + b.Redis.URL}
	if err := empty.Start(ctx); err != nil {
		return err
	}
	defer empty.Stop()
	for _, e := range b.edges {
		e.Stop()
	}
	time.Sleep(3 * time.Second) // until they count as silent
	var times [2][]time.Duration
	for i := range 2000 {
		start := time.Now()
		in := testbed.Fields{"url": destination(i/4) + "&reuse", "reuse": true} // each is made, and then found
		if _, err := []*testbed.Control{b.control, empty}[i%2].Link(ctx, http.MethodPost, "", in); err != nil {
			return err
		}
		times[i%2] = append(times[i%2], time.Since(start))
	}
	var sums [2]time.Duration
	for side, all := range times {
		for _, t := range all {
			sums[side] += t
		}
	}
	ratio := sums[0].Seconds() / sums[1].Seconds()
	verdict(
		"a create with reuse, against one on an empty database",
		fmt.Sprintf("%.2f times the mean of %s", ratio, millis(sums[1]/1000)),
		"1.25",
		ratio <= 1.25,
	)
	return errors.Join(b.edges[0].Start(ctx), b.edges[1].Start(ctx))
}
