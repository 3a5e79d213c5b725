package controlplane_test

import (
	"errors"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/internal/problem"
)

var errorID = regexp.MustCompile(`\b[A-Z2-7]{10}\b`)

func TestAnUnexpectedErrorIsA500WithAnIDInTheLog(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		p.link("POST", "", fields{"url": anyURL})
		english := p.newUserTab("ana@example.com", "user", "editor")
		chinese := p.newTab("Accept-Language", "zh")
		chinese.cookies = english.cookies
		p.execSQL(`ALTER TABLE broken_links RENAME TO lost_table`)
		checkLogged := func(text string) {
			t.Helper()
			id := errorID.FindString(text)
			require.NotEmpty(t, id, text)
			assert.Regexp(t, "id="+id+" .*broken_links", p.log.String())
			assert.NotContains(t, text, "broken_links")
			assert.NotContains(t, text, "did not answer")
		}

		// An export fails after its handler has returned, but before its first byte.
		for _, path := range []string{"/links", "/links.jsonl"} {
			refusal, ok := errors.AsType[*problem.Problem](p.Call(t.Context(), "GET", "/api/v1"+path, nil, nil))
			require.True(t, ok, path)
			assert.Equal(t, []any{500, "internal"}, []any{refusal.Status, refusal.Code})
			checkLogged(refusal.Detail)
		}
		for _, b := range []*tab{english, chinese} {
			assert.Equal(t, 500, b.open("/w/1/links").Status)
			checkLogged(b.text("[role=alert]"))
		}
	})
}
