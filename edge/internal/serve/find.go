package serve

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/edgelink/edgelink/internal/link"
)

var errStale = errors.New("the edge has not been current for too long")

// findLink sets x.rec to the link that the request's path names, if there is one.
func (x *exchange) findLink(ctx context.Context) error {
	// A path that has a site file has no link. Skipping the lookup keeps the file available during an outage,
	// when the resolver could not rule a link out.
	if x.Resolver.Serving() && x.hasSiteFile(ctx) {
		return nil
	}
	return x.lookup(x.domain, x.r.URL.Path)
}

// lookup sets x.rec and x.tier from the first of the path's candidate codes that has a link.
func (x *exchange) lookup(domain link.Domain, path string) (err error) {
	if !x.Resolver.Serving() {
		return errStale
	}
	x.rec, x.tier, err = x.Resolver.Find(domain.ID, link.CandidateCodes(path))
	return err
}

// hasSiteFile reports whether the domain serves a site file, such as apple-app-site-association, at the request's path.
func (x *exchange) hasSiteFile(ctx context.Context) bool {
	if x.domain.SiteSeq == 0 || !link.IsSiteFileName(strings.TrimPrefix(x.r.URL.Path, "/")) {
		return false
	}
	site, err := x.Resolver.Site(ctx, x.domain)
	if err != nil {
		return false
	}
	_, _, found := site.File(x.r.URL.Path)
	return found
}

// isForHotLink reports whether any of the path's candidate codes is in the hot set.
func (x *exchange) isForHotLink() bool {
	isHot := func(code string) bool { return x.Hot.Has(link.Key{Domain: x.domain.ID, Code: code}) }
	return slices.ContainsFunc(link.CandidateCodes(x.r.URL.Path), isHot)
}
