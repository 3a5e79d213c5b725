package serve

import (
	"net/http"
	"time"

	"github.com/edgelink/edgelink/edge/internal/resolve"
	"github.com/edgelink/edgelink/edge/internal/spool"
	"github.com/edgelink/edgelink/internal/plainjson"
	"github.com/edgelink/edgelink/internal/wire"
)

// AdminHandler returns the handler of an edge's admin port.
func AdminHandler(
	id, name string,
	r *Readiness,
	log *spool.Spool,
	shipping func() wire.ShippingStats,
	metrics http.Handler,
) http.Handler {
	resolver := r.resolver
	type lookups = resolve.Stats
	type lines = spool.Stats
	type status struct {
		ID        string    `json:"id"`
		Name      string    `json:"name"`
		Serving   bool      `json:"serving"`
		Current   bool      `json:"current"`
		CurrentAt time.Time `json:"current_at,omitzero"`
		Acked     int64     `json:"acked"`
		HotLinks  int       `json:"hot_links"`
		lookups
		lines
		wire.ShippingStats
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { sendText(w, http.StatusOK, "ok\n") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) { sendCheckResult(w, r.Check()) })
	mux.Handle("GET /metrics", metrics)
	mux.HandleFunc("GET /status", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(append(plainjson.Encode(status{
			ID:            id,
			Name:          name,
			Serving:       resolver.Serving(),
			Current:       resolver.Current(),
			CurrentAt:     resolver.CurrentAt().UTC(),
			Acked:         r.writer.Synced().Seq,
			HotLinks:      resolver.PinnedCount(),
			lookups:       resolver.Stats(),
			lines:         log.Stats(),
			ShippingStats: shipping(),
		}), '\n'))
	})
	return mux
}
