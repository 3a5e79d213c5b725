package e2e

import (
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/internal/testbed"
)

func TestALimitHoldsExactlyForACrowdOnTwoEdges(t *testing.T) {
	w := newWorld(t)
	_, err := w.StartControl(w.Context(), "second", testbed.FreeAddr(), "--domain=sho.rt")
	require.NoError(t, err)
	l := w.write("POST", "", fields{"url": secret, "max_clicks": 100})
	var mu sync.Mutex
	statuses := map[int]int{}
	w.inParallel(10_000, 1000, func(i int) error {
		r, err := w.edges[i%2].Visit(w.Context(), l.Code, "User-Agent", iPhone)
		mu.Lock()
		defer mu.Unlock()
		statuses[r.Status]++
		return err
	})
	assert.Equal(t, map[int]int{302: 100, 410: 9900}, statuses)
	w.counted(l, 100)
	assert.Equal(t, "used_up", w.send("GET", "/"+l.ID, nil).State)
	w.eventually(
		"lists have it as used up",
		func() bool { return len(w.call("GET", "/links?state=used_up", nil)["links"].([]any)) == 1 },
	)

	assert.Equal(
		t,
		int64(2),
		w.write("PATCH", "/"+l.ID, fields{"max_clicks": 102, "fallback_url": "https://example.com/late"}).ClicksLeft,
	)
	w.expect(l.Code, 302, secret, "User-Agent", iPhone)
	w.expect(l.Code, 302, "https://example.com/late", "User-Agent", iPhone)
}

func TestBotsSpendNothingAndAnUnreachableCountIsA503(t *testing.T) {
	w := newMixedWorld(t)
	for _, e := range w.edges {
		l := w.write("POST", "", fields{"url": secret, "max_clicks": 1})
		for _, r := range []testbed.Reply{
			w.request("HEAD", e.URL+"/"+l.Code, "", "User-Agent", iPhone), w.visit(e, l.Code, "User-Agent", "facebookexternalhit/1.1"),
			w.request("POST", e.URL+"/"+l.Code, "", "User-Agent", "Slackbot"),
			w.visit(e, l.Code, "User-Agent", iPhone, "Sec-Purpose", "prefetch"), w.visit(e, l.Code+"+", "User-Agent", iPhone),
		} {
			assert.Equal(t, 200, r.Status)
			assert.NotContains(t, fmt.Sprint(r), "hush")
		}
		assert.Equal(t, secret, w.visit(e, l.Code, "User-Agent", iPhone).Location())
		w.expect(l.Code, 410, "", "User-Agent", windows)
		assert.Contains(t, w.visit(e, l.Code, "User-Agent", windows).Body, "used up")
	}

	l := w.write("POST", "", fields{"url": secret, "max_clicks": 10})
	assert.Equal(
		t,
		secret,
		w.request("POST", w.edges[0].URL+"/"+l.Code, "open=yes", "User-Agent", "AnUnknownApp/1").Location(),
		"by the page's button",
	)
	w.expect(l.Code, 302, secret, "User-Agent", iPhone)
	for _, p := range []*testbed.Process{w.MySQL.Process, w.control.Process, w.NATS.Process} {
		p.Stop()
		w.expect(l.Code, 503, "", "User-Agent", iPhone)
	}
}

func TestNoCrashLetsMoreThroughThanTheLimit(t *testing.T) {
	w := newWorld(t)
	w.rough = true
	const limit = 1500
	l := w.write("POST", "", fields{"url": secret, "max_clicks": limit})
	var through, refused atomic.Int64
	var crowd sync.WaitGroup
	turns := make(chan struct{})
	for i := range 16 {
		crowd.Go(func() {
			for range turns {
				switch r, _ := w.edges[i%2].Visit(w.Context(), l.Code, "User-Agent", iPhone); r.Status {
				case 302:
					through.Add(1)
				case 410:
					refused.Add(1)
				}
			}
		})
	}
	defer crowd.Wait()
	defer close(turns)
	visitUntil := func(what string, done func() bool) {
		w.eventually(what, func() bool {
			for range 50 {
				turns <- struct{}{}
			}
			return done()
		})
	}
	for _, p := range []*testbed.Process{w.control.Process, w.MySQL.Process, w.NATS.Process, w.edges[0].Process} {
		before := through.Load()
		visitUntil("visitors get through", func() bool { return through.Load() > before+100 })
		p.Kill()
		w.start(p)
	}
	visitUntil("the link is used up", func() bool { return refused.Load() > 100 })
	assert.LessOrEqual(t, through.Load(), int64(limit))
	assert.GreaterOrEqual(t, through.Load(), int64(limit-5*16), "a crash wastes no more than the visits under way")
	assert.Equal(t, limit, w.number(`SELECT spent FROM allowances`))
}
