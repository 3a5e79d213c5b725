package serve

import (
	"context"
	"errors"
	"strings"

	"github.com/edgelink/edgelink/edge/internal/resolve"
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
	match, err := x.find(x.domain, x.r.URL.Path)
	x.rec = match.Record
	x.tier = match.Tier
	if err != nil || !x.rec.ForwardsPath() {
		return err
	}
	return x.takeRestOfPath(match.Candidate)
}

// lookup sets x.rec to the link that answers for a decoded path other than the request's own.
func (x *exchange) lookup(domain link.Domain, path string) error {
	match, err := x.find(domain, path)
	x.rec = match.Record
	return err
}

func (x *exchange) find(domain link.Domain, path string) (resolve.Match, error) {
	if !x.Resolver.Serving() {
		return resolve.Match{}, errStale
	}
	return x.Resolver.Find(domain, path)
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

// isForHotLink reports whether a link in the hot set answers for one of the path's candidate codes.
func (x *exchange) isForHotLink() bool { return x.Resolver.MayFindPinned(x.domain, x.r.URL.Path) }
