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

// An Account is what it takes to purge a domain.
type Account struct {
	Zone           string   `json:"zone,omitempty" doc:"Cloudflare's zone id, or Fastly's service id."`
	KeyID          string   `json:"key_id,omitempty" doc:"Alibaba Cloud's AccessKey ID."`
	Token          string   `json:"token,omitempty" doc:"The API token, or Alibaba Cloud's AccessKey secret. It is never shown again."`
	URLs           []string `json:"urls,omitempty" doc:"Each Varnish server. For the others, one URL may stand in for the provider's API."`
	CallsPerMinute int      `json:"calls_per_minute,omitempty" minimum:"0" maximum:"60000" doc:"What Cloudflare's plan allows; without it, the free plan's 5."`
}

// IsSet reports whether there is an account.
func (a Account) IsSet() bool { return a.Zone+a.KeyID+a.Token != "" || len(a.URLs) > 0 }

var identifier, printable = regexp.MustCompile(`^[\w.-]{0,128}$`), regexp.MustCompile(`^[!-~]{0,512}$`)

// Check returns the problem with an account at a provider.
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
		return invalid("purging Varnish needs the URL of each server (--purge-url), up to %d", maxURLs)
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

func (a Account) baseURL(defaultURL string) string {
	if len(a.URLs) > 0 {
		return strings.TrimRight(a.URLs[0], "/")
	}
	return defaultURL
}

// A Purge is one call.
type Purge struct {
	Account
	Domain link.Domain
	// Codes is empty for the whole domain.
	Codes []string
}

// tags reach every query and spelling of a link, and no other site in the zone.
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
	// MaxCodes is the most codes in a call.
	MaxCodes int
	// PropagationDelay is how long a purge needs once it is accepted, if that is more than a moment.
	PropagationDelay time.Duration
	// Cost returns the limit that a call counts against, and by how much.
	Cost func(Purge) (ratelimit.Bucket, int)
	send func(context.Context, *http.Client, Purge) error
}

// ProviderOf returns that of a domain. One of a later version fails every call.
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

// Send returns nil once the provider has accepted the purge. No error has the token.
func (p Provider) Send(ctx context.Context, client *http.Client, purge Purge) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	err := p.send(ctx, outbound.WithoutRedirects(client), purge)
	if apiErr, ok := errors.AsType[*APIError](err); ok && purge.Token != "" {
		apiErr.Reason = strings.ReplaceAll(apiErr.Reason, purge.Token, "(hidden)")
	}
	return err
}

// A APIError is a provider's answer that is not a yes.
type APIError struct {
	Status int
	Reason string
	// RetryAfter is how long it has asked to be left alone, if it has.
	RetryAfter time.Duration
}

func (r *APIError) Error() string {
	if r.Reason == "" {
		return problem.Textf("it answers with status %d", r.Status)
	}
	return problem.Textf("it answers with status %d: %.200s", r.Status, r.Reason)
}

// callAPI has judge say whether a reply's body is a yes and, if not, why.
func callAPI(
	ctx context.Context,
	client *http.Client,
	method, address string,
	header http.Header,
	body []byte,
	parseReply func([]byte) (yes bool, why string),
) error {
	res, err := outbound.Do(ctx, client, method, address, header, body)
	if err != nil {
		return err
	}
	defer res.Body.Close()
	reply, err := io.ReadAll(io.LimitReader(res.Body, maxReplyBytes))
	yes, why := parseReply(reply)
	if err != nil || yes && res.StatusCode == http.StatusOK {
		return err
	}
	seconds, _ := strconv.ParseUint(res.Header.Get("Retry-After"), 10, 16)
	return &APIError{Status: res.StatusCode, Reason: why, RetryAfter: time.Duration(seconds) * time.Second}
}
