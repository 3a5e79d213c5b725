package edits

import (
	"cmp"
	"strings"
	"unicode"

	"github.com/edgelink/edgelink/controlplane/internal/bulk"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/problem"
)

// normalizeReplacement rewrites both prefixes in the form in which destinations are stored.
func normalizeReplacement(r *bulk.Replacement) (err error) {
	r.From, err = normalizePrefix("replace.from", r.From)
	if err != nil {
		return err
	}
	r.To, err = normalizePrefix("replace.to", r.To)
	return err
}

// normalizePrefix accepts any scheme. Whether the scheme is allowed is checked when each link is written.
func normalizePrefix(field, prefix string) (string, error) {
	scheme, _, _ := strings.Cut(prefix, "://")
	destination, err := link.ParseDestination(prefix, []string{strings.ToLower(scheme)})
	return destination.URL, problem.WithField(field, err)
}

// replacePrefix replaces the prefix of a URL, and keeps the rest of the path, the query and the fragment byte for
// byte. A query in the new prefix goes before the URL's own query, and a fragment replaces the URL's own fragment.
func replacePrefix(r *bulk.Replacement, url string) string {
	if !hasPrefix(url, r.From) || alreadyReplaced(r, url) {
		return url
	}
	from := splitURL(r.From)
	to := splitURL(r.To)
	rest := url[len(r.From):]
	last := r.From[len(r.From)-1]
	endsBeforeValue := from.query != "" && last == '='
	switch {
	case from.fragment != "" || endsBeforeValue && strings.HasSuffix(r.To, "="):
		return r.To + rest // The rest continues a fragment or a parameter's value.
	case endsBeforeValue:
		rest = "?" + url[strings.LastIndexAny(r.From, "?&")+1:] // The value keeps the name of its parameter.
	case from.query != "" && rest != "" && rest[0] != '#':
		rest = "?" + strings.TrimPrefix(rest, "&")
	}
	own := splitURL(rest)
	if last == '/' && own.path != "" {
		own.path = "/" + own.path
	}
	if strings.HasPrefix(own.path, "/") {
		to.path = strings.TrimSuffix(to.path, "/")
	}
	if len(to.query) > 1 && own.query != "" && !hasPrefix(own.query, to.query) {
		to.query = strings.TrimSuffix(to.query, "&") + strings.TrimSuffix("&"+own.query[1:], "&")
	} else {
		to.query = cmp.Or(own.query, to.query)
	}
	return to.path + own.path + to.query + cmp.Or(to.fragment, own.fragment)
}

// alreadyReplaced reports whether the new prefix extends the old one, and the URL already has the new prefix. Such a
// URL stays as it is, which makes a replacement idempotent.
func alreadyReplaced(r *bulk.Replacement, url string) bool {
	if !hasPrefix(r.To, r.From) {
		return false
	}
	toPath := splitURL(r.To).path
	extendsPath := len(toPath) > len(splitURL(r.From).path)
	return hasPrefix(url, r.To) || extendsPath && hasPrefix(url, toPath)
}

// hasPrefix reports whether a URL begins with a prefix. A prefix that ends in a letter or a digit must end a segment.
func hasPrefix(url, prefix string) bool {
	rest, found := strings.CutPrefix(url, prefix)
	last := rune(prefix[len(prefix)-1])
	endsSegment := rest == "" || strings.ContainsRune("/?&#", rune(rest[0]))
	return found && (endsSegment || !unicode.IsLetter(last) && !unicode.IsDigit(last))
}

// urlParts is a URL, or the end of a URL. The query includes its "?", and the fragment includes its "#".
type urlParts struct{ path, query, fragment string }

func splitURL(url string) urlParts {
	var parts urlParts
	if i := strings.IndexByte(url, '#'); i >= 0 {
		parts.fragment = url[i:]
		url = url[:i]
	}
	if i := strings.IndexByte(url, '?'); i >= 0 {
		parts.query = url[i:]
		url = url[:i]
	}
	parts.path = url
	return parts
}
