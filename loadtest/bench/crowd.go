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

// A crowd is a load that wrk cannot make: one that visits each code once, or comes at a
// fixed rate whether or not it is answered.
type crowd struct {
	// urls share the connections, and code gives that of each of the visits.
	urls                []string
	connections, visits int
	code                func(i int) string
	// At a rate of zero, a visit waits for a free connection and is timed from there.
	rate float64
}

// An answer is the outcome of a visit. Its times are from the crowd's start, and from when it was due.
type answer struct {
	due, took time.Duration
	status    int32
}

type answers []answer

// times returns those of the answers with a status that were due from some time on.
func (as answers) times(status int, from time.Duration) (times []time.Duration) {
	for _, a := range as {
		if int(a.status) == status && a.due >= from {
			times = append(times, a.took)
		}
	}
	return times
}

func (as answers) count(status int) int { return len(as.times(status, 0)) }

func (as answers) load() (l load) {
	var times []float64
	for _, a := range as {
		times = append(times, float64(a.took.Microseconds()))
		l.Micros = max(l.Micros, float64((a.due + a.took).Microseconds()))
	}
	l.Requests = float64(len(as))
	l.P99 = quantile(times, .99)
	l.Refused = len(as) - as.count(http.StatusFound)
	return l
}

// play sends a crowd. If ctx ends first, it returns the answers so far.
func (b *bench) play(ctx context.Context, c crowd) (answers, error) {
	var (
		all   = make(answers, c.visits)
		due   = make(chan int, c.visits)
		conns = make([]net.Conn, c.connections)
		g     errgroup.Group
		err   error
	)
	for i := range conns {
		if conns[i], err = new(
			net.Dialer,
		).DialContext(ctx, "tcp", strings.TrimPrefix(c.urls[i%len(c.urls)], "http://")); err != nil {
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
				request = b.people[rand.IntN(len(b.people))].appendRequest(request[:0], c.code(i))
				if a.status, err = exchange(conn, reader, request); err != nil {
					return err
				}
				a.took = time.Since(start) - a.due
			}
			return nil
		})
	}
	sent := 0
	for tick := time.Tick(time.Millisecond); sent < c.visits && ctx.Err() == nil; <-tick {
		for now := time.Since(start); sent < c.visits && (c.rate == 0 || float64(sent) <= c.rate*now.Seconds()); sent++ {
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
	request = fmt.Appendf(
		request,
		"GET /%s%s HTTP/1.1\r\nHost: sho.rt\r\nUser-Agent: %s\r\nX-Forwarded-For: %s%d\r\n",
		code,
		query,
		p.agent,
		p.network,
		1+rand.IntN(250),
	)
	if referrer != "" {
		request = fmt.Appendf(request, "Referer: %s\r\n", referrer)
	}
	return append(request, "\r\n"...)
}

func exchange(conn net.Conn, reader *bufio.Reader, request []byte) (status int32, _ error) {
	_ = conn.SetDeadline(time.Now().Add(30 * time.Second)) // the write tells of a broken one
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

// A background is a crowd that comes beside other work.
type background struct {
	cancel context.CancelFunc
	done   errgroup.Group
	answers
}

func (b *bench) playBeside(ctx context.Context, c crowd) *background {
	v := new(background)
	ctx, v.cancel = context.WithCancel(ctx)
	v.done.Go(func() (err error) {
		v.answers, err = b.play(ctx, c)
		return err
	})
	return v
}

func (v *background) stop() error {
	v.cancel()
	return v.done.Wait()
}
