// Package serve answers visitors: those whom nginx passes on or, on an edge
// without nginx, all of them.
package serve

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/edgelink/edgelink/edge/internal/hot"
	"github.com/edgelink/edgelink/edge/internal/resolve"
	"github.com/edgelink/edgelink/edge/internal/spool"
	"github.com/edgelink/edgelink/internal/link"
)

const (
	// maxPathBytes has room for any code and the rest of a text message.
	maxPathBytes = 2048
	// warmSeconds is how long proxy_cache holds an answer. nginx counts whole
	// seconds and includes the last, which makes ten at most.
	warmSeconds = 9
)

var errStale = errors.New("the edge has not been current for too long")

// Handler serves the public port.
type Handler struct {
	Resolver *resolve.Resolver
	Hot      *hot.Set
	Pages    Pages
	// Spool is nil behind nginx, which logs for itself.
	Spool *spool.Spool
	// CanCache, behind nginx, says whether proxy_cache may be offered an answer.
	CanCache     func() bool
	DebugHeaders bool
}

func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Cache-Control", "private, no-store")
	visit := spool.Visit{Request: r}
	switch path := r.URL.Path; {
	case r.Method != http.MethodGet && r.Method != http.MethodHead:
		w.Header().Set("Allow", "GET, HEAD")
		visit.Status = plain(w, http.StatusMethodNotAllowed, "Only GET and HEAD are allowed.\n")
	case len(path) > maxPathBytes:
		visit.Status = plain(w, http.StatusRequestURITooLong, "The address is too long for a short link.\n")
	case path == "/-/health":
		visit.Status = health(w, h.Resolver)
	case path == "/robots.txt": // link previews obey it
		visit.Status = plain(w, http.StatusOK, "User-agent: *\nAllow: /\n")
	case path == "/favicon.ico":
		visit.Status = http.StatusNoContent
		w.WriteHeader(visit.Status)
	default:
		visit = h.answer(w, r)
	}
	if h.Spool != nil {
		visit.Time = time.Now()
		h.Spool.Write(visit)
	}
}

func (h *Handler) answer(w http.ResponseWriter, r *http.Request) spool.Visit {
	rec, tier, err := h.find(r.Context(), r.Host, r.URL.Path)
	if err != nil {
		w.Header().Set("Retry-After", "2")
		return spool.Visit{Request: r, Status: h.Pages.write(w, r, http.StatusServiceUnavailable, unavailable)}
	}
	now := time.Now()
	a := rec.Answer(now)
	visit := spool.Visit{Request: r, Status: a.Status, Target: a.Location}
	if h.DebugHeaders && tier != "" {
		w.Header().Set("X-Edgelink-Tier", string(tier))
	}
	if rec.Exists() {
		visit.Link = spool.LinkName(rec)
		if h.Spool == nil {
			w.Header().Set("X-Edgelink-Link", visit.Link)
			if h.CanCache() {
				offerToCache(w, r, rec.Key, a, tier, now)
			}
		}
	}

	if a.Location == "" {
		h.Pages.write(w, r, a.Status, topic(a.State))
		return visit
	}
	w.Header().Set("Location", a.Location)
	w.WriteHeader(a.Status)
	return visit
}

// find returns the best link for a path, or a record that says there is none.
// If a better one cannot be ruled out, a worse one is no answer.
func (h *Handler) find(ctx context.Context, host, path string) (rec link.Record, tier resolve.Tier, err error) {
	if !h.Resolver.Serving() {
		return link.Record{}, "", errStale
	}
	domain := h.Resolver.Domains().Serving(host)
	for _, code := range link.Candidates(path) {
		if rec, tier, err = h.Hot.Lookup(ctx, link.Key{Domain: domain.ID, Code: code}); err != nil || rec.Exists() {
			break
		}
	}
	return rec, tier, err
}

// offerToCache lets proxy_cache hold the answer of a link that has been asked
// for before. Only a change to the link of nginx's cache key outdates an entry,
// so that must be the link that answered: the same domain, and the exact code.
func offerToCache(w http.ResponseWriter, r *http.Request, key link.Key, a link.Answer, tier resolve.Tier, now time.Time) {
	if !a.Replayable() || tier != resolve.Memory || r.Header.Get("X-Edgelink-Domain")+r.URL.Path != key.String() {
		return
	}
	lastSecond := now.Unix() + warmSeconds
	if !a.Until.IsZero() {
		lastSecond = min(lastSecond, a.Until.Unix()-2)
	}
	if lastSecond > now.Unix() {
		w.Header().Set("X-Accel-Expires", "@"+strconv.FormatInt(lastSecond, 10))
	}
}

// health fails only when the edge has nothing to give: with its origin down it
// is still the best place for a visitor.
func health(w http.ResponseWriter, resolver *resolve.Resolver) int {
	if !resolver.Serving() {
		w.Header().Set("Retry-After", "2")
		return plain(w, http.StatusServiceUnavailable, "not in touch with the origin\n")
	}
	return plain(w, http.StatusOK, "ok\n")
}

func plain(w http.ResponseWriter, status int, text string) int {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.WriteHeader(status)
	_, _ = io.WriteString(w, text) // a visitor who has left is no error
	return status
}
