package domains

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/outbound/cdnapi"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/patch"
	"github.com/edgelink/edgelink/internal/problem"
	"github.com/edgelink/edgelink/internal/sqlscan"
	"github.com/edgelink/edgelink/internal/wire"
)

const usualCacheSeconds, maxCacheSeconds = 60, 86_400

// CDNFields is what can be set of a domain's CDN. What is left out stays as it is.
type CDNFields struct {
	Provider      string                      `json:"provider,omitempty" doc:"cloudflare, fastly, alibaba or varnish. Another one needs caching and purging set anew."`
	Cache         patch.Field[bool]           `json:"cache" required:"false" doc:"Let it keep the answers of hot links that are the same for every visitor. It needs purge."`
	CacheSeconds  patch.Field[int]            `json:"cache_seconds" required:"false" doc:"For how long: 60 by default, and up to a day."`
	OriginSecrets patch.Field[[]string]       `json:"origin_secrets" required:"false" doc:"Edges then answer only requests with one of these in X-Edgelink-Secret. Two allow for a change."`
	Purge         patch.Field[cdnapi.Account] `json:"purge" required:"false" doc:"How it is purged. It is replaced whole."`
}

// Caching is what the control planes keep about the copies in a domain's CDN.
type Caching struct {
	Account cdnapi.Account
	// Since is the change at which the CDN was first allowed copies, and Cut the last that shortened their life.
	Since, Cut int64
	// Periods is when it may have had some, in Unix milliseconds.
	Periods wire.Ranges
	// Lingers is when the last copy from before the Cut runs out by itself.
	Lingers time.Time
}

// Cachings returns those of the domains that have had one, by id.
func Cachings(ctx context.Context, q sqlscan.Querier) (map[int64]Caching, error) {
	type row struct {
		domain int64
		Caching
	}
	all := map[int64]Caching{}
	err := sqlscan.Each(ctx, q, func(r *row) []any { return []any{&r.domain, sqlscan.JSON(&r.Caching)} },
		func(r row) error { all[r.domain] = r.Caching; return nil }, `SELECT domain_id, body FROM cachings`)
	if err != nil {
		return nil, fmt.Errorf("read how domains are cached: %w", err)
	}
	return all, nil
}

var originSecret = regexp.MustCompile(`^[!-~]{16,200}$`)

func invalidCDN(format string, args ...any) error {
	return problem.Invalid("cdn", "cdn_invalid", format, args...)
}

func (f CDNFields) applyTo(d *Domain) error {
	if provider := strings.ToLower(strings.TrimSpace(f.Provider)); provider != "" && provider != d.CDN.Provider {
		d.CDN = link.CDN{Provider: provider, SecretDigests: d.CDN.SecretDigests}
		d.Caching.Account = cdnapi.Account{}
	}
	if _, known := link.CDNProfiles[d.CDN.Provider]; !known {
		return invalidCDN("the provider is cloudflare, fastly, alibaba or varnish")
	}
	if secrets := f.OriginSecrets.Value; f.OriginSecrets.Given {
		if len(secrets) > 2 ||
			slices.ContainsFunc(secrets, func(s string) bool { return !originSecret.MatchString(s) }) {
			return invalidCDN("there are up to two origin secrets, each of 16 to 200 ASCII characters without spaces")
		}
		var digests []string
		for _, secret := range secrets {
			digests = append(digests, link.SecretDigest(secret))
		}
		d.CDN.SecretDigests = strings.Join(digests, ",")
	}
	f.Purge.ApplyTo(&d.Caching.Account)
	if d.Caching.Account.Given() {
		if err := d.Caching.Account.Check(d.CDN.Provider); err != nil {
			return err
		}
	}
	return f.setLifetime(d)
}

func (f CDNFields) setLifetime(d *Domain) error {
	caches := d.CDN.TTLSeconds > 0 || f.CacheSeconds.Value != 0
	f.Cache.ApplyTo(&caches)
	f.CacheSeconds.ApplyTo(&d.CDN.TTLSeconds)
	switch d.CDN.TTLSeconds = cmp.Or(d.CDN.TTLSeconds, usualCacheSeconds); {
	case !caches:
		d.CDN.TTLSeconds = 0
	case d.CDN.TTLSeconds < 1 || d.CDN.TTLSeconds > maxCacheSeconds:
		return invalidCDN("a CDN keeps an answer for 1 to %d seconds", maxCacheSeconds)
	case !d.Caching.Account.Given():
		return d.Caching.Account.Check(d.CDN.Provider) // which says what is missing
	}
	return nil
}

// setCDN takes nil for none.
func (c commit) setCDN(ctx context.Context, d *Domain, f *CDNFields) error {
	before := *d
	if f == nil {
		d.CDN = link.CDN{}
		d.Caching.Account = cdnapi.Account{}
	} else if err := f.applyTo(d); err != nil {
		return err
	}
	if d.CDN.Provider != before.CDN.Provider || !d.Caching.Account.Given() {
		if err := c.release(ctx, before); err != nil {
			return err
		}
	}
	c.noteCaching(before, d)
	return nil
}

// release refuses to forget how a CDN is purged while it may hold a copy.
func (c commit) release(ctx context.Context, d Domain) error {
	held := func(format string, args ...any) error {
		return problem.WithField("cdn", problem.New(
			http.StatusConflict,
			"cdn_has_copies",
			"the CDN of %s may still hold answers, and could not be purged any more; %s",
			d.Host,
			problem.Textf(format, args...),
		))
	}
	if d.CDN.TTLSeconds > 0 {
		return held("turn its caching off first")
	}
	if !d.Caching.Account.Given() || c.Now.After(d.Caching.Lingers) {
		return nil
	}
	purged, err := c.purged(ctx, c, d.ID, d.Caching.Cut)
	if err == nil && !purged {
		return held(
			"try again when its purge is done, which mostly takes seconds, or in %s at the latest",
			d.Caching.Lingers.Sub(c.Now).Round(time.Second),
		)
	}
	return err
}

// noteCaching records what an edit, which is the next change, means for the CDN's copies.
func (c commit) noteCaching(before Domain, d *Domain) {
	was := before.CDN
	is := d.CDN
	if is.TTLSeconds < was.TTLSeconds {
		d.Caching.Cut = c.NextSeq()
		if end := c.Now.Add(was.TTL()); end.After(d.Caching.Lingers) {
			d.Caching.Lingers = end
		}
	}
	switch periods := slices.Clone(d.Caching.Periods); {
	case was.TTLSeconds == 0 && is.TTLSeconds > 0:
		d.Caching.Since = cmp.Or(d.Caching.Since, c.NextSeq())
		d.Caching.Periods = periods.Add(wire.Range{From: c.Now.UnixMilli(), To: math.MaxInt64})
	case was.TTLSeconds > 0 && is.TTLSeconds == 0:
		periods[len(periods)-1].To = d.Caching.Lingers.UnixMilli()
		d.Caching.Periods = periods
	}
}

// loggedCDN tells that a secret has changed, and nothing else of it.
func (d Domain) loggedCDN() map[string]any {
	hidden := func(secret string) string {
		if secret == "" {
			return ""
		}
		return fmt.Sprintf("(hidden, %.4s)", link.SecretDigest("audit "+secret))
	}
	account := d.Caching.Account
	account.Token = hidden(account.Token)
	return map[string]any{
		"provider":       d.CDN.Provider,
		"cache_seconds":  d.CDN.TTLSeconds,
		"origin_secrets": hidden(d.CDN.SecretDigests),
		"purge":          account,
	}
}
