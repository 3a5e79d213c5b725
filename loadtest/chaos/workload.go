package main

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"net/http/httptrace"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/edgelink/edgelink/internal/loop"
	"github.com/edgelink/edgelink/internal/sqlscan"
	"github.com/edgelink/edgelink/internal/testbed"
	"github.com/edgelink/edgelink/loadtest/history"
)

const (
	writers         = 6
	visitorsPerEdge = 4
	writeInterval   = 40 * time.Millisecond
	visitInterval   = 10 * time.Millisecond
	hotLinks        = 10
	// watchedTimedLinks is how many of the newest links with an expiry the visitors favour. About that many are
	// created before the first of them expires.
	watchedTimedLinks = 8
	callTimeout       = 20 * time.Second
)

// domains holds one domain for each code strategy, named after it.
var domains = []string{"sequence.example", "random.example", "snowflake.example", "hash.example"}

// A workload is the writers and visitors that use a cluster, with the state that they share.
type workload struct {
	*cluster
	seed uint64
	// targets is a counter that makes each destination, host and custom code unique.
	targets atomic.Int64
	// newestSeq is the highest sequence number in a writer's receipt.
	newestSeq atomic.Int64

	mu sync.Mutex
	// written holds the short link of each write, in order. The hot links come first.
	written []string
	// timed holds the links that have a start or expiry time, in the order of their creation.
	timed []string
}

// recordWrite adds a write to the history, and offers its link to the visitors.
func (l *workload) recordWrite(w history.Write) {
	l.history.Add(w)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.written = append(l.written, w.ShortLink)
	if w.StartsAt != 0 || w.ExpiresAt != 0 {
		l.timed = append(l.timed, w.ShortLink)
	}
	l.newestSeq.Store(max(w.Seq, l.newestSeq.Load()))
}

// warm creates the domains and the hot links, and visits those links until every edge has them in its hot set.
func (l *workload) warm(ctx context.Context) error {
	for _, domain := range domains[1:] {
		strategy, _, _ := strings.Cut(domain, ".")
		in := testbed.Fields{"domain": domain, "codes": testbed.Fields{"strategy": strategy}}
		if err := l.controls[0].Call(ctx, "POST", "/api/v1/domains", in, nil); err != nil {
			return err
		}
	}
	first := &writer{workload: l, rng: rand.New(rand.NewPCG(l.seed, 1)), host: "hot.example", domain: domains[0]}
	for range hotLinks {
		first.create(ctx, linkOptions{})
	}
	if err := l.awaitRecovery(ctx); err != nil {
		return err
	}
	return await(ctx, "the links are hot", func(ctx context.Context) (cold error) {
		for _, e := range l.edges {
			for _, shortLink := range l.written {
				l.history.Add(l.visit(ctx, e, shortLink))
			}
			status, err := e.Status(ctx)
			if err != nil {
				cold = err
			} else if status.HotLinks < hotLinks {
				cold = fmt.Errorf("%s has %d hot links", e.Name, status.HotLinks)
			}
		}
		return cold
	})
}

// runDuring runs the clients while fn runs. It then waits for their requests in flight, and does not cancel them.
func (l *workload) runDuring(ctx context.Context, fn func(context.Context) error) error {
	var clients sync.WaitGroup
	defer clients.Wait()
	busy, stop := context.WithCancel(ctx)
	defer stop()
	var n uint64
	repeat := func(interval time.Duration, prepare func(rng *rand.Rand) func()) {
		n++
		step := prepare(rand.New(rand.NewPCG(l.seed, 1+n)))
		clients.Go(func() {
			for loop.Sleep(busy, interval) {
				step()
			}
		})
	}
	for range writers {
		repeat(writeInterval, func(rng *rand.Rand) func() {
			w := &writer{workload: l, rng: rng}
			return func() { w.step(ctx) }
		})
	}
	for _, e := range slices.Repeat(l.edges, visitorsPerEdge) {
		repeat(visitInterval, func(rng *rand.Rand) func() {
			return func() {
				shortLink, hot := l.pick(rng)
				v := l.visit(ctx, e, shortLink)
				v.Hot = hot
				l.history.Add(v)
			}
		})
	}
	for _, c := range l.controls {
		repeat(writeInterval, func(*rand.Rand) func() {
			return func() { l.pollReceipt(ctx, c) }
		})
	}
	return fn(ctx)
}

// pollReceipt asks for the newest write's receipt, because a receipt may be confirmed long after its write returned.
func (l *workload) pollReceipt(ctx context.Context, c *testbed.Control) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	var receipt testbed.Receipt
	start := l.now()
	// A failed call leaves the receipt empty, which confirms nothing.
	_ = c.Call(ctx, "GET", fmt.Sprint("/api/v1/receipts/", l.newestSeq.Load()), nil, &receipt)
	l.recordReceipt(start, receipt)
}

// pick chooses a link to visit. It favours links that have just been written, or are about to start or expire.
func (l *workload) pick(rng *rand.Rand) (shortLink string, hot bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	roll := rng.IntN(10)
	n := len(l.written)
	switch {
	case roll < 3:
		return l.written[rng.IntN(hotLinks)], true
	case roll < 4 && len(l.timed) > 0:
		return l.timed[max(0, len(l.timed)-1-rng.IntN(watchedTimedLinks))], false
	case roll < 5:
		return l.written[rng.IntN(n)], false
	default:
		return l.written[max(0, n-1-int(rng.ExpFloat64()*100))], false
	}
}

func (l *workload) visit(ctx context.Context, e *testbed.Edge, shortLink string) history.Visit {
	v := history.Visit{Span: history.Span{Start: l.now()}, Edge: e.Name, ShortLink: shortLink}
	// The HTTP client retries a request whose idle connection breaks, so every attempt is counted.
	trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { v.Unanswered++ }}
	ctx, cancel := context.WithTimeout(httptrace.WithClientTrace(ctx, trace), callTimeout)
	defer cancel()
	host, code, _ := strings.Cut(shortLink, "/")
	r, _ := e.Visit(ctx, code, "Host", host, "User-Agent", testbed.Phone) // A failed request has the status zero.
	v.End = l.now()
	v.Tier = r.Tier()
	if r.Status != 0 {
		target, _, _ := strings.Cut(r.Location(), "?")
		v.Answer = cmp.Or(target, strconv.Itoa(r.Status))
		v.Unanswered--
	}
	return v
}

// recordFinalState visits every link on a new edge that has only the database, and then reads the click counts.
func (l *workload) recordFinalState(ctx context.Context) error {
	flags := []string{"--nginx=false", "--redis=", "--debug-headers", "--max-misses=0"}
	witness, err := l.StartEdge(ctx, "witness", testbed.FreeAddr(), flags...)
	if err != nil {
		return err
	}
	// If the last fault has lost commits, links with a click limit get 503 until their clicks have been counted again.
	recoveredBy := time.Now().Add(recoveryTimeout)
	for _, shortLink := range slices.Compact(slices.Sorted(slices.Values(l.written))) {
		v := l.visit(ctx, witness, shortLink)
		for v.Answer == "503" && time.Now().Before(recoveredBy) {
			l.history.Add(v)
			loop.Sleep(ctx, time.Second)
			v = l.visit(ctx, witness, shortLink)
		}
		v.Final = true
		l.history.Add(v)
	}
	loop.Sleep(ctx, 2*flushWindow)
	for _, e := range append(l.edges, witness) {
		err := await(ctx, e.Name+" has no clicks left", func(ctx context.Context) error {
			status, err := e.Status(ctx)
			if err == nil && status.Backlog > 0 {
				return fmt.Errorf("its backlog is %d bytes", status.Backlog)
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	db, err := l.MySQL.Open("edgelink")
	if err != nil {
		return err
	}
	defer db.Close()
	l.history.Clicks = map[int64]int{}
	type total struct {
		link   int64
		clicks int
	}
	columns := func(t *total) []any { return []any{&t.link, &t.clicks} }
	store := func(t total) error {
		l.history.Clicks[t.link] = t.clicks
		return nil
	}
	return sqlscan.Each(ctx, db, columns, store, `SELECT link_id, clicks + bots FROM link_totals`)
}
