package console

import (
	"fmt"
	"mime"
	"net/http"
	"net/url"
	"strings"
	"time"
	"unicode"

	"github.com/edgelink/edgelink/controlplane/internal/web/signin"
)

const (
	// saveAs is the query parameter that names a downloaded file. It is removed before the API gets the request.
	saveAs = "save_as"
	// maxNamePart is how many characters of a code, a tag or a search go into a file's name.
	maxNamePart = 40
)

// apiProxy passes a browser's GET request to the API, with the session token as its bearer token.
func apiProxy(api http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		inner := r.Clone(r.Context())
		inner.URL.Path = "/api/v1/" + r.PathValue("path")
		inner.URL.RawPath = ""
		inner.Header.Set("Authorization", "Bearer "+signin.SessionToken(r))
		inner.Header.Set("Edgelink-Workspace", r.PathValue("workspace"))
		if query := r.URL.Query(); query.Has(saveAs) {
			// The extension comes from the route, so that a crafted URL cannot make a download look like a program.
			_, extension, _ := strings.Cut(r.PathValue("path"), ".")
			name := fileName(query.Get(saveAs)) + "." + extension
			disposition := mime.FormatMediaType("attachment", map[string]string{"filename": name})
			w.Header().Set("Content-Disposition", disposition)
			query.Del(saveAs)
			inner.URL.RawQuery = query.Encode()
		}
		api.ServeHTTP(w, inner)
	})
}

// downloadURL returns the URL, relative to a workspace, that downloads an API route as a file named after nameParts.
func downloadURL(route string, query url.Values, nameParts ...string) string {
	var name strings.Builder
	for _, part := range nameParts {
		fmt.Fprintf(&name, "%.*s ", maxNamePart, part)
	}
	return buildURL("/api"+route, query, saveAs, fileName(name.String()))
}

// fileName keeps the letters, digits and symbols of a text, and replaces each run of other characters with a dash.
func fileName(text string) string {
	isGap := func(r rune) bool { return !unicode.In(r, unicode.L, unicode.N, unicode.M, unicode.So) }
	return strings.Join(strings.FieldsFunc(text, isGap), "-")
}

// fileTimestamp returns the current minute in the workspace's time zone, for the name of a file.
func (r *request) fileTimestamp() string { return time.Now().In(r.zone).Format("2006-01-02-1504") }
