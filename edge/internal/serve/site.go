package serve

import (
	"net/http"
	"strings"

	"github.com/edgelink/edgelink/edge/internal/spool"
	"github.com/edgelink/edgelink/internal/link"
)

// site answers for a path that no link has.
func (x *exchange) site() int {
	if !x.reads() {
		return x.wrongMethod(false)
	}
	site, err := x.Resolver.Site(x.r.Context(), x.domain)
	if err != nil {
		return x.unavailable()
	}
	path := x.r.URL.Path
	if text, contentType, found := site.File(path); found {
		x.w.Header().Set("X-Content-Type-Options", "nosniff")
		return write(x.w, http.StatusOK, contentType, text)
	}
	if path == "/" && site.RedirectsTo(site.RootURL) {
		return x.redirect(http.StatusFound, site.RootURL)
	}
	x.logTarget(spool.NoTarget)
	if site.RedirectsTo(site.NotFoundURL) && !link.IsReserved(strings.TrimPrefix(path, "/")) {
		return x.redirect(http.StatusFound, site.NotFoundURL)
	}
	return closed[link.Deleted].Send(x.w, x.r, http.StatusNotFound)
}
