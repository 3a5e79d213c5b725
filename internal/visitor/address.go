// Package visitor describes the sender of a request: its address behind trusted proxies and CDNs, its location,
// its browser and app, its referrer, and whether it is a bot. Nothing here does I/O.
package visitor

import (
	"encoding/binary"
	"net/netip"
	"strings"

	"github.com/edgelink/edgelink/internal/problem"

	"go4.org/netipx"
)

// ParseNetwork reads a network, as in "10.0.0.0/8", or a single address.
func ParseNetwork(text string) (netip.Prefix, error) {
	text = strings.TrimSpace(text)
	if addr, err := netip.ParseAddr(text); err == nil {
		addr = addr.Unmap()
		return netip.PrefixFrom(addr, addr.BitLen()), nil
	}
	network, err := netip.ParsePrefix(text)
	if err != nil || network.Addr().Is4In6() {
		return netip.Prefix{}, problem.Errorf(
			"%.60q is not an address or a network; write it like 192.0.2.7 or 10.0.0.0/8", text)
	}
	return network.Masked(), nil
}

// ParseNetworks applies [ParseNetwork] to a list, and skips blank entries.
func ParseNetworks(texts []string) (networks []netip.Prefix, _ error) {
	for _, text := range texts {
		if strings.TrimSpace(text) == "" {
			continue
		}
		network, err := ParseNetwork(text)
		if err != nil {
			return nil, err
		}
		networks = append(networks, network)
	}
	return networks, nil
}

func newIPSet(networks []netip.Prefix) *netipx.IPSet {
	var b netipx.IPSetBuilder
	for _, n := range networks {
		b.AddPrefix(n)
	}
	set, _ := b.IPSet() // The error only lists invalid networks. The set has all the valid ones.
	return set
}

// parseAddress parses an address, with or without the port that some proxies add. It returns the zero
// address for anything else.
func parseAddress(text string) netip.Addr {
	addr, err := netip.ParseAddr(text)
	if err != nil {
		withPort, _ := netip.ParseAddrPort(text)
		addr = withPort.Addr()
	}
	return addr.Unmap().WithZone("")
}

// A Network is an anonymised address, which may leave the edge: the first 24 bits of an IPv4 address, or the
// first 48 bits of an IPv6 address. Its two lowest bits give the address family.
type Network int64

const (
	ipv4 Network = 1
	ipv6 Network = 2
)

// Mask returns the network of an address.
func Mask(addr netip.Addr) Network {
	b := addr.As16()
	switch {
	case addr.Is4():
		return Network(binary.BigEndian.Uint32(b[12:])>>8)<<2 | ipv4
	case addr.Is6():
		return Network(binary.BigEndian.Uint64(b[:])>>16)<<2 | ipv6
	}
	return 0
}

// String returns the network as in "81.2.69.0/24", or "" if it is not known.
func (n Network) String() string {
	var b [16]byte
	switch n & 3 {
	case ipv4:
		binary.BigEndian.PutUint32(b[:], uint32(n>>2)<<8)
		return netip.PrefixFrom(netip.AddrFrom4([4]byte(b[:])), 24).String()
	case ipv6:
		binary.BigEndian.PutUint64(b[:], uint64(n>>2)<<16)
		return netip.PrefixFrom(netip.AddrFrom16(b), 48).String()
	}
	return ""
}
