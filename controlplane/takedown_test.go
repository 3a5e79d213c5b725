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

// states returns those of the links, by their ids.
func (p *plane) states(links ...testbed.Link) string {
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

// queue returns the open cases, the oldest first, and the newest one's path.
func (p *plane) queue() (lines []string, newest string) {
	p.Helper()
	for _, c := range slices.Backward(p.call("GET", "/cases", nil)["cases"].([]any)) {
		c := c.(fields)
		lines = append(lines, fmt.Sprint(c["kind"], " ", c["subject"], " ", c["effect"], " ", c["links"]))
		newest = fmt.Sprint("/cases/", c["id"])
	}
	return lines, newest
}

func (p *plane) awaitQueue(want ...string) (newest string) {
	p.Helper()
	require.EventuallyWithT(p, func(t *assert.CollectT) {
		var lines []string
		lines, newest = p.queue()
		assert.ElementsMatch(t, want, lines)
	}, time.Minute, 20*time.Millisecond)
	return newest
}

func TestATakedownStopsWhatItShowedAndItsUndoLiftsOnlyItsOwnHold(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		team := p.team("Sales")
		desk := p.key("moderate")
		direct := team.create("https://WWW.spam.example./a")
		off := team.create("spam.example/off")
		ruled := p.link("POST", "", fields{"url": anyURL, "rules": []fields{{"os": "ios", "url": "spam.example/ios"}}})
		fallback := team.link("POST", "", fields{"url": anyURL, "fallback_url": "spam.example:8080"})
		below := team.create("a.spam.example")
		innocent := team.create("example.com/?to=spam.example")
		all := []testbed.Link{direct, off, ruled, fallback, below, innocent}
		team.link("POST", "/"+off.ID+"/disable", nil)

		target := fields{"host": "hxxp://spam[.]example/login", "reason": "phishing"}
		assert.Equal(t, "forbidden", team.refusal("POST", "/takedowns", target))
		preview := desk.call("POST", "/takedowns/preview", target)
		assert.Equal(t, []any{4.0, 2.0}, []any{preview["links"], preview["workspaces"]})
		assert.Equal(t, "active disabled active active active active", p.states(all...))
		done := desk.call("POST", "/takedowns", target)
		assert.Equal(t, []any{4.0, "confirmed"}, []any{done["links"], done["receipt"].(fields)["status"]})
		assert.Equal(t, done["id"], desk.takeDown(target), "the same again")
		assert.Equal(t, "blocked blocked blocked blocked active active", p.states(all...))
		codes, _ := team.list("state=blocked")
		assert.Len(t, codes, 3)

		assert.Equal(t, "destination_blocked", team.refusal("POST", "/links", fields{"url": "spam.example/new"}))
		for _, c := range [][2]string{{"POST", "/enable"}, {"PATCH", ""}, {"DELETE", ""}} {
			assert.Equal(
				t,
				"link_stopped",
				team.refusal(c[0], "/links/"+direct.ID+c[1], map[string]any{"PATCH": fields{"url": anyURL}}[c[0]]),
				c,
			)
		}
		assert.Equal(t, 3, team.bulk(fields{"filter": fields{"state": "blocked"}, "delete": true}).Failed)
		assert.NotContains(
			t,
			fmt.Sprint(team.entries("/audit"), team.call("GET", "/links/"+direct.ID, nil)),
			"phishing",
		)
		assert.Contains(t, p.entries("/audit?installation=true&action=case.open")[0], "phishing")

		desk.takeDown(fields{"link": direct.ShortURL})
		desk.call("POST", fmt.Sprint("/cases/", done["id"], "/undo"), nil)
		assert.Equal(t, "blocked disabled active active active active", p.states(all...))
		team.create("spam.example/new")

		desk.link("POST", "/"+innocent.ID+"/disable", nil)
		assert.Equal(t, "link_stopped", team.refusal("POST", "/links/"+innocent.ID+"/enable", nil))
		assert.Equal(t, "link_stopped", team.refusal("POST", "/links/"+innocent.ID+"/undo", nil))
	})
}

func TestATakedownOfACreatorAKeyOrAWorkspace(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		team := p.team("Sales")
		p.call("POST", "/users", fields{"email": "ana@example.com", "password": anyPassword})
		team.call("PUT", "/members/ana@example.com", fields{"role": "editor"})
		ana := p.signIn("ana@example.com")
		hers := ana.key()
		writers := []*plane{hers, ana, team, p}
		var links []testbed.Link
		for _, w := range writers {
			links = append(links, w.create(anyURL))
		}
		for i, target := range []fields{{"key": hers.call("GET", "/me", nil)["key_id"]}, {"creator": "ana@example.com"}, {"workspace": "sales"}} {
			id := p.takeDown(target)
			assert.Equal(
				t,
				strings.Repeat("blocked ", i+1)+strings.Repeat("active ", 2-i)+"active",
				p.states(links...),
				target,
			)
			assert.Equal(t, "creator_blocked", writers[i].refusal("POST", "/links", fields{"url": anyURL}), target)
			if i < 2 {
				assert.Equal(t, "creator_blocked", writers[i].refusal("DELETE", "/links/"+links[2].ID, nil), target)
			}
			if writers[i] == ana {
				assert.Equal(t, "creator_blocked", ana.refusal("POST", "/keys", fields{"name": "another"}))
			}
			p.call("POST", "/cases/"+id+"/undo", nil)
			assert.Equal(t, "active active active active", p.states(links...), target)
		}
		assert.Equal(
			t,
			"target_invalid",
			p.refusal("POST", "/takedowns", fields{"host": "a.example", "workspace": "sales"}),
		)
		assert.Equal(t, "target_invalid", p.refusal("POST", "/takedowns", fields{"host": ""}))
	})
}

func TestALargeTakedownLetsNothingSlipInAndGoesOnAfterARestart(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		links, err := p.CreateMany(
			t.Context(),
			3500,
			func(i int) fields { return fields{"url": fmt.Sprint("https://spam.example/", i)} },
		)
		require.NoError(t, err)
		var spammer sync.WaitGroup
		key := p.key()
		for range 3 {
			spammer.Go(func() {
				for i := 0; i < 5000 && key.refusal("POST", "/links", fields{"url": "spam.example/late"}) == ""; i++ {
					continue
				}
			})
		}
		path := "/cases/" + p.takeDown(fields{"host": "spam.example"})
		assert.Equal(t, "blocked", p.states(links[3499]))
		spammer.Wait()
		p = p.restart(func(*controlplane.Config) {})
		p.eventually(func() bool { return p.call("GET", path, nil)["settled"] == true })
		assert.Zero(t, p.number(`SELECT COUNT(*) FROM links WHERE state <> 'blocked'`))
		assert.Zero(t, p.number(`SELECT COUNT(*) FROM bans`))
		assert.InDelta(t, p.count(), p.call("GET", path, nil)["links"], 0)

		p.call("POST", path+"/undo", nil)
		p = p.restart(func(*controlplane.Config) {})
		p.eventually(func() bool { return p.number(`SELECT COUNT(*) FROM links WHERE state <> 'active'`) == 0 })
	})
}

func TestTheReceiptOfALargeWarningOrUndoIsPendingUntilItsLastLink(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		_, err := p.CreateMany(
			t.Context(),
			2500,
			func(i int) fields { return fields{"url": fmt.Sprint("https://spam.example/", i)} },
		)
		require.NoError(t, err)
		heldOnceConfirmed := func(path string, in any) int64 {
			seq := p.call("POST", path, in)["receipt"].(fields)["seq"]
			p.eventually(func() bool {
				receipt := p.call("GET", fmt.Sprint("/receipts/", seq), nil)
				return receipt["seq"] == seq && receipt["status"] == "confirmed"
			})
			return p.number(`SELECT COUNT(*) FROM links WHERE hold <> 0`)
		}
		assert.EqualValues(t, 2500, heldOnceConfirmed("/takedowns", fields{"host": "spam.example", "warn": true}))
		assert.Zero(t, heldOnceConfirmed("/cases/1/undo", nil))
	})
}

func TestALookUpFindsDeletedLinksAndEarlierDestinations(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		team := p.team("Sales")
		desk := p.key("moderate")
		moved := team.create("spam.example/a")
		deleted := team.create("spam.example/b")
		team.link("PATCH", "/"+moved.ID, fields{"url": anyURL})
		team.link("DELETE", "/"+deleted.ID, nil)
		lookUp := func(text string) string { return desk.text("/lookup?q=" + url.QueryEscape(text)) }
		assert.Regexp(
			t,
			`"total":2.*`+deleted.Code+`.*"deleted".*`+moved.Code+`.*"past_destinations":\[\{"url":"https://spam.example/a"`,
			lookUp("spam[.]example"),
		)
		assert.Regexp(t, `"total":1.*spam.example/b`, lookUp(deleted.ShortURL))
		assert.Equal(t, "forbidden", team.refusal("GET", "/lookup?q=spam.example", nil))
	})
}
