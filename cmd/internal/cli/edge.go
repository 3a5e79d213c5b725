package cli

import (
	"cmp"
	"log/slog"
	"time"

	"github.com/edgelink/edgelink/edge"
)

// Edge holds the flags of an edge, which edgelink-edge and "edgelink serve" share.
type Edge struct {
	Listen       string        `default:"127.0.0.1:8080" placeholder:"ADDR" help:"Address for visitors (${default})."`
	TLSListen    string        `name:"tls-listen" placeholder:"ADDR" help:"Address for visitors over HTTPS and HTTP/2. By default HTTPS is off."`
	TLSDir       string        `name:"tls-dir" placeholder:"DIR" help:"The folder of PEM certificates and keys for --tls-listen, under any file names. It is reloaded when it changes."`
	Name         string        `placeholder:"NAME" help:"The edge's name in receipts. The default is the host name and the start of the edge's id."`
	Nginx        bool          `help:"Put nginx with Lua in front of the agent."`
	NginxWorkers int           `placeholder:"N" help:"The number of nginx worker processes. The default is one per core."`
	NginxBinary  string        `placeholder:"PATH" help:"The path of nginx or OpenResty, if it is not in a standard location."`
	NginxUser    string        `placeholder:"NAME" help:"The account that nginx's workers run as, if this program runs as root. The default is nobody."`
	MaxStale     time.Duration `default:"24h" help:"How long the edge keeps serving while it cannot reach its origin."`
	HotLinks     int           `default:"10000" help:"The maximum number of links in the hot set. Their total size is limited to 1 KiB times this number, or 4 MiB if that is more."`
	StoreMB      uint32        `name:"store-mb" default:"1024" help:"The size limit of the link store on the edge's disk, in MiB. If not all links fit, it keeps the newest and the hot set. 0 keeps only the hot set."`
	MemoryMB     int64         `name:"memory-mb" default:"16" help:"The size of the agent's link cache, in MiB."`
	SpoolMB      int64         `name:"spool-mb" default:"1024" help:"The size limit of the spool (the access log), in MiB. Above the limit, the oldest clicks are dropped."`
	MaxMisses    int           `default:"300" help:"How many unknown codes an IP address may request in a minute, if it requests little else. 0 means no limit."`
	Proxies
	CountryHeader string `placeholder:"NAME" help:"The header in which trusted proxies send the visitor's country code, as CF-IPCountry."`
	RegionHeader  string `placeholder:"NAME" help:"The header in which trusted proxies send the visitor's region."`
	CityHeader    string `placeholder:"NAME" help:"The header in which trusted proxies send the visitor's city."`
	GeoIP         string `name:"geoip" placeholder:"FILE" help:"An mmdb file of countries or cities, such as GeoLite2's or DB-IP's."`
	DebugHeaders  bool   `help:"Add the response header X-Edgelink-Tier, which names the cache tier that answered."`
}

// Proxies holds the flags that say which proxies are trusted to report a client's address.
type Proxies struct {
	TrustedProxy []string `placeholder:"NETWORK" help:"The proxies whose headers are trusted, as 10.0.0.0/8,192.0.2.7."`
	ClientHeader string   `default:"X-Forwarded-For" placeholder:"NAME" help:"The header in which trusted proxies send the client's address (${default})."`
}

// Config returns an edge's settings. The caller adds the data folder and the backends.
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
		StoreBytes:     cmp.Or(int64(e.StoreMB)<<20, -1),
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
