package controlplane_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAliasesPreviewsAndExternalDataSurviveAnExport(t *testing.T) {
	t.Parallel()
	from := startOn(t, newSQLite(t))
	schemes := fields{"allowed_schemes": []string{"myapp"}}
	from.call("PATCH", "/settings", schemes)
	from.call("POST", "/domains", fields{"domain": "kürz.example"})
	from.link("POST", "", fields{
		"url":          anyURL,
		"code":         "a",
		"aliases":      []fields{{"code": "2031/活动"}, {"code": "a", "domain": "kürz.example"}},
		"external_id":  "=007",
		"metadata":     json.RawMessage(`{"big":12345678901234567890,"text":"a,\"b\"\n<春>"}`),
		"forward_path": true,
		"preview":      fields{"title": "@满减", "description": "+50%, now", "image": "https://example.com/a.png"},
		"rules":        []fields{{"os": "ios", "url": "myapp://open", "fallback_url": anyURL + "store"}},
	})
	from.link("POST", "", fields{"url": anyURL, "external_id": "007"})
	assert.Regexp(t, `'@满减,"'\+50%, now".*'=007`, from.getText("/links.csv"))

	bySecond := []string{"created_at", "updated_at"}
	for _, format := range []string{"csv", "xlsx", "jsonl"} {
		to := startOn(t, newSQLite(t))
		to.call("PATCH", "/settings", schemes)
		file := from.getText("/links." + format)
		assert.Equal(t, "done: 2 created, 0 updated, 0 unchanged, failed []", to.runImport("", file).counts(), format)
		assert.Equal(t, from.linkSettings(bySecond...), to.linkSettings(bySecond...), format)
		assert.Contains(t, to.getText("/links.jsonl"), "12345678901234567890", format)
		assert.Equal(t, 2, to.runImport("overwrite=true", file).Unchanged, format)
	}
}

func TestAnImportReportsWhatARowCannotHave(t *testing.T) {
	t.Parallel()
	p := startOn(t, newSQLite(t))
	p.link("POST", "", fields{"url": anyURL, "code": "taken", "preview": fields{"title": "Own"}})
	j := p.runImport("", strings.Join([]string{
		"code,url,aliases,external_id,metadata,preview_image",
		"a,example.com,a2; sho.rt/a3,1,,upload:" + strings.Repeat("0", 32),
		"b,example.com,,1",
		"c,example.com,taken",
		"d,example.com,a2",
		"e,example.com,unknown.example/e",
		"f,example.com,,,{} x",
	}, "\n"))
	assert.Equal(t, "done: 1 created, 0 updated, 0 unchanged, failed [{3 external_id_taken} {4 code_taken} "+
		"{5 code_repeated} {6 domain_unknown} {7 metadata_invalid}]", j.counts())
	assert.Equal(t, []string{"preview_image_missing"}, p.warningCodes("imports", j))
	assert.Equal(t, "a <nil>", p.linkFields("sho.rt/a3", "code", "preview"))

	overwrite := "code,url,aliases,og:description\ntaken,example.com,more,New"
	assert.Equal(t, 1, p.runImport("overwrite=true", overwrite).Updated)
	assert.Equal(t, "taken map[description:New title:Own]", p.linkFields("sho.rt/more", "code", "preview"))

	p.link("POST", "", fields{"url": "https://odd.example/", "code": "warned"})
	p.takeDown(fields{"host": "odd.example", "warn": true})
	to := startOn(t, newSQLite(t))
	moved := to.runImport("", p.getText("/links.csv?code=warned"))
	require.Equal(t, 1, moved.Created)
	assert.Equal(t, []string{"warning_page_lost"}, to.warningCodes("imports", moved))
}
