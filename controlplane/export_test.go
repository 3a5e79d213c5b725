package controlplane_test

import (
	"archive/zip"
	"io/fs"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// linkSettings returns the workspace's links, without the named fields and those that an installation assigns.
func (p *plane) linkSettings(without ...string) (all []any) {
	for _, l := range p.call("GET", "/links", nil)["links"].([]any) {
		for _, name := range append(without, "id", "etag", "workspace_id", "earlier_clicks") {
			delete(l.(fields), name)
		}
		all = append(all, l)
	}
	return all
}

func TestAnExportIsTheWayFromSQLiteToMySQL(t *testing.T) {
	t.Parallel()
	from := startOn(t, newSQLite(t))
	to := startOn(t, newMySQL(t))
	from.call("PATCH", "/workspace", fields{"time_zone": "Asia/Shanghai"})
	from.call("POST", "/domains", fields{"domain": "http://kürz.example:8443"})
	require.Equal(
		t,
		2,
		from.runImport(
			"",
			"code,url,clicks,max_clicks,created,first click\nspent,example.com,5,5,2020-01-01,2020-01-02\nleft,example.com,2,5,2021-01-01,",
		).Created,
	)
	assert.Equal(
		t,
		"used_up 0 active 3",
		from.linkFields("sho.rt/spent", "state", "clicks_left")+" "+
			from.linkFields("sho.rt/left", "state", "clicks_left"),
	)
	made, _, err := from.Batch(t.Context(), []fields{
		{
			"url":   "https://example.com/c%2B%2B?a=1,2#b",
			"title": "=满减 ",
			"notes": " one\n\"two\"",
			"tags":  []string{"a|b", "[c]", "短信"},
		},
		{
			"url":             anyURL,
			"code":            "2025/活动",
			"domain":          "kürz.example",
			"redirect_status": 308,
			"forward_query":   true,
			"open_in_browser": true,
			"tags":            []string{"-x"},
		},
		{
			"url":          anyURL,
			"code":         "007",
			"starts_at":    "2040-01-01T00:00:00.5Z",
			"expires_at":   "2041-01-01T00:00:00Z",
			"fallback_url": anyURL,
			"members_only": true,
		},
		{
			"utm": fields{
				"source": "sms",
				"term":   "a b",
			},
			"split": []fields{{"url": anyURL, "weight": 0}, {"url": anyURL + "2"}},
			"rules": []fields{
				{
					"os":    "ios",
					"hours": "9-18",
					"query": fields{"a": "*"},
					"from":  "2030-01-01T00:00:00Z",
					"url":   anyURL,
				},
			},
		},
		{"url": anyURL, "expires_at": "2020-01-01T00:00:00Z"},
	})
	require.NoError(t, err)
	from.call("POST", "/links/"+made[0].ID+"/disable", fields{"reason": "spam"})

	for _, format := range []string{"csv", "xlsx"} {
		again := startOn(t, newSQLite(t))
		again.call("PATCH", "/workspace", fields{"time_zone": "Asia/Shanghai"})
		require.Equal(t, 7, again.runImport("", from.getText("/links."+format)).Created, format)
		bySecond := []string{"created_at", "updated_at", "starts_at"}
		assert.Equal(t, from.linkSettings(bySecond...), again.linkSettings(bySecond...), format)
	}
	assert.Regexp(t, "^\uFEFFshort_url,url,title,.*\n.*,'=满减 ,", from.getText("/links.csv?state=disabled"))

	from.link("POST", "", fields{"url": anyURL, "code": "locked", "password": "sesame"})
	editors := from.withNewKey().getText("/links.jsonl?code=locked")
	assert.NotContains(t, editors, "$2a$")
	assert.Equal(
		t,
		"done: 0 created, 0 updated, 0 unchanged, failed [{1 password_invalid}]",
		to.runImport("", editors).counts(),
	)
	whole := from.getText("/links.jsonl")
	assert.Equal(t, 1, to.runImport("dry_run=true", strings.Replace(whole, "$2a$10$", "$2a$31$", 1)).Failed)
	assert.Equal(t, 8, to.runImport("", whole).Created)
	assert.Equal(t, from.linkSettings(), to.linkSettings())
	to.call("PATCH", "/workspace", fields{"time_zone": "Asia/Shanghai"})
	assert.Equal(t, whole, to.getText("/links.jsonl"), "with the password's hash")
	to.call("DELETE", "/links/"+to.linkFields(made[4].ShortURL, "id"), nil)
	assert.Equal(
		t,
		"code_taken",
		to.problemCode("POST", "/links", fields{"url": anyURL, "code": made[4].Code}),
		"it is still a generated code",
	)
}

func TestQRCodesComeAsAnArchive(t *testing.T) {
	t.Parallel()
	p := startOn(t, newSQLite(t))
	made, _, err := p.Batch(t.Context(), []fields{
		{"url": anyURL, "code": "Sale"},
		{"url": anyURL, "code": "sale/活动"},
		{"url": anyURL},
	})
	require.NoError(t, err)
	query := "/qr.zip?format=svg&size=256&ids=" + made[0].ID + "," + made[1].ID
	data := p.getText(query)
	archive, err := zip.NewReader(strings.NewReader(data), int64(len(data)))
	require.NoError(t, err)
	require.Len(t, archive.File, 3)
	index, err := fs.ReadFile(archive, "links.csv")
	require.NoError(t, err)
	for i, name := range []string{"Sale-" + made[0].ID + ".svg", "sale_活动-" + made[1].ID + ".svg"} {
		image, err := fs.ReadFile(archive, name)
		require.NoError(t, err)
		assert.Equal(t, p.getText("/links/"+made[i].ID+"/qr.svg?size=256"), string(image))
		assert.Contains(t, string(index), name+","+made[i].ShortURL)
	}
}
