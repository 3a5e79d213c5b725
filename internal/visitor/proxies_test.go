package visitor

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOnlyAPrivatePeerCanClaimAnAddressAndTheClaimIsKeptApart(t *testing.T) {
	for _, c := range []struct {
		route            Route
		address, claimed string
	}{
		{Route{Peer: "127.0.0.1", Forwarded: "81.2.69.142"}, "127.0.0.1", "81.2.69.142"},
		{Route{Peer: "100.64.3.4", Forwarded: "81.2.69.142"}, "100.64.3.4", "81.2.69.142"},
		{Route{Peer: "[fd00::1]:80", Forwarded: "2001:db8::1"}, "fd00::1", "2001:db8::1"},
		{Route{Peer: "192.168.0.1", Forwarded: "1.1.1.1, 81.2.69.142, 172.16.0.9"}, "192.168.0.1", "81.2.69.142"},
		{Route{Peer: "192.168.0.1", Forwarded: "192.168.7.7"}, "192.168.0.1", "192.168.7.7"},
		{Route{Peer: "10.0.0.1", Forwarded: "81.2.69.142, 192.168.0.1"}, "192.168.0.1", "81.2.69.142"},
		{Route{Peer: "192.168.0.1", CDNInfo: EncodeCDNInfo(false, "GB", "81.2.69.142")}, "192.168.0.1", "81.2.69.142"},
		{
			Route{Peer: "192.168.0.1", Forwarded: "1.1.1.1", CDNInfo: EncodeCDNInfo(true, "GB", "81.2.69.142")},
			"81.2.69.142",
			"",
		},
		{Route{Peer: "203.0.113.7", Forwarded: "81.2.69.142"}, "203.0.113.7", ""},
		{Route{Peer: "10.0.0.1", Forwarded: "1.1.1.1, 81.2.69.142"}, "81.2.69.142", ""},
		{Route{Peer: "127.0.0.1", Forwarded: "unknown"}, "127.0.0.1", ""},
		{Route{Peer: "127.0.0.1"}, "127.0.0.1", ""},
	} {
		proxies, err := ParseProxies([]string{"10.0.0.0/8"})
		require.NoError(t, err)
		want := Client{Address: netip.MustParseAddr(c.address)}
		unnamed := ""
		if c.claimed != "" {
			want.Claimed = netip.MustParseAddr(c.claimed)
			want.SharesLimits = c.route.Peer != "10.0.0.1"
			unnamed = c.address
		}
		assert.Equal(t, want, proxies.Resolve(c.route).Client, c.route)
		assert.Equal(t, unnamed, proxies.RecentUntrusted(), c.route)
	}
}
