package controlplane_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/internal/testbed"
)

// The test client validates each response against the OpenAPI document. This test gets a response from every GET route.
// Most lists are empty here, which is when a null could appear in place of a list.
func TestEveryRouteThatReadsAnswersAsItsDocumentSays(t *testing.T) {
	t.Parallel()
	p := startOn(t, newSQLite(t))
	reusable := fields{"url": anyURL, "code": "a", "external_id": "7", "reuse": true}
	made := p.link("POST", "", reusable)
	require.True(t, p.link("POST", "", reusable).Reused)
	p.call("PUT", "/domains/sho.rt/files/a.txt", fields{"content": "a"})
	p.call("POST", "/users", fields{"email": "ana@example.com", "password": anyPassword, "role": "admin"})
	takedown := p.call("POST", "/takedowns", fields{"host": "bad.example", "reason": "spam"})
	webhook := p.call("POST", "/webhooks", fields{"url": "https://hooks.example/", "disabled": true})
	erasure := p.call("POST", "/links/"+p.create(anyURL).ID+"/erase", nil)
	addresses := strings.NewReplacer(
		"/links/{id}", "/links/"+made.ID,
		"/imports/{id}", "/imports/"+p.runImport("", anyURL).ID,
		"/bulk-edits/{id}", "/bulk-edits/"+p.bulkEdit(fields{"all": true, "add_tags": []string{"a"}}).ID,
		"/cases/{id}", "/cases/"+takedown["id"].(string),
		"/webhooks/{id}", "/webhooks/"+webhook["id"].(string),
		"/images/{id}", "/images/"+strings.TrimPrefix(p.postImage(blankPNG(t, 10)), "upload:"),
		"/erasures/{id}", fmt.Sprint("/erasures/", erasure["id"]),
		"{external_id}", "7",
		"{domain}", "sho.rt", "{name}", "a.txt", "{list}", "block", "{seq}", made.ID,
		"/lookup", "/lookup?q=sho.rt/a", "/tiers", "/tiers?short_url=sho.rt/a",
	)
	var document struct{ Paths map[string]struct{ Get any } }
	require.NoError(t, p.Call(t.Context(), "GET", "/api/v1/openapi.json", nil, &document))
	require.NotEmpty(t, document.Paths)
	admin := p.signIn("ana@example.com")
	for path, item := range document.Paths {
		if item.Get == nil || strings.HasSuffix(path, "/live") { // The live feed has no end.
			continue
		}
		r, err := testbed.Send(
			t.Context(),
			"GET",
			p.URL+addresses.Replace(path),
			nil,
			"Authorization",
			"Bearer "+admin.Key,
		)
		assert.NoError(t, err)
		assert.Equal(t, 200, r.Status, "%s: %.200s", path, r.Body)
		assert.Contains(t, r.Header.Get("Link"), "openapi.json", "without this header, the client validates nothing")
	}
}
