package e2e

import (
	"bufio"
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/internal/testbed"
)

// statusOfRaw sends a request that Go's HTTP client would reject, and returns the response's status.
func (sys *system) statusOfRaw(e *edge, request string) int {
	conn, err := new(net.Dialer).DialContext(sys.Context(), "tcp", strings.TrimPrefix(e.URL, "http://"))
	require.NoError(sys, err)
	defer conn.Close()
	_, err = conn.Write([]byte(request))
	require.NoError(sys, err)
	res, err := http.ReadResponse(bufio.NewReader(conn), nil)
	require.NoError(sys, err)
	require.NoError(sys, res.Body.Close())
	return res.StatusCode
}

func TestEveryRedirectIsCountedWhateverItsRequestHolds(t *testing.T) {
	sys := newMixedSystem(t, "--country-header=X-Place", "--region-header=X-Place", "--city-header=X-Place")
	l := sys.create("https://example.com/")
	given := 0
	sys.eventually("the link is hot", func() bool {
		given++
		return sys.visit(sys.edges[0], l.Code).Tier() == "hot"
	})
	headerSets := [][]string{{"User-Agent", "Referer", "Purpose", "X-Forwarded-For"}, {"X-Place", "X-Moz"}}
	for i, e := range sys.edges {
		for _, filler := range []string{"\x01", `"`, `\`, "x\t", "\xff", "\x7f", "\\u00", "%"} {
			text := strings.Repeat(filler, 15_000/len(filler)) + "."
			for _, names := range headerSets {
				request := []string{"GET /" + l.Code + " HTTP/1.1", "Host: sho.rt"}
				for _, name := range names {
					request = append(request, name+": "+text)
				}
				status := sys.statusOfRaw(e, strings.Join(request, "\r\n")+"\r\n\r\n")
				if status == 302 {
					given++
				} else {
					require.Equal(t, []int{1, 400}, []int{i, status}, "only Go refuses control bytes: %q", filler)
				}
			}
		}
	}
	sys.awaitClicks(l, given)
	for _, e := range sys.edges {
		assert.Zero(t, sys.status(e).BadLogLines)
	}
}

func TestABacklogOfOlderAndNewerLinesIsCounted(t *testing.T) {
	sys := newSystemWithoutEdges(t)
	l := sys.create("https://example.com/")
	fields := fmt.Sprintf("\t%d.000\t302\t%s:1/%s\t%s\tGET\t81.2.69.142\t\t\t%s\t\t\t\t\t\t\t0.000\tdb",
		time.Now().Unix(), l.ID, l.Code, l.URL, testbed.Phone)
	released := "1" + fields + "\n"
	newer := "3" + fields + "\tone more\tand another\n"
	writeFile(t, released+newer+released[:40]+released, sys.Dir, "edge-1", "spool", "1700000000-earlier.0000000.log")
	e := sys.startEdge("edge-1", "--nginx=false")
	assert.Equal(t, int64(3), sys.awaitClicks(l, 3).Clicks)
	sys.eventually("the line that was cut short is reported", func() bool { return sys.status(e).BadLogLines == 1 })
}
