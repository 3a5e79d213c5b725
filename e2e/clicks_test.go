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

// counted returns a link's statistics once no edge has a click left, and they
// have the given number of redirects.
func (w *world) counted(l testbed.Link, want int) (s testbed.Stats) {
	w.Helper()
	w.eventually(fmt.Sprint("/", l.Code, " has ", want, " clicks"), func() bool {
		var err error
		s, err = w.control.Stats(w.Context(), "/links/"+l.ID+"/stats")
		require.NoError(w, err)
		require.LessOrEqual(w, s.Clicks+s.Bots, int64(want))
		return s.Clicks+s.Bots == int64(want)
	})
	return s
}

func (w *world) awaitShipped(edges ...*edge) {
	w.Helper()
	for _, e := range edges {
		w.eventually(e.Name+" has no backlog", func() bool { return w.status(e).Backlog == 0 })
	}
}

func (w *world) number(query string) (n int) {
	db, err := w.MySQL.Open("edgelink")
	require.NoError(w, err)
	defer db.Close()
	require.NoError(w, db.QueryRowContext(w.Context(), query).Scan(&n))
	return n
}

func TestVisitorsAreCountedForWhoTheyAre(t *testing.T) {
	atlas := filepath.Join(t.TempDir(), "places.mmdb")
	require.NoError(
		t,
		testbed.WriteAtlas(atlas, map[string]testbed.Place{"81.2.69.142/31": {"GB", "England", "London"}}),
	)
	w := newStack(t)
	flags := []string{"--geoip=" + atlas, "--trusted-proxy=127.0.0.1,10.0.0.0/8", "--country-header=CF-IPCountry"}
	both := []*edge{w.join("nginx", flags...), w.join("plain", append(flags, "--nginx=false")...)}
	wary := w.join("wary", "--geoip="+atlas, "--trusted-proxy=10.0.0.0/8", "--country-header=CF-IPCountry")
	require.NoError(
		t,
		w.control.Call(
			t.Context(),
			"PUT",
			"/api/v1/bots",
			fields{"networks": []string{"192.0.2.7"}, "agents": []string{"SMSGate"}},
			nil,
		),
	)
	people := w.create("https://example.com/")
	bots := w.create("https://example.com/")
	odd := w.create("https://example.com/")
	spoofed := w.create("https://example.com/")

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
		for _, agent := range []string{"WhatsApp/2.23", "Slackbot-LinkExpanding 1.0", "facebookexternalhit/1.1", weChat + " smsgate"} {
			redirect("GET", bots.Code, "User-Agent", agent)
		}
		redirect("GET", bots.Code, "X-Forwarded-For", "192.0.2.7")

		redirect("GET", odd.Code, "Referer", "https://long.example/"+strings.Repeat("x", 3000))
		redirect("GET", odd.Code, "User-Agent", weChat+"\t\"quoted\" \\ \xff\xfe")
	}
	w.visit(wary, spoofed.Code, "User-Agent", weChat, "X-Forwarded-For", "81.2.69.142, 10.0.0.8", "CF-IPCountry", "CN")

	s := w.counted(people, 6)
	assert.Equal(t, []int64{6, 3}, []int64{s.Clicks, s.Visitors}, "a visitor is the same on every edge")
	for dimension, want := range map[string]map[string]int64{
		"country": {"GB": 2, "CN": 2, "Unknown": 2}, "region": {"England": 2, "Unknown": 4}, "city": {"London": 2, "Unknown": 4},
		"referrer": {"example.org": 2, "direct": 4}, "channel": {"sms": 4, "none": 2}, "edge": {"nginx": 3, "plain": 3},
		"device": {"Phone": 6}, "os": {"iOS": 6}, "browser": {"WebView": 4, "Safari": 2}, "app": {"WeChat": 4, "none": 2},
	} {
		assert.Equal(t, want, s.By(dimension), dimension)
	}
	assert.Equal(t, map[string]int64{"head": 2, "prefetch": 4, "preview": 6, "listed": 4}, w.counted(bots, 16).BotKinds)
	assert.Equal(t, map[string]int64{"long.example": 2, "direct": 2}, w.counted(odd, 4).By("referrer"))
	assert.Equal(t, map[string]int64{"Unknown": 1}, w.counted(spoofed, 1).By("country"))

	command := exec.CommandContext(t.Context(), filepath.Join(bin, "edgelink"), "clicks", "--format=csv")
	command.Env = append(
		testbed.Environ(),
		"EDGELINK_URL="+w.control.URL,
		"EDGELINK_KEY="+w.control.Key,
		"EDGELINK_DOMAIN=no.example",
	)
	out, err := command.Output()
	require.NoError(t, err)
	assert.Equal(t, 1+27, strings.Count(string(out), "\n"))
	assert.Equal(t, 2, strings.Count(string(out), ",81.2.69.0/24,GB,England,London,example.org,sms,"))
	assert.Regexp(t, spoofed.Code+",.*,127.0.0.0/24,.*,wary\n", string(out))
	out, err = exec.CommandContext(t.Context(), command.Path, "clicks", "--server", w.control.URL, "--key=wrong").
		CombinedOutput()
	assert.Error(t, err)
	assert.Contains(t, string(out), "the key is not known")
}

func TestEveryTierCountsAgainstTheLinkThatAnswered(t *testing.T) {
	w := newWorld(t, "--hot-links=1")
	e := w.edges[0]
	client := w.redis()
	first := w.write("POST", "", fields{"url": "https://example.com/first", "code": "promo"})
	w.awaitInRedis(client, first)
	key, _ := w.inRedis(client, first.Code)
	require.NoError(t, client.Del(t.Context(), key).Err())

	tiers := map[string]int{}
	visits := 0
	visit := func(e *edge) {
		tiers[w.visit(e, first.Code, "User-Agent", weChat).Tier()]++
		visits++
	}
	visit(e)
	w.awaitInRedis(client, first)
	visit(w.edges[1])
	w.eventually("every tier has answered", func() bool {
		visit(e)
		visit(e)
		return tiers["hot"] > 0
	})
	assert.Len(t, tiers, 5, "%v", tiers)

	// The code gets a new link while the clicks of the old one are on their way.
	w.write("POST", "/"+first.ID+"/disable", nil)
	w.expect(first.Code, 410, "")
	w.write("DELETE", "/"+first.ID, nil)
	second := w.write("POST", "", fields{"url": "https://example.com/second", "code": "promo"})
	w.expect(second.Code, 302, second.URL, "User-Agent", weChat)
	w.counted(second, 2)
	all, err := w.control.Stats(t.Context(), "/stats")
	require.NoError(t, err)
	assert.Equal(t, int64(visits+2), all.Clicks+all.Bots)
}

func TestTheTopLinksWarmANewEdgeAndAnEmptiedRedis(t *testing.T) {
	w := newWorld(t)
	links := w.createMany(4)
	client := w.redis()
	for i, visits := range []int{40, 20, 1} {
		w.visitAll(w.edges[0], visits, 302, func(int) string { return links[i].Code })
	}
	w.eventually("they are the top links", func() bool { return w.number(`SELECT COUNT(*) FROM top_links`) == 3 })
	w.write("POST", "/"+links[1].ID+"/disable", nil)

	fresh := w.join("fresh", "--hot-links=2")
	assert.Equal(t, 2, w.status(fresh).HotLinks)
	w.eventually("Lua has the first", func() bool { return w.visit(fresh, links[0].Code).Tier() == "hot" })
	assert.Equal(t, 410, w.visit(fresh, links[1].Code).Status)
	assert.Zero(t, w.status(fresh).DBLookups+w.status(fresh).RedisLookups)

	require.NoError(t, client.FlushAll(t.Context()).Err())
	w.awaitInRedis(client, links[2])
	_, unvisited := w.inRedis(client, links[3].Code)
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
