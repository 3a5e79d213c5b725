package policy

import (
	"cmp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/controlplane/internal/abuse/cases"
	"github.com/edgelink/edgelink/controlplane/internal/abuse/feeds"
	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/audit"
	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/internal/link"
)

func TestTheRulesDecideOnADestinationInOrderOfRank(t *testing.T) {
	const url = "https://a.spam.example/docs/page"
	list, err := feeds.Read(strings.NewReader("a.spam.example"))
	require.NoError(t, err)
	feed := []feeds.Edition{{Set: list.Set}}
	takedown := func(effect link.ModerationState) map[link.Ban]cases.Record {
		return map[link.Ban]cases.Record{{Pattern: "*.spam.example"}: {Case: cases.Case{Effect: effect}}}
	}
	type patterns = map[link.Pattern]bool
	allowed := patterns{"a.spam.example": true}
	allowedPrefix := patterns{"a.spam.example": false, "a.spam.example/docs": true}

	for name, test := range map[string]struct {
		rules   Rules
		url     string
		refusal string
	}{
		"no rule":                    {},
		"the block list":             {rules: Rules{listed: patterns{"*.spam.example": false}}, refusal: "block list"},
		"a block of the parent host": {rules: Rules{listed: patterns{"spam.example": false}}},
		"a narrower allowed prefix":  {rules: Rules{listed: allowedPrefix}},
		"a narrower block": {
			rules:   Rules{listed: patterns{"*.spam.example": true, "a.spam.example": false}},
			refusal: "block list",
		},
		"a way out of an allowed prefix": {
			rules:   Rules{listed: allowedPrefix},
			url:     "https://a.spam.example/docs/..%2Fother",
			refusal: "block list",
		},
		"a takedown of an allowed host": {
			rules:   Rules{listed: allowed, takedowns: takedown(link.ModerationBlock)},
			refusal: "taken down",
		},
		"a takedown that warns":     {rules: Rules{takedowns: takedown(link.ModerationWarn)}},
		"a feed":                    {rules: Rules{editions: feed}, refusal: "listed as harmful"},
		"a feed and the allow list": {rules: Rules{editions: feed, listed: allowed}},
		"an overruled feed":         {rules: Rules{editions: feed, overruled: allowed}},
		"off the allow list":        {rules: Rules{Policy: Policy{AllowListOnly: true}}, refusal: "allow list"},
		"on the allow list":         {rules: Rules{Policy: Policy{AllowListOnly: true}, listed: allowed}},
		"a shortener by default":    {url: "https://bit.ly/x"},
		"a refused shortener": {
			rules:   Rules{Policy: Policy{RefuseShorteners: true}},
			url:     "https://www.bit.ly/x",
			refusal: "link shortener",
		},
		"a host that ends like one": {rules: Rules{Policy: Policy{RefuseShorteners: true}}, url: "https://orbit.ly/"},
	} {
		err := test.rules.CheckDestination(cmp.Or(test.url, url))
		if test.refusal == "" {
			assert.NoError(t, err, name)
		} else {
			assert.ErrorContains(t, err, test.refusal, name)
		}
	}
}

func TestTheNarrowestStandingDecidesOnTrustAndRates(t *testing.T) {
	r := Rules{
		Policy: Policy{KeyRate: 100},
		standings: map[string]Standing{
			"workspace/1": {Terms: Terms{Trusted: new(false), Rate: 10}},
			"creator/2":   {Terms: Terms{Trusted: new(true)}},
			"key/3":       {Terms: Terms{Trusted: new(false), Rate: 30}},
		},
	}
	for name, test := range map[string]struct {
		actor   accounts.Actor
		trusted bool
		rate    int
	}{
		"no standing": {actor: accounts.Actor{Who: audit.Who{User: 9}, Workspace: 9}, trusted: true, rate: 100},
		"workspace":   {actor: accounts.Actor{Who: audit.Who{User: 9}, Workspace: 1}, rate: 10},
		"creator":     {actor: accounts.Actor{Who: audit.Who{User: 2}, Workspace: 1}, trusted: true, rate: 10},
		"key":         {actor: accounts.Actor{Who: audit.Who{User: 2, Key: 3}, Workspace: 1}, rate: 30},
		"anonymous":   {actor: accounts.Anonymous(9)},
	} {
		assert.Equal(t, test.trusted, r.isTrusted(test.actor), name)
		assert.Equal(t, test.rate, r.buckets(test.actor)[0].PerMinute, name)
	}
}

func TestAKeywordIsFoundInWhatAWriteChanges(t *testing.T) {
	r := Rules{Policy: Policy{Keywords: []string{"casino", "彩票"}}, listed: map[link.Pattern]bool{"ok.example": true}}
	for url, want := range map[string]string{
		"https://a.example/CASINO":   "casino",
		"https://a.example/%63asino": "casino",
		"https://xn--h3tq29c.test/":  "彩票",
		"https://ok.example/casino":  "",
	} {
		keyword, _ := r.findKeyword(new(links.Link), new(links.Link), []string{url})
		assert.Equal(t, want, keyword, url)
	}

	var titled links.Link
	titled.Title = "Ｃａｓｉｎｏ"
	keyword, _ := r.findKeyword(new(links.Link), &titled, nil)
	assert.Equal(t, "casino", keyword)
	keyword, _ = r.findKeyword(&titled, &titled, nil)
	assert.Empty(t, keyword)
}
