package controlplane_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/controlplane"
	"github.com/edgelink/edgelink/controlplane/internal/analytics/rollup"
	"github.com/edgelink/edgelink/internal/testbed"
	"github.com/edgelink/edgelink/internal/wire"
)

// stats reads the statistics at a path, and checks that the series and the breakdowns add up to the totals.
func (p *plane) stats(path string) testbed.Stats {
	p.Helper()
	s, err := p.Stats(p.Context(), path)
	require.NoError(p, err)
	var clicks, bots, kinds int64
	for _, point := range s.Series {
		clicks += point.Clicks
		bots += point.Bots
	}
	for _, n := range s.BotKinds {
		kinds += n
	}
	require.Equal(p, []int64{s.Clicks, s.Bots, s.Bots}, []int64{clicks, bots, kinds}, path)
	breakdowns := 0
	for _, d := range rollup.Breakdowns {
		if !d.PerLink() || strings.Contains(path, "/links/") {
			breakdowns++
		}
	}
	require.Len(p, s.Breakdowns, breakdowns, "only a link has targets")
	for dimension, shares := range s.Breakdowns {
		sum := int64(0)
		for _, share := range shares {
			sum += share.Clicks
		}
		require.Equal(p, s.Clicks, sum, "%s by %s", path, dimension)
	}
	return s
}

func TestAggregatorsCountEachClickOnceInAnyOrderAndOverlap(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		start(t, p.cfg)
		s := p.newClickSender()
		random := rand.New(rand.NewPCG(1, 1))
		links, err := p.CreateMany(t.Context(), 20, func(int) fields { return fields{"url": anyURL} })
		require.NoError(t, err)
		for i := range 2000 {
			s.click(links[i%20], time.Now(), 1, labels{wire.Channel: fmt.Sprint(i % 4)})
		}
		whole := s.log.Cut()

		// The same clicks are cut into batches three times over, as edges that restart would cut them.
		var parts []wire.ClickBatch
		for range 3 {
			for from := int64(0); from < whole.To; {
				part := *whole
				part.Range = wire.Range{From: from, To: min(whole.To, from+1+random.Int64N(80))}
				part.Clicks = whole.Clicks[part.From:part.To]
				parts = append(parts, part)
				from = part.To
			}
		}
		random.Shuffle(len(parts), func(i, j int) { parts[i], parts[j] = parts[j], parts[i] })
		seen := int64(0)
		for some := range slices.Chunk(parts, 10) {
			for _, part := range some {
				s.publish(part.Encode())
			}
			now := p.stats("/stats").Clicks
			require.True(t, seen <= now && now <= 2000, "%d clicks after %d", now, seen)
			seen = now
		}
		s.flushAndRollUp()
		assert.Equal(t, map[string]int64{"0": 500, "1": 500, "2": 500, "3": 500}, p.stats("/stats").By("channel"))
		for _, l := range links {
			assert.Equal(t, int64(100), p.link("GET", "/"+l.ID, nil).Clicks)
		}
		assert.Equal(
			t,
			int64(1),
			p.queryInt(`SELECT COUNT(*) FROM click_logs WHERE applied = '[{"from":0,"to":2000}]'`),
		)
	})
}

func TestClicksGoToTheirOwnLinkAndWorkspaceOrNowhere(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		s := p.newClickSender()
		now := time.Now()
		require.NoError(t, p.Call(t.Context(), "POST", "/api/v1/domains", fields{"domain": "two.example"}, nil))
		create := func(domain, code string) testbed.Link {
			return p.link("POST", "", fields{"url": anyURL, "domain": domain, "code": code, "tags": []string{"x"}})
		}
		first := create("sho.rt", "a")
		second := create("two.example", "a")
		foreign := p.newWorkspace("Other").link("POST", "", fields{
			"url":  anyURL,
			"code": "foreign",
			"tags": []string{"x"},
		})
		s.click(first, now, 1, labels{})
		// These clicks come from an edge with a wrong clock.
		s.click(second, now.AddDate(50, 0, 0), 2, labels{})
		s.click(foreign, now, 4, labels{})
		s.click(testbed.Link{ID: "999", Domain: "sho.rt", Code: "a"}, now, 8, labels{})
		s.click(testbed.Link{ID: first.ID, Domain: "sho.rt", Code: "of-another-database"}, now, 16, labels{})

		check := func() {
			for path, want := range map[string]int64{
				"/stats":                         3,
				"/stats?tag=x":                   3,
				"/stats?tag=y":                   0,
				"/stats?domain=sho.rt":           1,
				"/stats?domain=two.example":      2,
				"/links/" + second.ID + "/stats": 2,
			} {
				assert.Equal(t, want, p.stats(path).Clicks, path)
			}
		}
		s.flush()
		check()
		s.flushAndRollUp()
		check()
		assert.Equal(t, int64(1), p.link("GET", "/"+first.ID, nil).Clicks)
		assert.Equal(t, "link_not_found", p.withNewKey().problemCode("GET", "/links/"+foreign.ID+"/stats", nil))
		assert.Equal(t, "link_not_found", p.withNewKey().problemCode("GET", "/clicks?link="+foreign.ID, nil))
		assert.NotContains(t, p.getText("/clicks")+p.getText("/stats/top"), "foreign")

		p.link("DELETE", "/"+first.ID, nil)
		assert.Zero(t, p.stats("/links/"+create("sho.rt", "a").ID+"/stats").Clicks)
		check()
	})
}

func TestATagsStatisticsFollowItsLinks(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		s := p.newClickSender()
		now := time.Now()
		links, err := p.CreateMany(t.Context(), 120, func(int) fields {
			return fields{"url": anyURL, "tags": []string{"old"}}
		})
		require.NoError(t, err)
		for _, l := range links {
			s.click(l, now.AddDate(0, 0, -9), 1, labels{})
			s.click(l, now, 1, labels{})
		}
		s.click(links[0], now, 10, labels{wire.Country: "SE"})
		s.flushAndRollUp()

		awaitTag := func(tag string, want int64) testbed.Stats {
			p.eventually(func() bool {
				stats, err := p.Stats(t.Context(), "/stats?tag="+tag)
				return err == nil && stats.Clicks == want && !stats.Recounting
			})
			return p.stats("/stats?tag=" + tag)
		}
		p.link("PATCH", "/"+links[0].ID, fields{"tags": []string{"新"}})
		if soon := p.stats("/stats?tag=新"); !soon.Recounting {
			assert.Equal(t, int64(12), soon.Clicks)
		}
		s.click(links[0], now, 1, labels{wire.Country: "SE"})
		s.click(links[1], now, 1, labels{})
		s.flushAndRollUp()
		moved := awaitTag("新", 13)
		left := awaitTag("old", 239)
		assert.Equal(
			t,
			[]int64{13, 11, 239, 0},
			[]int64{moved.Visitors, moved.By("country")["SE"], left.Visitors, left.By("country")["SE"]},
		)
		assert.Equal(t, []string{links[1].Code}, p.rankedCodes("top?tag=old&limit=1"))

		// The statistics do not miss a change that was pruned from the log before they followed it.
		p.stop()
		statements := []string{
			`UPDATE link_tags SET tag = 'old'`,
			`UPDATE tally_state SET followed = 0`,
			`UPDATE change_head SET pruned = seq`,
		}
		for _, statement := range statements {
			_, err = p.db().ExecContext(t.Context(), statement)
			require.NoError(t, err)
		}
		p = p.restart(func(*controlplane.Config) {})
		awaitTag("old", 252)
		awaitTag("新", 0)
	})
}

func TestFineBucketsAgeOutAndTotalsStay(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		require.NoError(t, p.Call(t.Context(), "PATCH", "/api/v1/workspace", fields{"time_zone": "Asia/Kolkata"}, nil))
		s := p.newClickSender()
		l := p.link("POST", "", fields{"url": anyURL})
		for i := range 300 {
			s.click(l, time.Now().Add(-time.Duration(i*i)*time.Minute), 1, labels{wire.Channel: fmt.Sprint(i % 7)})
		}
		s.flushAndRollUp()
		path := "/links/" + l.ID + "/stats"
		byDay := p.stats(path)
		byHour := p.stats(path + "?last=70h")
		rows := p.queryInt(`SELECT COUNT(*) FROM tallies`)
		assert.Equal(t, []int64{300, 300}, []int64{byDay.Clicks, byDay.Visitors})

		p = p.restart(func(c *controlplane.Config) {
			c.MinuteRetention = 2 * time.Hour
			c.HourRetention = 72 * time.Hour
		})
		now := time.Now().Unix() / 60
		p.eventually(func() bool {
			return p.queryInt(
				`SELECT COUNT(*) FROM tallies WHERE (grain = 0 AND ends < ?) OR (grain = 1 AND ends < ?)`,
				now-2*60-1,
				now-72*60-1,
			) == 0
		})
		assert.Less(t, p.queryInt(`SELECT COUNT(*) FROM tallies`), rows/4)
		aged := p.stats(path)
		assert.Equal(t, byDay.Series, aged.Series[:len(byDay.Series)])
		assert.Equal(
			t,
			[]any{byDay.Breakdowns, byDay.Visitors, false},
			[]any{aged.Breakdowns, aged.Visitors, aged.Estimated},
		)
		assert.Subset(t, p.stats(path+"?last=71h").Series, byHour.Series)
		assert.Equal(t, "interval_too_fine", p.problemCode("GET", path+"?last=80h", nil))
		assert.Equal(t, "interval_too_fine", p.problemCode("GET", path+"?last=4h&interval=minute", nil))
	})
}

func TestAFloodOfValuesGrowsNoTable(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		s := p.newClickSender()
		l := p.link("POST", "", fields{"url": anyURL})
		at := time.Now()
		flood := func(round int) (rows, bytes int64) {
			for i := range 2000 {
				s.visitors = 0
				s.click(l, at, 1, labels{
					wire.Referrer: fmt.Sprint(round, "-", 1000+i),
					wire.Channel:  fmt.Sprint(round, "-", 1000+i),
				})
			}
			s.click(l, at, 5, labels{wire.Referrer: "example.org"})
			s.flushAndRollUp()
			return p.queryInt(`SELECT COUNT(*) FROM tallies`), p.queryInt(`SELECT SUM(LENGTH(details)) FROM tallies`)
		}
		rows, bytes := flood(1)
		moreRows, moreBytes := flood(2)
		assert.Equal(t, rows, moreRows)
		assert.InDelta(t, bytes, moreBytes, 100)
		assert.Equal(t, map[string]int64{"example.org": 10, "other": 4000}, p.stats("/stats?limit=1").By("referrer"))
	})
}
