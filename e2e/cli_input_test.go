package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestRepeatedFlagsAddUpOrAreRefused(t *testing.T) {
	t.Parallel()
	bed := openBed(t)
	server, _, api := serve(t, bed, "server", "--domain=sho.rt")
	key := regexp.MustCompile(`el_\w+`).FindString(server.Log())
	sh := shell{T: t, dir: bed.Dir, env: []string{"EDGELINK_URL=" + api.URL, "EDGELINK_KEY=" + key}}
	sh.run("shorten", "example.com", "--code=only-spam", "--tag=spam")
	sh.run("shorten", "example.com", "--code=only-old", "--tag=old", "--tag=a,b")
	sh.run("shorten", "example.com", "--code=has-both", "--tag=spam", "--tag=old")
	codes := func(args ...string) []string {
		return regexp.MustCompile(`sho.rt/[\w-]+`).FindAllString(sh.run(args...), -1)
	}

	assert.Equal(t, []string{"sho.rt/has-both"}, codes("list", "--tag=spam", "--tag=old"))
	assert.Equal(t, []string{"sho.rt/only-old"}, codes("list", "--tag=a,b"))
	assert.Equal(t, []string{"sho.rt/has-both"}, codes("export", "--tag=spam", "--tag=old"))
	sh.run("stats", "--tag=spam", "--tag=old")
	sh.run("clicks", "--tag=spam", "--tag=old")
	for stderr, args := range map[string][]string{
		"--state is given more than once": {"bulk", "delete", "--state=disabled", "--state=active", "--yes"},
		"--workspace is given more than once": {
			"bulk", "delete", "--all", "-w", "Other", "--workspace=Default", "--yes",
		},
		"--forward-query is given more than once": {"edit", "only-old", "--forward-query", "--no-forward-query"},
		"--data is given more than once":          {"recover-key", "--data=a", "--data=b"},
		"--tag is empty":                          {"bulk", "delete", "--tag=", "--tag=old", "--yes"},
	} {
		_, got, code := sh.try(args...)
		assert.Equal(t, 2, code, args)
		assert.Contains(t, got, stderr)
	}
	sh.run("bulk", "delete", "--tag", "spam", "--tag", "old", "--yes")
	assert.Equal(t, []string{"sho.rt/only-old", "sho.rt/only-spam"}, codes("list"))
}

func TestACommandPrintsTheIDOfAnUnexpectedError(t *testing.T) {
	t.Parallel()
	bed := openBed(t)
	server, _, api := serve(t, bed, "server", "--domain=sho.rt")
	key := regexp.MustCompile(`el_\w+`).FindString(server.Log())
	server.Stop()
	server.Env = append(server.Env, "TMPDIR="+filepath.Join(bed.Dir, "missing"))
	require.NoError(t, server.Start(t.Context()))
	sh := shell{T: t, dir: bed.Dir, env: []string{"EDGELINK_URL=" + api.URL, "EDGELINK_KEY=" + key}}
	require.NoError(t, os.WriteFile(filepath.Join(bed.Dir, "links.csv"), []byte("url\nhttps://example.com/\n"), 0o600))

	_, stderr, code := sh.try("import", "links.csv")
	assert.Equal(t, 1, code)
	assert.NotContains(t, stderr, "database")
	id := regexp.MustCompile(`\b[A-Z2-7]{10}\b`).FindString(stderr)
	require.NotEmpty(t, id, stderr)
	assert.Regexp(t, "id="+id+" .*no such file", server.Log())
}
