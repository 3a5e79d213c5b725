package link

import (
	"crypto/sha1"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/murmur3"
)

// The providers of CDNs.
const (
	Cloudflare = "cloudflare"
	Fastly     = "fastly"
	Alibaba    = "alibaba"
	Varnish    = "varnish"
)

// SecretHeader is where a CDN puts the origin secret.
const SecretHeader = "X-Edgelink-Secret"

// transit allows for an answer's way to the CDN, whose clock starts when it arrives.
const transit = 2 * time.Second

// A CDN is what stands in front of a domain. The zero value is none.
type CDN struct {
	Provider string `json:"provider,omitempty"`
	// Seconds is how long it may hold a hot link's answer, and zero if it may not.
	Seconds int `json:"seconds,omitempty"`
	// Secrets has the [SecretDigest] of each origin secret, with commas between them.
	Secrets string `json:"secrets,omitempty"`
}

// A Profile is the headers in which a CDN says who is asking. Either may be empty.
type Profile struct{ ClientHeader, CountryHeader string }

// Profiles has one for each provider.
var Profiles = map[string]Profile{
	Cloudflare: {"CF-Connecting-IP", "CF-IPCountry"},
	Fastly:     {"Fastly-Client-IP", "X-Country-Code"},
	Alibaba:    {"Ali-Cdn-Real-Ip", ""},
	Varnish:    {"X-Forwarded-For", "X-Country-Code"},
}

// SecretDigest is all that edges learn of an origin secret. SHA-1 is what nginx's
// Lua has, and a collision would be of no use.
func SecretDigest(secret string) string {
	sum := sha1.Sum([]byte(secret))
	return base64.RawStdEncoding.EncodeToString(sum[:])
}

// Admits reports whether a request with the given [SecretHeader] is to be answered.
func (c CDN) Admits(secret string) bool {
	return c.Secrets == "" || slices.Contains(strings.Split(c.Secrets, ","), SecretDigest(secret))
}

// SecretCount returns how many origin secrets there are.
func (c CDN) SecretCount() int { return min(len(c.Secrets), 1+strings.Count(c.Secrets, ",")) }

// Lifetime is how long the CDN may hold an answer.
func (c CDN) Lifetime() time.Duration { return time.Duration(c.Seconds) * time.Second }

// Tag names all that a CDN holds of a link, whatever the query. It is hex, as CDNs
// ignore a tag's case.
func (k Key) Tag() string { return fmt.Sprintf("el%016x", murmur3.StringSum64(k.String())) }

// DomainTag names all that a CDN holds of a domain.
func DomainTag(id int64) string { return fmt.Sprint("el_", id) }

// CacheHeaders names the headers that say who may keep an answer. nginx's
// configuration has a place for each.
var CacheHeaders = [...]string{"Cache-Control", "Cloudflare-CDN-Cache-Control", "Cache-Tag", "Surrogate-Control", "Surrogate-Key"}

// Caching is the values of the [CacheHeaders]. One that is empty is not sent.
type Caching [len(CacheHeaders)]string

// Share returns a hot link's answer as one that the CDN may keep, and no browser. It
// returns it as it is if it is not the same for all, or will not be for long enough.
func (c CDN) Share(key Key, a Answer, now time.Time) Answer {
	if c.Seconds == 0 || !a.Replayable() {
		return a
	}
	if !a.Until.IsZero() {
		last := a.Until.Add(-c.Lifetime() - transit)
		if !now.Before(last) {
			return a
		}
		a.Until = last
	}
	a.MaxAge, a.Shared = 0, c.caching(key)
	return a
}

// caching speaks to one provider alone: each has a header that misleads another.
func (c CDN) caching(key Key) *Caching {
	const neverStale = ", stale-while-revalidate=0, stale-if-error=0"
	link, domain, lifetime := key.Tag(), DomainTag(key.Domain), fmt.Sprint("max-age=", c.Seconds, neverStale)
	shared := fmt.Sprint("max-age=0, s-maxage=", c.Seconds)
	switch c.Provider {
	case Cloudflare:
		return &Caching{0: unkept, 1: lifetime, 2: link + "," + domain}
	case Fastly: // which would not keep a private answer
		return &Caching{0: "max-age=0, must-revalidate", 3: lifetime, 4: link + " " + domain}
	case Varnish:
		return &Caching{0: shared + neverStale, 4: link + " " + domain}
	}
	return &Caching{0: shared}
}
