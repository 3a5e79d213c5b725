package e2e

import (
	"path"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/internal/testbed"
)

// under returns a link as if it had another code, for the helpers that visit it.
func under(l testbed.Link, code string) testbed.Link {
	l.Code = code
	return l
}

func TestEveryAddressOfALinkFollowsItAtEveryTier(t *testing.T) {
	v := newVarnish(t)
	l := v.write("POST", "", fields{"url": "https://spam.example/a", "code": "sprnig"})
	v.awaitCached(l)
	at := "/" + l.ID
	v.write("PATCH", at, fields{"code": "spring"})
	v.write("POST", at+"/aliases", fields{"code": "春"})
	all := []testbed.Link{l, under(l, "spring"), under(l, "%E6%98%A5")}
	expectAll := func(written testbed.Receipt, status int, location string) {
		t.Helper()
		v.awaitCDN(written, "purged")
		for _, address := range all {
			v.expect(address, status, location)
		}
	}

	v.awaitCached(all...)
	expectAll(v.write("POST", at+"/disable", nil).Receipt, 410, "")
	v.write("POST", at+"/enable", nil)
	v.awaitCached(all...)
	expectAll(v.write("DELETE", at, nil).Receipt, 404, "")
	v.write("POST", at+"/restore", nil)
	v.awaitCached(all...)

	v.awaitCDN(v.write("DELETE", at+"/aliases?code=sprnig", nil).Receipt, "purged")
	v.expect(l, 404, "")
	all = all[1:]
	takedown := v.call("POST", "/takedowns", fields{"link": "sho.rt/春", "reason": "spam"})
	expectAll(testbed.Receipt{Seq: int64(takedown["receipt"].(fields)["seq"].(float64))}, 410, "")
}

func TestMistakesAreMendedInTheCommandLineAndInTheBrowser(t *testing.T) {
	sys := newSystem(t)
	sh := sys.shell()
	const to = "https://example.com/"

	// A limit and the statistics cover all addresses, and outlive a deletion.
	limited := sys.write("POST", "", fields{"url": to, "code": "sprnig", "max_clicks": 2 * len(sys.edges)})
	sys.expect("sprnig", 302, to, "User-Agent", iPhone)
	assert.Regexp(t, `aliases 1 .*/sprnig`, sh.run("edit", "sprnig", "--code=spring"))
	assert.Contains(t, sh.run("aliases", "add", "sprnig", "sale"), "/sale")
	sh.run("delete", "sale")
	sys.expect("sale", 404, "")
	assert.Contains(t, sh.run("undelete", "spring"), "active")
	sys.expect("sale", 302, to, "User-Agent", iPhone)
	sys.expect("spring", 410, "", "User-Agent", iPhone)
	sys.awaitClicks(limited, 2*len(sys.edges))
	assert.Equal(
		t,
		sh.run("qr", "spring", "--format=svg", "--address=sale"),
		sh.run("qr", "sho.rt/sale", "--format=svg"),
	)
	assert.NotContains(t, sh.run("aliases", "remove", "spring", "sho.rt/sale"), "/sale")
	assert.Contains(t, sh.run("aliases", "spring"), "/sprnig")
	sys.expect(path.Base(sh.run("duplicate", "spring", "--no-limit")), 302, to)

	upsert := []string{"shorten", to, "--external-id=order/7", "--upsert", `--metadata={"n": 1}`}
	made := sh.run(upsert...)
	assert.Equal(t, made, sh.run(upsert...))
	assert.Regexp(t, `external_id +order/7`, sh.run("show", made))
	_, stderr, code := sh.try("edit", made, "--title=Stale", "--if-match=0")
	assert.Equal(t, 5, code, stderr)

	b := newBrowser(t)
	b.setUp(sys.control.Process)
	l := sys.write("POST", "", fields{"url": to, "code": "sumer"})
	page := sys.control.URL + "/w/1/links/" + l.ID
	b.open(page + "/addresses")
	b.fill("code", "summer")
	b.enter()
	b.awaitText("#aliases", "/sumer")
	b.fill("[id^=add-alias][name=code]", "spring")
	b.expectRefusal(409)
	b.click("#add-alias")
	b.awaitText(".error", "is taken")
	b.checkPage("addresses")
	sys.expect("sumer", 302, to)

	b.click("=Delete")
	b.follow("=Delete")
	sys.write("POST", "", fields{"url": to + "heir", "code": "summer"})
	b.open(page)
	b.checkPage("deleted")
	b.expectRefusal(409)
	b.click("#restore")
	b.awaitText(".error", "is taken")
	b.checkPage("restore")
	b.fill("code", "summer-2")
	b.enter()
	b.awaitText("#notices", "restored")
	sys.expect("sumer", 302, to)
	sys.expect("summer", 302, to+"heir")

	b.click("=More")
	b.follow("#duplicate")
	b.awaitText("#notices", "the copy")
	assert.Equal(t, to, b.value("[name=url]"))
	assert.NotContains(t, b.text("h1"), "summer")
}

// checkRestoreOfDeleted restores a link that a release has deleted, and then deletes it again.
func (sys *system) checkRestoreOfDeleted() {
	live := sys.inLive()
	found := live.call("GET", "/links?state=deleted&q=live-deleted", nil)["links"].([]any)
	require.Len(sys, found, 1)
	at := "/" + found[0].(fields)["id"].(string)
	restored := live.write("POST", at+"/restore", nil)
	assert.True(sys, strings.HasPrefix(restored.URL, "https://example.com/"))
	sys.expect("live-deleted", 302, restored.URL)
	live.write("DELETE", at, nil)
}
