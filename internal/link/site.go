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
	// BlockedURLs lists those of RootURL and NotFoundURL that a takedown has blocked.
	BlockedURLs []string `json:"stopped,omitempty"`
	// Files maps file names that [IsSiteFileName] accepts to the files' text.
	Files map[string]string `json:"files,omitempty"`
}

// The files by which phones learn that a domain belongs to an app.
const (
	AppleFile   = "apple-app-site-association"
	AndroidFile = "assetlinks.json"
)

// verificationFile matches the names of the files that WeChat, search engines and others use to verify a domain.
var verificationFile = regexp.MustCompile(`^[A-Za-z0-9_-]{1,100}\.(txt|html|xml)$`)

// IsSiteFileName reports whether a site may have a file of the name.
func IsSiteFileName(name string) bool {
	return name == AppleFile || name == AndroidFile || (name != "robots.txt" && verificationFile.MatchString(name))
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
