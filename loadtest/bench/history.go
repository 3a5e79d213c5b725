package main

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/testbed"
	"github.com/edgelink/edgelink/internal/visitor"
	"github.com/edgelink/edgelink/internal/wire"
)

const historySpan = 90 * 24 * time.Hour

// history has the aggregator count 90 days of clicks, and then times statistics reports over them.
func (b *bench) history(ctx context.Context) error {
	if err := b.ensureColdLinks(ctx); err != nil {
		return err
	}
	before, err := b.awaitCounted(ctx)
	if err != nil {
		return err
	}
	ranks := rand.New(rand.NewPCG(3, 3)).Perm(len(b.coldLinks))
	start := time.Now()
	sent, err := b.sendHistory(ctx, ranks)
	if err != nil {
		return err
	}
	after, err := b.awaitCounted(ctx)
	if err != nil {
		return err
	}
	all, err := b.control.Stats(ctx, "/stats")
	if err != nil {
		return err
	}
	overview := all.Clicks + all.Bots
	if after-before != sent || overview != after {
		return fmt.Errorf("of %d clicks, the totals have %d and the overview %d", before+sent, after, overview)
	}
	took := time.Since(start).Round(time.Second)
	fmt.Printf("\n%d clicks on %d links over 90 days, counted in %s\n", sent, len(b.coldLinks), took)

	top := b.coldLinks[slices.Index(ranks, 0)]
	tagReport := func(int) string { return "/stats?last=91d&tag=" + campaignTag }
	anyLink := func(i int) string { return "/links/" + b.coldLinks[i*7919%len(b.coldLinks)].ID + "/stats?last=91d" }
	topLink := func(int) string { return "/links/" + top.ID + "/stats?last=91d" }
	for _, q := range []struct {
		what   string
		path   func(i int) string
		target time.Duration
	}{
		{"any link", anyLink, 50 * time.Millisecond},
		{"the link with the most clicks", topLink, 50 * time.Millisecond},
		{"the overview", func(int) string { return "/stats?last=91d" }, 200 * time.Millisecond},
		{"the top links", func(int) string { return "/stats/top?last=91d" }, 200 * time.Millisecond},
		{"a list by clicks", func(int) string { return "/links?sort=clicks" }, 200 * time.Millisecond},
		{"a tag on a tenth of the links", tagReport, time.Second},
		{"its list by clicks", func(int) string { return "/links?sort=clicks&tag=" + campaignTag }, time.Second},
	} {
		times, err := sample(100, func(i int) (time.Duration, error) {
			asked := time.Now()
			err := b.control.Call(ctx, http.MethodGet, "/api/v1"+q.path(i), nil, nil)
			return time.Since(asked), err
		})
		if err != nil {
			return err
		}
		printFigure(q.what, formatLatencies(times), "p95 under "+q.target.String(), quantile(times, .95) < q.target)
	}
	return b.retag(ctx, top)
}

// sendHistory publishes batches of clicks as an edge would. The link of rank n gets 1/n of the first link's clicks.
// The top hundredth of the links are clicked throughout the 90 days, and each other link for a few days.
func (b *bench) sendHistory(ctx context.Context, ranks []int) (sent int64, err error) {
	nc, err := nats.Connect(b.NATS.URL)
	if err != nil {
		return 0, err
	}
	defer nc.Close()
	js, err := jetstream.New(nc, jetstream.WithDefaultTimeout(time.Minute))
	if err != nil {
		return 0, err
	}
	var domain int64
	if err := b.db.QueryRowContext(ctx, `SELECT id FROM domains`).Scan(&domain); err != nil {
		return 0, err
	}
	labels := b.labels()
	log := testbed.NewLog("history")
	random := rand.New(rand.NewPCG(4, 4))
	now := time.Now()
	harmonic := math.Log(float64(len(ranks))) + 0.5772
	for i, l := range b.coldLinks {
		id, _ := strconv.ParseInt(l.ID, 10, 64)
		launch := time.Duration(random.Int64N(int64(historySpan)))
		for range int(math.Round(float64(b.Clicks) / harmonic / float64(ranks[i]+1))) {
			at := (launch + time.Duration(random.ExpFloat64()*float64(48*time.Hour))) % historySpan
			if ranks[i] < len(ranks)/100 {
				at = time.Duration(random.Int64N(int64(historySpan)))
			}
			person := random.IntN(250 * len(labels))
			key := link.Key{Domain: domain, Code: l.Code}
			log.Add(id, key, now.Add(at-historySpan), uint64(person), &labels[person/250])
			sent++
			if log.Full() {
				if err := publish(ctx, js, log.Cut(), 200); err != nil {
					return 0, err
				}
			}
		}
	}
	return sent, publish(ctx, js, log.Cut(), 0)
}

// labels returns the breakdown labels that an edge would derive from each profile.
func (b *bench) labels() []testbed.Labels {
	all := make([]testbed.Labels, len(b.profiles))
	bots := visitor.NewBotDetector(visitor.BotList{})
	for i, p := range b.profiles {
		s := visitor.ParseUserAgent(p.userAgent)
		region := p.location[1] + "\t" + p.location[0]
		all[i] = testbed.Labels{
			wire.Country:   p.location[0],
			wire.Region:    region,
			wire.City:      p.location[2] + "\t" + region,
			wire.Referrer:  p.referrer,
			wire.Device:    s.Device,
			wire.OS:        s.OS,
			wire.Browser:   s.Browser,
			wire.App:       s.App,
			wire.Channel:   p.channel,
			wire.Edge:      fmt.Sprint("edge-", 1+i%2),
			wire.Bot:       bots.ClassifyUserAgent(p.userAgent),
			wire.UserAgent: p.userAgent,
		}
	}
	return all
}

// publish sends a batch, and waits until the aggregator is at most maxPending batches behind.
func publish(ctx context.Context, js jetstream.JetStream, batch *wire.ClickBatch, maxPending int) error {
	if _, err := js.Publish(ctx, wire.ClicksSubject, batch.Encode()); err != nil {
		return err
	}
	for ; ; time.Sleep(200 * time.Millisecond) {
		aggregator, err := js.Consumer(ctx, "EDGELINK_CLICKS", "aggregator")
		if err != nil {
			return err
		}
		info := aggregator.CachedInfo()
		if int(info.NumPending)+info.NumAckPending <= maxPending {
			return nil
		}
	}
}

// retag adds the campaign tag to a link, or removes it if the link has it, and times the recount that follows.
func (b *bench) retag(ctx context.Context, l testbed.Link) error {
	before, err := b.control.Stats(ctx, "/stats?tag="+campaignTag)
	if err != nil {
		return err
	}
	tags := []string{campaignTag}
	if len(l.Tags) > 0 {
		tags = nil
	}
	start := time.Now()
	if l, err = b.control.Link(ctx, http.MethodPatch, "/"+l.ID, testbed.Fields{"tags": tags}); err != nil {
		return err
	}
	for ; ; time.Sleep(time.Second) {
		after, err := b.control.Stats(ctx, "/stats?tag="+campaignTag)
		if err != nil {
			return err
		}
		moved := max(after.Clicks-before.Clicks, before.Clicks-after.Clicks)
		if moved != 0 && moved != l.Clicks {
			return fmt.Errorf("retagging a link with %d clicks changed the tag's total by %d", l.Clicks, moved)
		}
		if moved != 0 {
			fmt.Printf("  recounting that tag after a change to its links: %s\n", time.Since(start).Round(time.Second))
			return nil
		}
	}
}
