package console

import (
	"maps"
	"net/http"
	"slices"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/bulk"
	"github.com/edgelink/edgelink/internal/params"
)

// A handler shows a page or runs the action of a form.
type handler func(*request) error

// actions maps the "do" parameter of each of a page's forms to its handler.
type actions map[string]handler

// with returns a copy of the actions that has one more.
func (a actions) with(name string, action handler) actions {
	extended := maps.Clone(a)
	extended[name] = action
	return extended
}

// A router registers the console's pages.
type router struct {
	console *Console
	mux     *http.ServeMux
}

// public registers a page that is outside of any workspace and needs no session.
func (r router) public(path string, show handler, forms actions) {
	r.mux.Handle(path, r.console.serve(page{show: show, actions: forms}))
}

// workspace registers a page below /w/{workspace}. Posting any of its forms needs one of the scopes. Only the query
// parameters and form fields in repeatable may occur more than once.
func (r router) workspace(path string, show handler, scopes accounts.Scopes, forms actions, repeatable ...string) {
	p := page{
		enterWorkspace: (*request).enterWorkspace,
		show:           show,
		scopes:         scopes,
		actions:        forms,
		repeatable:     repeatable,
	}
	r.mux.Handle("/w/{workspace}"+path, r.console.serve(p))
}

func notFound(*request) error { return errNoPage }

func redirectToLinks(r *request) error { return r.redirectInWorkspace("/links") }

func (r router) addPublicPages() {
	r.public("/", notFound, nil)
	r.public("/{$}", (*request).home, actions{
		"sign-out": (*request).signOut,
	})
	r.public("/preferences", notFound, actions{
		"prefer": (*request).savePreferences,
	})
	r.public("/sign-in", (*request).signInPage, actions{
		"sign-in": (*request).signIn,
	})
	r.public(SetupPath+"{token}", (*request).setupPage, actions{
		"set-up": (*request).setUp,
	})
	r.public("/join/{token}", (*request).joinPage, actions{
		"join":   (*request).join,
		"accept": (*request).acceptInvitation,
	})
	r.public(SingleSignOnPath, (*request).startSSO, nil)
	r.public(CallbackPath, (*request).finishSSO, nil)
	r.public("/shorten", (*request).publicPage, actions{
		"shorten": (*request).shortenPublicly,
	})
	r.public("/shorten/captcha/{file}", (*request).serveCaptcha, nil)
}

const writeOrModerate = accounts.WriteLinks | accounts.Moderate

func (r router) addLinkPages() {
	r.workspace("/{$}", redirectToLinks, accounts.ReadLinks, nil)
	r.workspace("/links", (*request).linksPage, accounts.WriteLinks, actions{
		"create": (*request).createLink,
		"demo":   (*request).fillDemo,
	}, slices.Concat(editorRepeatable, params.Repeatable{"tag"})...)
	linkActions := actions{
		"disable":   disableLink(false),
		"stop":      disableLink(true),
		"enable":    (*request).enableLink,
		"delete":    (*request).deleteLink,
		"duplicate": (*request).duplicateLink,
	}
	r.workspace("/links/{id}", (*request).statsPage, writeOrModerate, linkActions)
	r.workspace("/links/{id}/live", (*request).livePage, writeOrModerate, linkActions)
	r.addEditorPages(linkActions)
	r.addQRPages(linkActions)
	addressActions := linkActions.
		with("rename", (*request).renameLink).
		with("add-alias", (*request).addAlias).
		with("remove-alias", (*request).removeAlias)
	r.workspace("/links/{id}/addresses", (*request).addressesPage, writeOrModerate, addressActions)
	r.workspace("/links/{id}/restore", (*request).restorePage, accounts.WriteLinks, actions{
		"restore": (*request).restoreLink,
	})
	historyActions := linkActions.with("undo", (*request).undoEdit)
	r.workspace("/links/{id}/history", (*request).historyPage, writeOrModerate, historyActions)
	r.workspace("/receipts/{id}", (*request).receiptPage, accounts.ReadLinks, nil)
	r.workspace("/stats", (*request).statsPage, accounts.ReadLinks, nil, "tag")
	r.workspace("/live", (*request).livePage, accounts.ReadLinks, nil, "tag")
	r.workspace("/imports", (*request).importsPage, accounts.WriteLinks, actions{
		"import": longRunning((*request).importFile),
	}, "column", "understood")
	r.workspace("/imports/{id}", jobPage(bulk.Import), accounts.WriteLinks, actions{
		"cancel": cancelJob(bulk.Import),
		"delete": (*request).deleteImport,
	})
}

func (r router) addAbusePages() {
	r.workspace("/abuse", (*request).lookupPage, accounts.Moderate, actions{
		"find": (*request).submitLookup,
		"stop": longRunning((*request).takeDown),
	})
	r.workspace("/abuse/cases", (*request).casesPage, accounts.ReadLinks, nil)
	r.workspace("/abuse/cases/{id}", (*request).casePage, accounts.Moderate, actions{
		"decide": longRunning((*request).decideCase),
	})
	r.workspace("/abuse/lists", (*request).listsPage, accounts.Moderate, actions{
		"add":    (*request).addListEntries,
		"remove": (*request).removeListEntries,
	})
	r.workspace("/abuse/feeds", (*request).feedsPage, accounts.Administer, actions{
		"subscribe": longRunning((*request).subscribeToFeed),
		"upload":    longRunning((*request).uploadFeed),
		"refresh":   longRunning((*request).refreshFeed),
		"approve":   (*request).approveFeed,
		"remove":    (*request).removeFeed,
	})
	r.workspace("/abuse/policy", (*request).policyPage, accounts.Administer, actions{
		"save": (*request).savePolicy,
	})
	r.workspace("/abuse/standings", (*request).standingsPage, accounts.Moderate, actions{
		"add":  (*request).addStanding,
		"edit": (*request).editStanding,
	})
	r.workspace("/abuse/bots", (*request).botsPage, accounts.Administer, actions{
		"save": (*request).saveBots,
	})
	r.workspace("/abuse/audit", auditPage(moderationLog), accounts.ReadLinks, nil)
	r.workspace("/edges", (*request).edgesPage, accounts.Administer, actions{
		"remove":       (*request).removeEdge,
		"add":          (*request).addEdgeToken,
		"revoke":       (*request).revokeEdge,
		"revoke-token": (*request).revokeEdgeToken,
	})
}

func (r router) addSettingsPages() {
	r.workspace("/settings", (*request).workspacePage, accounts.ManageWorkspace, actions{
		"save": (*request).saveWorkspace,
		"add":  (*request).addWorkspace,
	})
	r.workspace("/settings/members", (*request).membersPage, accounts.ManageWorkspace, actions{
		"invite": (*request).invite,
		"revoke": (*request).revokeInvitation,
		"role":   (*request).setRole,
		"remove": (*request).removeMember,
	})
	r.workspace("/settings/keys", (*request).keysPage, accounts.ReadLinks, actions{
		"add":    (*request).addKey,
		"revoke": (*request).revokeKey,
	}, "scopes")
	r.workspace("/settings/webhooks", (*request).webhooksPage, accounts.ManageWorkspace, actions{
		"add": (*request).addWebhook,
	}, "events")
	r.workspace("/settings/webhooks/{id}", (*request).webhookPage, accounts.ManageWorkspace, actions{
		"save":   (*request).saveWebhook,
		"test":   (*request).testWebhook,
		"retry":  (*request).retryWebhook,
		"remove": (*request).removeWebhook,
	}, "events")
	r.workspace("/settings/audit", auditPage(workspaceLog), accounts.ReadLinks, nil)
	r.workspace("/settings/users", (*request).usersPage, accounts.Administer, actions{
		"add":  (*request).addUser,
		"edit": (*request).editUser,
	})
	r.workspace("/settings/users/audit", auditPage(installationLog), accounts.ReadLinks, nil)
	r.workspace("/account", (*request).accountPage, accounts.ReadLinks, actions{
		"password": (*request).changePassword,
		"end":      (*request).endSession,
	})
}
