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

// maxAgents bounds the user agents whose reading is remembered.
const maxAgents = 4096

// Visitors reads who is asking from a request, as shipping does from its line.
type Visitors struct {
	proxies     visitor.Proxies
	headers     spool.Headers
	atlas       *geo.Atlas
	behindNginx bool
	agents      cache.Of[string, userAgent]
}

// A userAgent is what that header tells, by one list of bots.
type userAgent struct {
	visitor.UserAgentInfo
	bot string
	by  *visitor.BotDetector
}

// NewVisitors returns a reader. Behind nginx, it takes nginx's word for the peer.
func NewVisitors(proxies visitor.Proxies, headers spool.Headers, atlas *geo.Atlas, behindNginx bool) *Visitors {
	return &Visitors{
		proxies: proxies, headers: headers, atlas: atlas, behindNginx: behindNginx,
		agents: otter.Must(&otter.Options[string, userAgent]{MaximumSize: maxAgents}),
	}
}

// whence returns how a request has come.
func (vs *Visitors) whence(r *http.Request, via string) visitor.Route {
	route := visitor.Route{
		Peer:      r.RemoteAddr,
		Forwarded: strings.Join(r.Header.Values(vs.headers[spool.ClientHeader]), ", "),
		CDNInfo:   via,
	}
	if vs.behindNginx {
		route.Peer = r.Header.Get("X-Edgelink-Peer")
	}
	return route
}

// read finds a place only for a link that asks, and a bot only if bots is not nil.
func (vs *Visitors) read(
	r *http.Request,
	route visitor.Route,
	bots *visitor.BotDetector,
	b *link.StrictBehaviour,
) visitor.Visitor {
	trace := vs.proxies.Resolve(route)
	// Places and listed networks decide what a visitor gets, so they never go by a claimed address.
	client := trace.Client.Address
	v := visitor.Visitor{
		Address: trace.Client.ApparentAddress(), UserAgent: r.UserAgent(),
		AcceptLanguage: r.Header.Get("Accept-Language"), Query: r.URL.RawQuery,
	}

	a := vs.userAgent(v.UserAgent[:min(len(v.UserAgent), visitor.MaxUserAgentBytes)], bots)
	if v.UserAgentInfo, v.Bot = a.UserAgentInfo, a.bot; bots != nil && v.Bot == "" {
		v.Bot = bots.ClassifyRequest(client, r.Method, spool.PurposeOf(r))
	}
	if b != nil && slices.ContainsFunc(b.Rules, func(r link.Rule) bool { return len(r.Country)+len(r.Region) > 0 }) {
		told := visitor.Geo{Country: trace.Country}
		if values := vs.headers.Values(r); trace.Trusted {
			told = visitor.Geo{
				Country: cmp.Or(trace.Country, values[spool.CountryHeader]),
				Region:  values[spool.RegionHeader],
			}
		}
		place := vs.atlas.Find(client).Override(told)
		v.Country = place.Country
		v.Region = place.Region
	}
	return v
}

func (vs *Visitors) userAgent(text string, bots *visitor.BotDetector) userAgent {
	a, ok := vs.agents.GetIfPresent(text)
	if !ok || a.by != bots {
		a = userAgent{UserAgentInfo: visitor.ParseUserAgent(text), by: bots}
		if bots != nil {
			a.bot = bots.ClassifyUserAgent(text)
		}
		vs.agents.Set(strings.Clone(text), a)
	}
	return a
}
