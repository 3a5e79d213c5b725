// Package upstream serves HTTP to an edge's own nginx.
//
// An [http.Server] guards against slow and vanishing clients, with deadlines and a second
// goroutine for each request. nginx has done that: it sends whole requests, and closes the
// connections that it is done with. Doing it again took a third of the agent's time.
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

// acceptRest gives descriptors time to come free.
const acceptRest = 50 * time.Millisecond

// Serve answers on ln until ctx ends, which must be after nginx has stopped.
// Answers are held in memory, and a request's context never ends.
func Serve(ctx context.Context, ln net.Listener, handler http.Handler, log *slog.Logger) {
	var conns sync.WaitGroup
	defer conns.Wait()
	defer closeWith(ctx, ln)()
	for report := retrylog.New(log, "take a connection from nginx"); ; {
		conn, err := ln.Accept()
		report.Record(ctx, err)
		if err == nil {
			conns.Go(func() { converse(ctx, conn, handler, log) })
		} else if !loop.Sleep(ctx, acceptRest) {
			return
		}
	}
}

// closeWith closes c when ctx ends or the result is called.
func closeWith(ctx context.Context, c io.Closer) func() {
	shut := func() { _ = c.Close() } // nothing is buffered
	stop := context.AfterFunc(ctx, shut)
	return func() { stop(); shut() }
}

func converse(ctx context.Context, conn net.Conn, handler http.Handler, log *slog.Logger) {
	defer closeWith(ctx, conn)()
	defer func() {
		if cause := recover(); cause != nil {
			log.Error("a request made the agent panic", "cause", cause, "stack", string(debug.Stack()))
		}
	}()
	in := bufio.NewReader(conn)
	out := bufio.NewWriter(conn)
	a := &answer{header: http.Header{}}
	for {
		r, err := http.ReadRequest(in)
		if errors.Is(err, io.EOF) {
			return
		}
		if err != nil { // nginx lets more through than Go does, such as a control byte in a header
			http.Error(a, "The request cannot be read.", http.StatusBadRequest)
			a.header.Set("Connection", "close")
			_ = a.send(out, true) // the connection ends either way
			return
		}
		handler.ServeHTTP(a, r)
		// Closing the body reads what the handler has left of it.
		if r.Body.Close() != nil || a.send(out, r.Method != http.MethodHead) != nil || r.Close {
			return
		}
	}
}

// An answer is an [http.ResponseWriter] that serves for one request after another.
type answer struct {
	status int
	header http.Header
	body   bytes.Buffer
}

func (a *answer) Header() http.Header { return a.header }

func (a *answer) WriteHeader(status int) {
	if a.status == 0 {
		a.status = status
	}
}

func (a *answer) Write(p []byte) (int, error) {
	a.WriteHeader(http.StatusOK)
	return a.body.Write(p)
}

// send writes the answer, and empties it.
func (a *answer) send(out *bufio.Writer, withBody bool) error {
	a.WriteHeader(http.StatusOK)
	a.header.Set("Content-Length", strconv.Itoa(a.body.Len()))
	// Flush reports the first failure of these.
	_, _ = out.WriteString("HTTP/1.1 " + strconv.Itoa(a.status) + " " + http.StatusText(a.status) + "\r\n")
	_ = a.header.Write(out)
	_, _ = out.WriteString("\r\n")
	if withBody {
		_, _ = a.body.WriteTo(out)
	}
	a.status = 0
	clear(a.header)
	a.body.Reset()
	return out.Flush()
}
