package e2e

import (
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAReadOnlyDatabaseFailsTheDoctorAndReadiness(t *testing.T) {
	sys := newSystemWithoutEdges(t)
	sys.startEdge("edge-1", "--nginx=false")
	ready := func() int { return sys.request("GET", sys.control.URL+"/readyz", "").Status }

	// The test needs its own account, because one with all global privileges can write despite read_only.
	sys.exec(sys.MySQL, "CREATE USER app IDENTIFIED BY '"+sys.Secret+"'", "GRANT ALL ON edgelink.* TO app")
	sys.restartControl("--mysql=" + regexp.MustCompile(`^\w+`).ReplaceAllString(sys.MySQL.DSN("edgelink"), "app"))
	sys.exec(sys.MySQL, "SET GLOBAL read_only = ON")
	sys.eventually("the control plane is not ready", func() bool { return ready() == 503 })
	out, _, code := sys.shell().try("doctor")
	assert.Equal(t, 8, code)
	assert.Regexp(t, `problem +database +It takes no writes.*read-only`, out)
	assert.Zero(t, sys.metric(sys.control.URL, "database_writable"))

	sys.exec(sys.MySQL, "SET GLOBAL read_only = OFF")
	sys.eventually("it is ready again", func() bool { return ready() == 200 })
	require.InDelta(t, 1, sys.metric(sys.control.URL, "database_writable"), 0)
}
