package serve

import (
	"net/http"
	"strings"

	"github.com/edgelink/edgelink/internal/imagefile"
	"github.com/edgelink/edgelink/internal/link"
)

// defaultRobots allows everything, because the crawlers that make link previews obey robots.txt.
const defaultRobots = "User-agent: *\nAllow: /\n"

// site returns the site of the request's domain. A request waits for a failing database only once.
func (x *exchange) site() (site *link.Site, _ error) {
	if !x.Resolver.Serving() {
		return nil, errStale
	}
	if x.siteErr == nil {
		site, x.siteErr = x.Resolver.Site(x.r.Context(), x.domain)
	}
	return site, x.siteErr
}

// serveSite responds for a path that no link has, with one of the domain's files, its root or not-found redirect,
// or a 404.
func (x *exchange) serveSite() int {
	if !x.isGetOrHead() {
		return x.sendMethodNotAllowed(false)
	}
	site, err := x.site()
	if err != nil {
		return x.sendUnavailable()
	}
	path := x.r.URL.Path
	if text, contentType, found := site.File(path); found {
		return x.sendFile(contentType, text)
	}
	if path == "/" && site.RedirectsTo(site.RootURL) {
		return x.redirect(http.StatusFound, site.RootURL)
	}
	return x.serveMiss(site)
}

func (x *exchange) sendFile(contentType, text string) int {
	x.w.Header().Set("X-Content-Type-Options", "nosniff")
	return sendBody(x.w, http.StatusOK, contentType, text)
}

// serveRobots sends the domain's robots.txt. If that cannot be read, the answer is a 503, after which crawlers come
// back. The default could let in crawlers that the domain keeps out.
func (x *exchange) serveRobots() int {
	site, err := x.site()
	if err != nil {
		return x.sendUnavailable()
	}
	text, contentType, found := site.File(link.RobotsFile)
	if !found {
		text = defaultRobots
	}
	return x.sendFile(contentType, text)
}

// serveFavicon sends the domain's favicon, or no content.
func (x *exchange) serveFavicon() int {
	if site, err := x.site(); err == nil {
		if id, found := imagefile.ParseReference(site.ShownBrand().Favicon); found {
			return x.sendBrandImage(id)
		}
	}
	x.w.WriteHeader(http.StatusNoContent)
	return http.StatusNoContent
}

// serveBrandImage sends the image that the path names, if it is the domain's logo or favicon.
func (x *exchange) serveBrandImage() int {
	site, err := x.site()
	if err != nil {
		return x.sendUnavailable()
	}
	id := imagefile.ID(strings.TrimPrefix(x.r.URL.Path, link.BrandImagePath))
	brand := site.ShownBrand()
	if id.Reference() != brand.Logo && id.Reference() != brand.Favicon {
		return x.sendNotFound()
	}
	return x.sendBrandImage(id)
}

// sendBrandImage lets a browser keep an image whose path has its id. No CDN may keep it, because none would be purged.
func (x *exchange) sendBrandImage(id imagefile.ID) int {
	file, err := x.Images.Get(x.r.Context(), id)
	if err != nil {
		return x.sendUnavailable()
	}
	if strings.HasPrefix(x.r.URL.Path, link.BrandImagePath) {
		x.w.Header().Set("Cache-Control", "private, max-age=86400")
	}
	file.Send(x.w)
	return http.StatusOK
}
