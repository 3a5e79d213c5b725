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

// unnamedFor is how long [Proxies.RecentUntrusted] remembers a proxy.
const unnamedFor = time.Hour

// carrierGradeNAT is where several clouds have their load balancers.
var carrierGradeNAT = netip.MustParsePrefix("100.64.0.0/10")

// A Client is who has sent a request.
type Client struct {
	// Address is the peer's, or the one that trusted proxies give. It alone may grant or refuse anything.
	Address netip.Addr
	// Claimed is valid if Address is a private one that forwards for somebody else, as a proxy does that the
	// operator has not named. Anybody in the private network can forge it.
	Claimed netip.Addr
	// SharesLimits is true if the peer itself makes the claim, so that many visitors may share its limits. Behind a
	// trusted proxy, a claim changes no limit.
	SharesLimits bool
}

// ApparentAddress returns the address that best tells one visitor from another, for splits and unique visitors.
func (c Client) ApparentAddress() netip.Addr {
	if c.Claimed.IsValid() {
		return c.Claimed
	}
	return c.Address
}

// ID is [Subscriber] for a client. A claim cannot make it the ID of anybody at another address.
func (c Client) ID() string {
	if c.Claimed.IsValid() {
		return Subscriber(c.Address) + " for " + Subscriber(c.Claimed)
	}
	return Subscriber(c.Address)
}

type clientKey struct{}

// WithClient returns a request's context with its client.
func WithClient(ctx context.Context, c Client) context.Context {
	return context.WithValue(ctx, clientKey{}, c)
}

// ClientFrom returns the client that [WithClient] has stored.
func ClientFrom(ctx context.Context) Client {
	c, _ := ctx.Value(clientKey{}).(Client)
	return c
}

// Proxies is the peers whose word about a visitor is taken. It also remembers the last proxy that is missing
// among them. It is safe for concurrent use.
type Proxies struct {
	set     *netipx.IPSet
	unnamed *atomic.Pointer[unnamedProxy]
}

type unnamedProxy struct {
	address netip.Addr
	seen    time.Time
}

// ParseProxies returns the proxies in the given networks.
func ParseProxies(texts []string) (Proxies, error) {
	networks, err := ParseNetworks(texts)
	if err != nil {
		return Proxies{}, fmt.Errorf("a trusted proxy: %w", err)
	}
	return Proxies{set: newIPSet(networks), unnamed: new(atomic.Pointer[unnamedProxy])}, nil
}

// RecentUntrusted returns a private address that has forwarded a request within the last hour without being
// trusted, or "".
func (p Proxies) RecentUntrusted() string {
	last := p.unnamed.Load()
	if last == nil || time.Since(last.seen) > unnamedFor {
		return ""
	}
	return last.address.String()
}

func (p Proxies) noteUnnamed(address netip.Addr) {
	if last := p.unnamed.Load(); last == nil || time.Since(last.seen) > time.Second {
		p.unnamed.Store(&unnamedProxy{address: address, seen: time.Now()})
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
// address that is no proxy, or else the last that it can read, and the part of the header before that address.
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
