package e2e

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheCommandLineWritesPrivateFilesAndReadsBoundedOnes(t *testing.T) {
	t.Parallel()
	bed := openBed(t)
	_, _, api := serve(t, bed, "server", "--domain=sho.rt", "--admin-key="+bed.Secret)
	sh := shell{T: t, dir: bed.Dir, env: []string{"EDGELINK_URL=" + api.URL, "EDGELINK_KEY=" + bed.Secret}}
	at := func(name string) string { return filepath.Join(bed.Dir, name) }
	for _, name := range []string{"list.txt", "old.csv", "target.csv"} {
		require.NoError(t, os.WriteFile(at(name), []byte("example.com/?u=1"), 0o644))
	}
	require.NoError(t, os.Symlink("target.csv", at("link.csv")))

	sh.runConfirmed("import", "list.txt")
	sh.run("imports", "result", "list.txt", "-o", "old.csv")
	sh.run("export", "-o", "link.csv")
	sh.runConfirmed("import", "list.txt", "--codes=domain", "--new", "-o", "short.csv")
	for name, code := range map[string]string{
		"list-links.csv": `\w{10}`, "old.csv": `\w{10}`, "target.csv": `\w{10}`, "short.csv": `\w{6}`,
	} {
		info, err := os.Stat(at(name))
		require.NoError(t, err)
		assert.Equal(t, fs.FileMode(0o600), info.Mode(), name)
		text, err := os.ReadFile(at(name))
		require.NoError(t, err)
		assert.Regexp(t, `https://sho.rt/`+code+`\b`, string(text), name)
	}

	require.NoError(t, os.Truncate(at("list.txt"), 200<<20))
	_, stderr, exit := sh.try("shorten", "example.com", "--rules=@list.txt")
	assert.Equal(t, 2, exit)
	assert.Contains(t, stderr, "list.txt has more than 4 MiB")
}
