package controlplane_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/internal/plainjson"
	"github.com/edgelink/edgelink/internal/wire"
)

// reportMisses sends an edge's counts of a domain's missed codes, and waits until one of them has been added.
func (p *plane) reportMisses(host string, counts map[string]int64, awaited string) {
	nc, err := nats.Connect("", nats.InProcessServer(p.cfg.NATSServer))
	require.NoError(p, err)
	defer nc.Close()
	domain := p.queryInt(`SELECT id FROM domains WHERE host = ?`, host)
	var report wire.MissedCodes
	for code, misses := range counts {
		report.Codes = append(report.Codes, wire.MissedCode{Domain: domain, Code: code, Misses: misses})
	}
	const stored = `SELECT COALESCE(SUM(misses), 0) FROM missed_codes WHERE code = ?`
	before := p.queryInt(stored, awaited)
	require.NoError(p, nc.Publish(wire.MissedCodesSubject, plainjson.Encode(report)))
	p.eventually(func() bool { return p.queryInt(stored, awaited) > before })
}

func (p *plane) missedCodes(host string) (lines []string) {
	p.Helper()
	for _, m := range p.call("GET", "/domains/"+host+"/missed-codes", nil)["missed_codes"].([]any) {
		lines = append(lines, fmt.Sprint(m.(fields)["code"], " ", m.(fields)["misses"]))
	}
	return lines
}

func TestAMissedCodeIsListedUntilItHasAnAnswerIsDismissedOrIsOld(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		p.reportMisses(
			"sho.rt",
			map[string]int64{"sale": 9, "SALE": 8, "docs/a": 7, "x/y": 6, "old": 5, "a b": 9},
			"old",
		)
		p.reportMisses("sho.rt", map[string]int64{"old": 5}, "old")
		assert.Equal(t, []string{"old 10", "sale 9", "SALE 8", "docs/a 7", "x/y 6"}, p.missedCodes("sho.rt"))

		p.link("POST", "", fields{"url": anyURL, "code": "sale"})
		p.link("POST", "", fields{"url": anyURL, "code": "x"})
		p.link("POST", "", fields{"url": anyURL, "code": "docs", "forward_path": true})
		assert.Equal(t, []string{"old 10", "SALE 8", "x/y 6"}, p.missedCodes("sho.rt"))
		p.call("PATCH", "/domains/sho.rt", fields{"ignore_case": true})

		p.call("DELETE", "/domains/sho.rt/missed-codes?code=x/y", nil)
		assert.Equal(t, "missed_code_not_found", p.problemCode("DELETE", "/domains/sho.rt/missed-codes?code=no", nil))
		p.reportMisses("sho.rt", map[string]int64{"x/y": 1}, "x/y")
		assert.Equal(t, []string{"old 10"}, p.missedCodes("sho.rt"))

		p.execSQL(`UPDATE missed_codes SET last_missed_at = ?`, time.Now().AddDate(0, 0, -15).UnixMilli())
		assert.Empty(t, p.missedCodes("sho.rt"))
	})
}

func TestStoredMissesAreBoundedAndKeepTheMostMissedAndTheNewest(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		many := map[string]int64{}
		for i := range int64(wire.MaxMissedCodes) {
			many[fmt.Sprint("code", i)] = 2 + i
		}
		p.reportMisses("sho.rt", many, "code0")
		p.execSQL(`UPDATE missed_codes SET last_missed_at = last_missed_at - 1000`)
		p.reportMisses("sho.rt", map[string]int64{"newest": 1}, "newest")
		assert.EqualValues(t, 800, p.queryInt(`SELECT COUNT(*) FROM missed_codes`))
		listed := p.missedCodes("sho.rt")
		assert.Len(t, listed, 100)
		assert.Equal(t, "code999 1001", listed[0])
	})
}

func TestMissedCodesAreOnlyForThoseWhoMaySeeTheDomainsTraffic(t *testing.T) {
	t.Parallel()
	p := startOn(t, newSQLite(t))
	const own, shared = "/domains/go.example/missed-codes", "/domains/sho.rt/missed-codes"
	owner := p.newWorkspace("Owner")
	other := p.newWorkspace("Other")
	p.call("POST", "/domains", fields{"domain": "go.example", "workspace": "Owner"})
	p.reportMisses("go.example", map[string]int64{"secret": 1}, "secret")

	assert.Equal(t, []string{"secret 1"}, owner.withNewKey("stats:read").missedCodes("go.example"))
	assert.Equal(t, "forbidden", owner.withNewKey("links:read").problemCode("GET", own, nil))
	assert.Equal(t, "forbidden", owner.withNewKey("stats:read").problemCode("DELETE", own+"?code=secret", nil))
	assert.Equal(t, "domain_unknown", other.problemCode("GET", own, nil))
	assert.Equal(t, "forbidden", owner.problemCode("GET", shared, nil))
	assert.Equal(t, "forbidden", owner.problemCode("DELETE", shared+"?code=secret", nil))

	p.call("PATCH", "/domains/go.example", fields{"workspace": "Other"})
	assert.Empty(t, other.missedCodes("go.example"))
}

func TestTheConsoleCreatesAndDismissesMissedCodes(t *testing.T) {
	t.Parallel()
	p := startOn(t, newSQLite(t))
	p.call("POST", "/domains", fields{"domain": "go.example", "workspace": "1"})
	p.reportMisses("go.example", map[string]int64{"2025/活动": 2, "typo": 1}, "typo")
	b := p.newUserTab("ana@example.com", "user", "editor").open("/w/1/settings/domains")
	assert.Equal(t, 1, b.page.Find(`a[href$="/missed"]`).Length(), "the shared domain has no such button")

	b.follow(`a[href$="/missed"]`).submit("create", "url", "javascript:alert(1)")
	assert.Equal(t, "url", b.invalidField())
	b.submit("create", "url", anyURL).requireOK()
	codes, _ := p.list("domain=go.example")
	assert.Equal(t, []string{"2025/活动"}, codes)
	assert.Equal(t, "/typo", b.text("#missed b"))
	assert.Contains(t, b.submit("dismiss").requireOK().text("#missed"), "Nobody has missed")
}
