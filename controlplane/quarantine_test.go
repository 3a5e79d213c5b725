package controlplane_test

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/klauspost/compress/s2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/controlplane"
	"github.com/edgelink/edgelink/internal/testbed"
	"github.com/edgelink/edgelink/internal/wire"
)

func (p *plane) awaitQuarantined(queue string, items int64) {
	p.Helper()
	p.eventually(func() bool { return p.queryInt(`SELECT COUNT(*) FROM quarantine WHERE queue = ?`, queue) == items })
}

func TestADamagedRollupIsKeptAndCountingGoesOn(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		s := p.newClickSender()
		now := time.Now()
		written := p.create(anyURL)
		recounted := p.create(anyURL)
		aged := p.create(anyURL)
		sound := p.create(anyURL)
		s.click(written, now, 3, labels{})
		s.click(recounted, now, 3, labels{})
		s.click(aged, now.Add(-5*time.Hour), 3, labels{})
		s.click(sound, now.Add(-5*time.Hour), 3, labels{})
		s.flushAndRollUp()
		p.execSQL(`UPDATE tallies SET details = ? WHERE shelf IN (?, ?, ?)`,
			[]byte("junk"), "l"+written.ID, "l"+recounted.ID, "l"+aged.ID)

		s.click(written, now, 1, labels{})
		s.click(sound, now, 1, labels{})
		s.flushAndRollUp()
		for _, l := range []testbed.Link{recounted, sound} {
			p.link("PATCH", "/"+l.ID, fields{"tags": []string{"sms"}})
		}
		p.eventually(func() bool { return p.stats("/stats?tag=sms").Clicks == 4 })
		p.eventually(func() bool { return strings.Count(p.log.String(), "queue=tallies") == 2 })

		p = p.restart(func(c *controlplane.Config) { c.MinuteRetention = 2 * time.Hour })
		p.eventually(func() bool { return p.queryInt(`SELECT COUNT(*) FROM tallies WHERE grain = 1`) > 0 })
		p.eventually(func() bool { return strings.Count(p.log.String(), "queue=tallies") == 1 })
		assert.Equal(
			t,
			int64(3),
			p.queryInt(`SELECT COUNT(*) FROM quarantine WHERE INSTR(data, ?) > 0`, []byte("junk")),
		)

		for path, want := range map[string][]any{
			"/links/" + written.ID + "/stats": {1.0, true}, "/links/" + sound.ID + "/stats": {4.0, false},
			"/stats": {14.0, false},
		} {
			report := p.call("GET", path, nil)
			assert.Equal(t, want, []any{report["clicks"], report["incomplete"]}, path)
		}
	})
}

func TestAReportSkipsADamagedRollupAndSaysSo(t *testing.T) {
	t.Parallel()
	p := startOn(t, newSQLite(t))
	s := p.newClickSender()
	l := p.create(anyURL)
	s.click(l, time.Now().Add(-time.Hour), 1, labels{})
	s.click(l, time.Now(), 2, labels{})
	s.flushAndRollUp()
	p.execSQL(`UPDATE tallies SET series = ? WHERE starts = (SELECT MIN(starts) FROM tallies)`, []byte{0xff})
	report := p.call("GET", "/stats", nil)
	assert.Equal(t, []any{2.0, true}, []any{report["clicks"], report["incomplete"]})
	assert.Equal(t, []string{l.Code}, p.rankedCodes("top"))
	p.awaitQuarantined("tallies", 1)
}

func TestDamagedBatchesAreKeptAndTheOthersAreCounted(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		s := p.newClickSender()
		l := p.create(anyURL)
		p.execSQL(`INSERT INTO parked_clicks (parked_at, log, first_click, clicks, batch) VALUES (?, 'log', 0, 1, ?)`,
			time.Now().UnixMilli(), []byte("junk"))
		p.execSQL(`INSERT INTO click_logs (id, applied, probe) VALUES ('unreadable', '[{', 0)`)
		s.publish([]byte("not a batch"))
		s.publish((&wire.ClickBatch{LogID: "unreadable", Probe: 1}).Encode())
		s.click(l, time.Now(), 5, labels{})
		s.flushAndRollUp()
		assert.Equal(t, int64(5), p.stats("/stats").Clicks)
		assert.Equal(t, true, p.call("GET", "/stats", nil)["incomplete"])
		assert.Equal(t, int64(2), p.queryInt(`SELECT COUNT(*) FROM quarantine WHERE data IN (?, ?)`,
			[]byte("junk"), []byte("not a batch")))
		p.awaitQuarantined("click batches", 2)
	})
}

// withNextVersion returns packed data whose first number, the format version, is 2 in place of 1.
func withNextVersion(data []byte) []byte { return append([]byte{4}, data[1:]...) }

func TestABatchOfANewerFormatWaitsInTheStream(t *testing.T) {
	t.Parallel()
	p := startOn(t, newSQLite(t))
	s := p.newClickSender()
	l := p.create(anyURL)
	s.click(l, time.Now(), 1, labels{})
	plain, err := s2.Decode(nil, s.log.Cut().Encode())
	require.NoError(t, err)
	s.publish(s2.Encode(nil, withNextVersion(plain)))
	s.click(l, time.Now(), 2, labels{})
	s.publish(s.log.Cut().Encode())

	p.eventually(func() bool { return p.link("GET", "/"+l.ID, nil).Clicks == 2 })
	p.eventually(func() bool {
		c, err := s.js.Consumer(t.Context(), "EDGELINK_CLICKS", "aggregator")
		return err == nil && c.CachedInfo().NumRedelivered == 1 && c.CachedInfo().NumAckPending == 1
	})
	assert.Zero(t, p.queryInt(`SELECT COUNT(*) FROM quarantine WHERE retry_at = 0`), "it is not taken for damaged")
	p.eventually(func() bool { return strings.Contains(p.log.String(), "upgrade") })
}

func TestARollupOfANewerFormatWaitsUntouched(t *testing.T) {
	t.Parallel()
	p := startOn(t, newSQLite(t))
	s := p.newClickSender()
	l := p.create(anyURL)
	now := time.Now()
	s.click(l, now, 3, labels{})
	s.flushAndRollUp()
	var details []byte
	scopeKey := "l" + l.ID
	path := "/links/" + l.ID + "/stats"
	require.NoError(
		t,
		p.db().QueryRowContext(t.Context(), `SELECT details FROM tallies WHERE shelf = ?`, scopeKey).Scan(&details),
	)
	p.execSQL(`UPDATE tallies SET details = ? WHERE shelf = ?`, withNextVersion(details), scopeKey)

	s.click(l, now, 1, labels{})
	s.flush()
	assert.Equal(t, "upgrade_needed", p.problemCode("GET", path, nil))
	p.awaitQuarantined("jobs", 1)
	assert.Equal(t, int64(1), p.queryInt(`SELECT COUNT(*) FROM tallies WHERE details = ?`, withNextVersion(details)))

	// A program that can read the rollup's format finds no click missing.
	p.execSQL(`UPDATE tallies SET details = ? WHERE shelf = ?`, details, scopeKey)
	s.flushAndRollUp()
	assert.Equal(t, int64(4), p.stats(path).Clicks)
	p.awaitQuarantined("jobs", 0)
}

func TestLinksThatAScannerRefusesStallNoRound(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		var refusing atomic.Bool
		refusing.Store(true)
		scanner := newStubServer(t, func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			switch {
			case strings.Contains(string(body), "refused") && refusing.Load():
				w.WriteHeader(http.StatusInternalServerError)
			case strings.Contains(string(body), "phish"):
				_, _ = io.WriteString(w, `{"verdict": "malicious"}`)
			default:
				_, _ = io.WriteString(w, `{"verdict": "clean"}`)
			}
		})
		_, err := p.CreateMany(t.Context(), 50, func(i int) fields {
			return fields{"url": fmt.Sprint("refused.example/", i)}
		})
		require.NoError(t, err)
		phish := p.create("phish.example")
		hidden := p.link("POST", "", fields{"url": "refused.example/first", "fallback_url": "phish.example/second"})
		unreadable := p.create(anyURL)
		p.execSQL(`UPDATE links SET behaviour = '{' WHERE id = ?`, unreadable.ID)

		p = p.restart(func(c *controlplane.Config) { c.ScannerURL = scanner.URL })
		p.eventually(func() bool { return p.linkStates(phish, hidden) == "blocked blocked" })
		p.eventually(func() bool { return strings.Contains(p.log.String(), "item="+unreadable.ID+" ") })
		assert.GreaterOrEqual(
			t,
			p.queryInt(`SELECT COUNT(*) FROM quarantine WHERE queue = 'scans by scanner'`),
			int64(51),
		)
		refusing.Store(false)
		p.awaitQuarantined("scans by scanner", 1)
	})
}

func TestDamagedWebhooksEventsAndDeliveriesStopNoOthers(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		var received logBuffer
		receiver := newStubServer(t, func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(&received, r.Body) })
		p = p.allowingLoopback()
		damaged := p.call("POST", "/webhooks", fields{"url": receiver.URL})["id"]
		sound := p.call("POST", "/webhooks", fields{"url": receiver.URL})["id"]
		p = p.restart(func(*controlplane.Config) {
			p.execSQL(`UPDATE webhooks SET body = '{' WHERE id = ?`, damaged)
			p.execSQL(
				`INSERT INTO audit (id, workspace_id, made_at, user_id, key_id, actor, action, subject,
					was, became, in_bulk)
				SELECT MAX(id) + 1, 1, 1, 0, 0, '', 'link.edit', '', '{', '{', FALSE FROM audit`,
			)
			p.execSQL(`INSERT INTO deliveries (webhook_id, event_id, made_at, due_at, attempts, failure, event)
				VALUES (?, 'evt_damaged', ?, 1, 0, '', '{')`, sound, time.Now().UnixMilli())
		})
		s := p.newClickSender()
		s.click(p.create("example.com/later"), time.Now(), 100, labels{})
		s.flush()
		p.eventually(func() bool {
			return strings.Contains(received.String(), "link.created") &&
				strings.Contains(received.String(), "link.milestone")
		})
		for _, queue := range []string{"webhooks", "webhook events", "webhook deliveries"} {
			p.awaitQuarantined(queue, 1)
		}
	})
}

func TestADamagedCaseHoldsUpNoTakedown(t *testing.T) {
	t.Parallel()
	p := startOn(t, newSQLite(t))
	p.createTagged(1200, "spam")
	p.execSQL(
		`INSERT INTO cases (id, kind, topic, is_open, effect, settled, body) VALUES (1, 'takedown', 1, FALSE, 0, FALSE, '{')`,
	)
	p.takeDown(fields{"host": "example.com", "reason": "spam"})
	p.eventually(func() bool { return p.queryInt(`SELECT COUNT(*) FROM links WHERE state = 'blocked'`) == 1200 })
	p.awaitQuarantined("cases", 1)
}

func TestADamagedLinkKeepsNoOtherLinkOfItsCaseFromItsHold(t *testing.T) {
	t.Parallel()
	p := startOn(t, newSQLite(t))
	damaged := p.createTagged(1200, "spam")[3]
	p.takeDown(fields{"host": "example.com", "reason": "spam"})
	blocked := func() int64 { return p.queryInt(`SELECT COUNT(*) FROM links WHERE state = 'blocked'`) }
	p.eventually(func() bool { return blocked() == 1200 })
	p.execSQL(`UPDATE links SET behaviour = '{' WHERE id = ?`, damaged.ID)
	p.call("POST", "/cases/1/undo", nil)
	p.eventually(func() bool { return blocked() == 1 })
	p.awaitQuarantined("cases", 1)
	assert.Equal(t, int64(1), p.queryInt(`SELECT COUNT(*) FROM cases WHERE NOT settled`))

	p.execSQL(`UPDATE links SET behaviour = '' WHERE id = ?`, damaged.ID)
	p.eventually(func() bool { return blocked() == 0 })
	p.awaitQuarantined("cases", 0)
}

func TestADamagedLinkEndsNoRoundOfChecks(t *testing.T) {
	t.Parallel()
	p := startOn(t, newSQLite(t))
	gone := newStubServer(t, nil)
	gone.respondWith(http.StatusNotFound, "")
	p.execSQL(`UPDATE links SET behaviour = '{' WHERE id = ?`, p.create(gone.URL).ID)
	p = p.restart(func(c *controlplane.Config) {
		c.AllowNetworks = []string{"127.0.0.1"}
		c.CheckEvery = time.Hour
	})
	p.eventually(func() bool {
		return p.queryInt(`SELECT COUNT(*) FROM bookmarks WHERE name = 'check destinations'`) == 1
	})
	p.awaitQuarantined("checks", 1)
}

func TestACodeThatACDNRefusesHoldsUpNoOtherPurge(t *testing.T) {
	t.Parallel()
	p := startOn(t, newSQLite(t)).allowingLoopback()
	c := p.useCDN("fastly", 0)
	links := p.createTagged(4, "mail")
	refused := p.cacheTag(links[0])
	accept := c.handler.Load().(http.HandlerFunc)
	c.handler.Store(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if slices.Contains(strings.Fields(r.Header.Get("Surrogate-Key")), refused) {
			reply(w, http.StatusBadRequest, fields{"msg": "Bad key"})
			return
		}
		accept(w, r)
	}))
	p.retarget("mail")
	for _, l := range links[1:] {
		p.eventually(func() bool { return slices.Contains(c.purged(), p.cacheTag(l)) })
	}
	p.awaitQuarantined("purges", 1)
	c.handler.Store(accept)
	p.eventually(func() bool { return slices.Contains(c.purged(), refused) })
	p.awaitQuarantined("purges", 0)
}

func TestADamagedChangeStopsNeitherPurgesNorRecounts(t *testing.T) {
	t.Parallel()
	p := startOn(t, newSQLite(t)).allowingLoopback()
	s := p.newClickSender()
	c := p.useCDN("fastly", 0)
	l := p.create(anyURL)
	s.click(l, time.Now(), 2, labels{})
	s.flushAndRollUp()
	seq := p.link("PATCH", "/"+l.ID, fields{"tags": []string{"sms"}}).Receipt.Seq
	p = p.restart(func(*controlplane.Config) {
		p.execSQL(`UPDATE changes SET body = '{' WHERE seq = ?`, seq)
		p.execSQL(`UPDATE tally_state SET followed = 0`)
		p.execSQL(`DELETE FROM bookmarks`)
		p.execSQL(`DELETE FROM purges`)
	})
	p.eventually(func() bool { return slices.Contains(c.purged(), "el_1") })
	p.eventually(func() bool { return p.queryInt(`SELECT followed FROM tally_state`) >= seq })
	p.eventually(func() bool { return p.stats("/stats?tag=sms").Clicks == 2 })
	p.awaitQuarantined("change log", 2)
}

func TestAnOverlongLineEndsNoCDNLog(t *testing.T) {
	t.Parallel()
	p := startOn(t, newSQLite(t))
	l := p.create(anyURL)
	line := func(id string) string { return logpushLine(id, "/"+l.Code, "hit", 302, time.Now().Unix()) }
	assert.Equal(t, "2 0 0 0 1", p.sendLog(line("a")+"\n"+strings.Repeat("x", 600_000)+"\n"+line("b")))
}

func TestClickHouseGetsMissingColumnsAndSkipsARefusedBatch(t *testing.T) {
	t.Parallel()
	bed, err := testbed.Open(t.TempDir(), "")
	require.NoError(t, err)
	t.Cleanup(bed.Close)
	clickHouse, err := bed.StartClickHouse(t.Context())
	require.NoError(t, err)
	// ClickHouse is killed because a graceful stop is slow.
	t.Cleanup(clickHouse.Kill)
	query := func(query string) string {
		answer, err := clickHouse.Query(t.Context(), query)
		require.NoError(t, err)
		return answer
	}
	// The table lacks most columns, has one of the operator's own, and takes only two channels.
	query(
		`CREATE TABLE clicks (id String, time DateTime('UTC'), link_id UInt64,
			channel Enum8('' = 0, 'sms' = 1), mine UInt8)
		ENGINE = ReplacingMergeTree() PARTITION BY toYYYYMM(time) ORDER BY (link_id, time, id)`,
	)
	query(`INSERT INTO clicks VALUES ('old', '2020-01-01 00:00:00', 1, '', 7)`)
	cfg := newSQLite(t)
	cfg.ClickHouse = clickHouse.URL
	p := startOn(t, cfg)
	s := p.newClickSender()
	l := p.create(anyURL)
	s.click(l, time.Now(), 1, labels{wire.Channel: "mail"})
	s.flush()
	s.click(l, time.Now(), 1, labels{wire.Channel: "sms", wire.Edge: "tokyo"})
	s.flush()
	s.awaitConsumer("clickhouse")
	assert.Equal(t, "7\t\n0\ttokyo", query(`SELECT mine, edge FROM clicks FINAL ORDER BY time`))
	p.awaitQuarantined("click batches", 1)
}
