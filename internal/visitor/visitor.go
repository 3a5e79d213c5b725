package visitor

import (
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// A Visitor holds everything that a link's rules, split and gates may depend on. Unknown fields are empty.
type Visitor struct {
	// Address is [Client.ApparentAddress]. It can be forged, so access decisions must not use it.
	Address   netip.Addr
	UserAgent string
	UserAgentInfo
	// Bot is the kind of bot, and empty for a person.
	Bot             string
	Country, Region string
	// AcceptLanguage is the Accept-Language header, and Query the short link's query.
	AcceptLanguage, Query string
}

// Language returns the tag of the visitor's preferred language, or "".
func (v *Visitor) Language() (best string) {
	bestWeight := 0.0
	for item := range strings.SplitSeq(v.AcceptLanguage, ",") {
		tag, parameter, _ := strings.Cut(item, ";")
		weight := 1.0
		if _, number, ok := strings.Cut(parameter, "="); ok {
			weight, _ = strconv.ParseFloat(strings.TrimSpace(number), 64) // A malformed weight counts as zero.
		}
		tag = strings.TrimSpace(tag)
		if weight > bestWeight && tag != "" && tag != "*" {
			best = strings.ReplaceAll(tag, "_", "-")
			bestWeight = weight
		}
	}
	return best
}

// Subscriber returns the address range that stands for one customer of an internet provider:
// a single IPv4 address, or an IPv6 /64 network.
func Subscriber(addr netip.Addr) string { return SubscriberNetwork(addr).String() }

// SubscriberNetwork is like [Subscriber], but returns a prefix.
func SubscriberNetwork(addr netip.Addr) netip.Prefix {
	network, _ := addr.Prefix(min(addr.BitLen(), 64)) // The zero address gives the zero prefix.
	return network
}

// KnownUserAgentValues returns the values that each field of [UserAgentInfo] can have.
func KnownUserAgentValues() (devicesKnown, systemsKnown, browsersKnown, appsKnown []string) {
	names := func(signatures []signature) (all []string) {
		for _, s := range signatures {
			if !slices.Contains(all, s.name) {
				all = append(all, s.name)
			}
		}
		return all
	}
	return names(devices), names(systems), names(browsers), names(apps)
}
