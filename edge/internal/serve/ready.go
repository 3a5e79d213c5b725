package serve

import (
	"errors"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/edgelink/edgelink/edge/internal/edgestate"
	"github.com/edgelink/edgelink/edge/internal/resolve"
	"github.com/edgelink/edgelink/internal/page"
)

// An edge that can serve links waits for its Bloom filter and watermarks before it is ready, but not for ever.
const (
	// maxWarmUpOffline bounds the wait of an edge that cannot reach its origin.
	maxWarmUpOffline = 3 * time.Second
	// maxWarmUp bounds the wait of any edge.
	maxWarmUp = 30 * time.Second
)

// The texts of these errors are the bodies of failed checks.
var (
	errDraining      = errors.New("draining")
	errOriginLost    = errors.New("not in touch with the origin")
	errLoadingHotSet = errors.New("loading the hot set")
	errWarmingUp     = errors.New("loading the filter and the floors")
)

// Readiness tells a load balancer whether to send visitors to this edge.
type Readiness struct {
	resolver       *resolve.Resolver
	writer         *edgestate.Writer
	started        time.Time
	warm, draining atomic.Bool
}

// NewReadiness returns the readiness of an edge that is starting.
func NewReadiness(resolver *resolve.Resolver, writer *edgestate.Writer) *Readiness {
	return &Readiness{resolver: resolver, writer: writer, started: time.Now()}
}

// Drain makes the edge unready permanently.
func (r *Readiness) Drain() { r.draining.Store(true) }

// Check returns why the edge is not ready, or nil. An edge that has warmed up once does not wait to warm up again.
func (r *Readiness) Check() error {
	uptime := time.Since(r.started)
	switch {
	case r.draining.Load():
		return errDraining
	case !r.resolver.Serving():
		return errOriginLost
	case r.warm.Load():
	case r.writer.Synced().Epoch == "":
		return errLoadingHotSet
	case !r.resolver.CachesReady() && uptime < maxWarmUp && (r.resolver.Current() || uptime < maxWarmUpOffline):
		return errWarmingUp
	}
	r.warm.Store(true)
	return nil
}

// healthError returns nil for as long as the edge may serve links. An outage of the origin alone does not fail the
// check, because no other edge would serve the visitor better.
func healthError(resolver *resolve.Resolver) error {
	if !resolver.Serving() {
		return errOriginLost
	}
	return nil
}

// sendCheckResult responds to a health or readiness check, which has failed if err is not nil.
func sendCheckResult(w http.ResponseWriter, err error) {
	if err == nil {
		sendText(w, http.StatusOK, "ok\n")
		return
	}
	page.SetRetryAfter(w, 2*time.Second)
	sendText(w, http.StatusServiceUnavailable, err.Error()+"\n")
}
