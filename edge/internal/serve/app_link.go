package serve

import (
	"net/http"

	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/page"
)

// sendAppLink opens the answer's app, or else its fallback: by an Android intent if the browser takes one, and
// otherwise by a page. Either is one click on the app's URL, because an edge cannot tell whether the app has opened.
func (x *exchange) sendAppLink(a link.Answer) int {
	x.logTarget(a.Target)
	a.Fallback = x.forwardPath(link.Answer{Location: a.Fallback}).Location
	intent := a.IntentURL()
	switch {
	case intent == "":
		shown := openAppPage
		shown.App = &page.AppLink{URL: a.Location, FallbackURL: a.Fallback}
		return x.sendPage(shown, http.StatusOK)
	case x.posted:
		return x.redirect(http.StatusSeeOther, intent)
	}
	return x.redirect(http.StatusFound, intent)
}
