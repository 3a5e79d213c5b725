package controlplane_test

import (
	"bufio"
	"crypto/rand"
	"encoding/csv"
	"encoding/json"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/controlplane"
	"github.com/edgelink/edgelink/controlplane/internal/analytics/clicks"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/testbed"
	"github.com/edgelink/edgelink/internal/wire"
)

type labels = testbed.Labels

// A clickSender publishes click batches in place of an edge, so that a test can give its clicks any time.
type clickSender struct {
	*plane
	js             jetstream.JetStream
	log            *testbed.Log
	domains        map[string]int64
	visitors, last uint64
}

func (p *plane) newClickSender() *clickSender {
	nc, err := nats.Connect("", nats.InProcessServer(p.cfg.NATSServer))
	require.NoError(p, err)
	p.Cleanup(nc.Close)
	js, err := jetstream.New(nc)
	require.NoError(p, err)
	return &clickSender{plane: p, js: js, log: testbed.NewLog(rand.Text()), domains: map[string]int64{}}
}

// click adds n clicks, each by a new visitor.
func (s *clickSender) click(l testbed.Link, at time.Time, n int, with labels) {
	if s.domains[l.Domain] == 0 {
		s.domains[l.Domain] = s.queryInt(`SELECT id FROM domains WHERE host = ?`, l.Domain)
	}
	id, _ := strconv.ParseInt(l.ID, 10, 64)
	for range n {
		s.visitors++
		s.log.Add(id, link.Key{Domain: s.domains[l.Domain], Code: l.Code}, at, s.visitors, &with)
	}
}

func (s *clickSender) publish(data []byte) {
	s.eventually(func() bool {
		ack, err := s.js.Publish(s.Context(), wire.ClicksSubject, data)
		if err == nil {
			s.last = ack.Sequence
		}
		return err == nil
	})
}

// awaitConsumer waits until a JetStream consumer has acknowledged every published batch.
func (s *clickSender) awaitConsumer(consumer string) {
	s.eventually(func() bool {
		c, err := s.js.Consumer(s.Context(), "EDGELINK_CLICKS", consumer)
		return err == nil && c.CachedInfo().AckFloor.Stream == s.last
	})
}

// flush publishes the pending clicks as one batch, and waits until the aggregator has counted it.
func (s *clickSender) flush() *wire.ClickBatch {
	batch := s.log.Cut()
	s.publish(batch.Encode())
	s.awaitConsumer("aggregator")
	return batch
}

// flushAndRollUp flushes the pending clicks, and waits until no staged click is left to roll up.
func (s *clickSender) flushAndRollUp() {
	s.flush()
	s.eventually(func() bool { return s.queryInt(`SELECT COUNT(*) FROM parked_clicks`) == 0 })
}

func (p *plane) queryInt(query string, args ...any) (n int64) {
	require.NoError(p, p.db().QueryRowContext(p.Context(), query, args...).Scan(&n))
	return n
}

func (p *plane) getText(path string) string {
	r, err := testbed.Send(p.Context(), "GET", p.URL+"/api/v1"+path, nil, "Authorization", "Bearer "+p.Key)
	require.NoError(p, err)
	require.Equal(p, 200, r.Status, r.Body)
	return r.Body
}

func (p *plane) getCSV(path string) [][]string {
	text, marked := strings.CutPrefix(p.getText(path), "\uFEFF")
	require.True(p, marked)
	rows, err := csv.NewReader(strings.NewReader(text)).ReadAll()
	require.NoError(p, err)
	return rows
}

// openStream requests a streaming response. The returned function reads up to the next line that has a prefix, and
// returns the rest of that line.
func (p *plane) openStream(path string) func(prefix string) string {
	req, err := http.NewRequestWithContext(p.Context(), "GET", p.URL+"/api/v1"+path, nil)
	require.NoError(p, err)
	req.Header.Set("Authorization", "Bearer "+p.Key)
	res, err := (&http.Client{Transport: new(http.Transport), Timeout: time.Minute}).Do(req)
	require.NoError(p, err)
	p.Cleanup(func() { _ = res.Body.Close() })
	require.Equal(p, 200, res.StatusCode)
	lines := bufio.NewScanner(res.Body)
	return func(prefix string) string {
		for lines.Scan() {
			if rest, ok := strings.CutPrefix(lines.Text(), prefix); ok {
				return rest
			}
		}
		return ""
	}
}

func decodeClick(t *testing.T, line string) (c clicks.Click) {
	require.NoError(t, json.Unmarshal([]byte(line), &c), line)
	return c
}

func TestSingleClicksAreGivenOnceAndStayText(t *testing.T) {
	t.Parallel()
	p := startOn(t, newSQLite(t))
	s := p.newClickSender()
	now := time.Now()
	tagged := p.link("POST", "", fields{"url": anyURL, "code": "活动", "tags": []string{"sms"}})
	other := p.link("POST", "", fields{"url": anyURL})
	assert.Empty(t, p.getText("/clicks"))
	s.click(tagged, now.Add(-2*time.Hour), 1, labels{wire.City: "Lund\tSkåne\tSE", wire.Channel: "=cmd|'/c calc'!A1"})
	s.click(other, now, 2, labels{wire.Bot: "head"})
	s.publish(s.flush().Encode())
	s.publish([]byte("not a batch"))

	assert.Equal(t, 3, strings.Count(p.getText("/clicks"), "\n"))
	assert.Equal(t, 2, strings.Count(p.getText("/clicks?since=1h"), "\n"))
	assert.Equal(t, 3, strings.Count(p.getText("/clicks?since=1MO"), "\n"))
	assert.Equal(t, "range_invalid", p.problemCode("GET", "/clicks?since=-5m", nil))
	assert.Equal(t, 2, strings.Count(p.getText("/clicks?link="+other.ID), "\n"))
	c := decodeClick(t, p.getText("/clicks?tag=sms&since=3d"))
	assert.Equal(
		t,
		[]string{tagged.ID, "sho.rt", "活动", "Lund", "=cmd|'/c calc'!A1"},
		[]string{c.LinkID, c.Domain, c.Code, c.City, c.Channel},
	)

	rows := p.getCSV("/clicks.csv?tag=sms")
	require.Len(t, rows, 2)
	var named map[string]string
	require.NoError(t, json.Unmarshal([]byte(p.getText("/clicks?tag=sms")), &named))
	named["channel"] = "'" + c.Channel
	named["time"] = c.Time.Format("2006-01-02T15:04:05.000Z")
	require.Len(t, rows[0], len(named))
	for i, column := range rows[0] {
		assert.Equal(t, named[column], rows[1][i], column)
	}

	next := p.openStream("/clicks?follow=true&tag=sms")
	assert.Equal(t, c, decodeClick(t, next("")))
	s.click(other, now, 1, labels{})
	s.click(tagged, now, 1, labels{wire.Channel: "new"})
	s.flush()
	assert.Equal(t, "new", decodeClick(t, next("")).Channel)
}

func TestTheLiveFeedShowsSomeClicksAndCountsAll(t *testing.T) {
	t.Parallel()
	p := startOn(t, newSQLite(t))
	s := p.newClickSender()
	l := p.link("POST", "", fields{"url": anyURL})
	next := p.openStream("/clicks/live?link=" + l.ID)
	s.click(l, time.Now().Add(-time.Hour), 7, labels{})
	s.click(p.link("POST", "", fields{"url": anyURL}), time.Now(), 7, labels{})
	s.click(l, time.Now(), 500, labels{wire.Referrer: "a\n\nevent: forged"})
	s.click(l, time.Now(), 3, labels{wire.Bot: "preview"})
	s.publish(s.flush().Encode())

	shown := 0
	for event := ""; shown == 0 || event != "count"; {
		if event = next("event: "); event == "click" {
			shown++
			require.Equal(t, l.ID, decodeClick(t, next("data: ")).LinkID)
		} else {
			require.Equal(t, "count", event)
		}
	}
	assert.Equal(t, 100, shown)
	assert.JSONEq(t, `{"clicks": 500, "bots": 3}`, next("data: "))
	assert.JSONEq(t, `{"clicks": 0, "bots": 0}`, next("data: "))

	for range 31 {
		p.openStream("/clicks/live")
	}
	assert.Equal(t, "too_many_readers", p.problemCode("GET", "/clicks", nil))
	assert.Empty(t, p.withNewKey().problemCode("GET", "/clicks", nil), "one caller cannot take every place")
	p.stop()
	assert.Empty(t, next("the end"))
}

func TestClickHouseGetsEveryClickAndItsOutageDelaysNothingElse(t *testing.T) {
	t.Parallel()
	bed, err := testbed.Open(t.TempDir(), "")
	require.NoError(t, err)
	t.Cleanup(bed.Close)
	clickHouse, err := bed.StartClickHouse(t.Context())
	require.NoError(t, err)
	query := func(query string) string {
		answer, err := clickHouse.Query(t.Context(), query)
		require.NoError(t, err)
		return answer
	}
	cfg := newSQLite(t)
	cfg.ClickHouse = clickHouse.URL
	p := startOn(t, cfg)
	s := p.newClickSender()
	l := p.link("POST", "", fields{"url": anyURL, "code": "活动"})

	s.click(l, time.Date(2026, 3, 10, 18, 20, 0, 250e6, time.UTC), 1, labels{
		wire.Country:   "CN",
		wire.UserAgent: `'); DROP "x" \ <&>`,
	})
	s.publish(s.flush().Encode())
	s.awaitConsumer("clickhouse")
	assert.Equal(
		t,
		"2026-03-10 18:20:00\t250\t1\t"+l.ID+"\tsho.rt\t活动\tCN\t"+`'); DROP "x" \ <&>`,
		query(
			`SELECT time, millisecond, workspace_id, link_id, domain, code, country, user_agent FROM clicks FINAL FORMAT TabSeparatedRaw`,
		),
	)

	clickHouse.Freeze()
	s.click(l, time.Now(), 100, labels{})
	s.flush()
	clickHouse.Kill()
	s.click(l, time.Now(), 100, labels{})
	s.flush()
	assert.Equal(t, int64(201), p.link("GET", "/"+l.ID, nil).Clicks)
	p.eventually(func() bool { return strings.Contains(p.log.String(), "copy clicks to ClickHouse") })
	require.NoError(t, clickHouse.Start(t.Context()))
	// ClickHouse is killed because a graceful stop is slow.
	t.Cleanup(clickHouse.Kill)
	s.awaitConsumer("clickhouse")
	assert.Equal(t, "201\t201", query(`SELECT count(), uniqExact(id) FROM clicks FINAL`))
	assert.NotContains(t, p.log.String(), bed.Secret)
}

func TestTheListOfBotsIsCheckedAndKept(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		assert.JSONEq(t, `{"networks": [], "agents": []}`, p.getText("/bots"))
		list := fields{"networks": []string{"192.0.2.7", " 2001:DB8::1/32", ""}, "agents": []string{" 短信网关 "}}
		require.NoError(t, p.Call(t.Context(), "PUT", "/api/v1/bots", list, nil))
		assert.Equal(t, "network_invalid", p.problemCode("PUT", "/bots", fields{"networks": []string{"192.0.2.*"}}))
		assert.Equal(t, "agent_invalid", p.problemCode("PUT", "/bots", fields{"agents": []string{"e"}}))
		assert.Equal(t, "too_many_bots", p.problemCode("PUT", "/bots", fields{"agents": make([]string, 501)}))
		p = p.restart(func(*controlplane.Config) {})
		assert.JSONEq(t, `{"networks": ["192.0.2.7/32", "2001:db8::/32"], "agents": ["短信网关"]}`, p.getText("/bots"))
	})
}
