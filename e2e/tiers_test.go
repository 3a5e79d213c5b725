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

// visitAll wants the same status for n codes.
func (w *world) visitAll(e *edge, n, status int, code func(i int) string) {
	w.Helper()
	w.inParallel(n, 32, func(i int) error {
		r, err := e.Visit(w.Context(), code(i))
		if err == nil && r.Status != status {
			err = fmt.Errorf("/%s: status %d from the tier %q", code(i), r.Status, r.Tier())
		}
		return err
	})
}

// redisReads asks Redis itself how many links it has been asked for.
func (w *world) redisReads(client *redis.Client) int {
	m := regexp.MustCompile(`cmdstat_getex:calls=(\d+)`).
		FindStringSubmatch(client.Info(w.Context(), "commandstats").Val())
	if m == nil {
		return 0
	}
	n, err := strconv.Atoi(m[1])
	require.NoError(w, err)
	return n
}

func TestAScanOfUnknownCodesStopsAtTheFilter(t *testing.T) {
	w := newWorld(t, "--max-misses=0", "--hot-links=200")
	client := w.redis()
	links := w.createMany(9400) // as full as a filter gets
	w.heat(links[:200]...)

	const requests = 30_000
	lookups := func() int {
		return w.redisReads(client) + int(w.status(w.edges[0]).DBLookups+w.status(w.edges[1]).DBLookups)
	}
	before := lookups()
	for n, e := range w.edges {
		w.visitAll(e, requests/2, 404, func(i int) string { return fmt.Sprintf("x%d_%d", n, i) })
	}
	behind := lookups() - before
	t.Logf("%d look-ups in Redis and MySQL together", behind)
	assert.LessOrEqual(t, behind, requests*2/100)

	for _, e := range w.edges {
		for _, l := range links[:200] {
			require.Equal(t, "hot", w.visit(e, l.Code).Tier())
		}
	}
}

func TestFilterGrowsWithoutARestartAndLosesNoLink(t *testing.T) {
	w := newWorld(t, "--max-misses=0")
	e := w.edges[0]
	assert.InDelta(t, 1.2*10_000, w.status(e).FilterBytes, 100)

	var links []testbed.Link
	for range 4 { // links are made while filters are built, loaded and swapped
		fresh := w.createMany(5000)
		w.visitAll(e, 500, 302, func(i int) string { return fresh[i*10].Code })
		links = append(links, fresh...)
	}
	w.eventually(
		"the filter has room for all",
		func() bool { return float64(w.status(e).FilterBytes) > 1.2*float64(len(links)) },
	)
	assert.Less(t, float64(w.status(e).FilterBytes), 2.41*float64(len(links)+6))

	w.visitAll(e, len(links), 302, func(i int) string { return links[i].Code })
	before := w.status(e).DBLookups
	w.visitAll(e, 5000, 404, func(i int) string { return fmt.Sprint("x_", i) })
	assert.Less(t, w.status(e).DBLookups-before, int64(5000*2/100))
}

func TestConcurrentMissesBecomeOneLookup(t *testing.T) {
	w := newWorld(t, "--redis=", "--mysql-connections=8")
	e := w.edges[0]
	links := w.createMany(50)

	before := w.status(e).DBLookups
	w.inParallel(len(links)*40, 200, func(i int) error {
		r, err := e.Visit(t.Context(), links[i/40].Code)
		if err == nil && r.Status != 302 {
			err = fmt.Errorf("status %d", r.Status)
		}
		return err
	})
	assert.Equal(t, int64(len(links)), w.status(e).DBLookups-before)
}

func TestAHungDatabaseGetsFewLookupsAndHotLinksGoOn(t *testing.T) {
	w := newWorld(t, "--redis=", "--mysql-connections=8")
	e := w.edges[0]
	links := w.createMany(301)
	w.heat(links[300])

	before := w.status(e).DBQueries
	w.MySQL.Freeze()
	w.visitAll(e, 300, 503, func(i int) string { return links[i].Code })
	assert.Less(t, w.status(e).DBQueries-before, int64(30), "once the breaker is open, none is sent")
	w.expect(links[300].Code, 302, links[300].URL)

	w.MySQL.Thaw()
	w.eventually("look-ups work again", func() bool { return w.visit(e, links[0].Code).Status == 302 })
}

func TestTheHotSetFollowsTheTraffic(t *testing.T) {
	w := newWorld(t, "--hot-links=50")
	links := w.createMany(2100)
	yesterday := links[:50]
	today := links[50:100]
	once := links[100:]
	w.heat(yesterday...)

	e := w.edges[0]
	w.visitAll(e, len(once), 302, func(i int) string { return once[i].Code })
	assert.Equal(t, "memory", w.visit(e, once[0].Code).Tier(), "a link seen once is not in proxy_cache")
	for _, l := range yesterday {
		require.Equal(t, "hot", w.visit(e, l.Code).Tier(), "and displaces nothing")
	}

	w.eventually("today's links have taken over", func() bool {
		hot := 0
		for _, l := range today {
			if w.visit(e, l.Code).Tier() == "hot" {
				hot++
			}
		}
		return hot == len(today)
	})
	assert.Equal(t, 50, w.status(e).HotLinks)
	r := w.visit(e, yesterday[0].Code)
	assert.Equal(t, yesterday[0].URL, r.Location())
	assert.NotEqual(t, "hot", r.Tier())
}

func TestALookUpShowsWhatEachTierHoldsAndBringsNothingIn(t *testing.T) {
	w := newMixedWorld(t)
	l := w.create("https://example.com/a")
	client := w.redis()
	holders := func(status string) (names []string) {
		for _, c := range w.call("GET", "/tiers?short_url="+l.ShortURL, nil)["tiers"].([]any) {
			if c := c.(fields); c["status"] == status && c["tier"] != "bloom" {
				names = append(names, strings.TrimPrefix(fmt.Sprint(c["edge"], " ", c["tier"]), "<nil> "))
			}
		}
		return names
	}
	w.awaitInRedis(client, l)
	for range 4 {
		assert.Equal(t, []string{"db", "redis"}, holders("held"))
	}
	w.eventually("it is hot on both edges", func() bool {
		w.expect(l.Code, 302, l.URL)
		return slices.Contains(holders("held"), "edge-1 saved") && slices.Contains(holders("held"), "edge-2 saved")
	})
	assert.Subset(t, holders("held"), []string{"edge-1 hot", "edge-1 memory", "edge-2 memory"})
	w.eventually("both edges have reported who answered", func() bool {
		return !slices.ContainsFunc(w.call("GET", "/edges", nil)["edges"].([]any), func(e any) bool {
			answers := e.(fields)["answers"].(fields)
			return answers["memory"] == 0.0 || answers["redis"] == 0.0
		})
	})

	key, stale := w.inRedis(client, l.Code)
	w.write("PATCH", "/"+l.ID, fields{"url": "https://example.com/b"})
	w.eventually("no tier is behind", func() bool { return holders("outdated") == nil })
	require.NoError(t, client.Set(t.Context(), key, stale, 0).Err())
	assert.Equal(t, []string{"redis"}, holders("outdated"))
	w.edges[1].Freeze()
	defer w.edges[1].Thaw()
	assert.Equal(t, []string{"edge-2 edge"}, holders("unknown"))
}
