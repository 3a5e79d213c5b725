package controlplane_test

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/controlplane"
	"github.com/edgelink/edgelink/internal/testbed"
)

// linkStates reads the current state of each link, and joins the states with spaces.
func (p *plane) linkStates(links ...testbed.Link) string {
	p.Helper()
	var states []string
	for _, l := range links {
		states = append(states, p.link("GET", "/"+l.ID, nil).State)
	}
	return strings.Join(states, " ")
}

func (p *plane) create(url string) testbed.Link {
	p.Helper()
	return p.link("POST", "", fields{"url": url})
}

func (p *plane) takeDown(target fields) string {
	p.Helper()
	return p.call("POST", "/takedowns", target)["id"].(string)
}

// openCases returns one line for each open case, oldest first, and the API path of the newest case.
func (p *plane) openCases() (lines []string, newest string) {
	p.Helper()
	for _, c := range slices.Backward(p.call("GET", "/cases", nil)["cases"].([]any)) {
		c := c.(fields)
		lines = append(lines, fmt.Sprint(c["kind"], " ", c["subject"], " ", c["effect"], " ", c["links"]))
		newest = fmt.Sprint("/cases/", c["id"])
	}
	return lines, newest
}

func (p *plane) awaitOpenCases(want ...string) (newest string) {
	p.Helper()
	require.EventuallyWithT(p, func(t *assert.CollectT) {
		var lines []string
		lines, newest = p.openCases()
		assert.ElementsMatch(t, want, lines)
	}, time.Minute, 20*time.Millisecond)
	return newest
}

func TestATakedownStopsWhatItShowedAndItsUndoLiftsOnlyItsOwnHold(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		team := p.newWorkspace("Sales")
		moderator := p.withNewKey("moderate")
		direct := team.create("https://WWW.spam.example./a")
		off := team.create("spam.example/off")
		ruled := p.link("POST", "", fields{"url": anyURL, "rules": []fields{{"os": "ios", "url": "spam.example/ios"}}})
		fallback := team.link("POST", "", fields{"url": anyURL, "fallback_url": "spam.example:8080"})
		below := team.create("a.spam.example")
		innocent := team.create("example.com/?to=spam.example")
		all := []testbed.Link{direct, off, ruled, fallback, below, innocent}
		team.link("POST", "/"+off.ID+"/disable", nil)

		target := fields{"host": "hxxp://spam[.]example/login", "reason": "phishing"}
		assert.Equal(t, "forbidden", team.problemCode("POST", "/takedowns", target))
		preview := moderator.call("POST", "/takedowns/preview", target)
		assert.Equal(t, []any{4.0, 2.0}, []any{preview["links"], preview["workspaces"]})
		assert.Equal(t, "active disabled active active active active", p.linkStates(all...))
		done := moderator.call("POST", "/takedowns", target)
		assert.Equal(t, []any{4.0, "confirmed"}, []any{done["links"], done["receipt"].(fields)["status"]})
		assert.Equal(t, done["id"], moderator.takeDown(target), "the same again")
		assert.Equal(t, "blocked blocked blocked blocked active active", p.linkStates(all...))
		codes, _ := team.list("state=blocked")
		assert.Len(t, codes, 3)

		assert.Equal(t, "destination_blocked", team.problemCode("POST", "/links", fields{"url": "spam.example/new"}))
		for _, c := range [][2]string{{"POST", "/enable"}, {"PATCH", ""}, {"DELETE", ""}} {
			assert.Equal(
				t,
				"link_stopped",
				team.problemCode(c[0], "/links/"+direct.ID+c[1], map[string]any{"PATCH": fields{"url": anyURL}}[c[0]]),
				c,
			)
		}
		assert.Equal(t, 3, team.bulkEdit(fields{"filter": fields{"state": "blocked"}, "delete": true}).Failed)
		assert.NotContains(
			t,
			fmt.Sprint(team.auditEntries("/audit"), team.call("GET", "/links/"+direct.ID, nil)),
			"phishing",
		)
		assert.Contains(t, p.auditEntries("/audit?installation=true&action=case.open")[0], "phishing")

		moderator.takeDown(fields{"link": direct.ShortURL})
		moderator.call("POST", fmt.Sprint("/cases/", done["id"], "/undo"), nil)
		assert.Equal(t, "blocked disabled active active active active", p.linkStates(all...))
		team.create("spam.example/new")

		moderator.link("POST", "/"+innocent.ID+"/disable", nil)
		assert.Equal(t, "link_stopped", team.problemCode("POST", "/links/"+innocent.ID+"/enable", nil))
		assert.Equal(t, "link_stopped", team.problemCode("POST", "/links/"+innocent.ID+"/undo", nil))
	})
}

func TestATakedownOfACreatorAKeyOrAWorkspace(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		team := p.newWorkspace("Sales")
		p.call("POST", "/users", fields{"email": "ana@example.com", "password": anyPassword})
		team.call("PUT", "/members/ana@example.com", fields{"role": "editor"})
		ana := p.signIn("ana@example.com")
		hers := ana.withNewKey()
		writers := []*plane{hers, ana, team, p}
		var links []testbed.Link
		for _, w := range writers {
			links = append(links, w.create(anyURL))
		}
		targets := []fields{
			{"key": hers.call("GET", "/me", nil)["key_id"]},
			{"creator": "ana@example.com"},
			{"workspace": "sales"},
		}
		for i, target := range targets {
			id := p.takeDown(target)
			assert.Equal(
				t,
				strings.Repeat("blocked ", i+1)+strings.Repeat("active ", 2-i)+"active",
				p.linkStates(links...),
				target,
			)
			assert.Equal(t, "creator_blocked", writers[i].problemCode("POST", "/links", fields{"url": anyURL}), target)
			if i < 2 {
				assert.Equal(t, "creator_blocked", writers[i].problemCode("DELETE", "/links/"+links[2].ID, nil), target)
			}
			if writers[i] == ana {
				assert.Equal(t, "creator_blocked", ana.problemCode("POST", "/keys", fields{"name": "another"}))
			}
			p.call("POST", "/cases/"+id+"/undo", nil)
			assert.Equal(t, "active active active active", p.linkStates(links...), target)
		}
		assert.Equal(
			t,
			"target_invalid",
			p.problemCode("POST", "/takedowns", fields{"host": "a.example", "workspace": "sales"}),
		)
		assert.Equal(t, "target_invalid", p.problemCode("POST", "/takedowns", fields{"host": ""}))
	})
}

func TestALargeTakedownLetsNothingSlipInAndGoesOnAfterARestart(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		links, err := p.CreateMany(t.Context(), 3500, func(i int) fields {
			return fields{"url": fmt.Sprint("https://spam.example/", i)}
		})
		require.NoError(t, err)
		var spammer sync.WaitGroup
		key := p.withNewKey()
		for range 3 {
			spammer.Go(func() {
				for i := 0; i < 5000 && key.problemCode("POST", "/links", fields{
					"url": "spam.example/late",
				}) == ""; i++ {
					continue
				}
			})
		}
		path := "/cases/" + p.takeDown(fields{"host": "spam.example"})
		assert.Equal(t, "blocked", p.linkStates(links[3499]))
		spammer.Wait()
		p = p.restart(func(*controlplane.Config) {})
		p.eventually(func() bool { return p.call("GET", path, nil)["settled"] == true })
		assert.Zero(t, p.queryInt(`SELECT COUNT(*) FROM links WHERE state <> 'blocked'`))
		assert.Zero(t, p.queryInt(`SELECT COUNT(*) FROM bans`))
		assert.InDelta(t, p.countLinks(), p.call("GET", path, nil)["links"], 0)

		p.call("POST", path+"/undo", nil)
		p = p.restart(func(*controlplane.Config) {})
		p.eventually(func() bool { return p.queryInt(`SELECT COUNT(*) FROM links WHERE state <> 'active'`) == 0 })
	})
}

func TestTheReceiptOfALargeWarningOrUndoIsPendingUntilItsLastLink(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		_, err := p.CreateMany(t.Context(), 2500, func(i int) fields {
			return fields{"url": fmt.Sprint("https://spam.example/", i)}
		})
		require.NoError(t, err)
		heldOnceConfirmed := func(path string, in any) int64 {
			seq := p.call("POST", path, in)["receipt"].(fields)["seq"]
			p.eventually(func() bool {
				receipt := p.call("GET", fmt.Sprint("/receipts/", seq), nil)
				return receipt["seq"] == seq && receipt["status"] == "confirmed"
			})
			return p.queryInt(`SELECT COUNT(*) FROM links WHERE hold <> 0`)
		}
		assert.EqualValues(t, 2500, heldOnceConfirmed("/takedowns", fields{"host": "spam.example", "warn": true}))
		assert.Zero(t, heldOnceConfirmed("/cases/1/undo", nil))
	})
}

func TestALookUpFindsDeletedLinksAndEarlierDestinations(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		team := p.newWorkspace("Sales")
		moderator := p.withNewKey("moderate")
		moved := team.create("spam.example/a")
		deleted := team.create("spam.example/b")
		team.link("PATCH", "/"+moved.ID, fields{"url": anyURL})
		team.link("DELETE", "/"+deleted.ID, nil)
		lookUp := func(text string) string { return moderator.getText("/lookup?q=" + url.QueryEscape(text)) }
		assert.Regexp(
			t,
			`"total":2.*`+deleted.Code+`.*"deleted".*`+moved.Code+
				`.*"past_destinations":\[\{"url":"https://spam.example/a"`,
			lookUp("spam[.]example"),
		)
		assert.Regexp(t, `"total":1.*spam.example/b`, lookUp(deleted.ShortURL))
		assert.Equal(t, "forbidden", team.problemCode("GET", "/lookup?q=spam.example", nil))
	})
}
