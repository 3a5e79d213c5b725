package e2e

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/internal/testbed"
)

func TestNginxIsNotRootAndItsErrorLogNamesNoVisitor(t *testing.T) {
	sys := newSystemWithoutEdges(t)
	sys.disruptsProcesses = true
	const earlier = `2026/01/01 00:00:00 [error] 7#7: *1 an earlier error, client: 81.2.69.142, ` +
		`server: _, request: "GET /a?private HTTP/1.1"`
	errorLog := writeFile(t, earlier+"\n", sys.Dir, "edge-1", "nginx", "error.log")
	e := sys.startEdge("edge-1", "--spool-mb=1")
	l := sys.create("https://example.com/")

	children := strings.Fields(readFile(t, fmt.Sprintf("/proc/%[1]d/task/%[1]d/children", e.NginxPID())))
	require.GreaterOrEqual(t, len(children), 2)
	for _, pid := range children {
		// The status may be gone, because nginx's cache loader exits by itself.
		if status, err := os.ReadFile("/proc/" + pid + "/status"); err == nil {
			assert.NotRegexp(t, regexp.MustCompile(`(?m)^Uid:.*\t0\b`), string(status))
		}
	}

	// The workers can reopen the access log after each rotation.
	const visits = 100
	for range visits {
		sys.expect(l.Code, 302, l.URL, "Referer", "https://example.org/"+strings.Repeat("x", 4000))
	}
	sys.awaitClicks(l, visits)
	sys.expect(l.Code, 302, l.URL)
	sys.awaitClicks(l, visits+1)
	assert.NotContains(t, readFile(t, errorLog), "denied")

	r := sys.request("POST", e.URL+"/a?private", strings.Repeat("x", 70<<10), "Referer", "https://example.org/private")
	require.Equal(t, 413, r.Status)
	sys.eventually("the error is logged", func() bool {
		return strings.Contains(readFile(t, errorLog), "too large body")
	})
	e.Kill()
	assert.Equal(t, 503, sys.visit(e, "cold?private").Status)
	assert.Contains(t, sys.visit(e, "cold?private").Body, "<html", "the workers can read the page")
	assert.Contains(t, readFile(t, errorLog), "an earlier error")
	assert.NotRegexp(t, `private|81\.2\.69|127\.0\.0\.1`, readFile(t, errorLog))
}

func TestAnEdgesAdminPortNeedsItsToken(t *testing.T) {
	sys := newSystemWithoutEdges(t)
	closed, err := sys.StartEdge(t.Context(), "closed", testbed.FreeAddr(), "--nginx=false", "--metrics-token=")
	require.NoError(t, err)
	open := sys.startEdge("open", "--nginx=false")
	for _, path := range []string{"/metrics", "/status"} {
		assert.Equal(t, 401, sys.request("GET", closed.AdminURL+path, "", "Authorization", "Bearer ").Status)
		assert.Equal(t, 401, sys.request("GET", open.AdminURL+path, "").Status)
		assert.Equal(t, 200, sys.request("GET", open.AdminURL+path, "", "Authorization", "Bearer "+sys.Secret).Status)
	}
	assert.Equal(t, 200, sys.request("GET", closed.AdminURL+"/healthz", "").Status)
	assert.Equal(t, 200, sys.request("GET", open.AdminURL+"/readyz", "").Status)
}

func TestOtherUsersCanReadNothingInAFolderThatExisted(t *testing.T) {
	t.Parallel()
	for name, mode := range map[string]fs.FileMode{"own": 0o755, "shared": 0o777 | fs.ModeSticky} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			bed := openBed(t)
			data := filepath.Join(bed.Dir, "data")
			for _, dir := range []string{"edge/spool", "edge/nginx", "edge", "nats"} {
				require.NoError(t, os.MkdirAll(filepath.Join(data, dir), 0o700))
				require.NoError(t, os.Chmod(filepath.Join(data, dir), 0o755))
			}
			require.NoError(t, os.Chmod(data, mode))
			serve(t, bed, "all", "--data="+data, "--nginx", "--nginx-workers=1")

			private := []string{"edge", "nats"}
			if name == "own" {
				private = append(private, ".")
			}
			entries, err := os.ReadDir(data)
			require.NoError(t, err)
			for _, entry := range entries {
				private = append(private, entry.Name())
			}
			for _, path := range private {
				// A file may be gone, because a write probe deletes its file at once.
				if info, err := os.Stat(filepath.Join(data, path)); err == nil {
					assert.Zero(t, info.Mode().Perm()&0o077, path)
				}
			}
		})
	}
}
