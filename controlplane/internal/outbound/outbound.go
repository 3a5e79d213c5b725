// Package outbound makes HTTP requests to addresses that users supply. It guards against server-side request forgery
// (SSRF) by refusing private networks, and it keeps the URLs, which may be secret, out of errors.
package outbound

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"syscall"
	"time"

	"code.dny.dev/ssrf"

	"github.com/edgelink/edgelink/internal/problem"
)

const (
	userAgent      = "Edgelink"
	maxURLBytes    = 4096
	dialTimeout    = 5 * time.Second
	maxHeaderBytes = 64 << 10
	idleTimeout    = 30 * time.Second
)

// ErrRefused is the cause of a request that the guard has stopped.
var ErrRefused = problem.Errorf(
	"the address is private, loopback or link-local, and the operator has not allowed its network",
)

// A Guard decides which addresses may be connected to.
type Guard struct{ ssrf *ssrf.Guardian }

// NewGuard returns a guard that allows the public internet and the given networks.
func NewGuard(allowed []netip.Prefix) Guard {
	var v4, v6 []netip.Prefix
	for _, network := range allowed {
		if network.Addr().Is4() {
			v4 = append(v4, network)
		} else {
			v6 = append(v6, network)
		}
	}
	guardian := ssrf.New(ssrf.WithAnyPort(), ssrf.WithAllowedV4Prefixes(v4...), ssrf.WithAllowedV6Prefixes(v6...))
	return Guard{ssrf: guardian}
}

// Check returns [ErrRefused] if an IP address and port must not be dialled.
func (g Guard) Check(network, address string) error {
	if g.ssrf.Safe(network, address, nil) != nil {
		return ErrRefused
	}
	return nil
}

// Client returns an HTTP client that checks every connection after its host name is resolved, so neither a redirect nor
// DNS rebinding gets around the guard. The client uses no proxy, because a proxy would hide the address from the guard.
func (g Guard) Client() *http.Client {
	dialer := &net.Dialer{
		Timeout: dialTimeout,
		Control: func(network, address string, _ syscall.RawConn) error { return g.Check(network, address) },
	}
	return &http.Client{Transport: &http.Transport{
		DialContext:            dialer.DialContext,
		ForceAttemptHTTP2:      true,
		TLSHandshakeTimeout:    dialTimeout,
		MaxResponseHeaderBytes: maxHeaderBytes,
		MaxIdleConns:           32,
		IdleConnTimeout:        idleTimeout,
	}}
}

// WithoutRedirects returns a client like the given one that follows no redirect.
func WithoutRedirects(c *http.Client) *http.Client {
	return &http.Client{
		Transport:     c.Transport,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// CheckURL returns the host of a URL, or a problem if the URL is not one that a request can be made to.
func CheckURL(address string) (host string, _ error) {
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || len(address) > maxURLBytes {
		return "", problem.Invalid("url", "url_invalid",
			"the URL must begin with http:// or https://, and have at most %d bytes", maxURLBytes)
	}
	return u.Host, nil
}

// Do makes a request, and returns errors that do not contain the URL. The context must have a deadline.
func Do(
	ctx context.Context,
	c *http.Client,
	method, address string,
	header http.Header,
	body []byte,
) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(body))
	if err != nil {
		return nil, problem.Errorf("the URL is not valid")
	}
	maps.Copy(req.Header, header)
	req.Header.Set("User-Agent", userAgent)
	res, err := c.Do(req)
	if errors.Is(err, ErrRefused) {
		return nil, ErrRefused
	}
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		return nil, networkError{text: describeNetworkError(wrapped.Err), cause: wrapped.Err}
	}
	return res, err
}
