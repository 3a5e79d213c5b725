package serve

import (
	"net/http"
	"sync/atomic"
	"time"

	"github.com/edgelink/edgelink/edge/internal/hot"
	"github.com/edgelink/edgelink/edge/internal/resolve"
	"github.com/edgelink/edgelink/internal/page"
)

// An edge that has links to serve is as warm as it will get after these times: the first
// if it cannot reach the database, and the second in any case.
const warmAlone, warmAtLast = 3 * time.Second, 30 * time.Second

// Readiness tells a load balancer whether to send visitors.
type Readiness struct {
	resolver       *resolve.Resolver
	hot            *hot.Set
	started        time.Time
	warm, draining atomic.Bool
}

// NewReadiness returns that of an edge that is starting.
func NewReadiness(resolver *resolve.Resolver, set *hot.Set) *Readiness {
	return &Readiness{resolver: resolver, hot: set, started: time.Now()}
}

// Drain makes the edge unready for good.
func (r *Readiness) Drain() { r.draining.Store(true) }

// Lack returns why the edge is not ready, or "". Once it has been warm, it stays so.
func (r *Readiness) Lack() string {
	switch up := time.Since(r.started); {
	case r.draining.Load():
		return "draining"
	case !r.resolver.Serving():
		return outOfTouch
	case r.warm.Load():
	case r.hot.Settled().Epoch == "":
		return "loading the hot set"
	case !r.resolver.Shielded() && up < warmAtLast && (r.resolver.Current() || up < warmAlone):
		return "loading the filter and the floors"
	}
	r.warm.Store(true)
	return ""
}

const outOfTouch = "not in touch with the origin"

// sickness is empty unless the edge has nothing to give: with its origin down it is
// still the best place for a visitor.
func sickness(resolver *resolve.Resolver) string {
	if !resolver.Serving() {
		return outOfTouch
	}
	return ""
}

// verdict answers a health check.
func verdict(w http.ResponseWriter, lack string) {
	if lack == "" {
		plain(w, http.StatusOK, "ok\n")
		return
	}
	page.SetRetryAfter(w, 2*time.Second)
	plain(w, http.StatusServiceUnavailable, lack+"\n")
}
