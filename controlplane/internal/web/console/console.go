// Package console is the way into the control plane for people. Like the API's, its
// handlers translate; the rules are with the subjects that they call.
//
// A page is a path, a method of [request] that shows it, and the template of that name. Its
// forms post to the same path, and name one of its actions in the query.
package console

import (
	"log/slog"
	"maps"
	"net/http"
	"slices"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/bulk"
	"github.com/edgelink/edgelink/controlplane/internal/web"
	"github.com/edgelink/edgelink/controlplane/internal/web/captcha"
	"github.com/edgelink/edgelink/controlplane/internal/web/sso"
	"github.com/edgelink/edgelink/internal/params"
	"github.com/edgelink/edgelink/internal/visitor"
)

// Paths that other parts name.
const (
	// SetupPath goes on with a set-up token.
	SetupPath = "/setup/"
	// SingleSignOnPath sends a browser to the identity provider, and CallbackPath takes it back.
	SingleSignOnPath = "/sso"
	CallbackPath     = "/sso/callback"
)

// contentSecurityPolicy lets a page load nothing from elsewhere, and no script turn text into markup.
const contentSecurityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; media-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// Console is what the pages work with.
type Console struct {
	web.Services
	Captcha *captcha.Captcha
	// Proxies is those that the admin port trusts.
	Proxies visitor.Proxies
	// SSO is nil without an identity provider.
	SSO *sso.Provider
	// URL is where browsers reach the console. If it is empty, each request says.
	URL string
	// Secure is true if they come by HTTPS.
	Secure bool
	Log    *slog.Logger

	assets    assets
	languages languages
}

// A handler shows a page or carries out a form.
type handler func(*request) error

// actions has the forms of a page, by the name in their query.
type actions map[string]handler

// Handler returns the console. It has the API serve its downloads and its stream of clicks.
func (c *Console) Handler(api http.Handler) http.Handler {
	c.assets = loadAssets()
	c.languages = newLanguages(c.assets)
	mux := http.NewServeMux()
	open := func(path string, show handler, forms actions) {
		mux.Handle(path, c.serve(page{show: show, actions: forms}))
	}
	// A page inside a workspace names the scopes of which its forms need one, and the parameters that may be repeated.
	inside := func(path string, show handler, need accounts.Scopes, forms actions, lists ...string) {
		mux.Handle("/w/{workspace}"+path, c.serve(page{(*request).enterWorkspace, show, need, forms, lists}))
	}
	const (
		read, write, moderate = accounts.ReadLinks, accounts.WriteLinks, accounts.Moderate
		manage, administer    = accounts.ManageWorkspace, accounts.Administer
	)

	open("/", func(*request) error { return errNoPage }, nil)
	open("/{$}", (*request).home, actions{"sign-out": (*request).signOut})
	open("/preferences", func(*request) error { return errNoPage }, actions{"prefer": (*request).savePreferences})
	open("/sign-in", (*request).signInPage, actions{"sign-in": (*request).signIn})
	open(SetupPath+"{token}", (*request).setupPage, actions{"set-up": (*request).setUp})
	open("/join/{token}", (*request).joinPage, actions{"join": (*request).join, "accept": (*request).acceptInvitation})
	open(SingleSignOnPath, (*request).startSSO, nil)
	open(CallbackPath, (*request).finishSSO, nil)
	open("/shorten", (*request).publicPage, actions{"shorten": (*request).shortenPublicly})
	open("/shorten/captcha/{file}", (*request).serveCaptcha, nil)

	inside("/{$}", func(r *request) error { return r.redirectInWorkspace("/links") }, read, nil)
	inside("/links", (*request).linksPage, write, actions{
		"create": (*request).createLink, "demo": (*request).fillDemo,
	}, slices.Concat(editorRepeatable, params.Repeatable{"tag"})...)
	switches := actions{
		"disable": disableLink(false), "stop": disableLink(true),
		"enable": (*request).enableLink, "delete": (*request).deleteLink,
	}
	inside("/links/{id}", (*request).statsPage, write|moderate, switches)
	inside("/links/{id}/live", (*request).livePage, write|moderate, switches)
	editing := switches.with("save", (*request).saveLink) // A viewer may try the link.
	inside("/links/{id}/edit", (*request).editPage, read, editing, editorRepeatable...)
	inside("/links/{id}/history", (*request).historyPage, write|moderate, switches.with("undo", (*request).undoEdit))
	inside("/receipts/{id}", (*request).receiptPage, read, nil)
	inside("/bulk", (*request).bulkPage, write|moderate, actions{"edit": longRunning((*request).editInBulk)}, "id", "tag")
	inside("/bulk/{id}", jobPage(bulk.BulkEdit), write|moderate, actions{
		"cancel": cancelJob(bulk.BulkEdit),
	}, "tag")
	inside("/stats", (*request).statsPage, read, nil, "tag")
	inside("/live", (*request).livePage, read, nil, "tag")
	inside("/imports", (*request).importsPage, write, actions{
		"import": longRunning((*request).importFile),
	}, "column", "understood")
	inside("/imports/{id}", jobPage(bulk.Import), write, actions{
		"cancel": cancelJob(bulk.Import), "delete": (*request).deleteImport,
	})

	inside("/abuse", (*request).lookupPage, moderate, actions{
		"find": (*request).submitLookup, "stop": longRunning((*request).takeDown),
	})
	inside("/abuse/cases", (*request).casesPage, read, nil)
	inside("/abuse/cases/{id}", (*request).casePage, moderate, actions{"decide": longRunning((*request).decideCase)})
	inside("/abuse/lists", (*request).listsPage, moderate, actions{"add": (*request).addListEntries, "remove": (*request).removeListEntries})
	inside("/abuse/feeds", (*request).feedsPage, administer, actions{
		"subscribe": longRunning((*request).subscribeToFeed),
		"upload":    longRunning((*request).uploadFeed),
		"refresh":   longRunning((*request).refreshFeed),
		"approve":   (*request).approveFeed,
		"remove":    (*request).removeFeed,
	})
	inside("/abuse/policy", (*request).policyPage, administer, actions{"save": (*request).savePolicy})
	inside("/abuse/standings", (*request).standingsPage, moderate, actions{
		"add": (*request).addStanding, "edit": (*request).editStanding,
	})
	inside("/abuse/bots", (*request).botsPage, administer, actions{"save": (*request).saveBots})
	inside("/abuse/audit", auditPage(moderationLog), read, nil)
	inside("/edges", (*request).edgesPage, administer, actions{"remove": (*request).removeEdge})

	inside("/settings", (*request).workspacePage, manage, actions{
		"save": (*request).saveWorkspace, "add": (*request).addWorkspace,
	})
	inside("/settings/members", (*request).membersPage, manage, actions{
		"invite": (*request).invite,
		"revoke": (*request).revokeInvitation,
		"role":   (*request).setRole,
		"remove": (*request).removeMember,
	})
	inside("/settings/keys", (*request).keysPage, read, actions{
		"add": (*request).addKey, "revoke": (*request).revokeKey,
	}, "scopes")
	inside("/settings/domains", (*request).domainsPage, administer, actions{"add": (*request).addDomain})
	inside("/settings/domains/{domain}", (*request).domainPage, manage, actions{
		"cdn":         (*request).saveCDN,
		"save":        (*request).saveDomain,
		"remove":      (*request).removeDomain,
		"put-file":    (*request).putFile,
		"remove-file": (*request).removeFile,
	})
	inside("/settings/webhooks", (*request).webhooksPage, manage, actions{"add": (*request).addWebhook}, "events")
	inside("/settings/webhooks/{id}", (*request).webhookPage, manage, actions{
		"save":   (*request).saveWebhook,
		"test":   (*request).testWebhook,
		"retry":  (*request).retryWebhook,
		"remove": (*request).removeWebhook,
	}, "events")
	inside("/settings/audit", auditPage(workspaceLog), read, nil)
	inside("/settings/users", (*request).usersPage, administer, actions{
		"add": (*request).addUser, "edit": (*request).editUser,
	})
	inside("/settings/users/audit", auditPage(installationLog), read, nil)
	inside("/account", (*request).accountPage, read, actions{
		"password": (*request).changePassword, "end": (*request).endSession,
	})

	mux.Handle("GET /w/{workspace}/api/{path...}", apiProxy(api))
	mux.Handle("GET "+assetsPath+"{name}", c.assets)
	return withSecurityHeaders(mux)
}

func (a actions) with(name string, do handler) actions {
	more := maps.Clone(a)
	more[name] = do
	return more
}

// withSecurityHeaders takes no form from another site, and lets no token in a path leave as a referrer.
func withSecurityHeaders(pages http.Handler) http.Handler {
	pages = http.NewCrossOriginProtection().Handler(pages)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", contentSecurityPolicy)
		w.Header().Set("Referrer-Policy", "same-origin")
		w.Header().Set("Cross-Origin-Resource-Policy", "same-origin")
		pages.ServeHTTP(w, r)
	})
}
