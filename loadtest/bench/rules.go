package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/edgelink/edgelink/internal/testbed"
)

// rules measures links whose destination the agent must choose for each visitor. Most visitors match none of the five
// rules, and so reach the split.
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
	classic, err := b.startClassic(ctx, b.links)
	if err != nil {
		return err
	}
	edgelink := b.newEdgelinkDesign(8 * time.Second)
	if edgelink.visits, err = b.writeVisits("rules", zipfVisits(links)); err != nil {
		return err
	}
	if _, err := b.wrkRedirects(ctx, edgelink.url, edgelink.visits, 30*time.Second); err != nil {
		return err
	}
	if err := edgelink.drain(ctx); err != nil {
		return err
	}
	rounds := max(1, b.Rounds/2)
	if err := b.measureInTurns(ctx, "Links with five rules and a split", rounds, edgelink, classic); err != nil {
		return err
	}
	printRatio("of the classic design by requests a second", edgelink.perSecond, classic.perSecond, 0.8)
	printRatio("all processes, of the classic design by CPU", classic.cpu(), edgelink.cpu(), 0.8)
	peak, err := peakMB(b.edges[0].PID())
	fmt.Printf("  the agent's peak resident memory so far: %.0f MB\n", peak)
	return err
}

// limits measures one link with a click limit. Each click is committed to the database before its redirect.
func (b *bench) limits(ctx context.Context) error {
	const limit = 1_000_000_000
	const callers = 256
	if err := b.checkDurable(ctx); err != nil {
		return err
	}
	l, err := b.createLink(ctx, testbed.Fields{"url": destination(0), "max_clicks": limit})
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
	// Bots do not use up the limit, so this rate leaves them out.
	rate := float64(limit-l.ClicksLeft) / load.Micros * 1e6
	fmt.Printf("\nOne limited link, on %d connections\n", callers)
	printFigure(
		"clicks spent",
		fmt.Sprintf("%.0f a second, p99 %.0f ms, %d refused", rate, load.P99/1000, load.Refused),
		"5000",
		rate >= 5000 && load.Refused == 0,
	)
	if _, err := b.awaitCounted(ctx); err != nil {
		return err
	}
	return b.stampede(ctx)
}

// stampede checks that a click limit holds under a thundering herd. It opens all the connections first, and reads no
// response until every request is sent.
func (b *bench) stampede(ctx context.Context) error {
	const visitors = 10_000
	const limit = 100
	l, err := b.createLink(ctx, testbed.Fields{"url": destination(0), "max_clicks": limit})
	if err != nil {
		return err
	}
	conns := make([]net.Conn, visitors)
	for i := range conns {
		conns[i], err = dial(ctx, b.edges[i%2].URL)
		if err != nil {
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
		var status int // It stays zero if the server closes the connection.
		_, _ = fmt.Fscanf(bufio.NewReader(conn), "HTTP/1.1 %d", &status)
		statuses[status]++
	}
	printFigure(
		"10,000 visitors at once on two edges, by status",
		fmt.Sprint(statuses),
		"100 redirected",
		statuses[http.StatusFound] == limit,
	)
	return nil
}
