package cli

import (
	"cmp"
	"log/slog"
	"time"

	"github.com/edgelink/edgelink/edge"
)

// Edge is the flags of an edge, alone or in the all-in-one server.
type Edge struct {
	Listen       string        `default:"127.0.0.1:8080" placeholder:"ADDR" help:"Address for visitors (${default})."`
	TLSListen    string        `name:"tls-listen" placeholder:"ADDR" help:"Address for visitors over HTTPS and HTTP/2 (none)."`
	TLSDir       string        `name:"tls-dir" placeholder:"DIR" help:"A folder with its certificates and keys in PEM, under any names. It is read again when it changes."`
	Name         string        `placeholder:"NAME" help:"How receipts name this edge (the host's name and the start of the edge's id)."`
	Nginx        bool          `help:"Put nginx with Lua in front of the agent."`
	NginxWorkers int           `placeholder:"N" help:"nginx's worker processes (one a core)."`
	NginxBinary  string        `placeholder:"PATH" help:"The nginx or OpenResty program, if it is not in a usual place."`
	NginxUser    string        `placeholder:"NAME" help:"The account of nginx's workers, if this program runs as root (nobody)."`
	MaxStale     time.Duration `default:"24h" help:"How long to go on serving without the origin."`
	HotLinks     int           `default:"10000" help:"Most links in the hot set. Their text has at most 1 KiB for each, or 4 MiB if that is more."`
	MemoryMB     int64         `name:"memory-mb" default:"16" help:"Size of the agent's cache of links, in MiB."`
	SpoolMB      int64         `name:"spool-mb" default:"1024" help:"Size of the access log, in MiB; past it the oldest clicks are dropped."`
	MaxMisses    int           `default:"300" help:"Unknown codes that an address may ask for in a minute, if it asks for little else; 0 for any number."`
	Proxies
	CountryHeader string `placeholder:"NAME" help:"Where they put the country's code, as CF-IPCountry."`
	RegionHeader  string `placeholder:"NAME" help:"Where they put the region's name."`
	CityHeader    string `placeholder:"NAME" help:"Where they put the city's name."`
	GeoIP         string `name:"geoip" placeholder:"FILE" help:"An mmdb file of countries or cities, such as GeoLite2's or DB-IP's."`
	DebugHeaders  bool   `help:"Name the tier that answered in X-Edgelink-Tier."`
}

// Proxies is the flags that say whose word about a client's address is taken.
type Proxies struct {
	TrustedProxy []string `placeholder:"NETWORK" help:"Proxies whose headers are believed, as 10.0.0.0/8,192.0.2.7."`
	ClientHeader string   `default:"X-Forwarded-For" placeholder:"NAME" help:"Where trusted proxies put the client's address (${default})."`
}

// Config returns the flags as an edge's settings, without folder and backends.
func (e Edge) Config(log *slog.Logger) edge.Config {
	return edge.Config{
		Listen:         e.Listen,
		Name:           e.Name,
		Nginx:          e.Nginx,
		NginxWorkers:   e.NginxWorkers,
		NginxBinary:    e.NginxBinary,
		NginxUser:      e.NginxUser,
		MaxStale:       e.MaxStale,
		HotLinks:       e.HotLinks,
		MemoryBytes:    e.MemoryMB << 20,
		SpoolBytes:     e.SpoolMB << 20,
		TrustedProxies: e.TrustedProxy,
		ClientHeader:   e.ClientHeader,
		GeoIP:          e.GeoIP,
		CountryHeader:  e.CountryHeader,
		RegionHeader:   e.RegionHeader,
		CityHeader:     e.CityHeader,
		TLSListen:      e.TLSListen,
		TLSDir:         e.TLSDir,
		MaxMisses:      cmp.Or(e.MaxMisses, -1),
		DebugHeaders:   e.DebugHeaders,
		Log:            log,
	}
}
