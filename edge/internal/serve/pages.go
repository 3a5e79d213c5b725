package serve

import (
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/page"
)

// inactivePages has the page for each state in which a link does not redirect.
var inactivePages = map[link.State]page.Page{
	link.Deleted:   {Kind: page.NotFound},
	link.Disabled:  {Kind: page.Disabled},
	link.Blocked:   {Kind: page.Blocked},
	link.InReview:  {Kind: page.InReview},
	link.Expired:   {Kind: page.Expired},
	link.UsedUp:    {Kind: page.UsedUp},
	link.Scheduled: {Kind: page.Scheduled},
}

// The handlers copy these pages, and fill in what belongs to the link.
var (
	openInBrowserPage = page.Page{Kind: page.OpenInBrowser}
	openAppPage       = page.Page{Kind: page.OpenApp}
	passwordPage      = page.Page{Kind: page.Password}
	wrongPasswordPage = page.Page{Kind: page.WrongPassword}
	confirmPage       = page.Page{Kind: page.Confirm}
	unsafeLinkPage    = page.Page{Kind: page.Warning}
	expiredPassPage   = page.Page{Kind: page.SignInExpired}

	previewPage           = page.Page{Kind: page.Destination}
	perVisitorPreviewPage = page.Page{Kind: page.OwnDestination}
	protectedPreviewPage  = page.Page{Kind: page.PrivateDestination}
)

// Unavailable returns the 503 page by language, for nginx to send by itself. It has no brand.
func Unavailable() map[string][]byte {
	theme := page.PlainTheme()
	pages := map[string][]byte{}
	for _, language := range page.Languages() {
		pages[language] = theme.Render(page.Page{Kind: page.Unavailable}, language)
	}
	return pages
}

// sendPage sends one of the visitor pages, with the brand of the request's domain.
func (x *exchange) sendPage(p page.Page, status int) int { return x.theme().Send(x.w, x.r, p, status) }

// A cachedTheme is the theme that was made from a site. The resolver returns another site after each change.
type cachedTheme struct {
	site  *link.Site
	theme *page.Theme
}

// theme returns the theme of the request's domain, which is the plain one if the domain's site cannot be read. Themes
// are cached, because each keeps the pages that it has rendered.
func (x *exchange) theme() *page.Theme {
	domain := x.domain.ID
	site, err := x.site()
	if err != nil || x.domain.SiteSeq == 0 {
		domain = 0
		site = nil
	}
	if held, found := x.themes.Load(domain); found && held.(cachedTheme).site == site {
		return held.(cachedTheme).theme
	}
	theme := page.PlainTheme()
	if site != nil {
		theme = page.EdgeTheme(site, "")
	}
	x.themes.Store(domain, cachedTheme{site: site, theme: theme})
	return theme
}
