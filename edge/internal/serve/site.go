package serve

import (
	"net/http"
	"strings"

	"github.com/edgelink/edgelink/edge/internal/spool"
	"github.com/edgelink/edgelink/internal/link"
)

// serveSite responds for a path that no link has, with one of the domain's files, its root or not-found redirect,
// or a 404.
func (x *exchange) serveSite() int {
	if !x.isGetOrHead() {
		return x.sendMethodNotAllowed(false)
	}
	site, err := x.Resolver.Site(x.r.Context(), x.domain)
	if err != nil {
		return x.sendUnavailable()
	}
	path := x.r.URL.Path
	if text, contentType, found := site.File(path); found {
		x.w.Header().Set("X-Content-Type-Options", "nosniff")
		return sendBody(x.w, http.StatusOK, contentType, text)
	}
	if path == "/" && site.RedirectsTo(site.RootURL) {
		return x.redirect(http.StatusFound, site.RootURL)
	}
	x.logTarget(spool.NoTarget)
	if site.RedirectsTo(site.NotFoundURL) && !link.IsReserved(strings.TrimPrefix(path, "/")) {
		return x.redirect(http.StatusFound, site.NotFoundURL)
	}
	return x.sendPage(inactivePages[link.Deleted], http.StatusNotFound)
}
