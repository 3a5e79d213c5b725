// Package httpserver serves HTTP with the timeouts, size limits and graceful shutdown that all of
// Edgelink's listeners share.
package httpserver

import (
	"context"
	"errors"
	stdlog "log"
	"log/slog"
	"net"
	"net/http"
	"regexp"
	"strings"
	"time"
)

// stopTimeout is how long in-flight requests may take to finish during a shutdown.
const stopTimeout = 15 * time.Second

// Serve serves on ln until ctx is done, and then shuts down gracefully.
func Serve(ctx context.Context, ln net.Listener, handler http.Handler, log *slog.Logger) error {
	srv := &http.Server{
		Handler:           handler,
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       time.Minute,
		WriteTimeout:      2 * time.Minute,
		IdleTimeout:       75 * time.Second,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          stdlog.New(serverLog{log}, "", 0),
	}
	failed := make(chan error, 1)
	go func() { failed <- srv.Serve(ln) }()
	select {
	case err := <-failed:
		return errors.Join(err, srv.Close())
	case <-ctx.Done():
	}

	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopTimeout)
	defer cancel()
	err := srv.Shutdown(ctx)
	if err != nil {
		log.Warn("shutdown timed out, closing connections with unfinished requests", "listener", ln.Addr())
		err = srv.Close()
	}
	<-failed
	return err
}

// peerAddress matches an address with a port, as net/http names a client.
var peerAddress = regexp.MustCompile(`(\d+\.\d+\.\d+\.\d+|\[[0-9a-f:.]+(%[^\]]+)?\]):\d+`)

// serverLog adapts net/http's error log to slog. It demotes the errors that any port scanner causes
// to the debug level, and redacts clients' addresses.
type serverLog struct{ *slog.Logger }

func (l serverLog) Write(text []byte) (int, error) {
	level := slog.LevelWarn
	line := strings.TrimSpace(string(text))
	line = peerAddress.ReplaceAllString(line, "[address]")
	if strings.HasPrefix(line, "http: TLS handshake error") ||
		strings.HasPrefix(line, "http2: ") && !strings.Contains(line, "panic") {
		level = slog.LevelDebug
	}
	l.Log(context.Background(), level, line)
	return len(text), nil
}

// DialAddress turns an address to listen on into one to connect to.
func DialAddress(listen string) string {
	host, port, _ := net.SplitHostPort(listen)
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "localhost"
	}
	return net.JoinHostPort(host, port)
}
