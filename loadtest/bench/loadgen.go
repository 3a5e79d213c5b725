package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
)

// A loadSpec describes a load that wrk cannot generate: one that visits each code once, or an open-loop load, which
// sends at a fixed rate whether or not the server keeps up.
type loadSpec struct {
	// The connections are divided evenly among the urls.
	urls                []string
	connections, visits int
	// code returns the code that the ith visit requests.
	code func(i int) string
	// rate is in visits a second. If it is zero, each visit waits for a free connection and is timed from then.
	rate float64
}

// isDue reports whether the ith visit may be sent when the load has run for the given time.
func (c loadSpec) isDue(i int, elapsed time.Duration) bool {
	return c.rate == 0 || float64(i) <= c.rate*elapsed.Seconds()
}

// A response is the outcome of one visit. due counts from the start of the load, and took counts from due.
type response struct {
	due, took time.Duration
	status    int32
}

type responses []response

// times returns the latencies of the responses that have the status and were due at or after from.
func (rs responses) times(status int, from time.Duration) (times []time.Duration) {
	for _, a := range rs {
		if int(a.status) == status && a.due >= from {
			times = append(times, a.took)
		}
	}
	return times
}

func (rs responses) count(status int) int { return len(rs.times(status, 0)) }

// summarize returns the figures that wrk would print for these responses.
func (rs responses) summarize() (l loadResult) {
	var times []float64
	for _, a := range rs {
		times = append(times, float64(a.took.Microseconds()))
		l.Micros = max(l.Micros, float64((a.due + a.took).Microseconds()))
	}
	l.Requests = float64(len(rs))
	l.P99 = quantile(times, .99)
	l.Refused = len(rs) - rs.count(http.StatusFound)
	return l
}

// dial opens a TCP connection to the server at an http URL.
func dial(ctx context.Context, url string) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "tcp", strings.TrimPrefix(url, "http://"))
}

// runLoad sends a load. If ctx ends first, it returns the responses so far.
func (b *bench) runLoad(ctx context.Context, c loadSpec) (responses, error) {
	var (
		all   = make(responses, c.visits)
		due   = make(chan int, c.visits)
		conns = make([]net.Conn, c.connections)
		g     errgroup.Group
		err   error
	)
	for i := range conns {
		conns[i], err = dial(ctx, c.urls[i%len(c.urls)])
		if err != nil {
			return nil, err
		}
		defer conns[i].Close()
	}
	start := time.Now()
	for _, conn := range conns {
		g.Go(func() (err error) {
			reader := bufio.NewReader(conn)
			request := []byte{}
			for i := range due {
				a := &all[i]
				if c.rate == 0 {
					a.due = time.Since(start)
				}
				request = b.profiles[rand.IntN(len(b.profiles))].appendRequest(request[:0], c.code(i))
				if a.status, err = roundTrip(conn, reader, request); err != nil {
					return err
				}
				a.took = time.Since(start) - a.due
			}
			return nil
		})
	}
	sent := 0
	for tick := time.Tick(time.Millisecond); sent < c.visits && ctx.Err() == nil; <-tick {
		elapsed := time.Since(start)
		for ; sent < c.visits && c.isDue(sent, elapsed); sent++ {
			if c.rate > 0 {
				all[sent].due = time.Duration(float64(sent) / c.rate * float64(time.Second))
			}
			due <- sent
		}
	}
	close(due)
	return all[:sent], g.Wait()
}

func (p *profile) appendRequest(request []byte, code string) []byte {
	query, referrer := p.source()
	const format = "GET /%s%s HTTP/1.1\r\nHost: sho.rt\r\nUser-Agent: %s\r\nX-Forwarded-For: %s%d\r\n"
	request = fmt.Appendf(request, format, code, query, p.userAgent, p.network, 1+rand.IntN(250))
	if referrer != "" {
		request = fmt.Appendf(request, "Referer: %s\r\n", referrer)
	}
	return append(request, "\r\n"...)
}

func roundTrip(conn net.Conn, reader *bufio.Reader, request []byte) (status int32, _ error) {
	_ = conn.SetDeadline(time.Now().Add(30 * time.Second)) // If the connection is broken, the write fails too.
	if _, err := conn.Write(request); err != nil {
		return 0, err
	}
	res, err := http.ReadResponse(reader, nil)
	if err != nil {
		return 0, err
	}
	defer res.Body.Close()
	_, err = io.Copy(io.Discard, res.Body)
	return int32(res.StatusCode), err
}

// A backgroundLoad is a load that runs beside other work. Its responses may be read after stop has returned.
type backgroundLoad struct {
	cancel context.CancelFunc
	done   errgroup.Group
	responses
}

func (b *bench) startLoad(ctx context.Context, c loadSpec) *backgroundLoad {
	v := new(backgroundLoad)
	ctx, v.cancel = context.WithCancel(ctx)
	v.done.Go(func() (err error) {
		v.responses, err = b.runLoad(ctx, c)
		return err
	})
	return v
}

func (v *backgroundLoad) stop() error {
	v.cancel()
	return v.done.Wait()
}
