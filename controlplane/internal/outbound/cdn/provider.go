package cdn

import (
	"context"
	"errors"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/outbound"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/problem"
	"github.com/edgelink/edgelink/internal/ratelimit"
)

const (
	timeout       = 10 * time.Second
	maxReplyBytes = 64 << 10
	maxURLs       = 64
)

// An Account is the credentials and addresses with which a domain's CDN is purged.
type Account struct {
	Zone           string   `json:"zone,omitempty" doc:"Cloudflare's zone id, or Fastly's service id."`
	KeyID          string   `json:"key_id,omitempty" doc:"Alibaba Cloud's AccessKey ID."`
	Token          string   `json:"token,omitempty" doc:"The API token, or Alibaba Cloud's AccessKey secret. It is never shown again."`
	URLs           []string `json:"urls,omitempty" doc:"The URL of each Varnish server. For another provider, one URL may replace the address of its API."`
	CallsPerMinute int      `json:"calls_per_minute,omitempty" minimum:"0" maximum:"60000" doc:"The purge calls a minute that the Cloudflare plan allows. The default is 5, as in the free plan."`
}

// IsSet reports whether any credential or URL is set.
func (a Account) IsSet() bool { return a.Zone+a.KeyID+a.Token != "" || len(a.URLs) > 0 }

var (
	identifier = regexp.MustCompile(`^[\w.-]{0,128}$`)
	printable  = regexp.MustCompile(`^[!-~]{0,512}$`)
)

// Check returns a problem if the account is malformed, or lacks something that the provider needs.
func (a Account) Check(provider string) error {
	invalid := func(format string, args ...any) error { return problem.Invalid("cdn", "cdn_invalid", format, args...) }
	for _, address := range a.URLs {
		if _, err := outbound.CheckURL(address); err != nil || strings.ContainsAny(address, "@?#") {
			return invalid("a purge URL is http:// or https:// and a host, with no password or query")
		}
	}
	switch {
	case !identifier.MatchString(a.Zone) || !identifier.MatchString(a.KeyID) || !printable.MatchString(a.Token):
		return invalid("the zone, the key's id and the token are each one word, as the provider shows them")
	case a.CallsPerMinute < 0:
		return invalid("the calls in a minute cannot be negative")
	case provider == link.Varnish && (len(a.URLs) == 0 || len(a.URLs) > maxURLs):
		return invalid("purging Varnish needs the URL of each server, up to %d", maxURLs)
	case provider == link.Varnish:
	case len(a.URLs) > 1:
		return invalid("only Varnish is purged at more than one URL")
	case provider == link.Alibaba && (a.KeyID == "" || a.Token == ""):
		return invalid("purging Alibaba Cloud CDN needs a key's id, and its secret as the token, given together")
	case provider != link.Alibaba && (a.Zone == "" || a.Token == ""):
		return invalid("purging %s needs a token, and the id of the zone or service, given together", provider)
	}
	return nil
}

// baseURL returns the account's own address of the provider's API, or else defaultURL.
func (a Account) baseURL(defaultURL string) string {
	if len(a.URLs) > 0 {
		return strings.TrimRight(a.URLs[0], "/")
	}
	return defaultURL
}

// A Purge is one call to a provider.
type Purge struct {
	Account
	Domain link.Domain
	// Codes is empty for a purge of the whole domain.
	Codes []string
}

// tags returns the cache tags to purge. A tag covers every query string and spelling of a link, and no other site in
// the same zone.
func (p Purge) tags() (tags []string) {
	if len(p.Codes) == 0 {
		return []string{link.DomainCacheTag(p.Domain.ID)}
	}
	for _, code := range p.Codes {
		tags = append(tags, link.Key{Domain: p.Domain.ID, Code: code}.CacheTag())
	}
	return tags
}

// A Provider is the API of one kind of CDN.
type Provider struct {
	// MaxCodes is the most codes that one call can purge.
	MaxCodes int
	// PropagationDelay is how long an accepted purge needs to take effect. It is zero if the purge is almost immediate.
	PropagationDelay time.Duration
	// Cost returns the rate limit that a call counts against, and how many tokens the call takes.
	Cost func(Purge) (ratelimit.Bucket, int)
	send func(context.Context, *http.Client, Purge) error
}

// ProviderOf returns the provider of a domain's CDN. If the provider is known only to a later release, every call
// fails.
func ProviderOf(d link.Domain) Provider {
	switch d.CDN.Provider {
	case link.Cloudflare:
		return Provider{MaxCodes: 100, Cost: cloudflareCost, send: purgeCloudflare}
	case link.Fastly:
		return Provider{MaxCodes: 256, Cost: fastlyCost, send: purgeFastly}
	case link.Alibaba:
		return Provider{MaxCodes: 1000, PropagationDelay: 6 * time.Minute, Cost: alibabaCost, send: purgeAlibaba}
	case link.Varnish:
		return Provider{MaxCodes: 100, Cost: varnishCost, send: purgeVarnish}
	}
	return Provider{MaxCodes: 1, Cost: varnishCost, send: func(context.Context, *http.Client, Purge) error {
		return problem.Errorf("the provider %q is that of a later version", d.CDN.Provider)
	}}
}

// hostPurgeThreshold is the number of waiting links above which the whole host is purged.
func (p Provider) hostPurgeThreshold() int { return maxCallsBeforeHostPurge * p.MaxCodes }

// Send returns nil once the provider has accepted the purge. It redacts the account's token from errors.
func (p Provider) Send(ctx context.Context, client *http.Client, purge Purge) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	err := p.send(ctx, outbound.WithoutRedirects(client), purge)
	if apiErr, ok := errors.AsType[*APIError](err); ok && purge.Token != "" {
		apiErr.Reason = strings.ReplaceAll(apiErr.Reason, purge.Token, "(hidden)")
	}
	return err
}

// An APIError is a response in which a provider does not accept a purge.
type APIError struct {
	Status int
	Reason string
	// RetryAfter is the response's Retry-After header, or zero.
	RetryAfter time.Duration
}

func (e *APIError) Error() string {
	if e.Reason == "" {
		return problem.Textf("it answers with status %d", e.Status)
	}
	return problem.Textf("it answers with status %d: %.200s", e.Status, e.Reason)
}

// callAPI makes one request. It returns an [APIError] unless the status is 200 and parseReply accepts the body.
func callAPI(
	ctx context.Context,
	client *http.Client,
	method, address string,
	header http.Header,
	body []byte,
	parseReply func([]byte) (accepted bool, reason string),
) error {
	res, err := outbound.Do(ctx, client, method, address, header, body)
	if err != nil {
		return err
	}
	defer res.Body.Close()
	reply, err := io.ReadAll(io.LimitReader(res.Body, maxReplyBytes))
	if err != nil {
		return err
	}
	accepted, reason := parseReply(reply)
	if accepted && res.StatusCode == http.StatusOK {
		return nil
	}
	seconds, _ := strconv.ParseUint(res.Header.Get("Retry-After"), 10, 16)
	return &APIError{Status: res.StatusCode, Reason: reason, RetryAfter: time.Duration(seconds) * time.Second}
}
