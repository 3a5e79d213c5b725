package edge

import (
	"net/http"

	"github.com/edgelink/edgelink/internal/httpserver"
)

// requireToken demands the bearer token for every path of the admin port except the health checks. Loopback
// addresses are not exempt, because behind a local proxy every request comes from loopback.
func requireToken(token string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/healthz" || r.URL.Path == "/readyz" || httpserver.HasToken(r, token) {
			next.ServeHTTP(w, r)
			return
		}
		const advice = `Start the edge with --metrics-token, and send that as "Authorization: Bearer TOKEN".`
		w.Header().Set("WWW-Authenticate", "Bearer")
		http.Error(w, advice, http.StatusUnauthorized)
	})
}
