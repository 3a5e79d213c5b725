package controlplane_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/internal/problem"
)

// addressesOf returns the short URLs of a link in a response, without their scheme. The link's own comes first.
func addressesOf(l fields) string {
	all := []string{l["short_url"].(string)}
	aliases, _ := l["aliases"].([]any)
	for _, alias := range aliases {
		all = append(all, alias.(fields)["short_url"].(string))
	}
	return strings.ReplaceAll(strings.Join(all, " "), "https://", "")
}

func (p *plane) refusal(method, path string, in any) *problem.Problem {
	p.Helper()
	refused, ok := errors.AsType[*problem.Problem](p.Call(p.Context(), method, "/api/v1"+path, in, nil))
	require.True(p, ok, "%s %s was not refused", method, path)
	return refused
}

func TestARenamedLinkKeepsItsOldAddresses(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		p.call("POST", "/domains", fields{"domain": "go.example"})
		made := p.link("POST", "", fields{"url": anyURL, "code": "sprnig", "title": "Spring"})
		path := "/links/" + made.ID

		renamed := p.call("PATCH", path, fields{"code": "spring"})
		assert.Equal(t, "sho.rt/spring sho.rt/sprnig", addressesOf(renamed))
		assert.Equal(t, []any{made.ID, "Spring"}, []any{renamed["id"], renamed["title"]})
		moved := p.call("PATCH", path, fields{"domain": "go.example"})
		assert.Equal(t, "go.example/spring sho.rt/sprnig sho.rt/spring", addressesOf(moved))
		assert.Equal(t, "sho.rt/spring sho.rt/sprnig go.example/spring", addressesOf(p.call("POST", path+"/undo", nil)))
		assert.Equal(t, "domain_in_use", p.problemCode("DELETE", "/domains/go.example", nil))

		p.call("POST", path+"/aliases", fields{"code": "2026/春"})
		p.call("DELETE", path+"/aliases?domain=go.example&code=spring", nil)
		assert.Equal(t, "sho.rt/spring sho.rt/sprnig sho.rt/2026/%E6%98%A5", addressesOf(p.call("GET", path, nil)))
		p.call("POST", path+"/undo", nil)
		assert.Contains(t, addressesOf(p.call("GET", path, nil)), "go.example/spring")

		for _, query := range []string{"", "code=sprnig", "short_url=go.example/spring", "q=sprnig"} {
			codes, _ := p.list(query)
			assert.Equal(t, []string{"spring"}, codes, query)
		}
		assert.Equal(t, "alias_not_found", p.problemCode("DELETE", path+"/aliases?code=spring", nil))
		assert.Equal(t, "code_reserved", p.problemCode("POST", path+"/aliases", fields{"code": "robots.txt"}))
		assert.Equal(t, "code_invalid", p.problemCode("POST", path+"/aliases", fields{"code": ""}))
		assert.Equal(t, "request_invalid", p.problemCode("PATCH", path, fields{"code": ""}))
		assert.Equal(t, "domain_unknown", p.problemCode("PATCH", path, fields{"domain": "other.example"}))
	})
}

func TestAnAliasIsNoLinkOfItsOwn(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		made := p.link("POST", "", fields{"url": anyURL, "code": "a", "aliases": []fields{{"code": "b"}}})
		rowOfAlias := fmt.Sprint("/links/", made.Receipt.Seq)
		require.NotEqual(t, "/links/"+made.ID, rowOfAlias)
		for _, call := range [][2]string{{"GET", ""}, {"GET", "/stats"}, {"DELETE", ""}, {"POST", "/restore"}} {
			assert.Equal(t, "link_not_found", p.problemCode(call[0], rowOfAlias+call[1], nil), call)
		}
		now := time.Now().UTC().Format(time.RFC3339)
		assert.Equal(t, "1 0 0 0 0", p.sendLog(logpushLine("1", "/b", "hit", 302, now)))
		assert.EqualValues(t, 1, p.link("GET", "/"+made.ID, nil).Clicks)
	})
}

func TestACDNsHitsCountForTheLinkThatHadTheAddress(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		older := p.link("POST", "", fields{"url": anyURL, "code": "old"})
		newer := p.link("POST", "", fields{"url": anyURL, "code": "promo"})
		hit := func(ray string) string { return logpushLine(ray, "/promo", "hit", 302, time.Now().UnixNano()) }
		before := hit("1")
		beforeAt := time.Now()
		p.eventually(func() bool { return time.Since(beforeAt) > 2*time.Millisecond })
		p.link("DELETE", "/"+newer.ID, nil)
		p.link("PATCH", "/"+older.ID, fields{"code": "promo"})

		assert.Equal(t, "3 0 0 0 0", p.sendLog(before+hit("2")+hit("3")))
		assert.EqualValues(t, 2, p.link("GET", "/"+older.ID, nil).Clicks)
		assert.EqualValues(t, 1, p.link("POST", "/"+newer.ID+"/restore", fields{"code": "other"}).Clicks)
	})
}

func TestNeitherAnAliasNorARestoreGetsRoundAReview(t *testing.T) {
	t.Parallel()
	p := startOn(t, newSQLite(t))
	p.setPolicy(fields{"keywords": []string{"paypal"}})
	sales := p.newWorkspace("Sales")
	path := "/links/" + sales.link("POST", "", fields{"url": anyURL}).ID
	assert.Equal(t, "in_review", sales.call("POST", path+"/aliases", fields{"code": "paypal-login"})["state"])

	sales.call("DELETE", path, nil)
	for _, swap := range []fields{{"url": anyURL + "swapped"}, {"preview": fields{"title": "Swapped"}}} {
		assert.Equal(t, "link_in_review", sales.problemCode("POST", path+"/restore", swap))
	}
	assert.Equal(t, "in_review", sales.call("POST", path+"/restore", nil)["state"])
}

func TestANewCodeTakesNoVisitsFromAnotherWorkspaceOrAStoppedLink(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		p.call("PATCH", "/domains/sho.rt", fields{"ignore_case": true})
		sales := p.newWorkspace("Sales")
		other := p.newWorkspace("Other")
		create := func(who *plane, code string) string {
			return who.problemCode("POST", "/links", fields{"url": anyURL, "code": code})
		}
		sales.link("POST", "", fields{"url": anyURL, "code": "Docs", "forward_path": true})
		sales.link("POST", "", fields{"url": anyURL, "code": "plain"})
		for _, code := range []string{"docs", "DOCS", "Docs/install", "docs/a/b"} {
			assert.Equal(t, "code_taken", create(other, code), code)
			assert.Empty(t, create(sales, code), code)
		}
		assert.Empty(t, create(other, "plain/below"))

		phish := sales.link("POST", "", fields{"url": anyURL, "code": "Phish", "forward_path": true})
		p.call("POST", "/takedowns", fields{"link": phish.ID, "reason": "spam", "warn": true})
		assert.Equal(t, "code_taken", create(sales, "phish"))
		assert.Equal(t, "code_taken", create(sales, "Phish/login"))
		assert.Equal(t, "link_stopped", sales.problemCode("POST", "/links/"+phish.ID+"/duplicate", nil))

		p.call("PATCH", "/domains/sho.rt", fields{"codes": fields{"strategy": "random", "alphabet": "upper"}})
		generated := sales.link("POST", "", fields{"url": anyURL})
		sales.link("DELETE", "/"+generated.ID, nil)
		assert.Equal(t, "code_taken", create(p, strings.ToLower(generated.Code)))
		sales.link("POST", "/"+generated.ID+"/restore", nil)
	})
}

func TestADomainsStatisticsHaveTheClicksOnItsAddresses(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		p.call("POST", "/domains", fields{"domain": "go.example"})
		l := p.link(
			"POST",
			"",
			fields{"url": anyURL, "code": "a", "aliases": []fields{{"domain": "go.example", "code": "a"}}},
		)
		alias := l
		alias.Domain = "go.example"
		s := p.newClickSender()
		s.click(l, time.Now(), 1, labels{})
		s.click(alias, time.Now(), 3, labels{})
		s.flush()
		p.eventually(func() bool { return p.queryInt(`SELECT COUNT(*) FROM parked_clicks`) == 0 })

		for domain, want := range map[string]int64{"sho.rt": 1, "go.example": 3} {
			assert.Equal(t, want, p.stats("/stats?domain="+domain).Clicks, domain)
			assert.Equal(t, want, p.rankedLinks("top?domain=" + domain)[0].Clicks, domain)
		}
		assert.EqualValues(t, 4, p.stats("/links/"+l.ID+"/stats").Clicks)
	})
}

func TestALinksAliasesAreBounded(t *testing.T) {
	t.Parallel()
	p := startOn(t, newSQLite(t))
	var aliases, rules []fields
	for i := range 20 {
		aliases = append(aliases, fields{"code": fmt.Sprint("alias-", i)})
		rules = append(rules, fields{"country": "CN", "url": anyURL + strings.Repeat("x", 1000)})
	}
	path := "/links/" + p.link("POST", "", fields{"url": anyURL, "aliases": aliases}).ID
	assert.Equal(t, "too_many_aliases", p.problemCode("PATCH", path, fields{"code": "one-more"}))
	assert.Equal(t, "too_many_aliases", p.problemCode("PATCH", path, fields{"rules": rules}))
	p.call("PATCH", path, fields{"code": "alias-3"})
}

func TestATakenCodeNamesOnlyTheCallersOwnLink(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		sales := p.newWorkspace("Sales")
		own := sales.link("POST", "", fields{"url": anyURL, "code": "own", "aliases": []fields{{"code": "also"}}})
		p.link("POST", "", fields{"url": anyURL, "code": "foreign"})
		for code, want := range map[string]string{"own": own.ID, "also": own.ID, "foreign": "0"} {
			refused := sales.refusal("POST", "/links", fields{"url": anyURL, "code": code})
			assert.Equal(
				t,
				[]any{409, "code_taken", want},
				[]any{refused.Status, refused.Code, fmt.Sprint(refused.LinkID)},
			)
		}
		assert.Equal(t, "code_taken", sales.problemCode("PATCH", "/links/"+own.ID, fields{"code": "foreign"}))
		assert.Equal(t, "code_taken", sales.problemCode("POST", "/links/"+own.ID+"/aliases", fields{"code": "foreign"}))
	})
}

func TestAddressesChangeOnlyWithTheRightToEdit(t *testing.T) {
	t.Parallel()
	p := startOn(t, newSQLite(t))
	sales := p.newWorkspace("Sales")
	p.call("POST", "/domains", fields{"domain": "private.example", "workspace": "Default"})
	path := "/links/" + sales.link("POST", "", fields{"url": anyURL}).ID
	assert.Equal(t, "forbidden", p.withNewKey("moderate").problemCode("PATCH", path, fields{"code": "mine"}))
	assert.Equal(t, "domain_unknown", sales.problemCode("PATCH", path, fields{"domain": "private.example"}))

	p.call("POST", path+"/disable", nil)
	assert.Equal(t, "link_stopped", sales.problemCode("PATCH", path, fields{"code": "again"}))
	assert.Equal(t, "link_stopped", sales.problemCode("POST", path+"/aliases", fields{"code": "again"}))
	assert.Equal(t, "link_stopped", sales.problemCode("POST", path+"/duplicate", nil))

	p.call("POST", path+"/enable", nil)
	p.scriptedEdge("first-release", nil).join()
	assert.Equal(t, "edge_too_old", sales.problemCode("PATCH", path, fields{"code": "again"}))
}

func TestADeletedLinkComesBackWithWhatIsStillFree(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		aliases := []fields{{"code": "b"}, {"code": "c"}, {"code": "removed"}}
		create := fields{"url": anyURL, "code": "a", "aliases": aliases, "tags": []string{"sms"}, "external_id": "7"}
		path := "/links/" + p.link("POST", "", create).ID
		p.call("DELETE", path+"/aliases?code=removed", nil)
		p.call("DELETE", path, nil)
		for range 2 { // A repeated restore changes nothing.
			restored := p.call("POST", path+"/restore", nil)
			assert.Equal(
				t,
				[]any{"sho.rt/a sho.rt/b sho.rt/c", "active"},
				[]any{addressesOf(restored), restored["state"]},
			)
		}
		for _, query := range []string{"tag=sms", "host=example.com", "q=example", "state=active", "external_id=7"} {
			codes, _ := p.list(query)
			assert.Equal(t, []string{"a"}, codes, query)
		}

		p.call("DELETE", path, nil)
		heir := p.link("POST", "", fields{"url": anyURL, "code": "a", "aliases": aliases[:1], "external_id": "7"})
		assert.Equal(t, "external_id_taken", p.problemCode("POST", path+"/restore", nil))
		refused := p.refusal("POST", path+"/restore", fields{"external_id": nil})
		assert.Equal(t, []string{"code_taken", heir.ID}, []string{refused.Code, fmt.Sprint(refused.LinkID)})
		restored := p.call("POST", path+"/restore", fields{"external_id": nil, "code": "a2"})
		assert.Equal(t, "sho.rt/a2 sho.rt/c", addressesOf(restored))
		assert.Len(t, restored["lost_aliases"], 2)
		assert.Equal(t, "sho.rt/a sho.rt/b", addressesOf(p.call("GET", "/links/"+heir.ID, nil)))
	})
}

func TestARestoreIsScreenedLikeACreate(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		sales := p.newWorkspace("Sales")
		p.call("POST", "/domains", fields{"domain": "old.example"})
		deleted := func(create fields) (restore string) {
			path := "/links/" + sales.link("POST", "", create).ID
			sales.call("DELETE", path, nil)
			return path + "/restore"
		}
		blocked := deleted(fields{"url": "https://spam.example/"})
		loop := deleted(fields{"url": "https://new.example/"})
		homeless := deleted(fields{"url": anyURL, "domain": "old.example"})
		plain := deleted(fields{"url": anyURL})
		stopped := "/links/" + sales.link("POST", "", fields{"url": anyURL}).ID
		p.call("POST", stopped+"/disable", nil)
		p.call("DELETE", stopped, nil)

		p.call("POST", "/takedowns", fields{"host": "spam.example", "reason": "spam"})
		p.call("POST", "/domains", fields{"domain": "new.example"})
		p.call("DELETE", "/domains/old.example", nil)
		assert.Equal(t, "destination_blocked", sales.problemCode("POST", blocked, nil))
		assert.Equal(t, "url_own_domain", sales.problemCode("POST", loop, nil))
		assert.Equal(t, "domain_unknown", sales.problemCode("POST", homeless, nil))
		assert.Equal(t, "link_stopped", sales.problemCode("POST", stopped+"/restore", nil))
		assert.Equal(t, "link_not_found", p.newWorkspace("Other").problemCode("POST", plain, nil))
		assert.Equal(t, "forbidden", sales.withNewKey("links:read").problemCode("POST", plain, nil))
		sales.call("POST", blocked, fields{"url": anyURL})
		sales.call("POST", homeless, fields{"domain": "sho.rt"})

		p.call("PATCH", "/standings", fields{"workspace": "Sales", "max_links": 2})
		assert.Equal(t, "quota_exceeded", sales.problemCode("POST", plain, nil))
	})
}

func TestADuplicateHasTheSettingsAndNotTheIdentity(t *testing.T) {
	t.Parallel()
	p := startOn(t, newSQLite(t))
	original := p.call("POST", "/links", fields{
		"url": anyURL, "code": "a", "aliases": []fields{{"code": "b"}}, "external_id": "7", "metadata": fields{"n": 1},
		"title": "Spring", "tags": []string{"sms"}, "password": "sesame", "max_clicks": 5, "redirect_status": 307,
		"expires_at": "2100-01-01T00:00:00Z", "rules": []fields{{"country": "CN", "url": anyURL}},
	})
	path := fmt.Sprint("/links/", original["id"])
	p.call("POST", path+"/disable", fields{"abuse": false})

	copied := p.call("POST", path+"/duplicate", nil)
	assert.Equal(t, []any{"active", nil, nil}, []any{copied["state"], copied["aliases"], copied["external_id"]})
	const settings = "url title tags metadata has_password max_clicks redirect_status expires_at rules"
	for name := range strings.FieldsSeq(settings) {
		assert.Equal(t, original[name], copied[name], name)
	}
	edited := p.call("POST", path+"/duplicate", fields{"code": "c", "title": "Summer", "password": nil})
	assert.Equal(t, []any{"c", "Summer", nil}, []any{edited["code"], edited["title"], edited["has_password"]})
}
