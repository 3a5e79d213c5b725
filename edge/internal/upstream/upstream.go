// Package upstream serves HTTP to an edge's own nginx.
//
// An [http.Server] guards against slow and vanishing clients, with deadlines and a second goroutine for each
// request. nginx already does that: it sends whole requests, and closes the connections that it no longer needs.
// Repeating those guards would take a third of the agent's time, so this package is a minimal HTTP/1.1 server.
package upstream

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"runtime/debug"
	"strconv"
	"sync"
	"time"

	"github.com/edgelink/edgelink/internal/loop"
	"github.com/edgelink/edgelink/internal/retrylog"
)

// acceptBackoff is the pause after a failed accept, which gives file descriptors time to be released.
const acceptBackoff = 50 * time.Millisecond

// Serve answers on ln until ctx ends, which must be after nginx has stopped.
// Responses are buffered in memory, and a request's context is never canceled.
func Serve(ctx context.Context, ln net.Listener, handler http.Handler, log *slog.Logger) {
	var conns sync.WaitGroup
	defer conns.Wait()
	closeListener := closeOnDone(ctx, ln)
	defer closeListener()
	retries := retrylog.New(log, "accept a connection from nginx")
	for {
		conn, err := ln.Accept()
		retries.Record(ctx, err)
		if err == nil {
			conns.Go(func() { serveConn(ctx, conn, handler, log) })
			continue
		}
		if !loop.Sleep(ctx, acceptBackoff) {
			return
		}
	}
}

// closeOnDone closes c when ctx ends or the returned function is called.
func closeOnDone(ctx context.Context, c io.Closer) func() {
	closeNow := func() { _ = c.Close() } // Nothing is buffered, so no error matters.
	stop := context.AfterFunc(ctx, closeNow)
	return func() {
		stop()
		closeNow()
	}
}

// serveConn answers the requests on one keep-alive connection. A panic ends only that connection.
func serveConn(ctx context.Context, conn net.Conn, handler http.Handler, log *slog.Logger) {
	closeConn := closeOnDone(ctx, conn)
	defer closeConn()
	defer func() {
		if cause := recover(); cause != nil {
			log.Error("a request made the agent panic", "cause", cause, "stack", string(debug.Stack()))
		}
	}()
	in := bufio.NewReader(conn)
	out := bufio.NewWriter(conn)
	res := &response{header: http.Header{}}
	for {
		r, err := http.ReadRequest(in)
		if errors.Is(err, io.EOF) {
			return
		}
		if err != nil { // nginx accepts more than Go does, such as a control byte in a header.
			http.Error(res, "The request cannot be read.", http.StatusBadRequest)
			res.header.Set("Connection", "close")
			_ = res.send(out, true) // The connection ends either way.
			return
		}
		handler.ServeHTTP(res, r)
		// Closing the body consumes what the handler has not read.
		if err := r.Body.Close(); err != nil {
			return
		}
		err = res.send(out, r.Method != http.MethodHead)
		if err != nil || r.Close {
			return
		}
	}
}

// A response is a buffering [http.ResponseWriter], which is reused for each request of a connection.
type response struct {
	status int
	header http.Header
	body   bytes.Buffer
}

func (res *response) Header() http.Header { return res.header }

func (res *response) WriteHeader(status int) {
	if res.status == 0 {
		res.status = status
	}
}

func (res *response) Write(p []byte) (int, error) {
	res.WriteHeader(http.StatusOK)
	return res.body.Write(p)
}

// send writes the response, and resets it for the next request.
func (res *response) send(out *bufio.Writer, withBody bool) error {
	res.WriteHeader(http.StatusOK)
	res.header.Set("Content-Length", strconv.Itoa(res.body.Len()))
	// Flush returns the first error of these writes.
	_, _ = out.WriteString("HTTP/1.1 " + strconv.Itoa(res.status) + " " + http.StatusText(res.status) + "\r\n")
	_ = res.header.Write(out)
	_, _ = out.WriteString("\r\n")
	if withBody {
		_, _ = res.body.WriteTo(out)
	}
	res.status = 0
	clear(res.header)
	res.body.Reset()
	return out.Flush()
}
