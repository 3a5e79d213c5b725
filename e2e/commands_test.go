package e2e

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/internal/testbed"
)

// A shell runs edgelink as a user would.
type shell struct {
	*testing.T
	dir, input string
	env        []string
}

func (s shell) with(env ...string) shell {
	s.env = slices.Concat(s.env, env)
	return s
}

func (s shell) try(args ...string) (out, stderr string, code int) {
	var outText, errText strings.Builder
	command := exec.CommandContext(s.Context(), filepath.Join(bin, "edgelink"), args...)
	command.Dir = s.dir
	command.Env = slices.Concat(s.env, testbed.CoverageEnv())
	command.Stdin = strings.NewReader(s.input)
	command.Stdout = &outText
	command.Stderr = &errText
	_ = command.Run()
	return outText.String(), errText.String(), command.ProcessState.ExitCode()
}

func (s shell) run(args ...string) string {
	s.Helper()
	out, stderr, code := s.try(args...)
	require.Zero(s, code, "%v: %s", args, stderr)
	require.Empty(s, stderr)
	return strings.TrimSuffix(out, "\n")
}

func TestATeamIsSetUpAndWorksFromTheCommandLine(t *testing.T) {
	t.Parallel()
	bed := openBed(t)
	_, site, api := serve(t, bed, "server", "--domain=sho.rt")
	// EDGELINK_DOMAIN is a setting of the server, which the client must ignore.
	sh := shell{
		T:     t,
		dir:   bed.Dir,
		input: "correct horse\r\n",
		env:   []string{"EDGELINK_URL=" + api.URL, "EDGELINK_DOMAIN=elsewhere"},
	}
	admin := sh.with("EDGELINK_KEY=" + sh.run("recover-key", "--data", "my data?"))
	admin.run("workspaces", "add", "市场部", "--time-zone=Asia/Shanghai")
	admin.run("users", "add", "ana@example.com")
	admin.run("members", "set", "ana@example.com", "editor", "-w", "市场部")
	admin.run("domains", "add", "go.example", "--owner=市场部", "--strategy=random", "--length=8")
	require.NoError(t, os.WriteFile(filepath.Join(bed.Dir, "assetlinks.json"), []byte("\xff\xfe[\x00]\x00"), 0o600))
	assert.Contains(t, admin.run("domains", "put-file", "https://go.example/", "assetlinks.json"), "assetlinks.json")
	assert.Regexp(t, `true +0 `, admin.run("edges"))
	session := sh.with("EDGELINK_KEY=" + sh.run("sign-in", "ana@example.com"))
	ana := sh.with("EDGELINK_KEY=" + session.run("keys", "add", "laptop", "--expires=7d"))
	listed := admin.run("sessions", "--user=ana@example.com")
	assert.Contains(t, listed, session.run("sessions", "revoke", "current"))

	short := ana.run(
		"shorten",
		"example.com/spring",
		"--domain=go.example",
		"--tag=a,b",
		"--title=\x1b[31mred",
		"--utm-source=sms",
		`--rules=[{"os": "android", "url": "example.com/android"}]`,
	)
	require.Regexp(t, `^https://go\.example/\w{8}$`, short)
	assert.Contains(t, ana.run("show", short), `\x1b[31mred`)
	ana.run("edit", strings.TrimPrefix(short, "https://"), "--url=example.com/summer", "--utm-medium=text", "--title=")
	r, err := site.Visit(t.Context(), filepath.Base(short), "Host", "go.example", "User-Agent", iPhone)
	require.NoError(t, err)
	assert.Equal(t, "https://example.com/summer?utm_source=sms&utm_medium=text", r.Location())
	eventually(t, "the click shows", func() bool { return strings.Contains(ana.run("stats", short), r.Location()) })
	_, stderr, _ := ana.try("edit", short, "--rules=@"+os.DevNull)
	assert.Contains(t, stderr, "not JSON", "an empty file clears no rules")
	assert.Contains(t, ana.run("explain", short, "-A", "Mozilla/5.0 (Linux; Android 14)"), "example.com/android")
	assert.Contains(t, ana.run("history", short), "url: https://example.com/spring -> https://example.com/summer")
	assert.Contains(t, ana.run("undo", short), "example.com/spring")
	assert.Contains(t, ana.run("list", "SPRING", "--tag=a,b", "--creator=ana@example.com"), short)
	assert.Contains(t, ana.run("qr", short, "--format=svg"), "<svg")

	// A moderator needs only the short URL.
	moderator := sh.with("EDGELINK_KEY=" + admin.run("keys", "add", "desk", "--scope=moderate"))
	assert.Equal(t, short+" disabled confirmed", moderator.run("disable", short+"。", "--reason=spam"))
	var l testbed.Link
	require.NoError(t, json.Unmarshal([]byte(ana.run("show", filepath.Base(short), "--json")), &l))
	assert.Equal(t, "spam", l.DisabledReason)
	assert.Equal(t, short+" active confirmed", moderator.run("enable", l.ID))

	// The first link's id is now also another link's code, so it is ambiguous.
	ana.run("shorten", "example.com", "--code", l.ID)
	for want, args := range map[int][]string{
		2: {"delete", l.ID},
		3: {"show", "sho.rt/nothing"},
		4: {"users"},
		5: {"shorten", "javascript:1"},
		6: {"list", "--server", site.URL},
	} {
		out, stderr, code := ana.try(args...)
		assert.Equal(t, []any{want, ""}, []any{code, out}, "%v: %s", args, stderr)
		assert.NotEmpty(t, stderr)
	}
	assert.Contains(t, sh.run("completion", "bash"), "complete -C edgelink")
	assert.Equal(t, "--state", sh.with("COMP_LINE=edgelink list --sta").run())
}

func TestACommandSaysSoWhenAnEdgeHasNotConfirmed(t *testing.T) {
	sys := newSystemWithoutEdges(t)
	sys.startEdge("asleep", "--nginx=false").Kill()
	out, stderr, code := sys.shell().try("shorten", secret)
	assert.Regexp(t, `^https://sho\.rt/\w{6}\n$`, out)
	assert.Contains(t, stderr, "asleep")
	assert.Equal(t, 7, code)
}
