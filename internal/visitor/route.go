package visitor

import (
	"cmp"
	"regexp"
)

// A Route is how a request has come.
type Route struct {
	// Forwarded is the header in which the operator's proxies name the client.
	Peer, Forwarded string
	// CDNInfo is what [EncodeCDNInfo] returns, and empty on a domain without a CDN.
	CDNInfo string
}

var countryCode = regexp.MustCompile(`^[A-Za-z]{2}$`)

// EncodeCDNInfo returns what a domain's CDN says of a visitor, as the access log has it. vouched
// is true if the request had the origin secret. Lua writes the same.
func EncodeCDNInfo(vouched bool, country, client string) string {
	if !countryCode.MatchString(country) {
		country = "--"
	}
	if vouched {
		return "1" + country + client
	}
	return "0" + country + client
}

// A ResolvedRoute is what can be believed of a route.
type ResolvedRoute struct {
	Client Client
	// Trusted is true if the peer is one of the proxies.
	Trusted bool
	// Country is the CDN's word, and may be empty.
	Country string
}

// Resolve believes a CDN's headers from a trusted peer, and from any that knows the secret.
func (p Proxies) Resolve(r Route) ResolvedRoute {
	peer := parseAddress(r.Peer)
	t := ResolvedRoute{Client: Client{Address: peer}, Trusted: p.set.Contains(peer)}
	// unverified is the part of a forwarding header for which no trusted proxy vouches.
	unverified := r.Forwarded
	if t.Trusted {
		if client, rest := lastForwarded(r.Forwarded, p.set.Contains); client.IsValid() {
			t.Client.Address = client
			unverified = rest
		}
	}
	if len(r.CDNInfo) >= len("0--") {
		vouched := r.CDNInfo[0] == '1'
		country := r.CDNInfo[1:3]
		forwarded := r.CDNInfo[3:]
		if !t.Trusted && !vouched {
			unverified = cmp.Or(forwarded, unverified)
		} else {
			if country != "--" {
				t.Country = country
			}
			if client, rest := lastForwarded(forwarded, p.set.Contains); client.IsValid() {
				t.Client.Address = client
				unverified = rest
			}
		}
	}
	t.Client.Claimed = p.claimedBy(t.Client.Address, unverified)
	if t.Client.Claimed.IsValid() {
		t.Client.SharesLimits = t.Client.Address == peer
		p.noteUnnamed(t.Client.Address)
	}
	return t
}
