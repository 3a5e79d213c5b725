package controlplane_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A slowClient has sent a request's header, and sends or reads more only when the test tells it to.
type slowClient struct {
	*testing.T
	net.Conn
	answers *bufio.Reader
}

func (p *plane) slowClient(method, path string, headers ...string) slowClient {
	conn, err := new(net.Dialer).DialContext(p.Context(), "tcp", p.started.AdminAddr)
	require.NoError(p, err)
	p.Cleanup(func() { _ = conn.Close() })
	require.NoError(p, conn.SetDeadline(time.Now().Add(2*time.Minute)))
	header := append(
		[]string{method + " " + path + " HTTP/1.1", "Host: a", "Authorization: Bearer " + p.Key},
		headers...)
	c := slowClient{T: p.T, Conn: conn, answers: bufio.NewReader(conn)}
	c.send(strings.Join(header, "\r\n") + "\r\n\r\n")
	return c
}

func (c slowClient) send(text string) {
	_, err := io.WriteString(c, text)
	require.NoError(c, err)
}

// status reads the header of the next answer, and none of its body.
func (c slowClient) status() int {
	res, err := http.ReadResponse(c.answers, nil) //nolint:bodyclose // Closing it would read it.
	require.NoError(c, err)
	return res.StatusCode
}

func (c slowClient) job() (j job) {
	res, err := http.ReadResponse(c.answers, nil)
	require.NoError(c, err)
	defer res.Body.Close()
	require.NoError(c, json.NewDecoder(res.Body).Decode(&j))
	return j
}

// stalledUpload starts an upload, and returns once the server is waiting for the file.
func (p *plane) stalledUpload(method, path string, size int, headers ...string) slowClient {
	c := p.slowClient(method, path, append(headers, fmt.Sprint("Content-Length: ", size), "Expect: 100-continue")...)
	require.Equal(p, http.StatusContinue, c.status())
	return c
}

func TestStalledUploadsBlockNoOtherImport(t *testing.T) {
	t.Parallel()
	p := startOn(t, newSQLite(t))
	const file = "example.com/slow"
	careless := p.withNewKey()
	var stalled []slowClient
	stall := func(n int) {
		for range n {
			stalled = append(stalled, careless.stalledUpload("POST", "/api/v1/imports", len(file)))
		}
	}
	stall(8)
	assert.Equal(t, 1, careless.runImport("", "example.com/a").Created)
	stall(8)
	assert.Contains(t, careless.startImport("", "example.com/b").Detail, "16 for a user or a key")
	assert.Equal(t, 1, p.runImport("", "example.com/b").Created)

	stalled[0].send(file)
	assert.Equal(t, 1, p.awaitJob("imports", stalled[0].job()).Created)
	assert.Equal(t, 1, careless.runImport("", "example.com/c").Created)
}

func TestEveryKindOfStalledUploadIsEnded(t *testing.T) {
	t.Parallel()
	p := startOn(t, newSQLite(t))
	const form = "Content-Type: multipart/form-data; boundary=b"
	var cookies []string
	for name, value := range p.newUserTab("ana@example.com", "admin", "").cookies {
		cookies = append(cookies, name+"="+value)
	}
	session := "Cookie: " + strings.Join(cookies, "; ")
	stalled := map[string]slowClient{
		"import":         p.stalledUpload("POST", "/api/v1/imports", 1000),
		"import in form": p.stalledUpload("POST", "/api/v1/imports", 1000, form),
		"feed":           p.stalledUpload("PUT", "/api/v1/feeds/a/file", 1000),
		"console import": p.stalledUpload("POST", "/w/1/imports?do=import", 1000, form, session),
		"console feed":   p.stalledUpload("POST", "/w/1/abuse/feeds?do=upload", 1000, form, session),
	}
	for _, name := range []string{"console import", "console feed"} {
		stalled[name].send("--b\r\nContent-Disposition: form-data; name=name\r\n\r\na\r\n" +
			"--b\r\nContent-Disposition: form-data; name=file; filename=a\r\n\r\nexample.com")
	}
	for name, c := range stalled {
		assert.Equal(t, http.StatusRequestTimeout, c.status(), name)
	}
}

func TestACallerWithoutRightsIsRefusedBeforeItSendsItsFile(t *testing.T) {
	t.Parallel()
	reader := startOn(t, newSQLite(t)).withNewKey("links:read")
	for path, method := range map[string]string{"/api/v1/imports": "POST", "/api/v1/feeds/a/file": "PUT"} {
		c := reader.slowClient(method, path, "Content-Length: 1000", "Content-Type: multipart/form-data; boundary=b")
		assert.Equal(t, http.StatusForbidden, c.status(), path)
	}
}

func TestStalledDownloadsBlockNobodyElse(t *testing.T) {
	t.Parallel()
	p := startOn(t, newSQLite(t))
	// The export is larger than a connection's buffers.
	_, err := p.CreateMany(t.Context(), 1000, func(int) fields {
		return fields{"url": "example.com/" + strings.Repeat("a", 8000), "notes": strings.Repeat("b", 4000)}
	})
	require.NoError(t, err)
	careless := p.withNewKey()
	var stalled []slowClient
	for range 16 {
		stalled = append(stalled, careless.slowClient("GET", "/api/v1/links.csv"))
	}
	for _, c := range stalled {
		require.Equal(t, http.StatusOK, c.status())
	}
	assert.Equal(t, "too_many_jobs", careless.problemCode("GET", "/links.csv?tag=none", nil))
	j := p.runImport("", "example.com/a")
	assert.Contains(t, p.importResult(j, ""), "https://sho.rt/")

	require.NoError(t, stalled[0].Close())
	p.eventually(func() bool { return careless.problemCode("GET", "/links.csv?tag=none", nil) == "" })
}
