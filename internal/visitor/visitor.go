package visitor

import (
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// A Visitor is all that a link may go by. What is not known is empty.
type Visitor struct {
	// Address is [Client.ApparentAddress], and so must not grant or refuse anything.
	Address   netip.Addr
	UserAgent string
	UserAgentInfo
	// Bot is the kind of bot, and empty for a person.
	Bot             string
	Country, Region string
	// AcceptLanguage is the Accept-Language header, and Query the short link's query.
	AcceptLanguage, Query string
}

// Language returns the tag of the language that the visitor wants most.
func (v *Visitor) Language() (best string) {
	most := 0.0
	for item := range strings.SplitSeq(v.AcceptLanguage, ",") {
		tag, parameter, _ := strings.Cut(item, ";")
		weight := 1.0
		if _, number, ok := strings.Cut(parameter, "="); ok {
			weight, _ = strconv.ParseFloat(strings.TrimSpace(number), 64) // one that cannot be read is not wanted
		}
		if tag = strings.TrimSpace(tag); weight > most && tag != "" && tag != "*" {
			best = strings.ReplaceAll(tag, "_", "-")
			most = weight
		}
	}
	return best
}

// Subscriber returns what one customer of a carrier has for themselves at most:
// an IPv4 address, or an IPv6 network of 64 bits.
func Subscriber(addr netip.Addr) string { return SubscriberNetwork(addr).String() }

// SubscriberNetwork is [Subscriber] as a network.
func SubscriberNetwork(addr netip.Addr) netip.Prefix {
	network, _ := addr.Prefix(min(addr.BitLen(), 64)) // no address has no network
	return network
}

// KnownUserAgentValues returns the values that each field of [UserAgentInfo] can have.
func KnownUserAgentValues() (devicesKnown, systemsKnown, browsersKnown, appsKnown []string) {
	names := func(signs []signature) (all []string) {
		for _, s := range signs {
			if !slices.Contains(all, s.name) {
				all = append(all, s.name)
			}
		}
		return all
	}
	return names(devices), names(systems), names(browsers), names(apps)
}
