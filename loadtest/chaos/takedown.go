package main

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/edgelink/edgelink/internal/loop"
	"github.com/edgelink/edgelink/internal/testbed"
	"github.com/edgelink/edgelink/loadtest/history"
)

const (
	// fillerLinks makes a takedown large, and nearly fills its last page of 1,000 links.
	fillerLinks = 2900
	// lastPageVisitTime is how long the newest link of a large takedown is visited.
	lastPageVisitTime = 2 * time.Second
	// lastPageInterval is the pause between those visits.
	lastPageInterval = 500 * time.Microsecond
)

// takeDown takes down the writer's destination host, which ends its campaign.
func (w *writer) takeDown(ctx context.Context) {
	large := w.rng.IntN(10) == 0
	if large {
		w.fillHost(ctx)
		w.create(ctx, linkOptions{})
	}
	out, span := w.call(ctx, "POST", "/takedowns", testbed.Fields{"host": w.host, "reason": "spam"})
	for _, l := range w.links {
		write := history.Write{Span: span, Answer: history.Gone, Link: l.id, Ban: out.Receipt.Seq}
		shortLinks := l.shortLinks()
		switch {
		case l.undecided || w.lost.overlaps(l.written):
			// The link, or an address of its last write, may or may not be there. The ban holds either way.
			if l.removedAlias != "" {
				shortLinks = append(shortLinks, l.removedAlias)
			}
		case l.deleted:
			continue
		default:
			write.Seq = out.Receipt.Seq
		}
		for _, write.ShortLink = range shortLinks {
			w.recordWrite(write)
		}
	}
	if large && len(w.links) > 0 {
		w.visitLastPage(ctx, w.links[len(w.links)-1].shortLink)
	}
	w.host = ""
	w.links = nil
}

// fillHost gives the host so many links that its takedown is confirmed by the ban alone, before each link has a hold.
func (w *writer) fillHost(ctx context.Context) {
	links := slices.Repeat([]testbed.Fields{{"url": w.newTarget()}}, fillerLinks)
	for batch := range slices.Chunk(links, 1000) {
		w.call(ctx, "POST", "/links/batch", testbed.Fields{"links": batch})
	}
}

// visitLastPage makes a takedown's newest link hot, and keeps visiting it while it gets its
// hold. That happens in the last commit, which also ends the ban.
func (w *writer) visitLastPage(ctx context.Context, shortLink string) {
	visiting, stop := context.WithTimeout(ctx, lastPageVisitTime)
	defer stop()
	var visitors sync.WaitGroup
	for _, e := range w.edges {
		visitors.Go(func() {
			for loop.Sleep(visiting, lastPageInterval) {
				w.history.Add(w.visit(ctx, e, shortLink))
			}
		})
	}
	visitors.Wait()
}
