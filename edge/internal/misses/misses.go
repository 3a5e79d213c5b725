// Package misses throttles the addresses that guess codes. It counts from the access log, because only the log
// includes the visits that nginx answers. Without those hits, a mobile carrier's gateway whose users open hot
// links would appear to send nothing but misses.
package misses

import (
	"hash/maphash"
	"maps"
	"net/netip"
	"strings"
	"sync"
	"time"

	"github.com/edgelink/edgelink/edge/internal/spool"
	"github.com/edgelink/edgelink/internal/visitor"
)

const (
	// Window is how long requests are counted together, and how long a throttle lasts.
	Window = time.Minute
	// An address is throttled if it has more than this many misses for each hit.
	missesPerHit = 3
	// maxTracked bounds the addresses that are counted. When it is reached, a new window starts.
	maxTracked = 50_000
)

// A Throttle limits each address's misses in a fixed window. Count must be called from one goroutine, and
// the other methods may be called from any.
type Throttle struct {
	limit   int
	proxies visitor.Proxies
	repeats *repeats

	// counts has the addresses that have missed since the window began.
	counts      map[netip.Prefix]*count
	windowStart time.Time
	line        spool.Line

	mu        sync.RWMutex
	throttled map[netip.Prefix]time.Time
	// planned has the throttles that [Throttle.TakePlanned] has not returned yet.
	planned map[netip.Prefix]time.Time
}

type count struct{ hits, misses int }

// New returns a Throttle that allows an address limit misses in a window. A negative limit turns it off.
func New(limit int, proxies visitor.Proxies) *Throttle {
	return &Throttle{
		limit:     limit,
		proxies:   proxies,
		repeats:   &repeats{seed: maphash.MakeSeed()},
		counts:    map[netip.Prefix]*count{},
		throttled: map[netip.Prefix]time.Time{},
		planned:   map[netip.Prefix]time.Time{},
	}
}

// Count counts a line of the access log. hit says whether the line names a link.
func (t *Throttle) Count(text []byte, hit bool) {
	// A hit matters only for an address that has missed, so most lines need no parsing.
	if t.limit < 0 || hit && len(t.counts) == 0 {
		return
	}
	parsed := t.line.Parse(text)
	if !parsed || !hit && !t.line.IsMiss() {
		return
	}
	now := time.UnixMilli(t.line.Time)
	if now.Sub(t.windowStart).Abs() > Window || len(t.counts) == maxTracked {
		t.startWindow(now)
	}
	network, known := t.subscriber(t.line.Route())
	c := t.counts[network]
	switch {
	case !known || hit && c == nil:
	case hit:
		c.hits++
	case c == nil:
		t.counts[network] = &count{misses: 1}
	default:
		c.misses++
		if c.misses >= t.limit && c.misses > missesPerHit*c.hits {
			t.mu.Lock()
			defer t.mu.Unlock()
			t.planned[network] = now.Add(Window)
		}
	}
}

// startWindow clears the counts, and removes the throttles that have expired.
func (t *Throttle) startWindow(now time.Time) {
	clear(t.counts)
	t.windowStart = now
	t.mu.Lock()
	defer t.mu.Unlock()
	for network, until := range t.throttled {
		if now.After(until) {
			delete(t.throttled, network)
		}
	}
}

// subscriber returns the network by which a visitor is counted. The visitor is unknown behind a CDN or a proxy
// that the operator has not configured as trusted, because throttling its address would lock out everybody.
func (t *Throttle) subscriber(r visitor.Route) (_ netip.Prefix, known bool) {
	resolved := t.proxies.Resolve(r)
	hidden := resolved.Client.SharesLimits || !resolved.Trusted && strings.HasPrefix(r.CDNInfo, "0")
	return visitor.SubscriberNetwork(resolved.Client.Address), resolved.Client.Address.IsValid() && !hidden
}

// TakePlanned returns the throttles that [Throttle.Count] has called for since the last call, and when each ends. They
// take effect with [Throttle.Enforce], so that nginx can be told of them first.
func (t *Throttle) TakePlanned() map[netip.Prefix]time.Time {
	t.mu.Lock()
	defer t.mu.Unlock()
	taken := t.planned
	t.planned = map[netip.Prefix]time.Time{}
	return taken
}

// Enforce begins or extends some throttles.
func (t *Throttle) Enforce(throttles map[netip.Prefix]time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	maps.Copy(t.throttled, throttles)
}

// Wait returns how much longer a visitor is throttled, or zero. It calls route only if somebody is throttled.
func (t *Throttle) Wait(route func() visitor.Route) time.Duration {
	t.mu.RLock()
	defer t.mu.RUnlock()
	if len(t.throttled) == 0 {
		return 0
	}
	subscriber, known := t.subscriber(route())
	if !known {
		return 0
	}
	return max(0, time.Until(t.throttled[subscriber]))
}
