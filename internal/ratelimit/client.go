package ratelimit

import "github.com/edgelink/edgelink/internal/visitor"

// proxyFactor is how many times a single client's limit an untrusted proxy gets, for all clients behind it.
const proxyFactor = 10

// PerClient returns the buckets that limit one client to perMinute requests of the named kind.
//
// Behind a proxy that the operator has not listed as trusted, only the proxy's address is certain. The limit therefore
// applies to the proxy, and is larger because many people share it. No claimed address can exceed that limit.
// Requests with one claimed address may take only half of it, so one client cannot use up everybody's tokens,
// and locking out another client by forging its address costs about as much as exhausting the proxy's limit.
func PerClient(name string, client visitor.Client, perMinute int) []Bucket {
	if !client.SharesLimits {
		return []Bucket{{Name: name + " " + visitor.Subscriber(client.Address), PerMinute: perMinute}}
	}
	return []Bucket{
		{Name: name + " " + client.ID(), PerMinute: perMinute * proxyFactor / 2},
		{Name: name + " proxy " + visitor.Subscriber(client.Address), PerMinute: perMinute * proxyFactor},
	}
}
