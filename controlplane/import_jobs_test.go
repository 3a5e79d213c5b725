package controlplane_test

import (
	"fmt"
	"path"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
)

func TestAnImportThatIsRepeatedAddsNothingTwice(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		other := start(t, p.cfg)
		const file, settings = "example.com/a\nexample.com/a\nnonsense\nexample.com/b\n", "tag=x&expires_at=30d&name="
		shortURLs := func(j job) (all []string) {
			for _, row := range p.getCSV("/imports/" + j.ID + "/result?format=csv&clicks=false")[1:] {
				all = append(all, row[1])
			}
			return all
		}
		var both errgroup.Group
		for _, to := range []*plane{p, other} {
			both.Go(func() error {
				to.runImport(settings+"list.txt", file)
				return nil
			})
		}
		require.NoError(t, both.Wait())
		j := p.runImport(settings+"copy.txt", file)
		first := shortURLs(j)
		assert.Equal(t, "done: 0 created, 0 updated, 3 unchanged, failed [{3 url_invalid}]", j.counts())
		assert.NotEqual(t, first[0], first[1])
		require.EqualValues(t, 3, p.countLinks())

		// The file is corrected, sorted and extended, and one of its links is deleted.
		p.call("DELETE", "/links/"+p.linkFields(first[3], "id"), nil)
		j = p.runImport(
			settings+"list.txt",
			"example.com/b\nexample.com/c\nexample.com/a\nexample.com/a\nexample.com/a\n",
		)
		assert.Equal(t, []any{3, first[:2]}, []any{j.Created, shortURLs(j)[2:4]})

		fresh := shortURLs(p.runImport(settings+"list.txt&new=true", file))
		assert.NotContains(t, first, fresh[0])
		assert.Equal(t, fresh, shortURLs(p.runImport(settings+"list.txt", file)))
		assert.Equal(t, 3, p.runImport("tag=another&name=list.txt", file).Created)
		assert.Equal(t, 1, p.runImport(settings+"another.txt", "example.com/a").Created)
		assert.Equal(t, 3, p.newWorkspace("Others").runImport(settings+"list.txt", file).Created)

		// Each column of URLs is a separate import, and importing part of a file does not hide the rest of it.
		const apps = "phone,ios,android\n+01,example.com/i,example.com/a\n"
		for i, c := range [][2]string{
			{"ios", apps},
			{"android", apps},
			{"ios", "phone,ios\n2,example.com/i"},
			{"ios", apps},
			{"ios", "android,phone,ios\nexample.com/a,1,example.com/i\n,2,example.com/i"},
		} {
			assert.Equal(t, i < 3, p.runImport("name=apps.csv&column=url="+c[0], c[1]).Created > 0, c)
		}
		p.bulkEdit(fields{"filter": fields{"tag": "x"}, "expires_at": "2020-01-01"})
		assert.Equal(t, 3, p.runImport(settings+"list.txt", file).Created, "a month on, it is another campaign")

		j = p.runImport("", "{\"url\": \"example.com/a\", \"n\": 1.50 }\n\n{broken\n")
		assert.Regexp(
			t,
			`^{"url": "example.com/a", "n": 1.50,"short_url":"https://sho.rt/\w{10}"}\n\n{"error":"the line is not[^"]+","text":"{broken"}\n$`,
			p.importResult(j, "clicks=false"),
		)
	})
}

func TestAJobStopsWhenItIsCanceledOrItsKeyIsRevoked(t *testing.T) {
	t.Parallel()
	p := startOn(t, newSQLite(t))
	// No job advances while another control plane appears to hold the lease.
	pause := func(until int64) {
		p.stop()
		_, err := p.db().ExecContext(t.Context(), `REPLACE INTO leases VALUES ('jobs', 'another', ?)`, until)
		require.NoError(t, err)
		p = start(t, p.cfg)
	}
	pause(time.Now().Add(time.Hour).Unix())
	key := p.call("POST", "/keys", fields{"name": "crm"})
	revoked := p.withKey(key["key"].(string)).startImport("", "example.com/a")
	canceled := p.startImport("name=b&new=true", "example.com/b")
	assert.Equal(t, canceled.ID, p.startImport("name=b&new=true", "example.com/b").ID)
	assert.Equal(t, "job_running", p.startImport("name=b", "example.com/c").Code)
	assert.Equal(t, "job_running", p.problemCode("GET", path.Join("/imports", canceled.ID, "result"), nil))
	for i := range 8 {
		require.Empty(t, p.startImport("dry_run=true", fmt.Sprint("example.com/", i)).Code)
	}
	assert.Equal(t, "too_many_jobs", p.startImport("", "example.com/d").Code)
	p.call("DELETE", "/keys/"+key["id"].(string), nil)
	p.call("POST", "/imports/"+canceled.ID+"/cancel", nil)

	pause(0)
	revoked = p.awaitJob("imports", revoked)
	assert.Equal(
		t,
		[]string{"failed", "the key is not known, or has been revoked"},
		[]string{revoked.State, revoked.Error},
	)
	assert.Contains(t, p.importResult(canceled, ""), "stopped before this row")
	assert.Zero(t, p.countLinks())
	resumed := p.runImport("name=b&new=true", "example.com/b")
	assert.Equal(t, []any{1, canceled.ID}, []any{resumed.Created, resumed.Repeats})
}
