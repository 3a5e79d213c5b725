package link

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/edgelink/edgelink/internal/visitor"
)

// intentBrowsers are the Android browsers that follow a redirect to an intent: URL, and open its fallback if no app
// takes it. A WebView shows an error instead.
var intentBrowsers = []string{"Chrome", "Edge", "Samsung Internet"}

// setAppFallback makes the answer open the app at its location, or else the fallback.
func (a *Answer) setAppFallback(fallback string, v *visitor.Visitor) {
	a.Fallback = fallback
	a.takesIntent = v.OS == "Android" && slices.Contains(intentBrowsers, v.Browser)
	a.Status = http.StatusOK
	if a.IntentURL() != "" {
		a.Status = http.StatusFound
	}
}

// IntentURL returns the Android intent: URL that opens the answer's app, or else its fallback. It returns "" if the
// visitor's browser needs a page for that, or if the app's URL cannot be written as an intent.
func (a Answer) IntentURL() string {
	scheme, rest, _ := strings.Cut(a.Location, ":")
	// An intent's fragment holds its parameters, so there is no place for a fragment of the app's URL.
	if !a.takesIntent || scheme == "intent" || !strings.HasPrefix(rest, "//") || strings.Contains(rest, "#") {
		return ""
	}
	intent := "intent:" + rest + "#Intent;scheme=" + scheme +
		";S.browser_fallback_url=" + url.QueryEscape(a.Fallback) + ";end"
	if len(intent) > MaxURLBytes {
		return ""
	}
	return intent
}
