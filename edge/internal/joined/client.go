// Package joined is the origin of an edge that has joined over HTTPS. It implements the same interfaces as packages
// direct and bus, by calling a control plane's gateway.
package joined

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/edgelink/edgelink/edge/internal/bus"
	"github.com/edgelink/edgelink/edge/internal/roundtrip"
	"github.com/edgelink/edgelink/internal/gatewayapi"
	"github.com/edgelink/edgelink/internal/plainjson"
	"github.com/edgelink/edgelink/internal/problem"
)

const (
	joinTimeout = 10 * time.Second
	// maxIdleConnections is generous, because a new connection costs several round trips.
	maxIdleConnections = 64
	maxProblemBytes    = 4 << 10
)

// Config is the settings of a client.
type Config struct {
	// Addresses is the control planes' addresses, from [ParseAddresses].
	Addresses []*url.URL
	// Token is needed only until the edge has joined. From then on its Credential identifies it.
	Token, Credential string
	Name              string
	Ephemeral         bool
	// TLS may be nil.
	TLS *tls.Config
	Log *slog.Logger
}

// A Client calls the gateway of one control plane at a time, and moves to the next when a call fails.
type Client struct {
	cfg Config
	// The two HTTP clients share no connection, so that no download or upload can delay a takedown.
	urgent, bulk *http.Client
	// current counts the moves. It selects one of the addresses.
	current atomic.Int64
	joins   singleflight.Group
	// brokenDownload is nil unless the last download of a filter has failed.
	brokenDownload atomic.Pointer[filterDownload]

	// RoundTrip is measured with the messages that the client publishes.
	RoundTrip roundtrip.Estimator
	outbox    chan message
	handlers  map[string]bus.Handler
	connected atomic.Bool
	refusals  chan error
}

// ParseAddresses reads the control planes' addresses, which are separated by commas.
func ParseAddresses(list string) (addresses []*url.URL, _ error) {
	for text := range strings.SplitSeq(list, ",") {
		u, err := url.Parse(strings.TrimSpace(text))
		switch {
		case err != nil || u.Host == "" || u.Scheme != "https" && u.Scheme != "http":
			return nil, errors.New("the address to join is not a URL; write it like https://admin.example.com")
		case u.User != nil || u.RawQuery != "" || u.Fragment != "":
			return nil, errors.New("the address to join must have no password, query or fragment")
		case u.Scheme == "http" && !isLoopback(u.Hostname()):
			return nil, fmt.Errorf("%s would get the edge's credential unencrypted; use https", u.Host)
		}
		addresses = append(addresses, u)
	}
	return addresses, nil
}

func isLoopback(host string) bool {
	address, _ := netip.ParseAddr(host) // A name gives the zero address.
	return host == "localhost" || address.IsLoopback()
}

// New returns a client. [Client.Run] must run for as long as the edge sends or expects messages.
func New(cfg Config) *Client {
	return &Client{
		cfg:      cfg,
		urgent:   newHTTPClient(cfg.TLS),
		bulk:     newHTTPClient(cfg.TLS),
		outbox:   make(chan message, maxQueuedMessages),
		handlers: map[string]bus.Handler{},
		refusals: make(chan error, 1),
	}
}

func newHTTPClient(tlsConfig *tls.Config) *http.Client {
	return &http.Client{
		Transport: &http.Transport{
			Proxy:               http.ProxyFromEnvironment,
			DialContext:         (&net.Dialer{Timeout: joinTimeout}).DialContext,
			TLSClientConfig:     tlsConfig.Clone(),
			TLSHandshakeTimeout: joinTimeout,
			MaxIdleConnsPerHost: maxIdleConnections,
			IdleConnTimeout:     50 * time.Second, // Most proxies close an idle connection after a minute.
			ForceAttemptHTTP2:   true,
			// Without pings, all requests would go on using a connection that has silently died.
			HTTP2: &http.HTTP2Config{SendPingTimeout: 2 * time.Second, PingTimeout: 5 * time.Second},
		},
		// A redirect could lead the credential to another host, or to plain HTTP.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// Close closes the idle connections.
func (c *Client) Close() {
	c.urgent.CloseIdleConnections()
	c.bulk.CloseIdleConnections()
}

// Refusals delivers a problem when a control plane has revoked the edge, or has refused to let it join.
func (c *Client) Refusals() <-chan error { return c.refusals }

// call makes one of the gateway's calls.
func call[In, Out any](ctx context.Context, c *Client, what gatewayapi.Call[In, Out], in In) (out Out, _ error) {
	res, err := c.post(ctx, what.Path(), what.Bulk, plainjson.Encode(in))
	if err != nil {
		return out, err
	}
	defer res.Body.Close()
	reply, err := io.ReadAll(res.Body)
	if err == nil {
		err = json.Unmarshal(reply, &out)
	}
	if err != nil {
		return out, fmt.Errorf("read the response to %s: %w", what.Path(), err)
	}
	return out, nil
}

// post sends a request, after joining if the gateway does not know the edge yet. The caller closes the response's body.
func (c *Client) post(ctx context.Context, path string, bulk bool, body []byte) (*http.Response, error) {
	res, err := c.send(ctx, path, bulk, body)
	if problem.Code(err) != gatewayapi.EdgeUnknown || path == gatewayapi.Join.Path() {
		return res, err
	}
	if err := c.join(ctx); err != nil {
		return nil, err
	}
	return c.send(ctx, path, bulk, body)
}

// join presents the token. Concurrent callers share one request.
func (c *Client) join(ctx context.Context) error {
	result := c.joins.DoChan("", func() (any, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), joinTimeout)
		defer cancel()
		start := time.Now()
		request := gatewayapi.JoinRequest{Token: c.cfg.Token, Name: c.cfg.Name, Ephemeral: c.cfg.Ephemeral}
		reply, err := call(ctx, c, gatewayapi.Join, request)
		if err != nil {
			return nil, err
		}
		c.RoundTrip.Observe(time.Since(start))
		if reply.Name != c.cfg.Name {
			c.cfg.Log.Warn("another edge has this edge's name, using a different one", "name", reply.Name)
		}
		return nil, nil
	})
	select {
	case r := <-result:
		return r.Err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// send makes one attempt at the current control plane. It is never repeated here, because a click may have been spent.
func (c *Client) send(ctx context.Context, path string, bulk bool, body []byte) (*http.Response, error) {
	used := c.current.Load()
	address := c.cfg.Addresses[used%int64(len(c.cfg.Addresses))]
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, address.JoinPath(path).String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Authorization", "Bearer "+c.cfg.Credential)
	client := c.urgent
	if bulk {
		client = c.bulk
	}
	res, err := client.Do(req)
	if err == nil && res.StatusCode == http.StatusOK {
		return res, nil
	}
	if err == nil {
		err = readProblem(res)
	}
	p, isProblem := errors.AsType[*problem.Problem](err)
	switch {
	case !isProblem || p.Status >= http.StatusInternalServerError:
		// A slow download, or a caller that has given up, says nothing about the control plane.
		if !bulk && !errors.Is(ctx.Err(), context.Canceled) {
			c.current.CompareAndSwap(used, used+1)
		}
	case p.Code == gatewayapi.EdgeRevoked || p.Code == gatewayapi.TokenRefused:
		select {
		case c.refusals <- p:
		default: // A later call is refused again.
		}
	}
	return nil, err
}

// readProblem returns the error for a response that has failed, and closes its body.
func readProblem(res *http.Response) error {
	defer res.Body.Close()
	var p problem.Problem
	err := json.NewDecoder(io.LimitReader(res.Body, maxProblemBytes)).Decode(&p)
	if err != nil || p.Code == "" {
		return fmt.Errorf("%s has answered %s; join the address without a path, and have any proxy pass %s on",
			res.Request.URL, res.Status, gatewayapi.Prefix)
	}
	return fmt.Errorf("%s has answered: %w", res.Request.URL, &p)
}
