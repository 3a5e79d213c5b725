package e2e

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/internal/testbed"
)

// visitAll visits n codes in parallel, and requires the same status for each.
func (sys *system) visitAll(e *edge, n, status int, code func(i int) string) {
	sys.Helper()
	sys.inParallel(n, 32, func(i int) error {
		r, err := e.Visit(sys.Context(), code(i))
		if err == nil && r.Status != status {
			err = fmt.Errorf("/%s: status %d from the tier %q", code(i), r.Status, r.Tier())
		}
		return err
	})
}

// redisReads returns the number of link reads in Redis's own command statistics.
func (sys *system) redisReads(client *redis.Client) int {
	m := regexp.MustCompile(`cmdstat_getex:calls=(\d+)`).
		FindStringSubmatch(client.Info(sys.Context(), "commandstats").Val())
	if m == nil {
		return 0
	}
	n, err := strconv.Atoi(m[1])
	require.NoError(sys, err)
	return n
}

func TestAScanOfUnknownCodesStopsAtTheFilter(t *testing.T) {
	sys := newSystem(t, "--max-misses=0", "--hot-links=200")
	client := sys.redis()
	// This many links fill a filter as far as it is ever filled.
	links := sys.createMany(9400)
	sys.makeHot(links[:200]...)

	const requests = 30_000
	lookups := func() int {
		return sys.redisReads(client) + int(sys.status(sys.edges[0]).DBLookups+sys.status(sys.edges[1]).DBLookups)
	}
	before := lookups()
	for n, e := range sys.edges {
		sys.visitAll(e, requests/2, 404, func(i int) string { return fmt.Sprintf("x%d_%d", n, i) })
	}
	behind := lookups() - before
	t.Logf("%d look-ups in Redis and MySQL together", behind)
	assert.LessOrEqual(t, behind, requests*2/100)

	for _, e := range sys.edges {
		for _, l := range links[:200] {
			require.Equal(t, "hot", sys.visit(e, l.Code).Tier())
		}
	}
}

func TestFilterGrowsWithoutARestartAndLosesNoLink(t *testing.T) {
	sys := newSystem(t, hotSetOnly, "--max-misses=0")
	e := sys.edges[0]
	assert.InDelta(t, 1.2*10_000, sys.status(e).FilterBytes, 100)

	var links []testbed.Link
	// Links are created while filters are built, loaded and swapped.
	for range 4 {
		fresh := sys.createMany(5000)
		sys.visitAll(e, 500, 302, func(i int) string { return fresh[i*10].Code })
		links = append(links, fresh...)
	}
	sys.eventually("the filter has room for all", func() bool {
		return float64(sys.status(e).FilterBytes) > 1.2*float64(len(links))
	})
	assert.Less(t, float64(sys.status(e).FilterBytes), 2.41*float64(len(links)+6))

	sys.visitAll(e, len(links), 302, func(i int) string { return links[i].Code })
	before := sys.status(e).DBLookups
	sys.visitAll(e, 5000, 404, func(i int) string { return fmt.Sprint("x_", i) })
	assert.Less(t, sys.status(e).DBLookups-before, int64(5000*2/100))
}

func TestConcurrentMissesBecomeOneLookup(t *testing.T) {
	sys := newDirectSystem(t, hotSetOnly, "--redis=", "--mysql-connections=8")
	e := sys.edges[0]
	links := sys.createMany(50)

	before := sys.status(e).DBLookups
	sys.inParallel(len(links)*40, 200, func(i int) error {
		r, err := e.Visit(t.Context(), links[i/40].Code)
		if err == nil && r.Status != 302 {
			err = fmt.Errorf("status %d", r.Status)
		}
		return err
	})
	assert.Equal(t, int64(len(links)), sys.status(e).DBLookups-before)
}

func TestAHungDatabaseGetsFewLookupsAndHotLinksGoOn(t *testing.T) {
	sys := newDirectSystem(t, hotSetOnly, "--redis=", "--mysql-connections=8")
	e := sys.edges[0]
	links := sys.createMany(301)
	sys.makeHot(links[300])

	before := sys.status(e).DBQueries
	sys.MySQL.Freeze()
	sys.visitAll(e, 300, 503, func(i int) string { return links[i].Code })
	assert.Less(t, sys.status(e).DBQueries-before, int64(30), "once the breaker is open, none is sent")
	sys.expect(links[300].Code, 302, links[300].URL)

	sys.MySQL.Thaw()
	sys.eventually("look-ups work again", func() bool { return sys.visit(e, links[0].Code).Status == 302 })
}

func TestTheHotSetFollowsTheTraffic(t *testing.T) {
	sys := newSystem(t, hotSetOnly, "--hot-links=50")
	links := sys.createMany(2100)
	yesterday := links[:50]
	today := links[50:100]
	once := links[100:]
	sys.makeHot(yesterday...)

	e := sys.edges[0]
	sys.visitAll(e, len(once), 302, func(i int) string { return once[i].Code })
	assert.Equal(t, "memory", sys.visit(e, once[0].Code).Tier(), "a link seen once is not in proxy_cache")
	for _, l := range yesterday {
		require.Equal(t, "hot", sys.visit(e, l.Code).Tier(), "and displaces nothing")
	}

	sys.eventually("today's links have taken over", func() bool {
		hot := 0
		for _, l := range today {
			if sys.visit(e, l.Code).Tier() == "hot" {
				hot++
			}
		}
		return hot == len(today)
	})
	assert.Equal(t, 50, sys.status(e).HotLinks)
	r := sys.visit(e, yesterday[0].Code)
	assert.Equal(t, yesterday[0].URL, r.Location())
	assert.NotEqual(t, "hot", r.Tier())
}

func TestALookUpShowsWhatEachTierHoldsAndBringsNothingIn(t *testing.T) {
	sys := newMixedSystem(t, hotSetOnly)
	l := sys.create("https://example.com/a")
	client := sys.redis()
	holders := func(status string) (names []string) {
		for _, c := range sys.call("GET", "/tiers?short_url="+l.ShortURL, nil)["tiers"].([]any) {
			if c := c.(fields); c["status"] == status && c["tier"] != "bloom" {
				names = append(names, strings.TrimPrefix(fmt.Sprint(c["edge"], " ", c["tier"]), "<nil> "))
			}
		}
		return names
	}
	sys.awaitInRedis(client, l)
	for range 4 {
		assert.Equal(t, []string{"db", "redis"}, holders("held"))
	}
	sys.eventually("it is hot on both edges", func() bool {
		sys.expect(l.Code, 302, l.URL)
		return slices.Contains(holders("held"), "edge-1 saved") && slices.Contains(holders("held"), "edge-2 saved")
	})
	assert.Subset(t, holders("held"), []string{"edge-1 hot", "edge-1 memory", "edge-2 memory"})
	sys.eventually("both edges have reported who answered", func() bool {
		return !slices.ContainsFunc(sys.call("GET", "/edges", nil)["edges"].([]any), func(e any) bool {
			answers := e.(fields)["answers"].(fields)
			return answers["memory"] == 0.0 || answers["redis"] == 0.0
		})
	})

	key, stale := sys.inRedis(client, l.Code)
	sys.write("PATCH", "/"+l.ID, fields{"url": "https://example.com/b"})
	sys.eventually("no tier is behind", func() bool { return holders("outdated") == nil })
	require.NoError(t, client.Set(t.Context(), key, stale, 0).Err())
	assert.Equal(t, []string{"redis"}, holders("outdated"))
	sys.edges[1].Freeze()
	defer sys.edges[1].Thaw()
	assert.Equal(t, []string{"edge-2 edge"}, holders("unknown"))
}
