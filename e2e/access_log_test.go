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

// statusOfRaw makes a request that Go's client would refuse to, and returns the status.
func (w *world) statusOfRaw(e *edge, request string) int {
	conn, err := new(net.Dialer).DialContext(w.Context(), "tcp", strings.TrimPrefix(e.URL, "http://"))
	require.NoError(w, err)
	defer conn.Close()
	_, err = conn.Write([]byte(request))
	require.NoError(w, err)
	res, err := http.ReadResponse(bufio.NewReader(conn), nil)
	require.NoError(w, err)
	require.NoError(w, res.Body.Close())
	return res.StatusCode
}

func TestEveryRedirectIsCountedWhateverItsRequestHolds(t *testing.T) {
	w := newMixedWorld(t, "--country-header=X-Place", "--region-header=X-Place", "--city-header=X-Place")
	l := w.create("https://example.com/")
	given := 0
	w.eventually("the link is hot", func() bool {
		given++
		return w.visit(w.edges[0], l.Code).Tier() == "hot"
	})
	headerSets := [][]string{{"User-Agent", "Referer", "Purpose", "X-Forwarded-For"}, {"X-Place", "X-Moz"}}
	for i, e := range w.edges {
		for _, filler := range []string{"\x01", `"`, `\`, "x\t", "\xff", "\x7f", "\\u00", "%"} {
			text := strings.Repeat(filler, 15_000/len(filler)) + "."
			for _, names := range headerSets {
				request := []string{"GET /" + l.Code + " HTTP/1.1", "Host: sho.rt"}
				for _, name := range names {
					request = append(request, name+": "+text)
				}
				status := w.statusOfRaw(e, strings.Join(request, "\r\n")+"\r\n\r\n")
				if status == 302 {
					given++
				} else {
					require.Equal(t, []int{1, 400}, []int{i, status}, "only Go refuses control bytes: %q", filler)
				}
			}
		}
	}
	w.counted(l, given)
	for _, e := range w.edges {
		assert.Zero(t, w.status(e).BadLogLines)
	}
}

func TestABacklogOfOlderAndNewerLinesIsCounted(t *testing.T) {
	w := newStack(t)
	l := w.create("https://example.com/")
	fields := fmt.Sprintf("\t%d.000\t302\t%s:1/%s\t%s\tGET\t81.2.69.142\t\t\t%s\t\t\t\t\t\t\t0.000\tdb",
		time.Now().Unix(), l.ID, l.Code, l.URL, testbed.Phone)
	released := "1" + fields + "\n"
	newer := "3" + fields + "\tone more\tand another\n"
	save(t, released+newer+released[:40]+released, w.Dir, "edge-1", "spool", "1700000000-earlier.0000000.log")
	e := w.join("edge-1", "--nginx=false")
	assert.Equal(t, int64(3), w.counted(l, 3).Clicks)
	w.eventually("the line that was cut short is reported", func() bool { return w.status(e).BadLogLines == 1 })
}
