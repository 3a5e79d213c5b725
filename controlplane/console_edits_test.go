package controlplane_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAFormChangesOnlyWhatWasEdited(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		ana := p.newUserTab("ana@example.com", "admin", "")
		p.setPolicy(fields{"public_workspace": "1"})
		ana.open("/w/1/abuse/policy")
		p.setPolicy(fields{"public_workspace": "", "traffic_action": "warn", "review_new_hosts": true})
		ana.submit("save", "key_rate", "77").requireOK()
		policy := p.call("GET", "/policy", nil)
		assert.Equal(t, []any{77.0, "", "warn", true},
			[]any{policy["key_rate"], policy["public_workspace"], policy["traffic_action"], policy["review_new_hosts"]})

		ana.open("/w/1/settings/domains/sho.rt")
		p.call("PATCH", "/domains/sho.rt", fields{"root_url": "https://example.com/theirs"})
		ana.submit("save", "not_found_url", "https://example.com/mine").requireOK()
		assert.Equal(t, "https://example.com/theirs", ana.value("root_url"))

		hook := p.call("POST", "/webhooks", fields{"url": "https://example.com/hook", "events": []string{"link.*"}})
		ana.open(fmt.Sprint("/w/1/settings/webhooks/", hook["id"]))
		p.call("PATCH", fmt.Sprint("/webhooks/", hook["id"]), fields{"disabled": true})
		ana.submit("save", "name", "CRM").requireOK()
		assert.Contains(t, p.getText("/webhooks"), `"name":"CRM"`)
		assert.Contains(t, p.getText("/webhooks"), `"events":["link.*"],"disabled":true`)
	})
}

func TestAFormIsRefusedOnceIfItsFieldHasChangedSince(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		ana := p.newUserTab("ana@example.com", "admin", "")
		l := p.create(anyURL)
		for _, c := range []struct {
			page, field, mine, theirs string
			method, route             string
			edit                      fields
		}{
			{"/abuse/policy", "key_rate", "77", "55", "PATCH", "/policy", fields{"key_rate": 55}},
			{
				"/settings",
				"time_zone",
				"Asia/Tokyo",
				"Asia/Seoul",
				"PATCH",
				"/workspace",
				fields{"time_zone": "Asia/Seoul"},
			},
			{"/abuse/bots", "agents", "mine", "theirs", "PUT", "/bots", fields{"agents": []string{"theirs"}}},
			{
				"/links/" + l.ID + "/edit",
				"title",
				"Mine",
				"Theirs",
				"PATCH",
				"/links/" + l.ID,
				fields{"title": "Theirs"},
			},
		} {
			ana.open("/w/1" + c.page)
			p.call(c.method, c.route, c.edit)
			ana.submit("save", c.field, c.mine)
			require.Equal(t, 409, ana.Status, c.page)
			assert.Equal(t, c.field, ana.invalidField())
			assert.Contains(t, ana.alert(), c.theirs)
			assert.Equal(t, c.theirs, ana.newTab().open("/w/1"+c.page).value(c.field))
			assert.Equal(t, c.mine, ana.submit("save").requireOK().value(c.field), "saving again replaces it")
		}
	})
}

func TestAnOldPageUndoesNothingThatAColleagueHasDone(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		ana := p.newUserTab("ana@example.com", "admin", "")
		l := p.create("https://spam.example/")
		p.newUserTab("bo@example.com", "user", "viewer")
		ana.open("/w/1/settings/members")
		p.call("DELETE", "/members/bo@example.com", nil)
		assert.Contains(t, ana.submit("role", "role", "editor").alert(), "no longer a member")
		assert.NotContains(t, p.getText("/members"), "bo@example.com")

		p.call("POST", "/links/"+l.ID+"/disable", fields{"abuse": false})
		ana.open("/w/1/links/" + l.ID)
		p.call("POST", "/links/"+l.ID+"/disable", fields{"abuse": true, "reason": "phishing"})
		assert.Equal(t, 409, ana.submit("enable").Status)
		assert.Contains(t, ana.text("main"), "phishing")
		ana.submit("enable").requireOK()

		id := p.takeDown(fields{"host": "spam.example", "warn": true})
		ana.open("/w/1/abuse/cases/" + id)
		p.call("POST", "/cases/"+id+"/block", nil)
		assert.Equal(t, 409, ana.decide("undo").Status)
		assert.Equal(t, "blocked", p.linkStates(l))
	})
}

func TestReloadingMakesNoSecondSecret(t *testing.T) {
	t.Parallel()
	p := startOn(t, newSQLite(t))
	ana := p.newUserTab("ana@example.com", "admin", "")
	for table, submit := range map[string]func() *tab{
		"api_keys WHERE name = 'CRM'": func() *tab {
			return ana.open("/w/1/settings/keys").submit("add", "name", "CRM")
		},
		"webhooks": func() *tab {
			return ana.open("/w/1/settings/webhooks").submit("add", "url", anyURL)
		},
		"invitations": func() *tab {
			return ana.open("/w/1/settings/members").submit("invite", "email", "bo@example.com")
		},
	} {
		assert.NotEmpty(t, submit().requireOK().text(".secret"), table)
		assert.NotContains(t, ana.address, "do=")
		assert.Empty(t, ana.open(ana.address).requireOK().text(".secret"), table)
		assert.Equal(t, int64(1), p.queryInt("SELECT COUNT(*) FROM "+table), table)
	}
}

func TestTheOnlyAdminCannotGiveUpTheRole(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		ana := p.newUserTab("ana@example.com", "admin", "")
		assert.Contains(t, ana.open("/w/1/settings/users").submit("edit", "disabled", "true").alert(), "only admin")
		assert.Equal(
			t,
			"last_admin",
			p.signIn("ana@example.com").problemCode("PATCH", "/users/ana@example.com", fields{"role": "user"}),
		)

		bo := p.newUserTab("bo@example.com", "user", "admin").open("/w/1/settings/members")
		assert.Contains(t, bo.submit("role", "role", "viewer").alert(), "only admin")
		assert.Contains(t, bo.submit("remove").alert(), "only admin")

		p.newUserTab("cy@example.com", "admin", "admin")
		assert.Empty(
			t,
			p.signIn("bo@example.com").problemCode("PUT", "/members/bo@example.com", fields{"role": "viewer"}),
		)
		assert.Empty(
			t,
			p.signIn("ana@example.com").problemCode("PATCH", "/users/ana@example.com", fields{"role": "user"}),
		)
	})
}

func TestANameInUseIsReplacedOnlyIfThatIsAskedFor(t *testing.T) {
	t.Parallel()
	p := startOn(t, newSQLite(t))
	ana := p.newUserTab("ana@example.com", "admin", "").open("/w/1/settings/domains/sho.rt")
	ana.submit("put-file", "name", "proof.txt", "content", "first").requireOK()
	assert.Equal(t, "name", ana.submit("put-file", "name", "proof.txt", "content", "second").invalidField())
	assert.Contains(t, p.getText("/domains/sho.rt/files/proof.txt"), "first")
	ana.submit("put-file", "replace", "true").requireOK()
	assert.Contains(t, p.getText("/domains/sho.rt/files/proof.txt"), "second")

	require.Equal(
		t,
		200,
		p.statusOf("PUT", "/api/v1/feeds/spam/file", "spam.example", "Authorization", "Bearer "+p.Key),
	)
	assert.Equal(
		t,
		"name",
		ana.open("/w/1/abuse/feeds").submit("subscribe", "name", "spam", "url", anyURL).invalidField(),
	)
}

func TestDisablingOnesOwnLinkIsNoAbuseStop(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		ana := p.newUserTab("ana@example.com", "admin", "")
		bo := p.newUserTab("bo@example.com", "user", "editor")
		l := p.create(anyURL)
		page := "/w/1/links/" + l.ID
		route := "/links/" + l.ID
		assert.NotContains(t, ana.open(page).submit("disable").requireOK().text("main"), "The abuse desk has stopped")
		bo.open(page).submit("enable").requireOK()
		assert.Contains(t, ana.open(page).submit("stop").requireOK().text("main"), "The abuse desk has stopped")

		editor := p.signIn("bo@example.com")
		p.call("POST", route+"/disable", fields{"abuse": false})
		assert.Equal(
			t,
			"link_stopped",
			editor.problemCode("POST", route+"/enable", nil),
			"an ordinary disable lifts no stop",
		)
		p.call("POST", route+"/enable", nil)
		assert.Equal(t, "forbidden", editor.problemCode("POST", route+"/disable", fields{"abuse": true}))
		p.bulkEdit(fields{"all": true, "disabled": true, "abuse": false})
		assert.Empty(t, editor.problemCode("POST", route+"/enable", nil))
		assert.Equal(t, true, p.call("POST", route+"/disable", nil)["locked"], "an admin's default is as before")
	})
}

func TestAnEditOfASplitChangesWhatVisitorsGet(t *testing.T) {
	t.Parallel()
	p := startOn(t, newSQLite(t))
	ana := p.newUserTab("ana@example.com", "admin", "")
	l := p.link("POST", "", fields{
		"url": "https://nobody.example/", "password": "secret", "max_clicks": 5,
		"split": []fields{{"url": "https://tyop.example/", "weight": 1}, {"url": "https://b.example/", "weight": 3}},
	})
	row := ana.open("/w/1/links").text(".links li")
	assert.NotContains(t, row, "nobody.example")
	for _, shown := range []string{"75%b.example", "25%tyop.example", "Password", "Split", "Limit: 0 of 5"} {
		assert.Contains(t, row, shown)
	}

	ana.open("/w/1/links/" + l.ID + "/edit")
	assert.Empty(t, ana.page.Find("[name=url]").Nodes)
	ana.submit("save", "split0.weight", "50%", "split1.weight", "30%")
	assert.Contains(t, ana.alert(), "add up to 80")
	ana.submit("save", "split0.url", "https://typo.example/", "split0.weight", "12.5 ％", "split1.weight", "").
		requireOK()
	assert.Contains(t, p.getText("/links/"+l.ID),
		`[{"url":"https://typo.example/","weight":1250},{"url":"https://b.example/","weight":8750}]`)

	ana.submit("save", "step", "drop split split0").submit("save").requireOK()
	stored := p.getText("/links/" + l.ID)
	assert.Contains(t, stored, `"url":"https://b.example/"`)
	assert.False(t, strings.Contains(stored, "typo.example"), stored)
}

func TestRemovingASplitLeavesTheDestinationThatIsShown(t *testing.T) {
	t.Parallel()
	p := startOn(t, newSQLite(t))
	split := []fields{{"url": "https://b.example/", "weight": 1}, {"url": "https://c.example/", "weight": 1}}
	l := p.link("POST", "", fields{"url": "https://hidden.example/", "split": split})
	ana := p.newUserTab("ana@example.com", "admin", "").open("/w/1/links/" + l.ID + "/edit")
	ana.submit("save", "step", "drop split split1").submit("save").requireOK()
	assert.Equal(t, "https://b.example/", p.linkFields(l.ShortURL, "url"))
}

func TestEachConflictOfAFormIsNamedBeforeItIsOverwritten(t *testing.T) {
	t.Parallel()
	p := startOn(t, newSQLite(t))
	ana := p.newUserTab("ana@example.com", "admin", "").open("/w/1/abuse/policy")
	p.setPolicy(fields{"address_rate": 1, "key_rate": 2})
	assert.Equal(t, "address_rate", ana.submit("save", "address_rate", "3", "key_rate", "4").invalidField())
	assert.Equal(t, "key_rate", ana.submit("save").invalidField())
	assert.Equal(t, "4", ana.submit("save").requireOK().value("key_rate"))
}

func TestEnablingManyLinksLeavesThoseStoppedAsAbuse(t *testing.T) {
	t.Parallel()
	p := startOn(t, newSQLite(t))
	ana := p.newUserTab("ana@example.com", "admin", "")
	own := p.create(anyURL)
	stopped := p.create(anyURL)
	p.call("POST", "/links/"+own.ID+"/disable", fields{"abuse": false})
	p.call("POST", "/links/"+stopped.ID+"/disable", nil)
	enable := func(pairs ...string) {
		ana.open("/w/1/bulk?action=enable&id="+own.ID+","+stopped.ID).submit("edit", pairs...)
		p.eventually(func() bool { return ana.open(ana.address).text("#job .badge.done") != "" })
	}
	enable()
	assert.Equal(t, "active disabled", p.linkStates(own, stopped))
	enable("stopped", "true")
	assert.Equal(t, "active active", p.linkStates(own, stopped))
}

func TestShorteningAgainAfterALostAnswerMakesOneLink(t *testing.T) {
	t.Parallel()
	p := startOn(t, newSQLite(t))
	ana := p.newUserTab("ana@example.com", "admin", "").open("/w/1/links")
	unanswered := *ana
	assert.Equal(
		t,
		ana.submit("create", "url", anyURL).requireOK().address,
		unanswered.submit("create", "url", anyURL).requireOK().address,
	)
	assert.Equal(t, int64(1), p.countLinks())
}
