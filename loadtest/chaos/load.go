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
	writers, visitorsPerEdge = 6, 4
	writePace, visitPace     = 40 * time.Millisecond, 10 * time.Millisecond
	hotLinks                 = 10
	// watchedTimedLinks is about as many as are made before the first of them expires.
	watchedTimedLinks = 8
	callTimeout       = 20 * time.Second
)

// Each domain is named for the strategy of its codes.
var domains = []string{"sequence.example", "random.example", "snowflake.example", "hash.example"}

// A load is the clients of a rig.
type load struct {
	*rig
	seed uint64
	// targets numbers the destinations, and newest is the last change that a writer has heard of.
	targets, newest atomic.Int64

	mu sync.Mutex
	// written has a short link for each write, and begins with the hot links.
	written []string
	// timed has the links that start or expire, in the order of their creation.
	timed []string
}

func (l *load) note(w history.Write) {
	l.history.Add(w)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.written = append(l.written, w.ShortLink)
	if w.StartsAt != 0 || w.ExpiresAt != 0 {
		l.timed = append(l.timed, w.ShortLink)
	}
	l.newest.Store(max(w.Seq, l.newest.Load()))
}

// warm makes the domains and the hot links.
func (l *load) warm(ctx context.Context) error {
	for _, domain := range domains[1:] {
		strategy, _, _ := strings.Cut(domain, ".")
		if err := l.controls[0].Call(
			ctx,
			"POST",
			"/api/v1/domains",
			testbed.Fields{"domain": domain, "codes": testbed.Fields{"strategy": strategy}},
			nil,
		); err != nil {
			return err
		}
	}
	first := &writer{load: l, dice: rand.New(rand.NewPCG(l.seed, 1)), host: "hot.example", domain: domains[0]}
	for range hotLinks {
		first.create(ctx, linkOptions{})
	}
	if err := l.recover(ctx); err != nil {
		return err
	}
	return await(ctx, "the links are hot", func(ctx context.Context) (cold error) {
		for _, e := range l.edges {
			for _, shortLink := range l.written {
				l.history.Add(l.visit(ctx, e, shortLink))
			}
			if status, err := e.Status(ctx); err != nil || status.HotLinks < hotLinks {
				cold = cmp.Or(err, fmt.Errorf("%s has %d", e.Name, status.HotLinks))
			}
		}
		return cold
	})
}

// during keeps the clients going while fn runs. Their last requests are finished.
func (l *load) during(ctx context.Context, fn func(context.Context) error) error {
	var clients sync.WaitGroup
	defer clients.Wait()
	busy, stop := context.WithCancel(ctx)
	defer stop()
	var n uint64
	repeat := func(pace time.Duration, prepare func(dice *rand.Rand) func()) {
		n++
		step := prepare(rand.New(rand.NewPCG(l.seed, 1+n)))
		clients.Go(func() {
			for loop.Sleep(busy, pace) {
				step()
			}
		})
	}
	for range writers {
		repeat(writePace, func(dice *rand.Rand) func() {
			w := &writer{load: l, dice: dice}
			return func() { w.step(ctx) }
		})
	}
	for _, e := range slices.Repeat(l.edges, visitorsPerEdge) {
		repeat(visitPace, func(dice *rand.Rand) func() {
			return func() {
				shortLink, hot := l.pick(dice)
				v := l.visit(ctx, e, shortLink)
				v.Hot = hot
				l.history.Add(v)
			}
		})
	}
	for _, c := range l.controls { // a receipt may be confirmed long after its write
		repeat(writePace, func(*rand.Rand) func() {
			return func() {
				ctx, cancel := context.WithTimeout(ctx, callTimeout)
				defer cancel()
				var receipt testbed.Receipt
				start := l.now()
				_ = c.Call(
					ctx,
					"GET",
					fmt.Sprint("/api/v1/receipts/", l.newest.Load()),
					nil,
					&receipt,
				) // a failure confirms nothing
				l.hear(start, receipt)
			}
		})
	}
	return fn(ctx)
}

// pick favours the links that have just been written, and those that are about to start or expire.
func (l *load) pick(dice *rand.Rand) (shortLink string, hot bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch roll, n := dice.IntN(10), len(l.written); {
	case roll < 3:
		return l.written[dice.IntN(hotLinks)], true
	case roll < 4 && len(l.timed) > 0:
		return l.timed[max(0, len(l.timed)-1-dice.IntN(watchedTimedLinks))], false
	case roll < 5:
		return l.written[dice.IntN(n)], false
	default:
		return l.written[max(0, n-1-int(dice.ExpFloat64()*100))], false
	}
}

func (l *load) visit(ctx context.Context, e *testbed.Edge, shortLink string) history.Visit {
	v := history.Visit{Span: history.Span{Start: l.now()}, Edge: e.Name, ShortLink: shortLink}
	// The client repeats a request whose idle connection breaks.
	ctx, cancel := context.WithTimeout(
		httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { v.Unanswered++ }}),
		callTimeout,
	)
	defer cancel()
	host, code, _ := strings.Cut(shortLink, "/")
	r, _ := e.Visit(ctx, code, "Host", host, "User-Agent", testbed.Phone) // a failure has no status
	v.End = l.now()
	v.Tier = r.Tier()
	if r.Status != 0 {
		target, _, _ := strings.Cut(r.Location(), "?")
		v.Answer, v.Unanswered = cmp.Or(target, strconv.Itoa(r.Status)), v.Unanswered-1
	}
	return v
}

// finish reads every link from the database alone, and then the counts.
func (l *load) finish(ctx context.Context) error {
	witness, err := l.StartEdge(
		ctx,
		"witness",
		testbed.FreeAddr(),
		"--nginx=false",
		"--redis=",
		"--debug-headers",
		"--max-misses=0",
	)
	if err != nil {
		return err
	}
	for _, shortLink := range slices.Compact(slices.Sorted(slices.Values(l.written))) {
		v := l.visit(ctx, witness, shortLink)
		v.Final = true
		l.history.Add(v)
	}
	loop.Sleep(ctx, 2*unflushed)
	for _, e := range append(l.edges, witness) {
		err := await(ctx, e.Name+" has no clicks left", func(ctx context.Context) error {
			status, err := e.Status(ctx)
			if err == nil && status.Backlog > 0 {
				return fmt.Errorf("it has %d bytes", status.Backlog)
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
	return sqlscan.Each(
		ctx,
		db,
		func(row *[2]int64) []any { return []any{&row[0], &row[1]} },
		func(row [2]int64) error { l.history.Clicks[row[0]] = int(row[1]); return nil },
		`SELECT link_id, clicks + bots FROM link_totals`,
	)
}
