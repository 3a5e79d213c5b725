// Package outbound makes the requests to addresses that users supply. It keeps them out
// of the networks around the server, and their URLs, which may be secret, out of errors.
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
	userAgent    = "Edgelink"
	maxURLBytes  = 4096
	dialTimeout  = 5 * time.Second
	headerBytes  = 64 << 10
	idleLifetime = 30 * time.Second
)

// ErrRefused is the cause of a request that the guard has stopped.
var ErrRefused = problem.Errorf(
	"the address is private, loopback or link-local, and the operator has not allowed its network",
)

// A Guard decides on connections.
type Guard struct{ ssrf *ssrf.Guardian }

// NewGuard returns one that lets through the public internet and the allowed networks.
func NewGuard(allowed []netip.Prefix) Guard {
	var v4, v6 []netip.Prefix
	for _, network := range allowed {
		if network.Addr().Is4() {
			v4 = append(v4, network)
		} else {
			v6 = append(v6, network)
		}
	}
	return Guard{ssrf.New(ssrf.WithAnyPort(), ssrf.WithAllowedV4Prefixes(v4...), ssrf.WithAllowedV6Prefixes(v6...))}
}

// Check returns [ErrRefused] or nil for an address and port that is about to be dialled.
func (g Guard) Check(network, address string) error {
	if g.ssrf.Safe(network, address, nil) != nil {
		return ErrRefused
	}
	return nil
}

// Client returns one whose every connection is decided after its name is resolved, so
// neither a redirect nor the DNS is a way round. It uses no proxy, which would hide that.
func (g Guard) Client() *http.Client {
	dialer := &net.Dialer{
		Timeout: dialTimeout,
		Control: func(network, address string, _ syscall.RawConn) error { return g.Check(network, address) },
	}
	return &http.Client{Transport: &http.Transport{
		DialContext: dialer.DialContext, ForceAttemptHTTP2: true, TLSHandshakeTimeout: dialTimeout,
		MaxResponseHeaderBytes: headerBytes, MaxIdleConns: 32, IdleConnTimeout: idleLifetime,
	}}
}

// WithoutRedirects returns a client like the given one that follows no redirect.
func WithoutRedirects(c *http.Client) *http.Client {
	return &http.Client{
		Transport:     c.Transport,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// CheckURL returns the host of a URL that a request can be made to.
func CheckURL(address string) (host string, _ error) {
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || len(address) > maxURLBytes {
		return "", problem.Invalid(
			"url",
			"url_invalid",
			"the URL must begin with http:// or https://, and have at most %d bytes",
			maxURLBytes,
		)
	}
	return u.Host, nil
}

// Do makes a request, which ctx must bound.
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
	} else if wrapped, ok := errors.AsType[*url.Error](err); ok {
		return nil, networkError{describeNetworkError(wrapped.Err), wrapped.Err}
	}
	return res, err
}
