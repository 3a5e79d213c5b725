package links

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/internal/patch"
)

const everyReleasedField = `{"domain": "sho.rt", "code": "春", "reuse": true, "url": "https://example.com/",
	"title": null, "notes": "<n>",
	"tags": ["a"], "utm": {"source": "sms"}, "starts_at": "2090-01-01T00:00:00Z", "expires_at": "2091-01-01T00:00:00Z",
	"fallback_url": "https://example.com/over", "redirect_status": 308, "forward_query": true, "max_clicks": 5,
	"rules": [{"os": "iOS", "url": "https://example.com/ios"}], "split": [{"url": "https://example.com/a"}],
	"open_in_browser": true, "password": "sesame", "members_only": true}`

// The values are those that commit 7f81e04 stores.
func TestIdempotencyKeysAreStoredAsByTheFirstRelease(t *testing.T) {
	for body, want := range map[string]idempotencyKey{
		`{"url": "https://example.com/?a&b"}`: {
			"e5a774b5dc3ef52094c35815dad2d913944430bf800c4884f4676b474452f03f",
			"176c03a0e2edcb01e1344733812e0e6393d85a3ae5161412deb2077c0f27d49e",
		},
		everyReleasedField: {
			"3ec352aa5be0bcf15567a7bfacf2d4b3e9596406bee9c5a376d386f7d38d408c",
			"7382f042cea62e573570a46d3692ceabc4a122148229aa96f97e541e0eca1117",
		},
	} {
		var op Op
		require.NoError(t, json.Unmarshal([]byte(body), &op))
		assert.Equal(t, &want, newIdempotencyKey(accounts.Actor{Workspace: 7}, "key", []Op{op, op}), body)
	}
}

// The digests are those that commit 7f81e04 stores. A field that Spec gains must be left out of its
// JSON while it is zero.
func TestLinksAreFoundForReuseAsByTheFirstRelease(t *testing.T) {
	var spec Spec
	require.NoError(t, json.Unmarshal([]byte(everyReleasedField), &spec))
	assert.Equal(t, int64(7883440916830692349), Link{Workspace: 7, Spec: spec}.digest())
	assert.Equal(t, int64(6867871562067037431), Link{Workspace: 7, Spec: Spec{URL: "https://example.com/"}}.digest())
}

func TestANewFieldChangesAFingerprintOnlyWhereItIsSet(t *testing.T) {
	type laterOp struct {
		Op
		Color patch.Field[string] `json:"color"`
	}
	fingerprint := func(op any) string {
		var text strings.Builder
		writeFingerprint(&text, op)
		return text.String()
	}
	op := Op{Fields: Fields{URL: patch.Set("https://example.com/")}}
	assert.Equal(t, fingerprint(op), fingerprint(laterOp{Op: op}))
	assert.NotEqual(t, fingerprint(op), fingerprint(laterOp{op, patch.Set("")}))
	assert.NotEqual(t, fingerprint(laterOp{op, patch.Set("red")}), fingerprint(laterOp{op, patch.Set("blue")}))
	assert.NotEqual(t, fingerprint(op), fingerprint(Op{ID: 7, Fields: op.Fields}))
}
