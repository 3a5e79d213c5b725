package link

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/internal/visitor"
)

func storeLinks() Record {
	rules := []Rule{
		{OS: Choices{"iOS"}, URL: "https://example.com/ios"},
		{OS: Choices{"Android"}, App: Choices{"none"}, URL: "https://example.com/android"},
	}
	b := Behaviour{Status: 301, UTM: UTM{Source: "sms"}, Rules: rules}
	return Record{ID: 1, URL: "https://example.com/", Behaviour: &StrictBehaviour{Behaviour: b}}
}

func TestAUserAgentChoiceGivesTheSameAnswersAsTheRules(t *testing.T) {
	rec := storeLinks()
	choice, ok := rec.UserAgentChoice(time.Now())
	require.True(t, ok)
	for rule, system := range []string{"Windows", "iOS", "Android"} {
		v := visitor.Visitor{UserAgentInfo: visitor.UserAgentInfo{OS: system}, Bot: "a bot", Query: "a=b"}
		a := rec.AnswerFor(&v, time.Now(), "")
		assert.Equal(t, rule, a.Rule)
		assert.Equal(t, a.Location, choice.Targets[rule])
		assert.Equal(t, a.Status, choice.Status)
		assert.Equal(t, CacheHeaders{noStore}, a.CacheHeaders())
	}

	rec.Behaviour.Rules[0].URL += "/other"
	sameConditions, _ := rec.UserAgentChoice(time.Now())
	assert.Equal(t, choice.Conditions, sameConditions.Conditions)
	rec.Behaviour.Rules[0].Device = Choices{"tablet"}
	otherConditions, _ := rec.UserAgentChoice(time.Now())
	assert.NotEqual(t, choice.Conditions, otherConditions.Conditions)
}

func TestALinkThatDependsOnAnythingElseHasNoUserAgentChoice(t *testing.T) {
	for name, change := range map[string]func(*Record){
		"a country":    func(r *Record) { r.Behaviour.Rules[1].Country = Choices{"CN"} },
		"a time":       func(r *Record) { r.Behaviour.Rules[1].Until = time.Now() },
		"an app link":  func(r *Record) { r.Behaviour.Rules[0].FallbackURL = "https://example.com/store" },
		"a split":      func(r *Record) { r.Behaviour.Split = []Variant{{URL: r.URL, Weight: 1}} },
		"a password":   func(r *Record) { r.Behaviour.Password = "hash" },
		"a limit":      func(r *Record) { r.Behaviour.MaxClicks = 1 },
		"a query":      func(r *Record) { r.Behaviour.ForwardQuery = true },
		"a preview":    func(r *Record) { r.Behaviour.Preview.Title = "a" },
		"a warning":    func(r *Record) { r.Moderation = ModerationWarn },
		"a later rule": func(r *Record) { r.Behaviour.unsupported = []byte("{}") },
	} {
		rec := storeLinks()
		change(&rec)
		_, ok := rec.UserAgentChoice(time.Now())
		assert.False(t, ok, name)
	}
}
