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

// AllowRate counts n new or edited links against the actor's rate limits, or refuses them all.
func (e *Enforcer) AllowRate(ctx context.Context, actor accounts.Actor, n int) error {
	if n == 0 { // Stopping a link is never rate-limited.
		return nil
	}
	if actor.Creator() == 0 && !actor.IsAnonymous() { // The control plane's own jobs have no rate limit.
		return nil
	}
	rules, err := e.CachedRules(ctx)
	if err != nil {
		return err
	}
	buckets := slices.DeleteFunc(rules.buckets(actor), func(b ratelimit.Bucket) bool { return b.PerMinute == 0 })
	for _, b := range buckets {
		if n > b.PerMinute {
			return problem.Invalid("links", "batch_too_large",
				"the batch has %d links, and the rate limit is %d a minute", n, b.PerMinute)
		}
	}
	exhausted, wait := e.limiter.TakeAll(ctx, n, buckets...)
	if wait == 0 {
		return nil
	}
	kind, _, _ := strings.Cut(exhausted.Name, " ")
	return problem.TooManyRequests(wait, "rate_limited",
		"this %s may make or edit %d links a minute; wait a moment", kind, exhausted.PerMinute)
}

// buckets returns the token buckets that an actor's writes draw from. A rate in a standing replaces the policy's
// rates. Moderators are limited only by such a rate.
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
