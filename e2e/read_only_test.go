package e2e

import (
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAReadOnlyDatabaseFailsTheDoctorAndReadiness(t *testing.T) {
	w := newStack(t)
	w.join("edge-1", "--nginx=false")
	ready := func() int { return w.request("GET", w.control.URL+"/readyz", "").Status }

	// An account with all global rights would write regardless.
	w.exec(w.MySQL, "CREATE USER app IDENTIFIED BY '"+w.Secret+"'", "GRANT ALL ON edgelink.* TO app")
	w.restartControl("--mysql=" + regexp.MustCompile(`^\w+`).ReplaceAllString(w.MySQL.DSN("edgelink"), "app"))
	w.exec(w.MySQL, "SET GLOBAL read_only = ON")
	w.eventually("the control plane is not ready", func() bool { return ready() == 503 })
	out, _, code := w.shell().try("doctor")
	assert.Equal(t, 8, code)
	assert.Regexp(t, `problem +database +It takes no writes.*read-only`, out)
	assert.Zero(t, w.metric(w.control.URL, "database_writable"))

	w.exec(w.MySQL, "SET GLOBAL read_only = OFF")
	w.eventually("it is ready again", func() bool { return ready() == 200 })
	require.InDelta(t, 1, w.metric(w.control.URL, "database_writable"), 0)
}
