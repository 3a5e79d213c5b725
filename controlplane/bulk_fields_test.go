package controlplane_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/internal/password"
)

// runJob posts a request that starts a bulk edit, and returns the job once it has ended.
func (p *plane) runJob(path string, in any) job {
	p.Helper()
	var j job
	require.NoError(p, p.Call(p.Context(), "POST", "/api/v1"+path, in, &j))
	return p.awaitJob("bulk-edits", j)
}

// warningCodes returns the code of each of a job's warnings.
func (p *plane) warningCodes(collection string, j job) (codes []string) {
	p.Helper()
	var shown struct{ Warnings []struct{ Code string } }
	require.NoError(p, p.Call(p.Context(), "GET", "/api/v1/"+collection+"/"+j.ID, nil, &shown))
	for _, warning := range shown.Warnings {
		codes = append(codes, warning.Code)
	}
	return codes
}

func TestABulkEditSetsAndClearsFields(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		p.link("POST", "", fields{
			"code":       "a",
			"url":        anyURL,
			"notes":      "old",
			"max_clicks": 5,
			"utm":        fields{"source": "sms", "campaign": "old", "term": "old"},
			"preview":    fields{"title": "Own"},
			"metadata":   fields{"own": 1, "old": 2},
		})
		p.link("POST", "", fields{"code": "b", "url": anyURL})
		set := fields{
			"title":        "春",
			"notes":        nil,
			"max_clicks":   nil,
			"forward_path": true,
			"utm":          fields{"Campaign": "new", "term": nil},
			"preview":      fields{"description": "Shared"},
			"metadata":     fields{"old": nil, "New": true},
		}
		assert.Equal(t, 2, p.bulkEdit(fields{"all": true, "set": set}).Updated)
		assert.Equal(t, "春 <nil> <nil> true", p.linkFields("sho.rt/a", "title", "notes", "max_clicks", "forward_path"))
		assert.Equal(t, "map[campaign:new source:sms] map[description:Shared title:Own] map[New:true own:1]",
			p.linkFields("sho.rt/a", "utm", "preview", "metadata"))
		assert.Equal(t, "map[campaign:new]", p.linkFields("sho.rt/b", "utm"))
		assert.Equal(t, 2, p.bulkEdit(fields{"all": true, "set": set}).Unchanged)
		p.bulkEdit(fields{"all": true, "set": fields{"utm": nil, "metadata": nil}})
		assert.Equal(t, "<nil> <nil>", p.linkFields("sho.rt/a", "utm", "metadata"))

		for _, c := range []struct {
			edit fields
			want string
		}{
			{fields{"set": fields{"external_id": "1"}}, "request_invalid"},
			{fields{"set": fields{"redirect_status": 200}}, "redirect_status_invalid"},
			{fields{"set": fields{"password": ""}}, "password_invalid"},
			{fields{"set": fields{}}, "edit_invalid"},
			{fields{"set": fields{"tags": nil}, "add_tags": []string{"x"}}, "edit_invalid"},
			{fields{"set": fields{"title": "x"}, "restore": true}, "edit_invalid"},
			{fields{"set": fields{"title": "x"}, "filter": fields{"state": "deleted"}}, "edit_invalid"},
			{fields{"domain": "unknown.example"}, "domain_unknown"},
		} {
			c.edit["all"] = true
			assert.Equal(t, c.want, p.problemCode("POST", "/bulk-edits", c.edit), c.edit)
		}
		retitle := fields{"all": true, "set": fields{"title": "x"}}
		assert.Equal(t, "forbidden", p.withNewKey("moderate").problemCode("POST", "/bulk-edits", retitle))
	})
}

func TestABulkEditHashesAPasswordOnceAndNeverShowsIt(t *testing.T) {
	t.Parallel()
	p := startOn(t, newSQLite(t))
	p.create(anyURL)
	p.create(anyURL)
	j := p.bulkEdit(fields{"all": true, "set": fields{"Password": "open sesame"}})
	assert.Equal(t, 2, j.Updated)

	var hash string
	const selectHash = `SELECT GROUP_CONCAT(DISTINCT behaviour ->> 'password') FROM links`
	require.NoError(t, p.db().QueryRowContext(t.Context(), selectHash).Scan(&hash))
	assert.True(t, password.IsHash(hash), "both links have the same hash")
	assert.Zero(t, p.queryInt(`SELECT COUNT(*) FROM bulk_jobs WHERE INSTR(name || plan || progress, 'sesame')`))
	for _, text := range []string{p.getText("/bulk-edits/" + j.ID), p.getText("/audit"), p.log.String()} {
		assert.NotContains(t, text, "sesame")
		assert.NotContains(t, text, hash)
	}
	assert.Equal(t, 2, p.bulkEdit(fields{"all": true, "set": fields{"password": nil}}).Updated)
}

func TestABulkMoveKeepsTheOldAddresses(t *testing.T) {
	t.Parallel()
	p := startOn(t, newSQLite(t))
	p.call("POST", "/domains", fields{"domain": "two.example"})
	p.link("POST", "", fields{"code": "a", "url": anyURL})
	p.link("POST", "", fields{"code": "taken", "url": anyURL})
	p.link("POST", "", fields{"code": "taken", "url": anyURL, "domain": "two.example"})
	assert.Equal(t, "done: 0 created, 1 updated, 1 unchanged, failed [{0 code_taken}]",
		p.bulkEdit(fields{"all": true, "domain": "TWO.example"}).counts())
	assert.Equal(t, "two.example a", p.linkFields("sho.rt/a", "domain", "code"))
}

func TestABulkDeleteIsUndoneInOneStep(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		paths := map[string]string{}
		for _, code := range []string{"earlier", "back", "taken", "again"} {
			in := fields{"code": code, "url": anyURL, "aliases": []fields{{"code": code + "2"}}}
			paths[code] = "/" + p.link("POST", "", in).ID
		}
		p.link("DELETE", paths["earlier"], nil)
		deletion := p.bulkEdit(fields{"all": true, "delete": true})
		p.link("POST", "", fields{"code": "taken", "url": anyURL + "new", "aliases": []fields{{"code": "back2"}}})
		p.link("POST", paths["again"]+"/restore", nil)
		p.link("DELETE", paths["again"], nil)

		undo := "/bulk-edits/" + deletion.ID + "/undo"
		assert.Equal(t, "forbidden", p.withNewKey("moderate").problemCode("POST", undo, nil))
		assert.Equal(t, "job_not_found", p.newWorkspace("Others").problemCode("POST", undo, nil))
		undone := p.runJob(undo, nil)
		assert.Equal(t, "done: 0 created, 1 updated, 0 unchanged, failed [{0 code_taken}]", undone.counts())
		assert.Equal(t, []string{"alias_lost"}, p.warningCodes("bulk-edits", undone))
		assert.Equal(t, "taken back", p.codesFound(""))
		assert.Equal(t, "undo_invalid", p.problemCode("POST", "/bulk-edits/"+undone.ID+"/undo", nil))

		restore := fields{"filter": fields{"q": "earlier"}, "restore": true}
		assert.EqualValues(t, 1, p.call("POST", "/bulk-edits/preview", restore)["links"])
		assert.Equal(t, 1, p.bulkEdit(restore).Updated)
		assert.Equal(t, "again taken", p.codesFound("state=deleted"))
		assert.Equal(t, "filter_missing", p.problemCode("POST", "/bulk-edits", fields{"restore": true}))
	})
}

func TestTagChangesAndUndoGoOnPastABatch(t *testing.T) {
	t.Parallel()
	p := startOn(t, newSQLite(t))
	const n = 1010
	_, err := p.CreateMany(t.Context(), n, func(i int) fields {
		return fields{"url": fmt.Sprint(anyURL, i, "-"), "tags": []string{"a", "b"}}
	})
	require.NoError(t, err)
	deletion := p.bulkEdit(fields{"all": true, "delete": true})
	oldest, _ := p.list("state=deleted&q=" + anyURL + "0-")
	assert.Len(t, oldest, 1)
	assert.Equal(t, n, p.runJob("/tags/merge", fields{"tags": []string{"a", "b"}, "to": "c"}).Updated)
	assert.Equal(t, n, p.runJob("/bulk-edits/"+deletion.ID+"/undo", nil).Updated)
	assert.Equal(t, "c 1010 0", p.tagCounts())
}

func TestTheConsoleSetsFieldsAndRestoresLinks(t *testing.T) {
	t.Parallel()
	p := startOn(t, newSQLite(t))
	l := p.link("POST", "", fields{"code": "a", "url": anyURL, "notes": "old", "utm": fields{"source": "sms"}})
	ana := p.newUserTab("ana@example.com", "user", "editor")

	form := "/w/1/bulk?action=set&id=" + l.ID
	assert.Equal(t, "json.metadata", ana.open(form).submit("edit", "json.metadata", "{").invalidField())
	assert.Equal(t, "notes", ana.open(form).submit("edit", "notes", "x", "clear.notes", "true").invalidField())
	ana.open(form).submit("edit", "utm_campaign", "春", "clear.notes", "true", "forward_query", "true").requireOK()
	ana.awaitJob()
	assert.Equal(t, "map[campaign:春 source:sms] <nil> true", p.linkFields("sho.rt/a", "utm", "notes", "forward_query"))

	ana.open("/w/1/bulk?action=delete&id=" + l.ID).submit("edit").awaitJob()
	ana.submit("undo").awaitJob()
	assert.Equal(t, "a", p.codesFound(""))

	p.link("DELETE", "/"+l.ID, nil)
	ana.open("/w/1/links?q=sho.rt/a").follow("#deleted").follow("a.restore").submit("edit").awaitJob()
	assert.Equal(t, "a", p.codesFound(""))
}

// awaitJob reloads a job's page until the job has ended.
func (b *tab) awaitJob() {
	b.p.Helper()
	b.requireOK()
	b.p.eventually(func() bool { return b.open(b.address).text("#job .badge.done") != "" })
}
