package e2e

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/internal/testbed"
)

// erasedWord is in every text that a test erases, and in no other text.
const erasedWord = "zebulon"

func filesWithErasedWord(t *testing.T, dir string) []string {
	t.Helper()
	found, err := testbed.SearchFiles(dir, erasedWord)
	require.NoError(t, err)
	return found
}

func TestAnErasureInTheConsoleLeavesNothingInTheDataFolder(t *testing.T) {
	t.Parallel()
	bed := openBed(t)
	server, site, api := serve(t, bed, "all", "--admin-key", bed.Secret)
	api.Key = bed.Secret
	l, err := api.Link(t.Context(), "POST", "", fields{"url": "https://example.com/" + erasedWord, "title": erasedWord})
	require.NoError(t, err)
	for range 5 {
		_, err := site.Visit(t.Context(), l.Code, "User-Agent", iPhone)
		require.NoError(t, err)
	}
	data := filepath.Join(bed.Dir, "my data?")
	require.NotEmpty(t, filesWithErasedWord(t, data))
	b := newBrowser(t)
	b.setUp(server)

	b.open(api.URL + "/w/1/links/" + l.ID + "/erase")
	b.checkPage("erase")
	b.expectRefusal(422)
	b.click("#erase-now")
	b.awaitText("main", "Tick the box")
	b.click("[name=confirm]")
	b.follow("#erase-now")
	b.awaitText("#erasure", "Everything was removed")
	b.checkPage("erasure")

	assert.Empty(t, filesWithErasedWord(t, data))
	stats, err := api.Stats(t.Context(), "/stats")
	require.NoError(t, err)
	assert.EqualValues(t, 5, stats.Clicks)

	var sales struct{ ID string }
	require.NoError(t, api.Call(t.Context(), "POST", "/api/v1/workspaces", fields{"name": "Sales"}, &sales))
	b.open(api.URL + "/w/" + sales.ID + "/settings")
	b.follow("=Erase…")
	b.click("[name=confirm]")
	b.follow("#erase-now")
	b.awaitText("h1", "Erasure of a workspace")
	b.open(api.URL + "/w/1/account")
	b.follow("=Erase…")
	b.click("[name=confirm]")
	b.expectRefusal(409)
	b.click("#erase-now")
	b.awaitText("main", "is the only admin")
}

func TestAnErasureWaitsForAnEdgeThatIsBehindAndClearsEveryTier(t *testing.T) {
	sys := newSystem(t)
	sys.disruptsProcesses = true
	l := sys.create("https://example.com/" + erasedWord)
	kept := sys.create("https://example.com/kept")
	sys.makeHot(l)
	redis := sys.redis()
	sys.awaitInRedis(redis, l)
	key, record := sys.inRedis(redis, l.Code)
	oldKey := "el:OLDEPOCH:" + strings.SplitN(key, ":", 3)[2]
	require.NoError(t, redis.Set(t.Context(), oldKey, record, 0).Err())
	behind := sys.edges[1]
	require.NotEmpty(t, filesWithErasedWord(t, behind.Data))
	behind.Stop()
	sys.send("PATCH", "/"+l.ID, fields{"url": "https://example.com/new/" + erasedWord})
	sh := sys.shell()

	_, stderr, _ := sh.try("erase", l.ShortURL)
	assert.Contains(t, stderr, "nothing was erased")
	var e struct{ ID string }
	require.NoError(t, json.Unmarshal([]byte(sh.run("erase", l.ShortURL, "--yes", "--wait=0", "--json")), &e))
	db, err := sys.MySQL.Open("edgelink")
	require.NoError(t, err)
	defer db.Close()
	sys.eventually("only the edge is missing", func() bool {
		var step string
		require.NoError(t, db.QueryRowContext(t.Context(), `SELECT step FROM erasures`).Scan(&step))
		return step == "edges"
	})
	assert.Contains(t, sh.run("erasures"), "edges")
	sys.start(behind.Process)
	assert.Contains(t, sh.run("erasures", e.ID, "--wait=90s"), "done")

	for _, edge := range sys.edges {
		assert.Empty(t, filesWithErasedWord(t, edge.Data))
	}
	sys.expect(l.Code, 404, "")
	sys.expect(kept.Code, 302, kept.URL)
	_, record = sys.inRedis(redis, l.Code)
	assert.NotContains(t, record, erasedWord)
	assert.Zero(t, redis.Exists(t.Context(), oldKey).Val())
	tables, err := testbed.SearchTables(t.Context(), db, erasedWord)
	require.NoError(t, err)
	assert.Empty(t, tables)
	nc, err := nats.Connect(sys.NATS.URL)
	require.NoError(t, err)
	defer nc.Close()
	messages, err := testbed.SearchClickStream(t.Context(), nc, erasedWord)
	require.NoError(t, err)
	assert.Zero(t, messages)
}
