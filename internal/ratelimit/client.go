package ratelimit

import "github.com/edgelink/edgelink/internal/visitor"

// proxyFactor is how many clients' turns an unnamed proxy has for all who are behind it.
const proxyFactor = 10

// PerClient returns the buckets that limit one client to perMinute turns of something.
//
// Behind a proxy that the operator has not named, only the proxy's address is known for sure. The limit is
// therefore the proxy's, and is larger, as many people share it. No claimed address gets a turn beyond it.
// Requests with one claimed address may take only half of it, so one client cannot use up everybody's turns,
// and forging another's address costs about as much as using up the proxy's limit does.
func PerClient(name string, client visitor.Client, perMinute int) []Bucket {
	if !client.SharesLimits {
		return []Bucket{{Name: name + " " + visitor.Subscriber(client.Address), PerMinute: perMinute}}
	}
	return []Bucket{
		{Name: name + " " + client.ID(), PerMinute: perMinute * proxyFactor / 2},
		{Name: name + " proxy " + visitor.Subscriber(client.Address), PerMinute: perMinute * proxyFactor},
	}
}
