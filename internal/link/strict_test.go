package link

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/internal/visitor"
)

func TestALinkWithSomethingUnknownGets503AndKeepsIt(t *testing.T) {
	for name, behaviour := range map[string]string{
		"a field":             `{"only_on_tuesdays":true}`,
		"a rule's condition":  `{"rules":[{"city":["Xi'an"],"url":"https://example.com/?a&b"}]}`,
		"a variant's field":   `{"split":[{"url":"https://example.com/","weight":1,"until":3}]}`,
		"a field's new shape": `{"max_clicks":{"per_day":3}}`,
		"a time zone":         `{"rules":[{"days":["mon"],"time_zone":"Mars/Olympus","url":"https://example.com/"}]}`,
	} {
		var rec Record
		require.NoError(t, json.Unmarshal([]byte(`{"i":7,"u":"https://example.com/","b":`+behaviour+`}`), &rec), name)
		answer := rec.AnswerFor(new(visitor.Visitor), time.Now(), "")
		assert.Equal(t, Answer{State: Active, Status: 503}, answer, name)

		copied, err := json.Marshal(rec.Behaviour)
		require.NoError(t, err)
		assert.JSONEq(t, behaviour, string(copied), name)

		rec.Disabled = true
		assert.Equal(t, 410, rec.Answer(time.Now()).Status, name)
	}
}

func TestALinkWithAnUnknownHoldGets503(t *testing.T) {
	rec := Record{ID: 7, URL: "https://example.com/", Moderation: ModerationBlock + 1}
	assert.Equal(t, 503, rec.Answer(time.Now()).Status)
}

func TestABanOfAnUnknownKindIsRefused(t *testing.T) {
	var bans Bans
	require.NoError(t, json.Unmarshal([]byte(`[{"p":"example.com"},{"w":3}]`), &bans))
	assert.Equal(t, Bans{{Pattern: "example.com"}, {Owner: Owner{Workspace: 3}}}, bans)
	assert.ErrorContains(t, json.Unmarshal([]byte(`[{"tag":"spam"}]`), &bans), "upgrade")
}

func TestFeaturesAreTheFieldsThatABehaviourUses(t *testing.T) {
	b := Behaviour{Password: "hash", StartsAt: time.Now(), UTM: UTM{Term: "x"}, Rules: []Rule{
		{Country: Choices{"CN"}, URL: "a"},
		{Query: map[string]Choices{"channel": {"sms"}}, URL: "b"},
	}}
	used := []string{"password", "rules", "rules.country", "rules.query", "rules.url", "starts_at", "utm", "utm.term"}
	assert.Equal(t, used, b.Features())
	assert.Subset(t, KnownFeatures(), used)
	assert.Empty(t, new(Behaviour).Features())
}

func TestAHoldFromALaterReleaseIsReadAndKeptAsUnsupported(t *testing.T) {
	for _, hold := range []string{"embargo", "4"} {
		var first, again Record
		require.NoError(t, json.Unmarshal([]byte(`{"i":1,"h":"`+hold+`"}`), &first))
		saved, err := json.Marshal(first)
		require.NoError(t, err)
		require.NoError(t, json.Unmarshal(saved, &again))
		assert.Equal(t, first, again)
		assert.False(t, again.Supported())
	}
}
