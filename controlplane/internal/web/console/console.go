// Package console is the way into the control plane for people. Like the API's, its
// handlers translate; the rules are with the subjects that they call.
//
// A page is a path, a method of [visit] that shows it, and the template of that name. Its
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

// A step shows a page or carries out a form.
type step func(*visit) error

// actions has the forms of a page, by the name in their query.
type actions map[string]step

// Handler returns the console. It has the API serve its downloads and its stream of clicks.
func (c *Console) Handler(api http.Handler) http.Handler {
	c.assets = loadAssets()
	c.languages = newLanguages(c.assets)
	mux := http.NewServeMux()
	open := func(path string, show step, forms actions) { mux.Handle(path, c.serve(page{show: show, forms: forms})) }
	// A page inside a workspace names the scopes of which its forms need one, and the parameters that may be repeated.
	inside := func(path string, show step, need accounts.Scopes, forms actions, lists ...string) {
		mux.Handle("/w/{workspace}"+path, c.serve(page{(*visit).enter, show, need, forms, lists}))
	}
	const (
		read, write, moderate = accounts.ReadLinks, accounts.WriteLinks, accounts.Moderate
		manage, administer    = accounts.ManageWorkspace, accounts.Administer
	)

	open("/", func(*visit) error { return errNoPage }, nil)
	open("/{$}", (*visit).home, actions{"sign-out": (*visit).signOut})
	open("/preferences", func(*visit) error { return errNoPage }, actions{"prefer": (*visit).prefer})
	open("/sign-in", (*visit).signInPage, actions{"sign-in": (*visit).signIn})
	open(SetupPath+"{token}", (*visit).setupPage, actions{"set-up": (*visit).setUp})
	open("/join/{token}", (*visit).joinPage, actions{"join": (*visit).join, "accept": (*visit).accept})
	open(SingleSignOnPath, (*visit).leaveForProvider, nil)
	open(CallbackPath, (*visit).returnFromProvider, nil)
	open("/shorten", (*visit).publicPage, actions{"shorten": (*visit).shortenPublicly})
	open("/shorten/captcha/{file}", (*visit).challenge, nil)

	inside("/{$}", func(v *visit) error { return v.goTo("/links") }, read, nil)
	inside("/links", (*visit).linksPage, write, actions{
		"create": (*visit).createLink, "demo": (*visit).fillDemo,
	}, slices.Concat(editorLists, params.Repeatable{"tag"})...)
	switches := actions{
		"disable": disableLink(false), "stop": disableLink(true),
		"enable": (*visit).enableLink, "delete": (*visit).deleteLink,
	}
	inside("/links/{id}", (*visit).statsPage, write|moderate, switches)
	inside("/links/{id}/live", (*visit).livePage, write|moderate, switches)
	editing := switches.and("save", (*visit).saveLink) // A viewer may try the link.
	inside("/links/{id}/edit", (*visit).editPage, read, editing, editorLists...)
	inside("/links/{id}/history", (*visit).historyPage, write|moderate, switches.and("undo", (*visit).undoEdit))
	inside("/receipts/{id}", (*visit).receiptPage, read, nil)
	inside("/bulk", (*visit).bulkPage, write|moderate, actions{"edit": patient((*visit).editInBulk)}, "id", "tag")
	inside("/bulk/{id}", jobPage(bulk.BulkEdit), write|moderate, actions{
		"cancel": cancelJob(bulk.BulkEdit),
	}, "tag")
	inside("/stats", (*visit).statsPage, read, nil, "tag")
	inside("/live", (*visit).livePage, read, nil, "tag")
	inside("/imports", (*visit).importsPage, write, actions{
		"import": patient((*visit).importFile),
	}, "column", "understood")
	inside("/imports/{id}", jobPage(bulk.Import), write, actions{
		"cancel": cancelJob(bulk.Import), "delete": (*visit).deleteImport,
	})

	inside("/abuse", (*visit).deskPage, moderate, actions{
		"find": (*visit).find, "stop": patient((*visit).takeDown),
	})
	inside("/abuse/cases", (*visit).casesPage, read, nil)
	inside("/abuse/cases/{id}", (*visit).casePage, moderate, actions{"decide": patient((*visit).decide)})
	inside("/abuse/lists", (*visit).listsPage, moderate, actions{"add": (*visit).enlist, "remove": (*visit).delist})
	inside("/abuse/feeds", (*visit).feedsPage, administer, actions{
		"subscribe": patient(
			(*visit).subscribe,
		),
		"upload":  patient((*visit).uploadFeed),
		"refresh": patient((*visit).refreshFeed),
		"approve": (*visit).approveFeed,
		"remove":  (*visit).removeFeed,
	})
	inside("/abuse/policy", (*visit).policyPage, administer, actions{"save": (*visit).savePolicy})
	inside("/abuse/standings", (*visit).standingsPage, moderate, actions{
		"add": (*visit).addStanding, "edit": (*visit).editStanding,
	})
	inside("/abuse/bots", (*visit).botsPage, administer, actions{"save": (*visit).saveBots})
	inside("/abuse/audit", auditPage(ofDesk), read, nil)
	inside("/edges", (*visit).edgesPage, administer, actions{"remove": (*visit).removeEdge})

	inside("/settings", (*visit).workspacePage, manage, actions{
		"save": (*visit).saveWorkspace, "add": (*visit).addWorkspace,
	})
	inside("/settings/members", (*visit).membersPage, manage, actions{
		"invite": (*visit).invite,
		"revoke": (*visit).revokeInvitation,
		"role":   (*visit).setRole,
		"remove": (*visit).removeMember,
	})
	inside("/settings/keys", (*visit).keysPage, read, actions{
		"add": (*visit).addKey, "revoke": (*visit).revokeKey,
	}, "scopes")
	inside("/settings/domains", (*visit).domainsPage, administer, actions{"add": (*visit).addDomain})
	inside("/settings/domains/{domain}", (*visit).domainPage, manage, actions{
		"cdn":         (*visit).saveCDN,
		"save":        (*visit).saveDomain,
		"remove":      (*visit).removeDomain,
		"put-file":    (*visit).putFile,
		"remove-file": (*visit).removeFile,
	})
	inside("/settings/webhooks", (*visit).webhooksPage, manage, actions{"add": (*visit).addWebhook}, "events")
	inside("/settings/webhooks/{id}", (*visit).webhookPage, manage, actions{
		"save":   (*visit).saveWebhook,
		"test":   (*visit).testWebhook,
		"retry":  (*visit).retryWebhook,
		"remove": (*visit).removeWebhook,
	}, "events")
	inside("/settings/audit", auditPage(ofWorkspace), read, nil)
	inside("/settings/users", (*visit).usersPage, administer, actions{
		"add": (*visit).addUser, "edit": (*visit).editUser,
	})
	inside("/settings/users/audit", auditPage(ofInstallation), read, nil)
	inside("/account", (*visit).accountPage, read, actions{
		"password": (*visit).changePassword, "end": (*visit).endSession,
	})

	mux.Handle("GET /w/{workspace}/api/{path...}", throughAPI(api))
	mux.Handle("GET "+assetsPath+"{name}", c.assets)
	return guarded(mux)
}

func (a actions) and(name string, do step) actions {
	more := maps.Clone(a)
	more[name] = do
	return more
}

// guarded takes no form from another site, and lets no token in a path leave as a referrer.
func guarded(pages http.Handler) http.Handler {
	pages = http.NewCrossOriginProtection().Handler(pages)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", contentSecurityPolicy)
		w.Header().Set("Referrer-Policy", "same-origin")
		w.Header().Set("Cross-Origin-Resource-Policy", "same-origin")
		pages.ServeHTTP(w, r)
	})
}
