package api

import (
	"net/http"
	"strings"

	"github.com/edgelink/edgelink/internal/plainjson"
	"github.com/edgelink/edgelink/internal/problem"
)

const (
	corsMethods = "GET, POST, PUT, PATCH, DELETE"
	// corsRequestHeaders are the headers that a page may send, and corsResponseHeaders those that it may read.
	corsRequestHeaders = "Authorization, Cache-Control, Content-Encoding, Content-Type, Idempotency-Key, If-Match, " +
		"If-None-Match, Last-Event-ID, " + workspaceHeader
	corsResponseHeaders = "Allow, Content-Disposition, ETag, Link, Location, Retry-After, WWW-Authenticate"
	// corsMaxAge is how many seconds a browser may cache a preflight. The origin of each request is still checked.
	corsMaxAge = "600"
)

// withCORS lets the pages of the origins that an admin has listed call the API. It never allows credentials, so a page
// needs a key of its own. It wraps the router from outside, because the console passes its users' downloads to the
// router, and those must get no CORS headers.
func (a *API) withCORS(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasPrefix(r.URL.Path, prefix+"/") {
			next.ServeHTTP(w, r)
			return
		}
		w.Header().Add("Vary", "Origin")
		origin := r.Header.Get("Origin")
		if origin == "" {
			next.ServeHTTP(w, r)
			return
		}
		if r.Method == http.MethodOptions && r.Header.Get("Access-Control-Request-Method") != "" {
			a.answerPreflight(w, r, origin)
			return
		}
		// If the list cannot be read, the request goes on without the headers, and reports the outage itself.
		if allowed, _ := a.Installation.AllowsOrigin(r.Context(), origin); allowed {
			w.Header().Set("Access-Control-Allow-Origin", origin)
			w.Header().Set("Access-Control-Expose-Headers", corsResponseHeaders)
		}
		next.ServeHTTP(w, r)
	})
}

// answerPreflight asks for no key, because a browser sends none with a preflight.
func (a *API) answerPreflight(w http.ResponseWriter, r *http.Request, origin string) {
	header := w.Header()
	header.Set("Cache-Control", "no-store")
	allowed, err := a.Installation.AllowsOrigin(r.Context(), origin)
	if err != nil {
		writeProblem(w, a.toProblem(r.Context(), err))
		return
	}
	if !allowed {
		writeProblem(w, problem.New(http.StatusForbidden, "origin_not_allowed",
			"pages of %.300q may not call the API; an admin can add the origin in the installation's settings", origin))
		return
	}
	header.Set("Access-Control-Allow-Origin", origin)
	header.Set("Access-Control-Allow-Methods", corsMethods)
	header.Set("Access-Control-Allow-Headers", corsRequestHeaders)
	header.Set("Access-Control-Max-Age", corsMaxAge)
	w.WriteHeader(http.StatusNoContent)
}

// writeProblem is [abort] for code that runs outside gin.
func writeProblem(w http.ResponseWriter, p *problem.Problem) {
	setProblemHeaders(w.Header().Set, p)
	w.Header().Set("Content-Type", problemType)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(p.Status)
	_, _ = w.Write(append(plainjson.Encode(p), '\n')) // A write fails only if the client has disconnected.
}
