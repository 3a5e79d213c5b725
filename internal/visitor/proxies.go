package visitor

import (
	"context"
	"fmt"
	"net/netip"
	"strings"
	"sync/atomic"
	"time"

	"go4.org/netipx"
)

// untrustedProxyTTL is how long [Proxies.RecentUntrusted] remembers a proxy.
const untrustedProxyTTL = time.Hour

// carrierGradeNAT is where several clouds have their load balancers.
var carrierGradeNAT = netip.MustParsePrefix("100.64.0.0/10")

// A Client is the sender of a request.
type Client struct {
	// Address is the peer's address, or the one that trusted proxies give. Access decisions may use only this one.
	Address netip.Addr
	// Claimed is the address that Address forwards for, if Address is private but is not a trusted proxy. That usually
	// means that the operator forgot to list a proxy. Anybody in the private network can forge Claimed.
	Claimed netip.Addr
	// SharesLimits is true if the direct peer sent Claimed, so that many visitors may share the peer's rate limits.
	// A claim that comes through a trusted proxy changes no limit.
	SharesLimits bool
}

// ApparentAddress returns the address that best tells one visitor from another, for splits and unique visitors.
func (c Client) ApparentAddress() netip.Addr {
	if c.Claimed.IsValid() {
		return c.Claimed
	}
	return c.Address
}

// ID is like [Subscriber], but includes the claimed address. A forged claim cannot produce the ID of a client
// at another address.
func (c Client) ID() string {
	if c.Claimed.IsValid() {
		return Subscriber(c.Address) + " for " + Subscriber(c.Claimed)
	}
	return Subscriber(c.Address)
}

type clientKey struct{}

// WithClient returns a context that carries the request's client.
func WithClient(ctx context.Context, c Client) context.Context {
	return context.WithValue(ctx, clientKey{}, c)
}

// ClientFrom returns the client that [WithClient] has stored.
func ClientFrom(ctx context.Context) Client {
	c, _ := ctx.Value(clientKey{}).(Client)
	return c
}

// Proxies is the set of trusted proxies, whose forwarding headers are believed. It also remembers the last
// untrusted proxy that it has seen, so that the operator can be warned. It is safe for concurrent use.
type Proxies struct {
	set           *netipx.IPSet
	lastUntrusted *atomic.Pointer[untrustedProxy]
}

type untrustedProxy struct {
	address netip.Addr
	seen    time.Time
}

// ParseProxies returns the proxies in the given networks.
func ParseProxies(texts []string) (Proxies, error) {
	networks, err := ParseNetworks(texts)
	if err != nil {
		return Proxies{}, fmt.Errorf("a trusted proxy: %w", err)
	}
	return Proxies{set: newIPSet(networks), lastUntrusted: new(atomic.Pointer[untrustedProxy])}, nil
}

// RecentUntrusted returns a private address that has forwarded a request within the last hour without being
// trusted, or "".
func (p Proxies) RecentUntrusted() string {
	last := p.lastUntrusted.Load()
	if last == nil || time.Since(last.seen) > untrustedProxyTTL {
		return ""
	}
	return last.address.String()
}

// recordUntrusted remembers an untrusted proxy. It writes at most once a second, because every request may call it.
func (p Proxies) recordUntrusted(address netip.Addr) {
	last := p.lastUntrusted.Load()
	if last == nil || time.Since(last.seen) > time.Second {
		p.lastUntrusted.Store(&untrustedProxy{address: address, seen: time.Now()})
	}
}

func isPrivate(addr netip.Addr) bool {
	return addr.IsPrivate() || addr.IsLoopback() || addr.IsLinkLocalUnicast() || carrierGradeNAT.Contains(addr)
}

// claimedBy returns the address that an untrusted client forwards for, if the client is a private one.
func (p Proxies) claimedBy(client netip.Addr, forwarded string) netip.Addr {
	if forwarded == "" || !isPrivate(client) || p.set.Contains(client) {
		return netip.Addr{}
	}
	claimed, _ := lastForwarded(forwarded, func(a netip.Addr) bool { return isPrivate(a) || p.set.Contains(a) })
	return claimed
}

// lastForwarded reads a forwarding header from the right, as each proxy appends its own peer. It returns the first
// address that is not a proxy's, or else the last one that it can parse, and the part of the header before that.
func lastForwarded(forwarded string, isProxy func(netip.Addr) bool) (client netip.Addr, rest string) {
	for forwarded != "" {
		comma := strings.LastIndexByte(forwarded, ',')
		next := parseAddress(strings.TrimSpace(forwarded[comma+1:]))
		if !next.IsValid() {
			break
		}
		client = next
		forwarded = forwarded[:max(comma, 0)]
		if !isProxy(client) {
			break
		}
	}
	return client, forwarded
}
