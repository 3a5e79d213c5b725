package serve

import (
	"net/http"
	"strings"

	"github.com/edgelink/edgelink/edge/internal/missedcodes"
	"github.com/edgelink/edgelink/edge/internal/spool"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/page"
)

// serveMiss responds for a path that has neither a link nor a file, with the domain's not-found redirect or a 404.
func (x *exchange) serveMiss(site *link.Site) int {
	path := x.r.URL.Path
	redirects := site.RedirectsTo(site.NotFoundURL) && !link.IsReserved(strings.TrimPrefix(path, "/"))
	fallsThrough := redirects && site.FallThrough
	x.countMissedCode()
	// During a move, every visit to a link of the old server is a miss. So only a path that is new to this edge counts
	// as a guess, and the many people behind one address can open the same old links without being throttled.
	if !fallsThrough || !x.Misses.IsRepeat(x.domain.ID, path) {
		x.logTarget(spool.NoTarget)
	}
	switch {
	case fallsThrough:
		return x.fallThrough(site)
	case redirects:
		return x.redirect(http.StatusFound, site.NotFoundURL)
	}
	return x.sendNotFound()
}

// fallThrough redirects to the not-found URL with the request's path and query.
func (x *exchange) fallThrough(site *link.Site) int {
	path := x.rawPath()
	query := x.r.URL.RawQuery
	if len(query) > link.MaxQueryBytes {
		return sendURITooLong(x.w)
	}
	location, safe := site.FallThroughURL(path, query)
	if !safe || x.Resolver.Domains().WouldLoop(site.NotFoundURL, x.r.Host) {
		return x.sendNotFound()
	}
	if len(location) > link.MaxURLBytes {
		return sendURITooLong(x.w)
	}
	rules, err := x.Resolver.PrefixRules()
	if err != nil {
		return x.sendUnavailable()
	}
	// There is no link whose warning page could be passed, so a prefix with a warning is stopped too.
	if rules.StateOf(site.NotFoundURL, path, query) != link.ModerationNone {
		return x.sendPage(page.Page{Kind: page.Blocked}, http.StatusGone)
	}
	return x.redirect(http.StatusFound, location)
}

// countMissedCode counts the request's code if a person has navigated to it. The query is never recorded.
func (x *exchange) countMissedCode() {
	// A browser names another destination when it loads a part of a page, such as an image.
	if destination := x.r.Header.Get("Sec-Fetch-Dest"); destination != "" && destination != "document" {
		return
	}
	code, worthListing := missedcodes.CodeOf(x.r.URL.Path)
	// Without the settings, no bot is detected.
	if worthListing && x.Resolver.Settings() != nil && x.visitor().Bot == "" {
		x.MissedCodes.Count(link.Key{Domain: x.domain.ID, Code: code})
	}
}

func (x *exchange) sendNotFound() int {
	if x.domain.IgnoresCase() {
		return x.sendPage(page.Page{Kind: page.NotFoundInAnyCase}, http.StatusNotFound)
	}
	return x.sendPage(page.Page{Kind: page.NotFound}, http.StatusNotFound)
}
