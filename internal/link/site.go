package link

import (
	"regexp"
	"slices"
	"strings"
)

// A Site is what a domain serves besides its links.
type Site struct {
	// RootURL is where "/" leads, and NotFoundURL where an unknown code does.
	RootURL     string `json:"root_url,omitempty"`
	NotFoundURL string `json:"not_found_url,omitempty"`
	// BlockedURLs has those of the two that a takedown is for.
	BlockedURLs []string `json:"stopped,omitempty"`
	// Files has the text of each file, by a name that [IsSiteFileName] accepts.
	Files map[string]string `json:"files,omitempty"`
}

// The files by which phones learn that a domain belongs to an app.
const (
	AppleFile   = "apple-app-site-association"
	AndroidFile = "assetlinks.json"
)

// verificationFile is what WeChat, search engines and others ask to see at the root.
var verificationFile = regexp.MustCompile(`^[A-Za-z0-9_-]{1,100}\.(txt|html|xml)$`)

// IsSiteFileName reports whether a site may have a file of the name.
func IsSiteFileName(name string) bool {
	return name == AppleFile || name == AndroidFile || (name != "robots.txt" && verificationFile.MatchString(name))
}

// RedirectsTo reports whether visitors are sent to one of the site's URLs.
func (s *Site) RedirectsTo(url string) bool { return url != "" && !slices.Contains(s.BlockedURLs, url) }

// File returns the file at a path, which may be at the root or in /.well-known.
func (s *Site) File(urlPath string) (text, contentType string, found bool) {
	name := strings.TrimPrefix(strings.TrimPrefix(urlPath, "/.well-known"), "/")
	text, found = s.Files[name]
	if name == AppleFile || name == AndroidFile {
		return text, "application/json", found
	}
	return text, "text/plain; charset=utf-8", found // never a page, whatever its name
}
