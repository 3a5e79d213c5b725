// Package barepercent rescues requests whose path has a "%" that begins no escape. Browsers send such a path when an
// app has taken the text after a link, such as "50%", for a part of it.
//
// net/http refuses these requests before any handler runs. This package replaces that refusal, the last thing that is
// written to the connection, with a redirect to the path with the "%" escaped. It changes no byte of a request, so it
// cannot disturb their framing. Behind nginx, lua/edgelink/bad_request.lua does the same.
package barepercent

import (
	"bytes"
	"net"
	"net/url"
	"strings"
	"unicode"

	"github.com/edgelink/edgelink/internal/link"
)

// refusal is what net/http writes when it cannot parse a request.
const refusal = "HTTP/1.1 400 Bad Request\r\nContent-Type: text/plain; charset=utf-8\r\nConnection: close\r\n\r\n" +
	"400 Bad Request"

// Listener wraps a TCP listener on which net/http serves HTTP without TLS.
func Listener(inner net.Listener) net.Listener { return listener{inner} }

type listener struct{ net.Listener }

func (l listener) Accept() (net.Conn, error) {
	accepted, err := l.Listener.Accept()
	if tcp, ok := accepted.(*net.TCPConn); ok {
		return &conn{TCPConn: tcp}, nil
	}
	return accepted, err
}

type conn struct {
	*net.TCPConn
	// location is set once a request line with a bare "%" has been read. Only the goroutine that reads requests uses
	// it, because net/http's other goroutine reads a single byte.
	location string
}

func (c *conn) Read(p []byte) (int, error) {
	n, err := c.TCPConn.Read(p)
	line, _, _ := bytes.Cut(p[:n], []byte("\r\n"))
	if bytes.IndexByte(line, '%') >= 0 {
		if location := repairedTarget(string(line)); location != "" {
			c.location = location
		}
	}
	return n, err
}

func (c *conn) Write(p []byte) (int, error) {
	if string(p) != refusal || c.location == "" {
		return c.TCPConn.Write(p)
	}
	redirect := "HTTP/1.1 307 Temporary Redirect\r\nLocation: " + c.location +
		"\r\nCache-Control: private, no-store\r\nContent-Length: 0\r\nConnection: close\r\n\r\n"
	if _, err := c.TCPConn.Write([]byte(redirect)); err != nil {
		return 0, err
	}
	return len(p), nil
}

// repairedTarget returns the target of a request line with each bare "%" in its path escaped, or "" if it has none.
func repairedTarget(requestLine string) string {
	fields := strings.Split(requestLine, " ")
	if len(fields) != 3 || !strings.HasPrefix(fields[1], "/") || strings.ContainsFunc(fields[1], unicode.IsControl) {
		return ""
	}
	path, _, _ := strings.Cut(fields[1], "?")
	if _, err := url.PathUnescape(path); err == nil {
		return ""
	}
	query := fields[1][len(path):]
	// A location that began with two slashes would name another host.
	return "/" + link.EscapePath(strings.TrimLeft(path, "/")) + query
}
