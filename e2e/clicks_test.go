package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/internal/testbed"
)

const weChat = testbed.Phone + " MicroMessenger/8.0.49"

// awaitClicks waits until a link's clicks and bot visits add up to want, and returns the link's statistics.
func (sys *system) awaitClicks(l testbed.Link, want int) (s testbed.Stats) {
	sys.Helper()
	sys.eventually(fmt.Sprint("/", l.Code, " has ", want, " clicks"), func() bool {
		var err error
		s, err = sys.control.Stats(sys.Context(), "/links/"+l.ID+"/stats")
		require.NoError(sys, err)
		require.LessOrEqual(sys, s.Clicks+s.Bots, int64(want))
		return s.Clicks+s.Bots == int64(want)
	})
	return s
}

func (sys *system) awaitShipped(edges ...*edge) {
	sys.Helper()
	for _, e := range edges {
		sys.eventually(e.Name+" has no backlog", func() bool { return sys.status(e).Backlog == 0 })
	}
}

func (sys *system) queryInt(query string) (n int) {
	db, err := sys.MySQL.Open("edgelink")
	require.NoError(sys, err)
	defer db.Close()
	require.NoError(sys, db.QueryRowContext(sys.Context(), query).Scan(&n))
	return n
}

func TestVisitorsAreCountedForWhoTheyAre(t *testing.T) {
	geoDB := filepath.Join(t.TempDir(), "places.mmdb")
	require.NoError(
		t,
		testbed.WriteGeoDB(geoDB, map[string]testbed.Location{"81.2.69.142/31": {"GB", "England", "London"}}),
	)
	sys := newSystemWithoutEdges(t)
	flags := []string{"--geoip=" + geoDB, "--trusted-proxy=127.0.0.1,10.0.0.0/8", "--country-header=CF-IPCountry"}
	both := []*edge{sys.startEdge("nginx", flags...), sys.startEdge("plain", append(flags, "--nginx=false")...)}
	distrusting := sys.startEdge(
		"wary",
		"--geoip="+geoDB,
		"--trusted-proxy=10.0.0.0/8",
		"--country-header=CF-IPCountry",
	)
	require.NoError(
		t,
		sys.control.Call(
			t.Context(),
			"PUT",
			"/api/v1/bots",
			fields{"networks": []string{"192.0.2.7"}, "agents": []string{"SMSGate"}},
			nil,
		),
	)
	people := sys.create("https://example.com/")
	bots := sys.create("https://example.com/")
	odd := sys.create("https://example.com/")
	spoofed := sys.create("https://example.com/")

	for _, e := range both {
		redirect := func(method, path string, headers ...string) {
			r, err := testbed.Send(
				t.Context(),
				method,
				e.URL+"/"+path,
				nil,
				append([]string{"User-Agent", weChat}, headers...)...)
			require.NoError(t, err)
			require.Equal(t, 302, r.Status)
		}
		redirect(
			"GET",
			people.Code+"?utm_source=sms",
			"X-Forwarded-For",
			"81.2.69.142, 10.0.0.8",
			"Referer",
			"https://www.example.org/private",
		)
		redirect("GET", people.Code+"，退订回T", "X-Forwarded-For", "192.0.2.8", "CF-IPCountry", "CN")
		redirect("GET", people.Code+"/?channel=sms", "X-Forwarded-For", "203.0.113.7", "User-Agent", testbed.Phone)

		redirect("HEAD", bots.Code)
		redirect("GET", bots.Code, "Sec-Purpose", "prefetch;prerender")
		redirect("GET", bots.Code, "Purpose", "prefetch")
		botAgents := []string{
			"WhatsApp/2.23",
			"Slackbot-LinkExpanding 1.0",
			"facebookexternalhit/1.1",
			weChat + " smsgate",
		}
		for _, agent := range botAgents {
			redirect("GET", bots.Code, "User-Agent", agent)
		}
		redirect("GET", bots.Code, "X-Forwarded-For", "192.0.2.7")

		redirect("GET", odd.Code, "Referer", "https://long.example/"+strings.Repeat("x", 3000))
		redirect("GET", odd.Code, "User-Agent", weChat+"\t\"quoted\" \\ \xff\xfe")
	}
	sys.visit(
		distrusting,
		spoofed.Code,
		"User-Agent",
		weChat,
		"X-Forwarded-For",
		"81.2.69.142, 10.0.0.8",
		"CF-IPCountry",
		"CN",
	)

	s := sys.awaitClicks(people, 6)
	assert.Equal(t, []int64{6, 3}, []int64{s.Clicks, s.Visitors}, "a visitor is the same on every edge")
	for dimension, want := range map[string]map[string]int64{
		"country":  {"GB": 2, "CN": 2, "Unknown": 2},
		"region":   {"England": 2, "Unknown": 4},
		"city":     {"London": 2, "Unknown": 4},
		"referrer": {"example.org": 2, "direct": 4},
		"channel":  {"sms": 4, "none": 2},
		"edge":     {"nginx": 3, "plain": 3},
		"device":   {"Phone": 6},
		"os":       {"iOS": 6},
		"browser":  {"WebView": 4, "Safari": 2},
		"app":      {"WeChat": 4, "none": 2},
	} {
		assert.Equal(t, want, s.By(dimension), dimension)
	}
	assert.Equal(t, map[string]int64{
		"head":     2,
		"prefetch": 4,
		"preview":  6,
		"listed":   4,
	}, sys.awaitClicks(bots, 16).BotKinds)
	assert.Equal(t, map[string]int64{"long.example": 2, "direct": 2}, sys.awaitClicks(odd, 4).By("referrer"))
	assert.Equal(t, map[string]int64{"Unknown": 1}, sys.awaitClicks(spoofed, 1).By("country"))

	command := exec.CommandContext(t.Context(), filepath.Join(bin, "edgelink"), "clicks", "--format=csv")
	command.Env = append(
		testbed.Environ(),
		"EDGELINK_URL="+sys.control.URL,
		"EDGELINK_KEY="+sys.control.Key,
		"EDGELINK_DOMAIN=no.example",
	)
	out, err := command.Output()
	require.NoError(t, err)
	assert.Equal(t, 1+27, strings.Count(string(out), "\n"))
	assert.Equal(t, 2, strings.Count(string(out), ",81.2.69.0/24,GB,England,London,example.org,sms,"))
	assert.Regexp(t, spoofed.Code+",.*,127.0.0.0/24,.*,wary\n", string(out))
	out, err = exec.CommandContext(t.Context(), command.Path, "clicks", "--server", sys.control.URL, "--key=wrong").
		CombinedOutput()
	assert.Error(t, err)
	assert.Contains(t, string(out), "the key is not known")
}

func TestEveryTierCountsAgainstTheLinkThatAnswered(t *testing.T) {
	sys := newDirectSystem(t, hotSetOnly, "--hot-links=1")
	e := sys.edges[0]
	client := sys.redis()
	first := sys.write("POST", "", fields{"url": "https://example.com/first", "code": "promo"})
	sys.awaitInRedis(client, first)
	key, _ := sys.inRedis(client, first.Code)
	require.NoError(t, client.Del(t.Context(), key).Err())

	tiers := map[string]int{}
	visits := 0
	visit := func(e *edge) {
		tiers[sys.visit(e, first.Code, "User-Agent", weChat).Tier()]++
		visits++
	}
	visit(e)
	sys.awaitInRedis(client, first)
	visit(sys.edges[1])
	sys.eventually("every tier has answered", func() bool {
		visit(e)
		visit(e)
		return tiers["hot"] > 0
	})
	assert.Len(t, tiers, 5, "%v", tiers)

	// The code gets a new link while the old link's clicks are not yet counted.
	sys.write("POST", "/"+first.ID+"/disable", nil)
	sys.expect(first.Code, 410, "")
	sys.write("DELETE", "/"+first.ID, nil)
	second := sys.write("POST", "", fields{"url": "https://example.com/second", "code": "promo"})
	sys.expect(second.Code, 302, second.URL, "User-Agent", weChat)
	sys.awaitClicks(second, 2)
	all, err := sys.control.Stats(t.Context(), "/stats")
	require.NoError(t, err)
	assert.Equal(t, int64(visits+2), all.Clicks+all.Bots)
}

func TestTheTopLinksWarmANewEdgeAndAnEmptiedRedis(t *testing.T) {
	sys := newSystem(t)
	links := sys.createMany(4)
	client := sys.redis()
	for i, visits := range []int{40, 20, 1} {
		sys.visitAll(sys.edges[0], visits, 302, func(int) string { return links[i].Code })
	}
	sys.eventually("they are the top links", func() bool { return sys.queryInt(`SELECT COUNT(*) FROM top_links`) == 3 })
	sys.write("POST", "/"+links[1].ID+"/disable", nil)

	fresh := sys.startEdge("fresh", "--hot-links=2")
	assert.Equal(t, 2, sys.status(fresh).HotLinks)
	sys.eventually("Lua has the first", func() bool { return sys.visit(fresh, links[0].Code).Tier() == "hot" })
	assert.Equal(t, 410, sys.visit(fresh, links[1].Code).Status)
	assert.Zero(t, sys.status(fresh).DBLookups+sys.status(fresh).RedisLookups)

	require.NoError(t, client.FlushAll(t.Context()).Err())
	sys.awaitInRedis(client, links[2])
	_, unvisited := sys.inRedis(client, links[3].Code)
	assert.Empty(t, unvisited)
}

func TestServeCountsOnSQLiteAndThroughARestart(t *testing.T) {
	t.Parallel()
	bed := openBed(t)
	p, site, api := serve(t, bed, "all", "--admin-key", bed.Secret)
	api.Key = bed.Secret
	l, err := api.Link(t.Context(), "POST", "", fields{"url": "https://example.com/"})
	require.NoError(t, err)
	follower := bed.Add(
		"follower",
		[]string{filepath.Join(bin, "edgelink"), "clicks", "--follow", "--server", api.URL},
		nil,
	)
	follower.Env = []string{"EDGELINK_KEY=" + bed.Secret}
	require.NoError(t, follower.Launch())
	visit := func() {
		_, err = site.Visit(t.Context(), l.Code, "User-Agent", weChat)
		require.NoError(t, err)
	}
	visit()
	eventually(t, "the click is followed", func() bool { return strings.Contains(follower.Log(), `"app":"WeChat"`) })
	follower.Stop()
	assert.Zero(t, follower.ExitCode())

	visit()
	p.Stop()
	require.NoError(t, os.RemoveAll(filepath.Join(bed.Dir, "my data?", "nats")))
	require.NoError(t, p.Start(t.Context()))
	eventually(t, "both are counted", func() bool {
		s, err := api.Stats(t.Context(), "/links/"+l.ID+"/stats")
		return err == nil && s.Clicks == 2 && s.Visitors == 1
	})
}
