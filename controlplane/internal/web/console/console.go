// Package console serves the control plane's web pages. Like the API's handlers, its handlers only translate between
// HTTP and the domain packages, which hold the rules and check the permissions.
//
// A page is a path, a method of [request] that shows it, and a template in templates/. routes.go lists every page.
// A form posts to the path of its own page and names one of the page's actions in the query parameter "do". An action
// that succeeds redirects (Post/Redirect/Get). After an action that fails, the page is rendered again with what the
// user typed and with the problem.
package console

import (
	"log/slog"
	"net/http"

	"github.com/edgelink/edgelink/controlplane/internal/web"
	"github.com/edgelink/edgelink/controlplane/internal/web/captcha"
	"github.com/edgelink/edgelink/controlplane/internal/web/sso"
	"github.com/edgelink/edgelink/internal/visitor"
)

// These are the paths that other packages link to.
const (
	// SetupPath is followed by a set-up token.
	SetupPath = "/setup/"
	// SingleSignOnPath redirects a browser to the identity provider, which redirects it back to CallbackPath.
	SingleSignOnPath = "/sso"
	CallbackPath     = "/sso/callback"
)

// contentSecurityPolicy forbids a page to load anything from another origin, and forbids scripts to turn text into
// markup.
const contentSecurityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; " +
	"media-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'; " +
	"require-trusted-types-for 'script'; trusted-types 'none'"

// Console holds the dependencies of the pages.
type Console struct {
	web.Services
	Captcha *captcha.Captcha
	// Proxies are the reverse proxies that the admin port trusts.
	Proxies visitor.Proxies
	// SSO is nil if no identity provider is configured.
	SSO *sso.Provider
	// URL is the address at which browsers reach the console. If it is empty, each request's Host header is used.
	URL string
	// Secure is true if browsers reach the console by HTTPS.
	Secure bool
	Log    *slog.Logger

	assets    assets
	languages languages
}

// Handler returns the console's HTTP handler. Downloads and the stream of clicks are proxied to api.
func (c *Console) Handler(api http.Handler) http.Handler {
	c.assets = loadAssets()
	c.languages = newLanguages(c.assets)

	routes := router{console: c, mux: http.NewServeMux()}
	routes.addPublicPages()
	routes.addLinkPages()
	routes.addBulkPages()
	routes.addTagPages()
	routes.addErasurePages()
	routes.addAbusePages()
	routes.addDomainPages()
	routes.addInstallationPages()
	routes.addSettingsPages()
	routes.mux.Handle("GET /w/{workspace}/api/{path...}", apiProxy(api))
	routes.mux.Handle("GET "+assetsPath+"{name}", c.assets)
	return withSecurityHeaders(routes.mux)
}

// withSecurityHeaders rejects forms that other sites post (CSRF), and sets the security headers. The referrer policy
// keeps the tokens in set-up and invitation paths from reaching other sites.
func withSecurityHeaders(pages http.Handler) http.Handler {
	pages = http.NewCrossOriginProtection().Handler(pages)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", contentSecurityPolicy)
		w.Header().Set("Referrer-Policy", "same-origin")
		w.Header().Set("Cross-Origin-Resource-Policy", "same-origin")
		pages.ServeHTTP(w, r)
	})
}
