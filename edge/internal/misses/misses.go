// Package misses finds the addresses that guess codes. It goes by the access log, which
// alone has the visits that nginx answers: without those, a carrier's gateway whose
// phones open hot links would show nothing but its junk.
package misses

import (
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
	// Past maxWatched addresses, the counts start again.
	maxWatched = 50_000
)

// A Watch counts on one goroutine, and is asked from any.
type Watch struct {
	limit   int
	proxies visitor.Proxies

	// counts has the addresses that have missed since the window began.
	counts map[netip.Prefix]*count
	began  time.Time
	line   spool.Line

	mu        sync.RWMutex
	throttled map[netip.Prefix]time.Time
}

type count struct{ hits, misses int }

// New returns a watch that lets an address have limit misses in a window, and any
// number if that is negative.
func New(limit int, proxies visitor.Proxies) *Watch {
	return &Watch{
		limit:     limit,
		proxies:   proxies,
		counts:    map[netip.Prefix]*count{},
		throttled: map[netip.Prefix]time.Time{},
	}
}

// Count takes a line of the access log.
func (w *Watch) Count(text []byte, hit bool) {
	if w.limit < 0 || hit && len(w.counts) == 0 || !w.line.Parse(text) || !hit && !w.line.IsMiss() {
		return
	}
	now := time.UnixMilli(w.line.Time)
	if now.Sub(w.began).Abs() > Window || len(w.counts) == maxWatched {
		w.startAgain(now)
	}
	who, known := w.subscriber(w.line.Route())
	c := w.counts[who]
	switch {
	case !known || hit && c == nil:
	case hit:
		c.hits++
	case c == nil:
		w.counts[who] = &count{misses: 1}
	default:
		if c.misses++; c.misses >= w.limit && c.misses > missesPerHit*c.hits {
			w.mu.Lock()
			defer w.mu.Unlock()
			w.throttled[who] = now.Add(Window)
		}
	}
}

func (w *Watch) startAgain(now time.Time) {
	clear(w.counts)
	w.began = now
	w.mu.Lock()
	defer w.mu.Unlock()
	for who, until := range w.throttled {
		if now.After(until) {
			delete(w.throttled, who)
		}
	}
}

// subscriber does not know who is behind a CDN or a proxy of the operator's that they
// have forgotten to trust. Throttling that would shut out everybody.
func (w *Watch) subscriber(r visitor.Route) (_ netip.Prefix, known bool) {
	t := w.proxies.Resolve(r)
	hidden := t.Client.SharesLimits || !t.Trusted && strings.HasPrefix(r.CDNInfo, "0")
	return visitor.SubscriberNetwork(t.Client.Address), t.Client.Address.IsValid() && !hidden
}

// Wait returns for how long a visitor is still throttled, or zero.
func (w *Watch) Wait(who func() visitor.Route) time.Duration {
	w.mu.RLock()
	defer w.mu.RUnlock()
	if len(w.throttled) == 0 {
		return 0
	}
	if subscriber, known := w.subscriber(who()); known {
		return max(0, time.Until(w.throttled[subscriber]))
	}
	return 0
}
