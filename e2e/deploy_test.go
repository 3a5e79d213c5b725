package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/internal/testbed"
)

func TestTheAlertsFireAndWeComIsSetUpRightly(t *testing.T) {
	t.Parallel()
	checks := [][]string{
		{"promtool", "test", "rules", "alerts_test.yml"},
		{"amtool", "check-config", "alertmanager-wecom.yml"},
	}
	for _, check := range checks {
		command := exec.CommandContext(t.Context(), check[0], check[1:]...)
		command.Dir = "../deploy/prometheus"
		out, err := command.CombinedOutput()
		assert.NoError(t, err, "%s", out)
	}
	rules := readFile(t, "../deploy/prometheus/alerts.yml")
	tests := readFile(t, "../deploy/prometheus/alerts_test.yml")
	alerts := regexp.MustCompile(`alert: (\w+)`).FindAllStringSubmatch(rules, -1)
	assert.Equal(t, len(alerts), strings.Count(rules, "runbook: |"))
	for _, alert := range alerts {
		assert.Contains(t, tests, alert[1])
	}
}

func TestTheReferenceHasTheSettingsOfThePrograms(t *testing.T) {
	t.Parallel()
	generate := exec.CommandContext(t.Context(), "../scripts/settings-reference", bin)
	generate.Env = append(os.Environ(), testbed.CoverageEnv()...)
	out, err := generate.Output()
	require.NoError(t, err)
	assert.Equal(t, string(out), readFile(t, "../docs/settings.md"), "run make docs")
}

func TestTheUnitsOfSystemdGiveFlagsThatExist(t *testing.T) {
	t.Parallel()
	units, _ := filepath.Glob("../deploy/systemd/*.service")
	require.Len(t, units, 3)
	for _, unit := range units {
		text := strings.ReplaceAll(readFile(t, unit), "/usr/local/bin", bin)
		start := strings.Fields(regexp.MustCompile(`ExecStart=(.*)`).FindStringSubmatch(text)[1])
		out, err := exec.CommandContext(t.Context(), start[0], append(start[1:], "--help")...).CombinedOutput()
		assert.NoError(t, err, "%s", out)
	}
}
