package link

import (
	"regexp"
	"slices"
	"strings"
)

// A Site is what a domain serves besides its links.
type Site struct {
	// RootURL is the destination of "/", and NotFoundURL that of an unknown code.
	RootURL     string `json:"root_url,omitempty"`
	NotFoundURL string `json:"not_found_url,omitempty"`
	// FallThrough adds the visitor's path and query to NotFoundURL.
	FallThrough bool  `json:"fall_through,omitempty"`
	Brand       Brand `json:"brand,omitzero"`
	// Language is for visitors whose own languages the pages lack. It is empty for English.
	Language string `json:"language,omitempty"`

	// BlockedURLs lists those of the site's [Site.URLs] that a takedown has blocked.
	BlockedURLs []string `json:"stopped,omitempty"`
	// OwnerBlocked is true while a takedown blocks the workspace that owns the domain.
	OwnerBlocked bool `json:"owner_stopped,omitempty"`

	// Files maps file names that [IsSiteFileName] accepts to the files' text.
	Files map[string]string `json:"files,omitempty"`
}

// A Brand is how a domain's visitor pages look.
type Brand struct {
	Name       string `json:"name,omitempty"`
	Logo       string `json:"logo,omitempty" doc:"The reference of an uploaded image."`
	Favicon    string `json:"favicon,omitempty" doc:"The reference of an uploaded image."`
	Color      string `json:"color,omitempty" example:"#00aa66"`
	SupportURL string `json:"support_url,omitempty"`
}

// BrandImagePath is followed by the id of a domain's logo or favicon, in the path at which an edge serves that image.
const BrandImagePath = "/-/brand/"

// RobotsFile is the file that tells crawlers what they may fetch.
const RobotsFile = "robots.txt"

// The files by which phones learn that a domain belongs to an app.
const (
	AppleFile   = "apple-app-site-association"
	AndroidFile = "assetlinks.json"
)

// verificationFile matches the names of the files that WeChat, search engines and others use to verify a domain.
var verificationFile = regexp.MustCompile(`^[A-Za-z0-9_-]{1,100}\.(txt|html|xml)$`)

// IsSiteFileName reports whether a site may have a file of the name.
func IsSiteFileName(name string) bool {
	return name == AppleFile || name == AndroidFile || verificationFile.MatchString(name)
}

// URLs returns the addresses to which the site can lead a visitor. Each may be empty.
func (s *Site) URLs() []string { return []string{s.RootURL, s.NotFoundURL, s.Brand.SupportURL} }

// ShownBrand returns the brand without what a takedown has blocked.
func (s *Site) ShownBrand() Brand {
	if s.OwnerBlocked {
		return Brand{}
	}
	brand := s.Brand
	if slices.Contains(s.BlockedURLs, brand.SupportURL) {
		brand.SupportURL = ""
	}
	return brand
}

// RedirectsTo reports whether url, which is the site's RootURL or NotFoundURL, is set and not blocked.
func (s *Site) RedirectsTo(url string) bool { return url != "" && !slices.Contains(s.BlockedURLs, url) }

// File returns the file at a path, which may be at the root or in /.well-known.
func (s *Site) File(urlPath string) (text, contentType string, found bool) {
	name := strings.TrimPrefix(strings.TrimPrefix(urlPath, "/.well-known"), "/")
	text, found = s.Files[name]
	if name == AppleFile || name == AndroidFile {
		return text, "application/json", found
	}
	return text, "text/plain; charset=utf-8", found // Even an .html file must not be rendered as a page.
}
