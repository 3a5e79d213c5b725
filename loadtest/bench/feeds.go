package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/edgelink/edgelink/internal/testbed"
)

const feedEntries = 1_000_000

// feeds measures creates in three ways, in turns: by the admin, who has no rate limit; by a rate-limited key; and by
// that key while a large blocklist feed is in force.
func (b *bench) feeds(ctx context.Context) error {
	writer, err := b.limitedWriter(ctx)
	if err != nil {
		return err
	}
	var (
		admin, without, with []float64
		loads                []time.Duration
	)
	measure := func(api testbed.API, rates *[]float64) error {
		rate, _, err := createSingly(ctx, api, 200)
		*rates = append(*rates, rate)
		return errors.Join(err, b.awaitRedis(ctx))
	}
	for range b.Rounds {
		if err := errors.Join(measure(b.control.API, &admin), measure(writer, &without)); err != nil {
			return err
		}
		took, err := b.loadFeed(ctx)
		loads = append(loads, took)
		if err := errors.Join(err, measure(writer, &with), b.removeFeed(ctx)); err != nil {
			return err
		}
	}
	fmt.Printf("\nCreates and a feed of %d entries, which loads in %.1f s\n",
		feedEntries, quantile(loads, .5).Seconds())
	fmt.Printf("  %.0f a second by the admin, %.0f by a rate-limited key, and %.0f with the feed too\n",
		mean(admin), mean(without), mean(with))
	printRatio("with the feed, of those without", with, without, 0.95)
	return nil
}

// limitedWriter returns a client whose creates are counted against rate limits that are too high to reach.
func (b *bench) limitedWriter(ctx context.Context) (testbed.API, error) {
	var made struct{ Key string }
	key := testbed.Fields{"name": "writer"}
	if err := b.control.Call(ctx, http.MethodPost, "/api/v1/keys", key, &made); err != nil {
		return testbed.API{}, err
	}
	limits := testbed.Fields{"key_rate": 1e7, "address_rate": 1e7}
	err := b.control.Call(ctx, http.MethodPatch, "/api/v1/policy", limits, nil)
	return testbed.API{URL: b.control.URL, Key: made.Key}, err
}

// loadFeed uploads a large feed, checks that it is in force, and returns how long the upload took.
func (b *bench) loadFeed(ctx context.Context) (time.Duration, error) {
	var hosts []byte
	for i := range feedEntries {
		hosts = fmt.Appendf(hosts, "0.0.0.0 host-%d.bad.example\n", i)
	}
	url := b.control.URL + "/api/v1/feeds/long/file"
	start := time.Now()
	r, err := testbed.Send(ctx, http.MethodPut, url, hosts, "Authorization", "Bearer "+b.control.Key)
	took := time.Since(start)
	if err != nil {
		return took, err
	}
	if _, err := b.createLink(ctx, testbed.Fields{"url": "host-999999.bad.example"}); err == nil {
		return took, fmt.Errorf("the feed is not in force: %s", r.Body)
	}
	return took, b.awaitRedis(ctx)
}

func (b *bench) removeFeed(ctx context.Context) error {
	return b.control.Call(ctx, http.MethodDelete, "/api/v1/feeds/long", nil, nil)
}
