package link

import (
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	whatwg "github.com/nlnwa/whatwg-url/url"

	"github.com/edgelink/edgelink/internal/problem"
)

// A Domain is a host that short links live on. Requests are matched by Host
// alone; Scheme and Port only say how short URLs are written.
type Domain struct {
	ID     int64  `json:"id"`
	Scheme string `json:"scheme"`
	// Host is lower-case ASCII without a trailing dot.
	Host string `json:"host"`
	// Port is zero for the scheme's default port.
	Port    int  `json:"port,omitempty"`
	Default bool `json:"default,omitempty"`
	// SiteSeq is the sequence number of the last change to the domain's [Site], or zero if it has no site.
	SiteSeq int64 `json:"site,omitempty"`
	CDN     CDN   `json:"cdn,omitzero"`
	// IgnoreCaseSeq is the sequence number of the change that made the domain ignore the case of codes, or zero.
	IgnoreCaseSeq int64 `json:"ignore_case,omitempty"`

	// Workspace is zero for a shared domain. Workspace and Codes are not sent to edges, which do not need them.
	Workspace int64     `json:"-"`
	Codes     CodeStyle `json:"-"`
}

// A CodeStyle says how a domain's codes are generated.
type CodeStyle struct {
	Strategy string `json:"strategy,omitempty" doc:"How codes are generated: sequence, hash, random or snowflake."`
	Length   int    `json:"length,omitempty" doc:"The minimum number of characters. The default depends on the strategy and the alphabet."`
	Alphabet string `json:"alphabet,omitempty" doc:"The characters of codes: base62; readable, which has no 0, O, o, 1, I or l; or one of lower, upper, readable-lower and readable-upper, which have one case."`
}

const maxHostBytes = 253

var hostName = regexp.MustCompile(`^([a-z0-9_-]+(\.[a-z0-9_-]+)*|\[[0-9a-f:]+\])$`)

// ParseDomain reads "sho.rt", "kürz.example:8443" or "http://sho.rt". Without a
// scheme, localhost and IP addresses get http, and all other hosts https.
func ParseDomain(raw string) (Domain, error) {
	invalid := func() (Domain, error) {
		return Domain{}, problem.Invalid("domain", "domain_invalid",
			"%.100q is not a domain; write it like sho.rt or http://localhost:8080", raw)
	}
	text := strings.TrimSpace(raw)
	if len(text) > 4*maxHostBytes {
		return invalid()
	}
	bare := !strings.Contains(text, "://")
	if bare {
		text = "https://" + text
	}
	u, err := whatwg.Parse(text)
	if err != nil || (u.Scheme() != "http" && u.Scheme() != "https") || u.Href(false) != u.Scheme()+"://"+u.Host()+"/" {
		return invalid()
	}
	d := Domain{Scheme: u.Scheme(), Host: strings.TrimSuffix(u.Hostname(), ".")}
	if len(d.Host) > maxHostBytes || !hostName.MatchString(d.Host) {
		return invalid()
	}
	if u.Port() != "" {
		d.Port = u.DecodedPort()
	}
	if bare && (u.IsIPv4() || u.IsIPv6() || d.Host == "localhost" || d.Port == 80) {
		return ParseDomain("http://" + strings.TrimSpace(raw))
	}
	return d, nil
}

// Name returns the host, with its port if it has one.
func (d Domain) Name() string {
	if d.Port == 0 {
		return d.Host
	}
	return d.Host + ":" + strconv.Itoa(d.Port)
}

// ShortURL returns the address of code on the domain, in ASCII.
func (d Domain) ShortURL(code string) string { return d.ShortURLWithQuery(code, "") }

// ShortURLWithQuery is [Domain.ShortURL] with a visitor's query.
func (d Domain) ShortURLWithQuery(code, query string) string {
	return (&url.URL{Scheme: d.Scheme, Host: d.Name(), Path: "/" + code, RawQuery: escapeQuery(query)}).String()
}

// Domains is the list of an installation's short domains.
type Domains []Domain

// Default returns the domain that answers for unknown hosts.
func (ds Domains) Default() Domain {
	d, _ := ds.find(func(d Domain) bool { return d.Default })
	return d
}

// ForWorkspace returns the domains that a workspace may use, which include the default.
func (ds Domains) ForWorkspace(workspace int64) Domains {
	return slices.DeleteFunc(slices.Clone(ds), func(d Domain) bool { return !d.AvailableTo(workspace) })
}

// AvailableTo reports whether a workspace may use the domain.
func (d Domain) AvailableTo(workspace int64) bool {
	return d.Workspace == 0 || d.Workspace == workspace
}

// ByID returns the domain with the given id.
func (ds Domains) ByID(id int64) (Domain, bool) {
	return ds.find(func(d Domain) bool { return d.ID == id })
}

// ByHost returns the domain with the given canonical host.
func (ds Domains) ByHost(host string) (Domain, bool) {
	return ds.find(func(d Domain) bool { return d.Host == host })
}

// ByName returns the domain with a name that a user has entered, in any spelling that [ParseDomain] accepts.
func (ds Domains) ByName(name string) (Domain, error) {
	if d, ok := ds.find(func(d Domain) bool { return d.Name() == name }); ok {
		return d, nil
	}
	parsed, err := ParseDomain(name)
	if err != nil {
		return Domain{}, err
	}
	if d, ok := ds.ByHost(parsed.Host); ok {
		return d, nil
	}
	return Domain{}, problem.Invalid("domain", "domain_unknown",
		"%s is not one of this workspace's short domains; add it, or work in its own workspace", parsed.Host)
}

// ByHostOrWWW is like [Domains.ByHost], but tries again without a leading "www.". The edge's Lua does the same.
func (ds Domains) ByHostOrWWW(host string) (Domain, bool) {
	if d, ok := ds.ByHost(host); ok {
		return d, true
	}
	return ds.ByHost(strings.TrimPrefix(host, "www."))
}

// ForHostHeader returns the domain that answers a request with the given Host header.
func (ds Domains) ForHostHeader(hostHeader string) Domain {
	if d, ok := ds.ByHostOrWWW(HostFromHeader(hostHeader)); ok {
		return d
	}
	return ds.Default()
}

// HostFromHeader returns the canonical host in a Host header.
func HostFromHeader(header string) string {
	if i := strings.LastIndexByte(header, ':'); i > strings.LastIndexByte(header, ']') {
		header = header[:i]
	}
	return strings.ToLower(strings.TrimSuffix(header, "."))
}

// ValidateDestination returns an error if the destination leads back to one of the domains.
func (ds Domains) ValidateDestination(dest Destination) error {
	if !ds.Contains(dest) {
		return nil
	}
	return problem.Invalid("url", "url_own_domain",
		"%s is one of the short domains here, and a link cannot lead to another link", dest.Host)
}

// Contains reports whether dest leads back to one of the domains. A domain with
// a port shares its host with other services, so only that port counts.
func (ds Domains) Contains(dest Destination) bool {
	return slices.ContainsFunc(ds, func(d Domain) bool {
		return (d.Host == dest.Host || isLoopback(d.Host) && isLoopback(dest.Host)) &&
			(d.Port == 0 || d.Port == dest.Port)
	})
}

func isLoopback(host string) bool {
	return host == "localhost" || host == "127.0.0.1" || host == "[::1]"
}

func (ds Domains) find(match func(Domain) bool) (Domain, bool) {
	for _, d := range ds {
		if match(d) {
			return d, true
		}
	}
	return Domain{}, false
}

// ParseShortURL returns the key of a pasted short URL, which may lack its scheme or be followed by a query
// or punctuation. Unlike an edge, it considers only the first of the [CandidateCodes].
func (ds Domains) ParseShortURL(shortURL string) (Key, error) {
	d, err := ParseDestination(shortURL, nil)
	if err != nil {
		return Key{}, problem.Invalid("short_url", "short_url_invalid", "%.100q is not a short URL", shortURL)
	}
	domain, known := ds.ByHost(d.Host)
	if !known && len(ds) > 0 && ds.Contains(d) { // The URL uses another name for the loopback address.
		domain = ds.Default()
		known = true
	}
	u, err := url.Parse(d.URL)
	if !known || err != nil {
		return Key{}, problem.Invalid("short_url", "domain_unknown",
			"%.100q is not on one of the short domains", shortURL)
	}
	key := Key{Domain: domain.ID}
	if codes := CandidateCodes(u.Path); len(codes) > 0 {
		key.Code = codes[0]
	}
	return key, nil
}
