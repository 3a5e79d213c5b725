package serve

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/maypok86/otter/v2"

	"github.com/edgelink/edgelink/edge/internal/geo"
	"github.com/edgelink/edgelink/edge/internal/spool"
	"github.com/edgelink/edgelink/internal/cache"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/visitor"
)

// maxCachedUserAgents bounds the cache of parsed User-Agent headers.
const maxCachedUserAgents = 4096

// Visitors derives a visitor's address, device and location from a request. Package ship derives the same values
// from the request's line in the access log, and the two must agree.
type Visitors struct {
	proxies     visitor.Proxies
	headers     spool.Headers
	geoDB       *geo.DB
	behindNginx bool
	userAgents  cache.Of[string, userAgent]
}

// A userAgent is a parsed User-Agent header.
type userAgent struct {
	visitor.UserAgentInfo
	bot string
	// detector is the detector that set bot. A cached entry is stale once the operator's settings replace the detector.
	detector *visitor.BotDetector
}

// NewVisitors returns a reader. Behind nginx, the reader takes the peer's address from a header that nginx sets.
func NewVisitors(proxies visitor.Proxies, headers spool.Headers, geoDB *geo.DB, behindNginx bool) *Visitors {
	return &Visitors{
		proxies: proxies, headers: headers, geoDB: geoDB, behindNginx: behindNginx,
		userAgents: otter.Must(&otter.Options[string, userAgent]{MaximumSize: maxCachedUserAgents}),
	}
}

// clientRoute returns the peer of a request, and what proxies and the CDN say about its client.
func (vs *Visitors) clientRoute(r *http.Request, cdnInfo string) visitor.Route {
	route := visitor.Route{
		Peer:      r.RemoteAddr,
		Forwarded: strings.Join(r.Header.Values(vs.headers[spool.ClientHeader]), ", "),
		CDNInfo:   cdnInfo,
	}
	if vs.behindNginx {
		route.Peer = r.Header.Get("X-Edgelink-Peer")
	}
	return route
}

// read describes a request's visitor. It looks up their location only if one of the link's rules needs it, and
// detects bots only if bots is not nil.
func (vs *Visitors) read(
	r *http.Request,
	route visitor.Route,
	bots *visitor.BotDetector,
	b *link.StrictBehaviour,
) visitor.Visitor {
	resolved := vs.proxies.Resolve(route)
	// The location and the listed bot networks decide what a visitor gets, so they never use an unverified address.
	client := resolved.Client.Address
	v := visitor.Visitor{
		Address: resolved.Client.ApparentAddress(), UserAgent: r.UserAgent(),
		AcceptLanguage: r.Header.Get("Accept-Language"), Query: r.URL.RawQuery,
	}

	a := vs.parseUserAgent(v.UserAgent[:min(len(v.UserAgent), visitor.MaxUserAgentBytes)], bots)
	v.UserAgentInfo = a.UserAgentInfo
	v.Bot = a.bot
	if bots != nil && v.Bot == "" {
		v.Bot = bots.ClassifyRequest(client, r.Method, spool.PurposeOf(r))
	}
	if b != nil && slices.ContainsFunc(b.Rules, func(r link.Rule) bool { return len(r.Country)+len(r.Region) > 0 }) {
		fromHeaders := visitor.Geo{Country: resolved.Country}
		if resolved.Trusted {
			values := vs.headers.Values(r)
			fromHeaders = visitor.Geo{
				Country: cmp.Or(resolved.Country, values[spool.CountryHeader]),
				Region:  values[spool.RegionHeader],
			}
		}
		location := vs.geoDB.Find(client).Override(fromHeaders)
		v.Country = location.Country
		v.Region = location.Region
	}
	return v
}

func (vs *Visitors) parseUserAgent(text string, bots *visitor.BotDetector) userAgent {
	a, ok := vs.userAgents.GetIfPresent(text)
	if !ok || a.detector != bots {
		a = userAgent{UserAgentInfo: visitor.ParseUserAgent(text), detector: bots}
		if bots != nil {
			a.bot = bots.ClassifyUserAgent(text)
		}
		vs.userAgents.Set(strings.Clone(text), a)
	}
	return a
}
