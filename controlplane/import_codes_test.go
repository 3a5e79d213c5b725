package controlplane_test

import (
	"path"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// importedCodes returns the code of each row's link, for a file with one column.
func (p *plane) importedCodes(j job) (codes []string) {
	p.Helper()
	for _, row := range p.getCSV("/imports/" + j.ID + "/result?format=csv&clicks=false")[1:] {
		codes = append(codes, path.Base(row[1]))
	}
	return codes
}

func TestAnImportMakesUnguessableCodesUnlessAskedNotTo(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		const file = "example.com/?u=1\nexample.com/?u=2"
		for _, c := range []struct {
			style          fields
			random, domain string
		}{
			{fields{"strategy": "sequence"}, `^\w{10}$`, `^\w{6}$`},
			{fields{"strategy": "hash", "length": 4}, `^\w{10}$`, `^\w{4}$`},
			{fields{"strategy": "random", "length": 6, "alphabet": "readable"}, `^[^01IOlo]{10}$`, `^[^01IOlo]{6}$`},
			{fields{"strategy": "random", "length": 20}, `^\w{20}$`, `^\w{20}$`},
		} {
			p.call("PATCH", "/domains/sho.rt", fields{"codes": c.style})
			wantByQuery := map[string]string{"": c.random, "codes=random": c.random, "codes=domain": c.domain}
			for query, want := range wantByQuery {
				codes := p.importedCodes(p.runImport("new=true&"+query, file))
				require.Len(t, codes, 2)
				assert.Regexp(t, want, codes[0], "%v %s", c.style, query)
				assert.Regexp(t, want, codes[1], "%v %s", c.style, query)
			}
		}

		// Snowflake codes are long enough, but begin with the time.
		p.call("PATCH", "/domains/sho.rt", fields{"codes": fields{"strategy": "snowflake", "length": 11}})
		codes := p.importedCodes(p.runImport("new=true", file))
		assert.NotEqual(t, codes[0][:5], codes[1][:5])

		p.runImport("", "url,code\nexample.com/own,own")
		assert.Equal(t, "https://example.com/own", p.linkFields("sho.rt/own", "url"))
		assert.Equal(t, "request_invalid", p.startImport("codes=short", file).Code)
	})
}

func TestARepeatedImportKeepsItsLinksWhateverCodesItAsksFor(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		short := p.importedCodes(p.runImport("name=a&codes=domain", "example.com/a"))
		assert.Equal(t, short, p.importedCodes(p.runImport("name=a", "example.com/a")))
		codes := p.importedCodes(p.runImport("name=a&overwrite=true", "example.com/a\nexample.com/b"))
		assert.Equal(t, short[0], codes[0])
		assert.Len(t, codes[1], 10)
		assert.EqualValues(t, 2, p.countLinks())
	})
}

func TestAStoredImportWithoutTheCodesSettingIsFinished(t *testing.T) {
	t.Parallel()
	p := startOn(t, newSQLite(t))
	// No job advances while another control plane appears to hold the lease.
	restart := func(query string, args ...any) {
		p.stop()
		_, err := p.db().ExecContext(t.Context(), query, args...)
		require.NoError(t, err)
		p = start(t, p.cfg)
	}
	restart(`REPLACE INTO leases VALUES ('jobs', 'another', ?)`, time.Now().Add(time.Hour).Unix())
	stored := p.startImport("", "example.com/a")
	_, err := p.db().ExecContext(t.Context(), `UPDATE bulk_jobs SET plan = json_remove(plan, '$.codes')`)
	require.NoError(t, err)
	assert.Equal(t, stored.ID, p.startImport("", "example.com/a").ID)
	assert.Equal(t, "job_running", p.startImport("codes=domain", "example.com/a").Code)

	restart(`DELETE FROM leases`)
	codes := p.importedCodes(p.awaitJob("imports", stored))
	assert.Len(t, codes[0], 10)
	assert.Equal(t, codes, p.importedCodes(p.runImport("", "example.com/a")))
	assert.EqualValues(t, 1, p.countLinks())
}
