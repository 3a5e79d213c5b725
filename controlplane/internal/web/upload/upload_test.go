package upload_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/controlplane/internal/web/upload"
)

// A pipeListener gives a server connections in memory, whose deadlines follow the test's clock.
type pipeListener chan net.Conn

func (l pipeListener) Accept() (net.Conn, error) {
	if conn, open := <-l; open {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (l pipeListener) Close() error {
	close(l)
	return nil
}

func (pipeListener) Addr() net.Addr { return &net.TCPAddr{} }

// send announces a body of 1,000 pieces, and sends the given number of them with a pause before each. It returns the
// response's body, and the time until the response arrived.
func send(t *testing.T, path string, pieces, pieceBytes int, pause time.Duration) (answer string, took time.Duration) {
	synctest.Test(t, func(t *testing.T) {
		server := &http.Server{
			Handler:      http.HandlerFunc(handle),
			ReadTimeout:  time.Minute,
			WriteTimeout: 2 * time.Minute,
		}
		listener := make(pipeListener)
		go func() { _ = server.Serve(listener) }()
		defer server.Close()
		conn, serverConn := net.Pipe()
		listener <- serverConn
		start := time.Now()
		sent := make(chan struct{})
		go func() {
			defer close(sent)
			const header = "POST %s HTTP/1.1\r\nHost: a\r\nContent-Length: %d\r\n\r\n"
			_, err := fmt.Fprintf(conn, header, path, 1000*pieceBytes)
			for i := 0; i < pieces && err == nil; i++ {
				time.Sleep(pause)
				_, err = io.WriteString(conn, strings.Repeat("a", pieceBytes))
			}
		}()
		res, err := http.ReadResponse(bufio.NewReader(conn), nil)
		require.NoError(t, err)
		defer res.Body.Close()
		text, err := io.ReadAll(res.Body)
		require.NoError(t, err)
		answer = string(text)
		took = time.Since(start)
		require.NoError(t, conn.Close())
		<-sent
	})
	return answer, took
}

// handle simulates half an hour of work on a file after the file has arrived.
func handle(w http.ResponseWriter, r *http.Request) {
	upload.ExtendTimeouts(w, r)
	if r.URL.Path == "/refused" {
		_, _ = io.WriteString(w, "refused")
		return
	}
	n, err := io.Copy(io.Discard, r.Body)
	if err == nil {
		_, _ = r.Body.Read(make([]byte, 1))
		time.Sleep(30 * time.Minute)
		err = r.Context().Err()
	}
	_, _ = fmt.Fprint(w, n, " ", err)
}

func TestASlowUploadMayTakeHours(t *testing.T) {
	answer, took := send(t, "/", 1000, 30_000, 25*time.Second)
	assert.Equal(t, "30000000 <nil>", answer)
	assert.Greater(t, took, 7*time.Hour)
}

func TestAStalledUploadEndsAfterThirtySeconds(t *testing.T) {
	answer, took := send(t, "/", 2, 10, time.Second)
	assert.Equal(t, "20 no byte of the file arrived for 30s; send it again", answer)
	assert.Equal(t, 32*time.Second, took)
}

func TestAnUploadThatOnlyDripsEndsAfterAnHour(t *testing.T) {
	answer, took := send(t, "/", 1000, 1, 29*time.Second)
	assert.Contains(t, answer, "less than 1 KiB a second")
	assert.Equal(t, time.Hour, took.Round(time.Minute))
}

func TestARefusalDoesNotWaitForTheFile(t *testing.T) {
	answer, took := send(t, "/refused", 0, 10, 0)
	assert.Equal(t, "refused", answer)
	assert.Zero(t, took)
}
