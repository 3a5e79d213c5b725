package e2e

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/internal/testbed"
)

// awaitStored waits until an edge's store has all of a number of links.
func (sys *system) awaitStored(e *edge, links int) {
	sys.Helper()
	sys.eventually(e.Name+" has stored every link", func() bool {
		s := sys.status(e)
		return s.Store == "complete" && s.StoreLinks == links
	})
}

// visitEach requires each link's redirect, and returns how many each tier has given.
func (sys *system) visitEach(e *edge, links []testbed.Link) map[string]int {
	sys.Helper()
	tiers := map[string]int{}
	for _, l := range links {
		r := sys.visit(e, l.Code)
		require.Equal(sys, l.URL, r.Location(), "/%s: status %d from the tier %q", l.Code, r.Status, r.Tier())
		tiers[r.Tier()]++
	}
	return tiers
}

func TestEveryLinkIsServedOnItsFirstVisitWithoutTheOriginAndAfterARestart(t *testing.T) {
	sys := newSystemWithoutEdges(t)
	sys.disruptsProcesses = true
	links := sys.createMany(3500)
	gone := sys.create("https://example.com/gone")
	sys.write("DELETE", "/"+gone.ID, nil)
	renamed := sys.create("https://example.com/renamed")
	links = append(links, renamed, sys.write("PATCH", "/"+renamed.ID, fields{"code": "new-name"}))
	withNginx := sys.startEdge("edge-1")
	plain := sys.startEdge("edge-2", "--nginx=false")
	links = append(links, sys.createMany(100)...)
	links[0] = sys.write("PATCH", "/"+links[0].ID, fields{"url": "https://example.com/edited"})

	withNginx.Kill()
	withNginx.KillNginx()
	plain.Kill()
	sys.stopOrigin()
	sys.start(withNginx.Process)
	sys.start(plain.Process)
	assert.Equal(t, map[string]int{"hot": len(links)}, sys.visitEach(withNginx, links))
	assert.Equal(t, map[string]int{"store": len(links)}, sys.visitEach(plain, links))
	sys.expectUnavailable(withNginx, gone.Code)

	withNginx.Kill()
	sys.visitEach(withNginx, links[:100])
}

func TestALinkThatForwardsPathsIsServedWithoutTheOriginAndAfterARestart(t *testing.T) {
	sys := newSystemWithoutEdges(t)
	sys.disruptsProcesses = true
	sys.createForwarding("docs", fields{"url": "https://example.com/docs"})
	e := sys.startJoinedEdge("edge-1")
	sys.eventually("the edge has saved the prefix rules", func() bool {
		_, err := os.Stat(filepath.Join(e.Data, "store", "prefix-rules"))
		return err == nil
	})
	sys.write("DELETE", "/"+sys.create("https://example.com/").ID, nil) // This commits the store.

	e.Kill()
	sys.stopOrigin()
	sys.start(e.Process)
	assert.Equal(t, "https://example.com/docs", sys.visit(e, "docs").Location())
	// The edge may have acknowledged a link with this code just before it was killed.
	sys.expectUnavailable(e, "docs/install")
}

func TestAStoreThatIsTooSmallHasTheNewestAndTheMostVisitedLinks(t *testing.T) {
	sys := newSystemWithoutEdges(t)
	links := sys.createMany(10_000)
	e := sys.startEdge("edge-1", "--store-mb=1")
	status := sys.status(e)
	assert.Equal(t, "full", status.Store)
	assert.LessOrEqual(t, status.StoreBytes, int64(1<<20))

	assert.Equal(t, map[string]int{"hot": 100}, sys.visitEach(e, links[len(links)-100:]))
	assert.Zero(t, sys.visitEach(e, links[:100])["hot"])
	sys.makeHot(links[:10]...)
	assert.Equal(t, map[string]int{"hot": 100}, sys.visitEach(e, sys.createMany(100)))
}

func TestADamagedStoreIsRebuiltWhileTheEdgeServes(t *testing.T) {
	sys := newSystemWithoutEdges(t)
	sys.disruptsProcesses = true
	e := sys.startEdge("edge-1")
	links := sys.createMany(300)
	rng := rand.New(rand.NewPCG(1, 1))
	for _, damage := range []struct {
		name   string
		inject func() error
	}{
		{"damaged links", func() error { return e.DamageStore("links", rng) }},
		{"a damaged index", func() error { return e.DamageStore("index", rng) }},
		{"a deleted file", func() error { return os.Remove(e.StorePath("links")) }},
		{"another destination, while the edge was stopped", func() error {
			e.Stop()
			defer sys.start(e.Process)
			data, err := os.ReadFile(e.StorePath("links"))
			require.NoError(t, err)
			data = bytes.ReplaceAll(data, []byte("example"), []byte("evilcom"))
			return os.WriteFile(e.StorePath("links"), data, 0o600)
		}},
		{"a deleted folder, under an nginx that is adopted", func() error {
			e.Kill()
			oldNginx := e.NginxPID()
			require.NoError(t, os.RemoveAll(e.StorePath("")))
			sys.start(e.Process)
			if os.Geteuid() == 0 { // Workers with their own account have inherited the old folder.
				sys.eventually("a new nginx runs", func() bool {
					return e.NginxPID() != oldNginx && e.Ready(t.Context()) == nil
				})
			}
			return nil
		}},
	} {
		require.NoError(t, damage.inject(), damage.name)
		sys.visitEach(e, links)
		links[0] = sys.write("PATCH", "/"+links[0].ID, fields{"url": fmt.Sprint("https://example.com/", rng.Int())})
		sys.eventually("Lua answers again after "+damage.name, func() bool {
			return sys.visitEach(e, links)["hot"] == len(links)
		})
		sys.awaitStored(e, len(links)+1) // createMany adds one more link.
	}
}

func TestLuaAnswersForLinksThatHaveStartedSinceTheyWereStored(t *testing.T) {
	sys := newSystemWithoutEdges(t)
	e := sys.startEdge("edge-1")
	l := sys.write("POST", "", fields{"url": "https://example.com/", "starts_at": time.Now().Add(time.Second)})
	// The look-up of the tiers is no visit, so the link does not become hot.
	sys.eventually("Lua has the redirect", func() bool {
		return slices.ContainsFunc(
			sys.call("GET", "/tiers?short_url="+l.ShortURL, nil)["tiers"].([]any),
			func(c any) bool {
				return c.(fields)["tier"] == "hot" && c.(fields)["status"] == "held"
			},
		)
	})
	assert.Equal(t, "hot", sys.visit(e, l.Code).Tier())
}

func TestAStoreIsDiscardedIfTheFirstReleaseHasRunSince(t *testing.T) {
	sys := newSystemWithoutEdges(t)
	sys.disruptsProcesses = true
	e := sys.startEdge("edge-1")
	l := sys.create("https://example.com/")
	e.Stop()
	savedHotSet := filepath.Join(e.Data, "hot-set")
	require.NoError(t, os.WriteFile(savedHotSet, []byte("edgelink hot set 1\n"), 0o600))
	sys.stopOrigin()

	require.NoError(t, e.Launch())
	sys.eventually("it is up", func() bool { return testbed.Answers(e.AdminURL+"/healthz")(t.Context()) == nil })
	sys.expectUnavailable(e, l.Code)
	assert.NoFileExists(t, savedHotSet)
}

func TestLuaReplaysExactlyWhatTheAgentAnswersForStoppedLinksAndRules(t *testing.T) {
	sys := newSystemWithoutEdges(t)
	withNginx := sys.startEdge("edge-1", "--nginx-workers=1")
	plain := sys.startEdge("edge-2", "--nginx=false")
	const android = "Mozilla/5.0 (Linux; Android 14; SM-S911B) AppleWebKit/537.36 Chrome/120.0.0.0 Mobile Safari/537.36"
	const iPhone = "Mozilla/5.0 (iPhone; CPU iPhone OS 17_1 like Mac OS X) Version/17.1 Safari/604.1"
	rules := []fields{
		{"os": "iOS", "url": "https://apps.example/a"},
		{"os": "Android", "url": "https://play.example/a"},
	}
	app := sys.write("POST", "", fields{"url": "https://example.com/", "rules": rules, "utm": fields{"source": "sms"}})
	disabled := sys.create("https://example.com/disabled")
	sys.write("POST", "/"+disabled.ID+"/disable", nil)
	spam := sys.create("https://evil.example/")
	sys.call("POST", "/takedowns", fields{"host": "evil.example", "reason": "spam"})

	compared := []string{"Location", "Cache-Control", "Content-Language", "Content-Security-Policy", "Vary"}
	compare := func() {
		for _, code := range []string{app.Code, disabled.Code, spam.Code} {
			for userAgent, language := range map[string]string{android: "zh-CN", iPhone: "de", "curl/8": "it"} {
				headers := []string{"User-Agent", userAgent, "Accept-Language", language}
				want := sys.visit(plain, code, headers...)
				sys.eventually("Lua answers", func() bool {
					got := sys.visit(withNginx, code, headers...)
					require.Equal(t, want.Status, got.Status)
					for _, name := range compared {
						require.Equal(t, want.Header.Values(name), got.Header.Values(name), name)
					}
					if want.Status == 410 {
						require.Equal(t, want.Header.Get("Content-Type"), got.Header.Get("Content-Type"))
						require.Equal(t, want.Body, got.Body)
					}
					return got.Tier() == "hot"
				})
			}
		}
	}
	compare()
	rules[0], rules[1] = rules[1], rules[0]
	sys.write("PATCH", "/"+app.ID, fields{"rules": rules, "redirect_status": 301})
	sys.call("PATCH", "/domains/sho.rt", fields{"brand": fields{"name": "Acme"}, "language": "fr"})
	require.Contains(t, sys.visit(plain, disabled.Code).Body, "Acme")
	compare()
}

func TestAGuesserCannotGoOnFindingLinksInTheStore(t *testing.T) {
	sys := newSystemWithoutEdges(t)
	e := sys.startEdge("edge-1", "--max-misses=20", "--trusted-proxy=127.0.0.1")
	links := sys.createMany(1000)
	guesser := []string{"X-Forwarded-For", "2001:db8::1"}
	next := 0
	sys.eventually("the guesser is refused a link that exists", func() bool {
		next++
		for i := range 10 {
			sys.visit(e, fmt.Sprintf("guess-%d-%d", next, i), guesser...)
		}
		return sys.visit(e, links[next].Code, guesser...).Status == 429
	})
	assert.Equal(t, 429, sys.visit(e, links[0].Code, "X-Forwarded-For", "192.0.2.1, 2001:db8::2").Status)
	assert.Equal(t, "hot", sys.visit(e, links[0].Code, "X-Forwarded-For", "2001:db8:1::1").Tier())
}
