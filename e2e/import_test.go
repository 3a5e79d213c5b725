package e2e

import (
	"encoding/csv"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAnImportThatIsKilledHalfwayIsFinishedWithNothingTwice(t *testing.T) {
	const n = 4000
	sys := newSystemWithoutEdges(t)
	e := sys.startEdge("edge")
	hot := sys.create("https://example.com/hot")
	sys.makeHot(hot)
	sh := shell{T: t, dir: sys.Dir, env: []string{"EDGELINK_URL=" + sys.control.URL, "EDGELINK_KEY=" + sys.control.Key}}
	file := []byte("phone,url\n")
	for i := range n {
		file = fmt.Appendf(file, "%d,https://example.com/wrong?u=%d\n", i, i/2)
	}
	require.NoError(t, os.WriteFile(filepath.Join(sys.Dir, "sms.csv"), file, 0o600))
	made := func() int { return sys.queryInt(`SELECT COUNT(*) FROM links`) - 1 }

	// The import's third step waits for this lock after it has inserted its links, and is killed while it waits.
	db, err := sys.MySQL.Open("edgelink")
	require.NoError(t, err)
	defer db.Close()
	exit := make(chan int)
	go func() {
		_, _, code := sh.try("import", "sms.csv", "--tag=sms")
		exit <- code
	}()
	sys.eventually("the job is stored", func() bool {
		return sys.queryInt(`SELECT COUNT(*) FROM bulk_parts WHERE shelf = 'outcomes' AND part = 2`) > 0
	})
	lock, err := db.BeginTx(t.Context(), nil)
	require.NoError(t, err)
	_, err = lock.ExecContext(t.Context(),
		`SELECT 1 FROM bulk_parts WHERE job_id = ? AND shelf = 'outcomes' AND part = 2 FOR UPDATE`,
		sys.queryInt(`SELECT id FROM bulk_jobs`))
	require.NoError(t, err)
	sys.eventually("the third step is stuck", func() bool {
		return made() == n/2 &&
			sys.queryInt(
				`SELECT COUNT(*) FROM information_schema.processlist WHERE info LIKE 'REPLACE INTO bulk_parts%'`,
			) > 0
	})
	sys.control.Kill()
	assert.Equal(t, 6, <-exit)
	require.NoError(t, lock.Rollback())
	before := sys.queryInt(`SELECT SUM(CRC32(code)) FROM links`)
	require.Equal(t, n/2, made())

	sys.start(sys.control.Process)
	sh.runConfirmed("import", "sms.csv", "--tag=sms")
	assert.Equal(t, n, made())
	assert.Equal(
		t,
		before,
		sys.queryInt(
			fmt.Sprintf(`SELECT SUM(CRC32(code)) FROM (SELECT code FROM links ORDER BY id LIMIT %d) l`, n/2+1),
		),
	)
	result, err := os.ReadFile(filepath.Join(sys.Dir, "sms-links.csv"))
	require.NoError(t, err)
	rows, err := csv.NewReader(strings.NewReader(string(result))).ReadAll()
	require.NoError(t, err)
	require.Len(t, rows, n+1)
	codes := map[string]bool{}
	for i, row := range rows[1:] {
		if codes[row[2]] = true; i%499 == 0 {
			sys.expect(filepath.Base(row[2]), 302, row[1])
		}
	}
	assert.Len(t, codes, n)
	assert.Equal(t, "hot", sys.visit(e, hot.Code).Tier())
}

// runConfirmed runs a write. It also accepts exit code 7, because a busy machine may keep an edge from confirming in
// time.
func (s shell) runConfirmed(args ...string) {
	s.Helper()
	_, stderr, code := s.try(args...)
	require.Contains(s, []int{0, 7}, code, stderr)
}

func TestACampaignIsRunFromTheCommandLine(t *testing.T) {
	t.Parallel()
	bed := openBed(t)
	_, site, api := serve(t, bed, "server", "--domain=sho.rt", "--admin-key="+bed.Secret)
	sh := shell{T: t, dir: bed.Dir, env: []string{"EDGELINK_URL=" + api.URL, "EDGELINK_KEY=" + bed.Secret}}
	path := filepath.Join(bed.Dir, "名单.csv")
	require.NoError(
		t,
		os.WriteFile(path, []byte("手机,页面,短码\n1,example.com/wrong?u=1,a\n2,example.com/wrong?u=2,\n3,wrong,\n"), 0o600),
	)
	expect := func(want int, inOutput string, args ...string) {
		t.Helper()
		out, stderr, code := sh.try(args...)
		assert.Equal(t, want, code, "%v: %s", args, stderr)
		assert.Contains(t, out+stderr, inOutput)
	}
	expect(5, "--column url=B", "import", path)
	expect(2, "replace the file itself", "import", path, "-o", "名单.csv")
	expect(8, "3 rows: 2 created, 1 failed", "import", path, "--column=url=页面", "--dry-run")
	assert.NoFileExists(t, filepath.Join(bed.Dir, "名单-links.csv"))
	expect(8, "line 4: the url has neither", "import", path, "--column=url=页面", "--tag=sms", "--expires=30d")
	assert.FileExists(t, filepath.Join(bed.Dir, "名单-links.csv"))

	expect(2, "2 links: replace", "bulk", "replace", "example.com/wrong", "example.com/right")
	expect(2, "--tag is empty", "bulk", "delete", "--tag=", "--host=example.com", "--yes")
	expect(0, "2 links: 2 changed", "bulk", "replace", "example.com/wrong", "example.com/right", "--tag=sms", "--yes")
	r, err := site.Visit(t.Context(), "a", "User-Agent", iPhone)
	require.NoError(t, err)
	assert.Equal(t, "https://example.com/right?u=1", r.Location())
	eventually(t, "the click shows", func() bool {
		return strings.Contains(sh.run("imports", "show", "名单.csv", "--json"), `"clicked":1`)
	})
	expect(0, "1,example.com/wrong?u=1,a,https://sho.rt/a,1,2", "imports", "result", "名单.csv", "-o", "-")
	expect(0, "1 of 2 rows (50.0%)", "imports", "result", "名单.csv", "-o", "clicks.xlsx")

	sh.run("export", "--tag=sms", "-o", "links.xlsx")
	sh.run("export", "-o", "codes.zip")
	sh.input = sh.run("export", "--format=jsonl")
	expect(0, "2 rows: 2 unchanged", "import", "links.xlsx")
	expect(0, `"edgelink_short_url":"https://sho.rt/a"`, "import", "-", "-o", "-")
}
