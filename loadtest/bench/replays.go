package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/edgelink/edgelink/internal/loop"
	"github.com/edgelink/edgelink/internal/testbed"
)

const (
	// firstRelease is the commit whose edge runs beside this one's.
	firstRelease = "7f81e04"
	// replayTurn is so short that a turn visits fewer links than a round has.
	replayTurn = 6 * time.Second
	warmUpTurn = 15 * time.Second
)

// A replayLoad is a kind of visit that Lua answers from the link store.
type replayLoad struct {
	title string
	// target is the share of the ceiling's speed that the edge should reach.
	target float64
	// visits returns the codes that a round requests, in order.
	visits func(round int) []string
	// hot has the links that the edges must have in their hot sets before the measurement, if any.
	hot []testbed.Link
	// once is true if no code may be requested twice, and gone if every response must be a 410.
	once, gone bool
}

// replays measures what Lua answers from the link store. The ceiling, this edge and the first release's edge run at the
// same time on one core, and each one's CPU is divided by its own requests.
func (b *bench) replays(ctx context.Context) error {
	loads, err := b.replayLoads(ctx)
	if err != nil {
		return err
	}
	ceiling, err := b.startCeiling(ctx)
	if err != nil {
		return err
	}
	defer b.dropEdges()
	released, err := b.addReleasedEdge(ctx)
	if err != nil {
		return err
	}
	for _, load := range loads {
		designs := []*design{
			{name: "ceiling", url: ceiling.url, processes: []process{{name: "nginx", pid: ceiling.processes[0].pid}}},
			b.newEdgeDesign("Edgelink", b.edges[0]),
			b.newEdgeDesign("release", released),
		}
		designs[0].drain = ceiling.drain
		if err := b.measureReplays(ctx, load, designs); err != nil {
			return fmt.Errorf("%s: %w", load.title, err)
		}
	}
	return nil
}

// replayLoads creates the links of each load.
func (b *bench) replayLoads(ctx context.Context) ([]replayLoad, error) {
	withRules, rulesErr := b.control.CreateMany(ctx, hotLinks, func(i int) testbed.Fields {
		return testbed.Fields{"url": destination(i), "rules": []testbed.Fields{
			{"os": "iOS", "url": fmt.Sprint("https://apps.example/app/id", i)},
			{"os": "Android", "url": fmt.Sprint("https://play.example/store/apps/details?id=app", i)},
		}}
	})
	stopped, stoppedErr := b.control.CreateMany(ctx, hotLinks, func(i int) testbed.Fields {
		return testbed.Fields{"url": fmt.Sprint("https://stopped.example/", i)}
	})
	if err := errors.Join(rulesErr, stoppedErr); err != nil {
		return nil, err
	}
	takedown := testbed.Fields{"host": "stopped.example", "reason": "spam"}
	if err := b.control.Call(ctx, http.MethodPost, "/api/v1/takedowns", takedown, nil); err != nil {
		return nil, err
	}
	if err := b.ensureColdLinks(ctx); err != nil {
		return nil, err
	}
	cold := codesOf(b.coldLinks)
	shuffle(rand.Shuffle, cold) // Without the shuffle, consecutive visits would read neighbouring entries.
	coldRound := func(round int) []string { return cold[round*len(cold)/b.Rounds : (round+1)*len(cold)/b.Rounds] }
	always := func(links []testbed.Link) func(int) []string {
		return func(int) []string { return zipfVisits(links) }
	}
	return []replayLoad{
		{title: "Plain hot links", target: 0.54, visits: always(b.links), hot: b.links},
		{title: fmt.Sprintf("%d links, each clicked once", len(cold)), target: 0.4, visits: coldRound, once: true},
		{title: "A hot set that churns", target: 0.5, visits: func(round int) []string {
			return coldRound(round)[:min(hotLinks, len(cold)/b.Rounds)]
		}},
		{title: "Hot links that have been taken down", target: 0.5, visits: always(stopped), hot: stopped, gone: true},
		{
			title:  "Hot links with a rule for iOS and one for Android",
			target: 0.4,
			visits: always(withRules),
			hot:    withRules,
		},
	}, nil
}

// addReleasedEdge starts an edge of the first release.
func (b *bench) addReleasedEdge(ctx context.Context) (*testbed.Edge, error) {
	release, err := testbed.BuildRelease(ctx, firstRelease)
	if err != nil {
		return nil, err
	}
	own := b.Bin
	b.Bin = release.Bin
	defer func() { b.Bin = own }()
	if err := b.addEdge(ctx, "--ephemeral"); err != nil {
		return nil, err
	}
	return b.edges[len(b.edges)-1], nil
}

// newEdgeDesign returns the design that is an edge's nginx and agent, until all its clicks have been shipped.
func (b *bench) newEdgeDesign(name string, e *testbed.Edge) *design {
	return &design{
		name:      name,
		url:       e.URL,
		processes: []process{{name: "nginx", pid: e.NginxPID()}, {name: "agent", pid: e.PID()}},
		drain: func(ctx context.Context) error {
			loop.Sleep(ctx, 600*time.Millisecond) // Let nginx flush its access log, and the agent notice.
			return awaitStatus(ctx, e, func(s testbed.EdgeStatus) bool { return s.Backlog == 0 })
		},
	}
}

// measureReplays compares the designs on one load. The first design is the ceiling.
func (b *bench) measureReplays(ctx context.Context, load replayLoad, designs []*design) error {
	if err := b.warmWith(ctx, load.hot, designs[1:]); err != nil {
		return err
	}
	for round := range b.Rounds {
		if _, err := b.awaitCounted(ctx); err != nil {
			return err
		}
		codes := load.visits(round)
		visits, err := b.writeVisits("replays", codes)
		if err != nil {
			return err
		}
		for i, d := range designs {
			d.generateLoad = func(ctx context.Context) (loadResult, error) {
				l, err := b.wrk(ctx, d.url, visits, connections, replayTurn)
				if err != nil || i == 0 {
					return l, err
				}
				return l, load.check(l, len(codes))
			}
		}
		if err := b.takeTurnsAtOnce(ctx, designs); err != nil {
			return err
		}
	}
	if err := b.printComparison(load.title+", at the same time", designs); err != nil {
		return err
	}
	printRatio("of the ceiling by CPU", designs[0].cpu(), designs[1].cpu(), load.target)
	printRatio("of the first release by CPU", designs[2].cpu(), designs[1].cpu(), 1)
	return nil
}

// warmWith visits some links evenly on each design, for long enough that they replace the earlier hot set.
func (b *bench) warmWith(ctx context.Context, links []testbed.Link, designs []*design) error {
	if links == nil {
		return nil
	}
	visits, err := b.writeVisits("warm", codesOf(links))
	for _, d := range designs {
		if err == nil {
			_, err = b.wrk(ctx, d.url, visits, connections, warmUpTurn)
		}
	}
	return err
}

// check fails if a turn did not measure what the load is meant to.
func (load replayLoad) check(l loadResult, codes int) error {
	switch {
	case load.once && int(l.Requests) > codes:
		return fmt.Errorf("%.0f requests went to only %d links; raise --links or lower --rounds", l.Requests, codes)
	case load.gone && l.Refused != int(l.Requests):
		return fmt.Errorf("%d stopped links were redirected", int(l.Requests)-l.Refused)
	case !load.gone && l.Refused > 0:
		return fmt.Errorf("%d requests were not redirected", l.Refused)
	}
	return nil
}
