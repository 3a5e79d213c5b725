package outbound

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTheGuardDecidesByTheAddressThatWouldBeDialled(t *testing.T) {
	strict := NewGuard(nil)
	lenient := NewGuard([]netip.Prefix{netip.MustParsePrefix("10.1.0.0/16"), netip.MustParsePrefix("fd00::/8")})
	for address, want := range map[string][2]bool{
		"93.184.215.14:443": {true, true}, "93.184.215.14:8443": {true, true}, "[2606:2800::1]:80": {true, true},
		"10.1.2.3:80": {false, true}, "[fd00::1]:80": {false, true},
		"10.2.0.1:80": {}, "127.0.0.1:80": {}, "0.0.0.0:80": {}, "192.168.1.1:80": {},
		"172.16.0.1:80": {}, "100.64.0.1:80": {}, "169.254.1.1:80": {},
		"[::1]:80": {}, "[fe80::1]:80": {}, "[::ffff:10.2.0.1]:80": {}, "[64:ff9b::a02:1]:80": {}, "224.0.0.1:80": {},
	} {
		network := map[bool]string{true: "tcp6", false: "tcp4"}[address[0] == '[']
		assert.Equal(
			t,
			want,
			[2]bool{strict.Check(network, address) == nil, lenient.Check(network, address) == nil},
			address,
		)
	}
}
