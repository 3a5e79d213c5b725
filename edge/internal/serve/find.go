package serve

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/edgelink/edgelink/internal/link"
)

var errStale = errors.New("the edge has not been current for too long")

func (x *exchange) find(ctx context.Context) error {
	if x.Resolver.Serving() && x.hasFile(ctx) { // and so no link, which an outage might keep from being ruled out
		return nil
	}
	return x.lookUp(x.domain, x.r.URL.Path)
}

// lookUp looks for the best link for a path.
func (x *exchange) lookUp(domain link.Domain, path string) (err error) {
	if !x.Resolver.Serving() {
		return errStale
	}
	x.rec, x.tier, err = x.Resolver.Find(domain.ID, link.CandidateCodes(path))
	return err
}

func (x *exchange) hasFile(ctx context.Context) (found bool) {
	if x.domain.SiteSeq != 0 && link.IsSiteFileName(strings.TrimPrefix(x.r.URL.Path, "/")) {
		if site, err := x.Resolver.Site(ctx, x.domain); err == nil {
			_, _, found = site.File(x.r.URL.Path)
		}
	}
	return found
}

func (x *exchange) asksForHotLink() bool {
	return slices.ContainsFunc(
		link.CandidateCodes(x.r.URL.Path),
		func(code string) bool { return x.Hot.Has(link.Key{Domain: x.domain.ID, Code: code}) },
	)
}
