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

// The supported CDN providers.
const (
	Cloudflare = "cloudflare"
	Fastly     = "fastly"
	Alibaba    = "alibaba"
	Varnish    = "varnish"
)

// SecretHeader is the request header in which a CDN sends the origin secret.
const SecretHeader = "X-Edgelink-Secret"

// transitMargin is a margin for an answer's travel to the CDN, which starts counting the TTL when the answer arrives.
const transitMargin = 2 * time.Second

// A CDN describes the CDN in front of a domain. The zero value means that there is none.
type CDN struct {
	Provider string `json:"provider,omitempty"`
	// TTLSeconds is how long the CDN may cache a hot link's answer. Zero forbids caching.
	TTLSeconds int `json:"seconds,omitempty"`
	// SecretDigests is a comma-separated list with the [SecretDigest] of each origin secret.
	SecretDigests string `json:"secrets,omitempty"`
}

// A CDNProfile names the headers in which a CDN sends the visitor's address and country. Either may be empty.
type CDNProfile struct{ ClientHeader, CountryHeader string }

// CDNProfiles maps each provider to its profile.
var CDNProfiles = map[string]CDNProfile{
	Cloudflare: {"CF-Connecting-IP", "CF-IPCountry"},
	Fastly:     {"Fastly-Client-IP", "X-Country-Code"},
	Alibaba:    {"Ali-Cdn-Real-Ip", ""},
	Varnish:    {"X-Forwarded-For", "X-Country-Code"},
}

// SecretDigest returns the digest of an origin secret. Edges get only the digest, never the secret.
// It is SHA-1 because nginx's Lua has that built in, and a collision would not help an attacker.
func SecretDigest(secret string) string {
	sum := sha1.Sum([]byte(secret))
	return base64.RawStdEncoding.EncodeToString(sum[:])
}

// AcceptsSecret reports whether a request with the given [SecretHeader] may be answered.
// A domain without secrets accepts every request.
func (c CDN) AcceptsSecret(secret string) bool {
	return c.SecretDigests == "" || slices.Contains(strings.Split(c.SecretDigests, ","), SecretDigest(secret))
}

// SecretCount returns how many origin secrets there are.
func (c CDN) SecretCount() int {
	return min(len(c.SecretDigests), 1+strings.Count(c.SecretDigests, ","))
}

// TTL returns how long the CDN may cache an answer.
func (c CDN) TTL() time.Duration { return time.Duration(c.TTLSeconds) * time.Second }

// CacheTag returns the tag that purges a link's cached answers, for all queries. It is hexadecimal
// because CDNs ignore the case of tags.
func (k Key) CacheTag() string { return fmt.Sprintf("el%016x", murmur3.StringSum64(k.String())) }

// DomainCacheTag returns the tag that purges all cached answers of a domain.
func DomainCacheTag(id int64) string { return fmt.Sprint("el_", id) }

// CacheHeaderNames lists the headers that control who may cache an answer. nginx's configuration
// must handle each of them.
var CacheHeaderNames = [...]string{
	"Cache-Control",
	"Cloudflare-CDN-Cache-Control",
	"Cache-Tag",
	"Surrogate-Control",
	"Surrogate-Key",
}

// CacheHeaders holds a value for each of the [CacheHeaderNames], in the same order. An empty value is not sent.
type CacheHeaders [len(CacheHeaderNames)]string

// AllowCaching marks a hot link's answer as cacheable by the CDN, but not by browsers. It returns the answer
// unchanged if it depends on the visitor, or if it would change before the CDN's copy expires.
func (c CDN) AllowCaching(key Key, a Answer, now time.Time) Answer {
	if c.TTLSeconds == 0 || !a.Replayable() {
		return a
	}
	if !a.Until.IsZero() {
		last := a.Until.Add(-c.TTL() - transitMargin)
		if !now.Before(last) {
			return a
		}
		a.Until = last
	}
	a.MaxAge = 0
	a.CDNHeaders = c.cacheHeaders(key)
	return a
}

// cacheHeaders returns the headers for the domain's provider only, because each provider has a header
// that another one misreads.
func (c CDN) cacheHeaders(key Key) *CacheHeaders {
	const neverStale = ", stale-while-revalidate=0, stale-if-error=0"
	link := key.CacheTag()
	domain := DomainCacheTag(key.Domain)
	lifetime := fmt.Sprint("max-age=", c.TTLSeconds, neverStale)
	shared := fmt.Sprint("max-age=0, s-maxage=", c.TTLSeconds)
	switch c.Provider {
	case Cloudflare:
		return &CacheHeaders{0: noStore, 1: lifetime, 2: link + "," + domain}
	case Fastly: // Fastly does not cache an answer that is marked private.
		return &CacheHeaders{0: "max-age=0, must-revalidate", 3: lifetime, 4: link + " " + domain}
	case Varnish:
		return &CacheHeaders{0: shared + neverStale, 4: link + " " + domain}
	}
	return &CacheHeaders{0: shared}
}
