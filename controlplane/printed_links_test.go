package controlplane_test

import (
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheAbuseDeskFindsTheLinkThatAVisitorReaches(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		create := func(code string, forwardsPath bool) string {
			return p.link("POST", "", fields{"url": anyURL, "code": code, "forward_path": forwardsPath}).ID
		}
		lookUp := func(path string) (ids []string) {
			found, _ := p.call("GET", "/lookup?q="+url.QueryEscape("https://sho.rt"+path), nil)["links"].([]any)
			for _, l := range found {
				ids = append(ids, l.(fields)["id"].(string))
			}
			return ids
		}
		docs := create("Docs", true)
		api := create("Docs/api", false)
		p.link("PATCH", "/"+create("Old", true), fields{"code": "OLD"})
		renamed := lookUp("/OLD")
		require.Len(t, renamed, 1)
		gone := create("Gone", true)
		p.link("DELETE", "/"+gone, nil)
		create("Sale", false)
		create("sale", false)
		assert.Empty(t, lookUp("/DOCS"))

		p.call("PATCH", "/domains/sho.rt", fields{"ignore_case": true})
		for path, want := range map[string][]string{
			"/DOCS":         {docs},
			"/Docs，减50%":    {docs},
			"/docs/API":     {api},
			"/docs/api/x?a": {docs},
			"/GONE/x":       {gone},
			"/Old":          renamed,
			"/old/x":        renamed,
			"/SALE":         nil,
			"/Sale/x":       nil,
		} {
			assert.Equal(t, want, lookUp(path), path)
		}
		p.takeDown(fields{"link": "sho.rt/DOCS/install"})
		assert.Equal(t, "blocked", p.link("GET", "/"+docs, nil).State)
	})
}

func TestExplainForwardsAPathAsAnEdgeWould(t *testing.T) {
	t.Parallel()
	p := startOn(t, newSQLite(t))
	docs := p.link("POST", "", fields{"url": "https://example.com/d?v=1", "forward_path": true})
	explain := "/links/" + docs.ID + "/explain?path="
	p.takeDown(fields{"prefix": "example.com/d/evil"})

	assert.Equal(t, "https://example.com/d/a%2Fb?v=1", p.call("GET", explain+"a%252Fb", nil)["url"])
	assert.Equal(t, "blocked", p.call("GET", explain+"/evil", nil)["state"])
	assert.Equal(t, "path_invalid", p.problemCode("GET", explain+"/../x", nil))
	assert.Equal(t, "path_not_forwarded", p.problemCode("GET", "/links/"+p.create(anyURL).ID+"/explain?path=/x", nil))
}
