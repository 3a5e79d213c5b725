package edits

import (
	"cmp"
	"strings"
	"unicode"

	"github.com/edgelink/edgelink/controlplane/internal/bulk"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/problem"
)

// settle writes both as destinations are stored.
func normalizeReplacement(r *bulk.Replacement) (err error) {
	for field, url := range map[string]*string{"replace.from": &r.From, "replace.to": &r.To} {
		scheme, _, _ := strings.Cut(*url, "://") // whether it is allowed is each link's problem
		d, problemWith := link.ParseDestination(*url, []string{strings.ToLower(scheme)})
		*url = d.URL
		err = cmp.Or(err, problem.WithField(field, problemWith))
	}
	return err
}

// apply keeps the rest of the path, the query and the fragment byte for byte. A query
// of the new prefix goes before the link's own, and a fragment in place of its own. Where
// the new prefix extends the old, a URL that has it already stays, so an edit can be repeated.
func replacePrefix(r *bulk.Replacement, url string) string {
	from := split(r.From)
	to := split(r.To)
	if !begins(url, r.From) ||
		begins(r.To, r.From) && (begins(url, r.To) || len(to.path) > len(from.path) && begins(url, to.path)) {
		return url
	}
	rest := url[len(r.From):]
	last := r.From[len(r.From)-1]
	switch {
	case from.fragment != "" || from.query != "" && last == '=' && strings.HasSuffix(r.To, "="): // it goes on where the prefix ends
		return r.To + rest
	case from.query != "" && last == '=':
		rest = "?" + url[strings.LastIndexAny(r.From, "?&")+1:]
	case from.query != "" && rest != "" && rest[0] != '#':
		rest = "?" + strings.TrimPrefix(rest, "&")
	}
	own := split(rest)
	if last == '/' && own.path != "" {
		own.path = "/" + own.path
	}
	if strings.HasPrefix(own.path, "/") {
		to.path = strings.TrimSuffix(to.path, "/")
	}
	if len(to.query) > 1 && own.query != "" && !begins(own.query, to.query) {
		to.query = strings.TrimSuffix(to.query, "&") + strings.TrimSuffix("&"+own.query[1:], "&")
	} else {
		to.query = cmp.Or(own.query, to.query)
	}
	return to.path + own.path + to.query + cmp.Or(to.fragment, own.fragment)
}

func begins(url, prefix string) bool {
	rest, found := strings.CutPrefix(url, prefix)
	last := rune(prefix[len(prefix)-1])
	return found &&
		(rest == "" || strings.ContainsRune("/?&#", rune(rest[0])) || !unicode.IsLetter(last) && !unicode.IsDigit(last))
}

// pieces is a URL, or its end. The query has its "?", and the fragment its "#".
type pieces struct{ path, query, fragment string }

func split(url string) (p pieces) {
	if i := strings.IndexByte(url, '#'); i >= 0 {
		url, p.fragment = url[:i], url[i:]
	}
	if i := strings.IndexByte(url, '?'); i >= 0 {
		url, p.query = url[:i], url[i:]
	}
	p.path = url
	return p
}
