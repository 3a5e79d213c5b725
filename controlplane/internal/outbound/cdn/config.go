package cdn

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

	"github.com/edgelink/edgelink/controlplane/internal/edgesync/changelog"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/patch"
	"github.com/edgelink/edgelink/internal/problem"
	"github.com/edgelink/edgelink/internal/wire"
)

// A Config is a domain together with the cache state of its CDN.
type Config struct {
	link.Domain
	Caching CacheState
}

const (
	defaultCacheSeconds = 60
	maxCacheSeconds     = 86_400
)

// Fields is an edit of a domain's CDN settings. A field that is left out keeps its value.
type Fields struct {
	Provider      string                `json:"provider,omitempty" doc:"The provider is cloudflare, fastly, alibaba or varnish. Changing it resets the settings for caching and purging."`
	Cache         patch.Field[bool]     `json:"cache" required:"false" doc:"Whether the CDN may cache the redirects of hot links that are the same for every visitor. Caching needs a purge account."`
	CacheSeconds  patch.Field[int]      `json:"cache_seconds" required:"false" doc:"How long the CDN may cache a redirect. The default is 60 seconds, and the limit is a day."`
	OriginSecrets patch.Field[[]string] `json:"origin_secrets" required:"false" doc:"If set, edges answer only requests that have one of these secrets in X-Edgelink-Secret. Give two while rotating the secret."`
	Purge         patch.Field[Account]  `json:"purge" required:"false" doc:"The account with which the CDN is purged. An edit replaces the whole account."`
}

var originSecret = regexp.MustCompile(`^[!-~]{16,200}$`)

func invalidCDN(format string, args ...any) error {
	return problem.Invalid("cdn", "cdn_invalid", format, args...)
}

func (f Fields) applyTo(d *Config) error {
	provider := strings.ToLower(strings.TrimSpace(f.Provider))
	if provider != "" && provider != d.CDN.Provider {
		d.CDN = link.CDN{Provider: provider, SecretDigests: d.CDN.SecretDigests}
		d.Caching.Account = Account{}
	}
	if _, known := link.CDNProfiles[d.CDN.Provider]; !known {
		return invalidCDN("the provider is cloudflare, fastly, alibaba or varnish")
	}
	if f.OriginSecrets.Given {
		secrets := f.OriginSecrets.Value
		malformed := slices.ContainsFunc(secrets, func(s string) bool { return !originSecret.MatchString(s) })
		if len(secrets) > 2 || malformed {
			return invalidCDN("there are up to two origin secrets, each of 16 to 200 ASCII characters without spaces")
		}
		var digests []string
		for _, secret := range secrets {
			digests = append(digests, link.SecretDigest(secret))
		}
		d.CDN.SecretDigests = strings.Join(digests, ",")
	}
	f.Purge.ApplyTo(&d.Caching.Account)
	if d.Caching.Account.IsSet() {
		if err := d.Caching.Account.Check(d.CDN.Provider); err != nil {
			return err
		}
	}
	return f.applyTTL(d)
}

func (f Fields) applyTTL(d *Config) error {
	caches := d.CDN.TTLSeconds > 0 || f.CacheSeconds.Value != 0
	f.Cache.ApplyTo(&caches)
	f.CacheSeconds.ApplyTo(&d.CDN.TTLSeconds)
	d.CDN.TTLSeconds = cmp.Or(d.CDN.TTLSeconds, defaultCacheSeconds)
	switch {
	case !caches:
		d.CDN.TTLSeconds = 0
	case d.CDN.TTLSeconds < 1 || d.CDN.TTLSeconds > maxCacheSeconds:
		return invalidCDN("a CDN keeps an answer for 1 to %d seconds", maxCacheSeconds)
	case !d.Caching.Account.IsSet():
		return d.Caching.Account.Check(d.CDN.Provider) // The problem says what is missing.
	}
	return nil
}

// Apply edits the configuration in a transaction whose next change is the edited domain. Nil fields remove the CDN.
func (d *Config) Apply(ctx context.Context, tx *changelog.Tx, f *Fields) error {
	before := *d
	if f == nil {
		d.CDN = link.CDN{}
		d.Caching.Account = Account{}
	} else {
		if err := f.applyTo(d); err != nil {
			return err
		}
	}
	if d.CDN.Provider != before.CDN.Provider || !d.Caching.Account.IsSet() {
		if err := before.CheckRemovable(ctx, tx); err != nil {
			return err
		}
	}
	updateCacheState(tx, before, d)
	return nil
}

// CheckRemovable returns a problem while the CDN may still hold a copy, because its account is needed to purge that
// copy.
func (d Config) CheckRemovable(ctx context.Context, tx *changelog.Tx) error {
	hasCopies := func(format string, args ...any) error {
		return problem.WithField("cdn", problem.New(http.StatusConflict, "cdn_has_copies",
			"the CDN of %s may still hold answers, and could not be purged any more; %s", d.Host,
			problem.Textf(format, args...)))
	}
	if d.CDN.TTLSeconds > 0 {
		return hasCopies("turn its caching off first")
	}
	if !d.Caching.Account.IsSet() || tx.Now.After(d.Caching.OldCopiesExpireAt) {
		return nil
	}
	purged, err := IsPurged(ctx, tx, d.ID, d.Caching.TTLReducedSeq)
	if err == nil && !purged {
		return hasCopies(
			"try again when its purge is done, which mostly takes seconds, or in %s at the latest",
			d.Caching.OldCopiesExpireAt.Sub(tx.Now).Round(time.Second),
		)
	}
	return err
}

// updateCacheState records what an edit means for the CDN's copies. The edit must be the transaction's next change.
func updateCacheState(tx *changelog.Tx, before Config, d *Config) {
	was := before.CDN
	is := d.CDN
	if is.TTLSeconds < was.TTLSeconds {
		d.Caching.TTLReducedSeq = tx.NextSeq()
		if end := tx.Now.Add(was.TTL()); end.After(d.Caching.OldCopiesExpireAt) {
			d.Caching.OldCopiesExpireAt = end
		}
	}
	periods := slices.Clone(d.Caching.Periods)
	switch {
	case was.TTLSeconds == 0 && is.TTLSeconds > 0:
		d.Caching.FirstCachedSeq = cmp.Or(d.Caching.FirstCachedSeq, tx.NextSeq())
		d.Caching.Periods = periods.Add(wire.Range{From: tx.Now.UnixMilli(), To: math.MaxInt64})
	case was.TTLSeconds > 0 && is.TTLSeconds == 0:
		periods[len(periods)-1].To = d.Caching.OldCopiesExpireAt.UnixMilli()
		d.Caching.Periods = periods
	}
}

// ForAudit returns the settings for the audit log. Each secret is replaced by a short digest, which shows only that the
// secret has changed.
func (d Config) ForAudit() map[string]any {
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
