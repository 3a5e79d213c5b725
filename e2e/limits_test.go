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

func TestALimitHoldsExactlyForManyVisitorsOnTwoEdges(t *testing.T) {
	sys := newSystem(t)
	_, err := sys.StartControl(sys.Context(), "second", testbed.FreeAddr(), "--domain=sho.rt")
	require.NoError(t, err)
	l := sys.write("POST", "", fields{"url": secret, "max_clicks": 100})
	var mu sync.Mutex
	statuses := map[int]int{}
	sys.inParallel(10_000, 1000, func(i int) error {
		r, err := sys.edges[i%2].Visit(sys.Context(), l.Code, "User-Agent", iPhone)
		mu.Lock()
		defer mu.Unlock()
		statuses[r.Status]++
		return err
	})
	assert.Equal(t, map[int]int{302: 100, 410: 9900}, statuses)
	sys.awaitClicks(l, 100)
	assert.Equal(t, "used_up", sys.send("GET", "/"+l.ID, nil).State)
	sys.eventually("lists have it as used up", func() bool {
		return len(sys.call("GET", "/links?state=used_up", nil)["links"].([]any)) == 1
	})

	assert.Equal(
		t,
		int64(2),
		sys.write("PATCH", "/"+l.ID, fields{"max_clicks": 102, "fallback_url": "https://example.com/late"}).ClicksLeft,
	)
	sys.expect(l.Code, 302, secret, "User-Agent", iPhone)
	sys.expect(l.Code, 302, "https://example.com/late", "User-Agent", iPhone)
}

func TestBotsSpendNothingAndAnUnreachableCountIsA503(t *testing.T) {
	sys := newMixedSystem(t)
	for _, e := range sys.edges {
		l := sys.write("POST", "", fields{"url": secret, "max_clicks": 1})
		for _, r := range []testbed.Reply{
			sys.request("HEAD", e.URL+"/"+l.Code, "", "User-Agent", iPhone),
			sys.visit(e, l.Code, "User-Agent", "facebookexternalhit/1.1"),
			sys.request("POST", e.URL+"/"+l.Code, "", "User-Agent", "Slackbot"),
			sys.visit(e, l.Code, "User-Agent", iPhone, "Sec-Purpose", "prefetch"),
			sys.visit(e, l.Code+"+", "User-Agent", iPhone),
		} {
			assert.Equal(t, 200, r.Status)
			assert.NotContains(t, fmt.Sprint(r), "hush")
		}
		assert.Equal(t, secret, sys.visit(e, l.Code, "User-Agent", iPhone).Location())
		sys.expect(l.Code, 410, "", "User-Agent", windows)
		assert.Contains(t, sys.visit(e, l.Code, "User-Agent", windows).Body, "used up")
	}

	l := sys.write("POST", "", fields{"url": secret, "max_clicks": 10})
	assert.Equal(
		t,
		secret,
		sys.request("POST", sys.edges[0].URL+"/"+l.Code, "open=yes", "User-Agent", "AnUnknownApp/1").Location(),
		"by the page's button",
	)
	sys.expect(l.Code, 302, secret, "User-Agent", iPhone)
	for _, p := range []*testbed.Process{sys.MySQL.Process, sys.control.Process, sys.NATS.Process} {
		p.Stop()
		sys.expect(l.Code, 503, "", "User-Agent", iPhone)
	}
}

func TestNoCrashLetsMoreThroughThanTheLimit(t *testing.T) {
	sys := newSystem(t)
	sys.disruptsProcesses = true
	const limit = 1500
	l := sys.write("POST", "", fields{"url": secret, "max_clicks": limit})
	var through, refused atomic.Int64
	var visitors sync.WaitGroup
	turns := make(chan struct{})
	for i := range 16 {
		visitors.Go(func() {
			for range turns {
				switch r, _ := sys.edges[i%2].Visit(sys.Context(), l.Code, "User-Agent", iPhone); r.Status {
				case 302:
					through.Add(1)
				case 410:
					refused.Add(1)
				}
			}
		})
	}
	defer visitors.Wait()
	defer close(turns)
	visitUntil := func(what string, done func() bool) {
		sys.eventually(what, func() bool {
			for range 50 {
				turns <- struct{}{}
			}
			return done()
		})
	}
	for _, p := range []*testbed.Process{
		sys.control.Process,
		sys.MySQL.Process,
		sys.NATS.Process,
		sys.edges[0].Process,
	} {
		before := through.Load()
		visitUntil("visitors get through", func() bool { return through.Load() > before+100 })
		p.Kill()
		sys.start(p)
	}
	visitUntil("the link is used up", func() bool { return refused.Load() > 100 })
	assert.LessOrEqual(t, through.Load(), int64(limit))
	assert.GreaterOrEqual(t, through.Load(), int64(limit-5*16), "a crash wastes no more than the visits under way")
	assert.Equal(t, limit, sys.queryInt(`SELECT spent FROM allowances`))
}
