package visitor

import (
	"cmp"
	"regexp"
)

// A Route holds the unverified facts about how a request has arrived.
type Route struct {
	// Peer is the address of the connection's other end. Forwarded is the value of the header in which
	// the operator's proxies name the client.
	Peer, Forwarded string
	// CDNInfo is what [EncodeCDNInfo] returns, and empty on a domain without a CDN.
	CDNInfo string
}

var countryCode = regexp.MustCompile(`^[A-Za-z]{2}$`)

// EncodeCDNInfo encodes what a domain's CDN says about a visitor, in the format of the access log: 1 or 0 for vouched,
// the country's code or "--", and the client's address. vouched is true if the request had the origin secret.
// The edge's Lua writes the same format.
func EncodeCDNInfo(vouched bool, country, client string) string {
	if !countryCode.MatchString(country) {
		country = "--"
	}
	if vouched {
		return "1" + country + client
	}
	return "0" + country + client
}

// A ResolvedRoute holds what can be trusted of a [Route].
type ResolvedRoute struct {
	Client Client
	// Trusted is true if the peer is a trusted proxy.
	Trusted bool
	// Country is the visitor's country according to the CDN, and may be empty.
	Country string
}

// Resolve determines the client of a request. It believes a CDN's headers if the peer is a trusted proxy,
// or if the request had the origin secret.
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
		p.recordUntrusted(t.Client.Address)
	}
	return t
}
