package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/edgelink/edgelink/internal/testbed"
)

// rules measures links that the agent must decide for each visitor. Most visitors
// are tried on all five rules, and then on the split.
func (b *bench) rules(ctx context.Context) error {
	links, err := b.control.CreateMany(ctx, hotLinks, func(i int) testbed.Fields {
		to := func(variant string) string { return destination(i) + "&v=" + variant }
		return testbed.Fields{
			"url": destination(i),
			"rules": []testbed.Fields{
				{"query": testbed.Fields{"utm_source": "channel-3"}, "url": to("channel")},
				{"country": []string{"AD", "BB"}, "url": to("country")},
				{"app": "WeChat", "os": "Android", "url": to("wechat")},
				{"language": "de", "url": to("de")},
				{"device": "Tablet", "days": []string{"sat", "sun"}, "hours": "09:00-18:00", "url": to("weekend")},
			},
			"split": []testbed.Fields{{"url": to("a")}, {"url": to("b")}},
		}
	})
	if err != nil {
		return err
	}
	classic, err := b.classic(ctx, b.links)
	if err != nil {
		return err
	}
	edgelink := b.edgelink(8 * time.Second)
	if edgelink.visits, err = b.writeVisits("rules", zipfVisits(links)); err != nil {
		return err
	}
	if _, err := b.redirectsOnly(ctx, edgelink.url, edgelink.visits, 30*time.Second); err != nil {
		return err
	}
	if err := errors.Join(
		edgelink.settle(ctx),
		b.inTurns(ctx, "Links with five rules and a split", max(1, b.Rounds/2), edgelink, classic),
	); err != nil {
		return err
	}
	compare("of the classic design by requests a second", edgelink.perSecond, classic.perSecond, 0.8)
	compare("all processes, of the classic design by CPU", classic.cpu(), edgelink.cpu(), 0.8)
	peak, err := peakMB(b.edges[0].PID())
	fmt.Printf("  the agent's peak resident memory so far: %.0f MB\n", peak)
	return err
}

// limits measures one link, each of whose clicks is committed before it is given.
func (b *bench) limits(ctx context.Context) error {
	const limit, callers = 1_000_000_000, 256
	if err := b.checkDurable(ctx); err != nil {
		return err
	}
	l, err := b.control.Link(ctx, http.MethodPost, "", testbed.Fields{"url": destination(0), "max_clicks": limit})
	if err != nil {
		return err
	}
	visits, err := b.writeVisits("limited", []string{l.Code})
	if err != nil {
		return err
	}
	load, err := b.wrk(ctx, b.edges[0].URL, visits, callers, 15*time.Second)
	if err != nil {
		return err
	}
	if l, err = b.control.Link(ctx, http.MethodGet, "/"+l.ID, nil); err != nil {
		return err
	}
	// The bots among the visitors spend nothing, and are not counted here.
	rate := float64(limit-l.ClicksLeft) / load.Micros * 1e6
	fmt.Printf("\nOne limited link, on %d connections\n", callers)
	verdict(
		"clicks spent",
		fmt.Sprintf("%.0f a second, p99 %.0f ms, %d refused", rate, load.P99/1000, load.Refused),
		"5000",
		rate >= 5000 && load.Refused == 0,
	)
	if _, err := b.awaitTallied(ctx); err != nil {
		return err
	}
	return b.stampede(ctx)
}

// stampede connects all its visitors first, and reads no answer until all have asked.
func (b *bench) stampede(ctx context.Context) error {
	const visitors, limit = 10_000, 100
	l, err := b.control.Link(ctx, http.MethodPost, "", testbed.Fields{"url": destination(0), "max_clicks": limit})
	if err != nil {
		return err
	}
	conns := make([]net.Conn, visitors)
	for i := range conns {
		if conns[i], err = new(
			net.Dialer,
		).DialContext(ctx, "tcp", strings.TrimPrefix(b.edges[i%2].URL, "http://")); err != nil {
			return err
		}
		defer conns[i].Close()
	}
	for _, conn := range conns {
		_, err := fmt.Fprintf(conn, "GET /%s HTTP/1.1\r\nHost: sho.rt\r\nUser-Agent: %s\r\n\r\n", l.Code, testbed.Phone)
		if err := errors.Join(err, conn.SetReadDeadline(time.Now().Add(time.Minute))); err != nil {
			return err
		}
	}
	statuses := map[int]int{}
	for _, conn := range conns {
		var status int // stays zero for a visitor who is hung up on
		_, _ = fmt.Fscanf(bufio.NewReader(conn), "HTTP/1.1 %d", &status)
		statuses[status]++
	}
	verdict(
		"10,000 visitors at once on two edges, by status",
		fmt.Sprint(statuses),
		"100 redirected",
		statuses[http.StatusFound] == limit,
	)
	return nil
}
