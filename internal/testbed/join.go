package testbed

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/Shopify/toxiproxy/v2"
	"github.com/rs/zerolog"

	"github.com/edgelink/edgelink/internal/plainjson"
)

// NewJoinToken creates a token with which edges join.
func (a API) NewJoinToken(ctx context.Context) (string, error) {
	var created struct{ Token string }
	err := a.Call(ctx, http.MethodPost, "/api/v1/edge-tokens", Fields{"name": "tests"}, &created)
	return created.Token, err
}

// Join makes an edge that has not started reach its origin only through the gateways at the given URLs.
func (e *Edge) Join(token string, urls ...string) {
	e.Joined = true
	e.Env = slices.DeleteFunc(e.Env, func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return slices.Contains([]string{"EDGELINK_MYSQL", "EDGELINK_REDIS", "EDGELINK_NATS"}, name)
	})
	e.Env = append(e.Env, "EDGELINK_JOIN="+strings.Join(urls, ","), "EDGELINK_JOIN_TOKEN="+token)
}

// StartProxy starts a TCP proxy on loopback, whose traffic can be delayed or dropped. The caller stops it.
func StartProxy(name, upstream string) (*toxiproxy.Proxy, error) {
	server := toxiproxy.NewServer(toxiproxy.NewMetricsContainer(nil), zerolog.Nop())
	proxy := toxiproxy.NewProxy(server, name, FreeAddr(), upstream)
	return proxy, proxy.Start()
}

// AddToxic changes the traffic of a proxy in one direction, which is "upstream" or "downstream".
func AddToxic(proxy *toxiproxy.Proxy, name, kind, direction string, attributes Fields) error {
	toxic := Fields{"name": name, "type": kind, "stream": direction, "attributes": attributes}
	_, err := proxy.Toxics.AddToxicJson(bytes.NewReader(plainjson.Encode(toxic)))
	return err
}

// AddDistance gives a proxy a round trip. Each direction takes half of it, plus or minus the jitter.
func AddDistance(proxy *toxiproxy.Proxy, roundTrip, jitter time.Duration) error {
	delay := Fields{"latency": roundTrip.Milliseconds() / 2, "jitter": jitter.Milliseconds()}
	upErr := AddToxic(proxy, "distance up", "latency", "upstream", delay)
	downErr := AddToxic(proxy, "distance down", "latency", "downstream", delay)
	return errors.Join(upErr, downErr)
}
