package upstream_test

import (
	"bufio"
	"context"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/edge/internal/upstream"
)

func handle(w http.ResponseWriter, r *http.Request) {
	switch r.URL.Path {
	case "/panic":
		panic("a bug")
	case "/away":
		w.Header().Set("Location", r.URL.Query().Get("to"))
		w.WriteHeader(http.StatusFound)
	default:
		_, _ = io.WriteString(w, "at "+r.URL.Path)
	}
}

type conn struct {
	net.Conn
	t  *testing.T
	in *bufio.Reader
}

// start returns a way to connect to a server, and one to stop it.
func start(t *testing.T) (dial func() conn, stop func()) {
	ln, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan struct{})
	go func() {
		defer close(done)
		upstream.Serve(ctx, ln, http.HandlerFunc(handle), slog.New(slog.DiscardHandler))
	}()
	stop = func() {
		cancel()
		<-done
	}
	t.Cleanup(stop)
	return func() conn {
		c, err := new(net.Dialer).DialContext(t.Context(), "tcp", ln.Addr().String())
		require.NoError(t, err)
		t.Cleanup(func() { _ = c.Close() })
		return conn{c, t, bufio.NewReader(c)}
	}, stop
}

func (c conn) send(method, path, rest string) {
	_, err := io.WriteString(c, method+" "+path+" HTTP/1.1\r\nHost: sho.rt\r\n"+rest)
	require.NoError(c.t, err)
}

func (c conn) roundTrip(method, path, rest string) (status int, header http.Header, body string) {
	c.send(method, path, rest)
	res, err := http.ReadResponse(c.in, &http.Request{Method: method})
	require.NoError(c.t, err)
	defer res.Body.Close()
	text, err := io.ReadAll(res.Body)
	require.NoError(c.t, err)
	return res.StatusCode, res.Header, string(text)
}

func (c conn) expectClosed() {
	_, err := c.in.ReadByte()
	assert.ErrorIs(c.t, err, io.EOF)
}

func TestNothingOfOneExchangeReachesTheNext(t *testing.T) {
	dial, _ := start(t)
	c := dial()
	smuggled := "GET /smuggled HTTP/1.1\r\nHost: sho.rt\r\n\r\n"
	for _, first := range [][3]string{
		{"GET", "/away?to=there", "\r\n"},
		{"HEAD", "/page", "\r\n"},
		{"POST", "/unread", "Content-Length: 64000\r\n\r\n" + smuggled + strings.Repeat("x", 64000-len(smuggled))},
		{"GET", "/long", "Cookie: " + strings.Repeat("x", 16000) + "\r\n\r\n"},
	} {
		c.roundTrip(first[0], first[1], first[2])
		status, header, body := c.roundTrip("GET", "/next", "\r\n")
		assert.Equal(t, []any{200, "", "at /next"}, []any{status, header.Get("Location"), body}, "after %s", first[1])
	}
}

func TestAHeaderStaysOneLine(t *testing.T) {
	dial, _ := start(t)
	status, header, _ := dial().roundTrip("GET", "/away?to=a%0D%0ASet-Cookie:b", "\r\n")
	assert.Equal(t, 302, status)
	assert.Equal(t, http.Header{"Location": {"a  Set-Cookie:b"}, "Content-Length": {"0"}}, header)
}

func TestABadRequestOrAPanicEndsOnlyItsConnection(t *testing.T) {
	dial, _ := start(t)
	bad := dial()
	broken := dial()
	good := dial()
	status, _, _ := bad.roundTrip("GET", "/", "User-Agent: \x01\r\n\r\n")
	assert.Equal(t, 400, status)
	bad.expectClosed()
	broken.send("GET", "/panic", "\r\n")
	broken.expectClosed()
	_, _, body := good.roundTrip("GET", "/", "\r\n")
	assert.Equal(t, "at /", body)
}

func TestStoppingClosesIdleConnections(t *testing.T) {
	dial, stop := start(t)
	c := dial()
	c.roundTrip("GET", "/", "\r\n")
	stop()
	c.expectClosed()
}
