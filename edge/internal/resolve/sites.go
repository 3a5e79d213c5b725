package resolve

import (
	"context"
	"fmt"
	"time"

	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/loop"
)

// A cachedSite is a site that is at least as new as its version.
type cachedSite struct {
	version int64
	site    *link.Site
}

// Site returns what a domain serves besides links. Sites are too large to be sent with the list of domains,
// which carries only their versions, so each is read from the database and cached.
func (r *Resolver) Site(ctx context.Context, d link.Domain) (*link.Site, error) {
	if d.SiteSeq == 0 {
		return new(link.Site), nil
	}
	v := r.view.Load()
	if held, ok := v.sites.Load(d.ID); ok && held.(cachedSite).version >= d.SiteSeq {
		return held.(cachedSite).site, nil
	}
	shared, err, _ := v.flights.Do(fmt.Sprint("site ", d.ID, " ", d.SiteSeq), func() (any, error) {
		site, err := r.db.readSite(context.WithoutCancel(ctx), d.ID)
		if err == nil {
			v.sites.Store(d.ID, cachedSite{d.SiteSeq, site})
		}
		return site, err
	})
	site, _ := shared.(*link.Site)
	return site, err
}

// preloadSites loads each site before a visitor asks for it, so that it is cached when an outage begins.
func (r *Resolver) preloadSites(ctx context.Context) {
	loop.Every(ctx, time.Second, func(ctx context.Context) {
		for _, d := range r.Domains() {
			if _, err := r.Site(ctx, d); err != nil { // The circuit breaker logs failures.
				break
			}
		}
	})
}
