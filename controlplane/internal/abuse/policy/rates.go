package policy

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/internal/problem"
	"github.com/edgelink/edgelink/internal/ratelimit"
)

// Allow implements [links.Warden].
func (w *Enforcer) Allow(ctx context.Context, actor accounts.Actor, n int) error {
	if n == 0 { // stopping a link is never limited
		return nil
	}
	if actor.Creator() == 0 && !actor.IsAnonymous() { // it is a job of the control plane, which no rate is for
		return nil
	}
	r, err := w.CachedRules(ctx)
	if err != nil {
		return err
	}
	buckets := slices.DeleteFunc(r.buckets(actor), func(b ratelimit.Bucket) bool { return b.PerMinute == 0 })
	for _, b := range buckets {
		if n > b.PerMinute {
			return problem.Invalid(
				"links",
				"batch_too_large",
				"the batch has %d links, and the rate limit is %d a minute",
				n,
				b.PerMinute,
			)
		}
	}
	short, wait := w.limiter.TakeAll(ctx, n, buckets...)
	if wait == 0 {
		return nil
	}
	whose, _, _ := strings.Cut(short.Name, " ")
	return problem.TooManyRequests(
		wait,
		"rate_limited",
		"this %s may make or edit %d links a minute; wait a moment",
		whose,
		short.PerMinute,
	)
}

// buckets spares the abuse desk all rates but those of their own standing.
func (r *Rules) buckets(actor accounts.Actor) []ratelimit.Bucket {
	if actor.IsAnonymous() {
		return ratelimit.PerClient("address without a key", actor.From, r.AnonymousRate)
	}
	own := ratelimit.Bucket{Name: fmt.Sprint("key ", actor.Key)}
	if actor.Key == 0 {
		own.Name = fmt.Sprint("user ", actor.User)
	}
	for s := range r.standingsOf(actor.Workspace, actor.User, actor.Key, 0) {
		own.PerMinute = cmp.Or(own.PerMinute, s.Rate)
	}
	if own.PerMinute > 0 || actor.Can(accounts.Moderate) {
		return []ratelimit.Bucket{own}
	}
	own.PerMinute = r.KeyRate
	return append([]ratelimit.Bucket{own}, ratelimit.PerClient("address", actor.From, r.AddressRate)...)
}
