package visitor

import (
	"net/netip"
	"regexp"
)

// A Route is how a request has come.
type Route struct {
	// Forwarded is the header in which the operator's proxies name the client.
	Peer, Forwarded string
	// Via is what [Via] returns, and empty on a domain without a CDN.
	Via string
}

var countryCode = regexp.MustCompile(`^[A-Za-z]{2}$`)

// Via returns what a domain's CDN says of a visitor, as the access log has it. vouched
// is true if the request had the origin secret. Lua writes the same.
func Via(vouched bool, country, client string) string {
	if !countryCode.MatchString(country) {
		country = "--"
	}
	if vouched {
		return "1" + country + client
	}
	return "0" + country + client
}

// A Trace is what can be believed of a route.
type Trace struct {
	Client netip.Addr
	// Trusted is true if the peer is one of the proxies.
	Trusted bool
	// Country is the CDN's word, and may be empty.
	Country string
}

// Trace believes a CDN's headers from a trusted peer, and from any that knows the secret.
func (p Proxies) Trace(r Route) (t Trace) {
	t.Client, t.Trusted = p.Client(r.Peer, r.Forwarded)
	if len(r.Via) < len("0--") || !t.Trusted && r.Via[0] != '1' {
		return t
	}
	if country := r.Via[1:3]; country != "--" {
		t.Country = country
	}
	if client := p.behind(netip.Addr{}, r.Via[3:]); client.IsValid() {
		t.Client = client
	}
	return t
}
