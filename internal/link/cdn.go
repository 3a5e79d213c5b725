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
	// TTLSeconds is how long it may hold a hot link's answer, and zero if it may not.
	TTLSeconds int `json:"seconds,omitempty"`
	// SecretDigests has the [SecretDigest] of each origin secret, with commas between them.
	SecretDigests string `json:"secrets,omitempty"`
}

// A CDNProfile is the headers in which a CDN says who is asking. Either may be empty.
type CDNProfile struct{ ClientHeader, CountryHeader string }

// CDNProfiles has one for each provider.
var CDNProfiles = map[string]CDNProfile{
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

// AcceptsSecret reports whether a request with the given [SecretHeader] is to be answered.
func (c CDN) AcceptsSecret(secret string) bool {
	return c.SecretDigests == "" || slices.Contains(strings.Split(c.SecretDigests, ","), SecretDigest(secret))
}

// SecretCount returns how many origin secrets there are.
func (c CDN) SecretCount() int {
	return min(len(c.SecretDigests), 1+strings.Count(c.SecretDigests, ","))
}

// TTL is how long the CDN may hold an answer.
func (c CDN) TTL() time.Duration { return time.Duration(c.TTLSeconds) * time.Second }

// CacheTag names all that a CDN holds of a link, whatever the query. It is hex, as CDNs
// ignore a tag's case.
func (k Key) CacheTag() string { return fmt.Sprintf("el%016x", murmur3.StringSum64(k.String())) }

// DomainCacheTag names all that a CDN holds of a domain.
func DomainCacheTag(id int64) string { return fmt.Sprint("el_", id) }

// CacheHeaderNames names the headers that say who may keep an answer. nginx's
// configuration has a place for each.
var CacheHeaderNames = [...]string{
	"Cache-Control",
	"Cloudflare-CDN-Cache-Control",
	"Cache-Tag",
	"Surrogate-Control",
	"Surrogate-Key",
}

// CacheHeaders is the values of the [CacheHeaderNames]. One that is empty is not sent.
type CacheHeaders [len(CacheHeaderNames)]string

// AllowCaching returns a hot link's answer as one that the CDN may keep, and no browser. It
// returns it as it is if it is not the same for all, or will not be for long enough.
func (c CDN) AllowCaching(key Key, a Answer, now time.Time) Answer {
	if c.TTLSeconds == 0 || !a.Replayable() {
		return a
	}
	if !a.Until.IsZero() {
		last := a.Until.Add(-c.TTL() - transit)
		if !now.Before(last) {
			return a
		}
		a.Until = last
	}
	a.MaxAge = 0
	a.CDNHeaders = c.caching(key)
	return a
}

// caching speaks to one provider alone: each has a header that misleads another.
func (c CDN) caching(key Key) *CacheHeaders {
	const neverStale = ", stale-while-revalidate=0, stale-if-error=0"
	link := key.CacheTag()
	domain := DomainCacheTag(key.Domain)
	lifetime := fmt.Sprint("max-age=", c.TTLSeconds, neverStale)
	shared := fmt.Sprint("max-age=0, s-maxage=", c.TTLSeconds)
	switch c.Provider {
	case Cloudflare:
		return &CacheHeaders{0: noStore, 1: lifetime, 2: link + "," + domain}
	case Fastly: // which would not keep a private answer
		return &CacheHeaders{0: "max-age=0, must-revalidate", 3: lifetime, 4: link + " " + domain}
	case Varnish:
		return &CacheHeaders{0: shared + neverStale, 4: link + " " + domain}
	}
	return &CacheHeaders{0: shared}
}
