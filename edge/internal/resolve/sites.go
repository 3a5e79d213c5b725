package resolve

import (
	"context"
	"strconv"
	"time"

	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/loop"
)

// A heldSite is a site that is no older than a version.
type heldSite struct {
	version int64
	site    *link.Site
}

// Site returns what a domain serves besides links. Sites are too large to travel
// with the list of domains, which only names their versions.
func (r *Resolver) Site(ctx context.Context, d link.Domain) (*link.Site, error) {
	if d.SiteSeq == 0 {
		return new(link.Site), nil
	}
	v := r.view.Load()
	if held, ok := v.sites.Load(d.ID); ok && held.(heldSite).version >= d.SiteSeq {
		return held.(heldSite).site, nil
	}
	shared, err, _ := v.flights.Do("site "+strconv.FormatInt(d.SiteSeq, 10), func() (any, error) {
		site, err := r.db.site(context.WithoutCancel(ctx), d.ID)
		if err == nil {
			v.sites.Store(d.ID, heldSite{d.SiteSeq, site})
		}
		return site, err
	})
	site, _ := shared.(*link.Site)
	return site, err
}

// keepSites loads them before they are asked for, and so before an outage.
func (r *Resolver) keepSites(ctx context.Context) {
	loop.Every(ctx, time.Second, func(ctx context.Context) {
		for _, d := range r.Domains() {
			if _, err := r.Site(ctx, d); err != nil { // the breaker logs it
				break
			}
		}
	})
}
