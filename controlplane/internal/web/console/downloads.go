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
	// saveAs is the parameter by which a page names a download. The API does not get it.
	saveAs = "save_as"
	// maxNamePart is how many characters of a code, a tag or a search a file's name has.
	maxNamePart = 40
)

// apiProxy makes a browser's GET one of the API, with the session for its key.
func apiProxy(api http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		inner := r.Clone(r.Context())
		inner.URL.Path = "/api/v1/" + r.PathValue("path")
		inner.URL.RawPath = ""
		inner.Header.Set("Authorization", "Bearer "+signin.SessionToken(r))
		inner.Header.Set("Edgelink-Workspace", r.PathValue("workspace"))
		if query := r.URL.Query(); query.Has(saveAs) {
			// The extension is the route's, so that no address can make a download look like a program.
			_, extension, _ := strings.Cut(r.PathValue("path"), ".")
			name := fileName(query.Get(saveAs)) + "." + extension
			w.Header().
				Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name}))
			query.Del(saveAs)
			inner.URL.RawQuery = query.Encode()
		}
		api.ServeHTTP(w, inner)
	})
}

// downloadURL returns the path, in a workspace, of a route of the API as a file that is named after some texts.
func downloadURL(route string, query url.Values, nameParts ...string) string {
	var name strings.Builder
	for _, part := range nameParts {
		fmt.Fprintf(&name, "%.*s ", maxNamePart, part)
	}
	return buildURL("/api"+route, query, saveAs, fileName(name.String()))
}

// fileName keeps letters, digits and symbols, with a dash for whatever is between them.
func fileName(text string) string {
	isGap := func(r rune) bool { return !unicode.In(r, unicode.L, unicode.N, unicode.M, unicode.So) }
	return strings.Join(strings.FieldsFunc(text, isGap), "-")
}

// fileTimestamp returns the workspace's present minute, for the name of a file.
func (r *request) fileTimestamp() string { return time.Now().In(r.zone).Format("2006-01-02-1504") }
