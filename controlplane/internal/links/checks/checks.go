// Package checks finds out whether destinations work, on request and on a schedule. No write waits for a check.
package checks

import (
	"context"
	"fmt"
	"net/http"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/audit"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/loop"
	"github.com/edgelink/edgelink/internal/problem"
	"github.com/edgelink/edgelink/internal/ratelimit"
)

const (
	perMinute = 60
	// maxConcurrent is how many of a link's destinations, or how many hosts, are opened at a time.
	maxConcurrent = 8
)

// A Checker requests destinations and reports the broken ones.
type Checker struct {
	DB      *db.DB
	Links   *links.Store
	Limiter *ratelimit.Limiter
	// Client must refuse private addresses, as the client of [outbound.Guard] does.
	Client *http.Client
}

func (c *Checker) allow(ctx context.Context, actor accounts.Actor) error {
	if err := actor.Need(accounts.WriteLinks | accounts.Moderate); err != nil {
		return err
	}
	_, wait := c.Limiter.TakeAll(
		ctx,
		1,
		ratelimit.Bucket{Name: fmt.Sprint("checks ", actor.Creator()), PerMinute: perMinute},
	)
	if wait == 0 {
		return nil
	}
	return problem.TooManyRequests(wait, "rate_limited",
		"a key or a user may make %d checks a minute; wait a moment", perMinute)
}

// URL checks a destination that need not be a link's.
func (c *Checker) URL(ctx context.Context, actor accounts.Actor, url string) (Check, error) {
	if err := c.allow(ctx, actor); err != nil {
		return Check{}, err
	}
	destination, err := link.ParseDestination(url, nil)
	if err != nil {
		return Check{}, problem.WithField("url", err)
	}
	return c.open(ctx, destination.URL), ctx.Err()
}

// Link checks each of a link's destinations, and sets or clears the link's broken flag.
func (c *Checker) Link(ctx context.Context, actor accounts.Actor, id int64) ([]Check, error) {
	l, err := c.Links.Get(ctx, actor, id)
	if err != nil {
		return nil, err
	}
	if err := c.allow(ctx, actor.In(l.Workspace)); err != nil {
		return nil, err
	}
	return c.check(ctx, actor.Who, l, c.open)
}

func (c *Checker) check(
	ctx context.Context,
	who audit.Who,
	l links.Link,
	open opener,
) ([]Check, error) {
	var urls []string
	for _, url := range l.RedirectTargets(l.URL) {
		if link.HostOf(url) != "" && !slices.Contains(urls, url) {
			urls = append(urls, url)
		}
	}
	results := make([]Check, len(urls))
	var all errgroup.Group
	all.SetLimit(maxConcurrent)
	for i, url := range urls {
		all.Go(func() error {
			return loop.Recover(func() error {
				results[i] = open(ctx, url)
				return ctx.Err()
			})
		})
	}
	if err := all.Wait(); err != nil {
		return nil, err
	}
	reason := ""
	if i := slices.IndexFunc(results, func(r Check) bool { return r.Broken }); i >= 0 {
		reason = problem.Textf("%.100s: %s", link.HostOf(urls[i]), results[i].Error)
	}
	return results, c.Links.SetBroken(ctx, who, l, reason)
}
