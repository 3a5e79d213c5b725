// Package signin owns the sign-in page for visitors of members-only links, and the session cookie. It sends a member
// back to the link with a signed pass, so the destination never appears in its responses.
package signin

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/page"
	"github.com/edgelink/edgelink/internal/params"
	"github.com/edgelink/edgelink/internal/problem"
	"github.com/edgelink/edgelink/internal/sqlscan"
	"github.com/edgelink/edgelink/internal/visitor"
	"github.com/edgelink/edgelink/internal/wire"
)

const (
	maxFormBytes = 8 << 10
	timeout      = 15 * time.Second
)

// A Gate serves the sign-in page at [wire.GatePath].
type Gate struct {
	Accounts *accounts.Store
	Links    *links.Store
	DB       sqlscan.Querier
	// Secure is true if visitors connect by HTTPS, and marks the session cookie as secure.
	Secure bool
	// SingleSignOn is the path that starts single sign-on. It is empty if no provider is configured.
	SingleSignOn string
	Log          *slog.Logger
}

// Handler returns the gate's handler, which refuses forms that are posted from another site.
func (g *Gate) Handler() http.Handler {
	return http.NewCrossOriginProtection().Handler(http.HandlerFunc(g.serve))
}

func (g *Gate) serve(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), timeout)
	defer cancel()
	r.Body = http.MaxBytesReader(w, r.Body, maxFormBytes)
	if err := params.ValidateForm(r); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	shown := page.Page{Kind: page.SignedIn}
	status := http.StatusOK
	token, err := g.sessionToken(ctx, w, r)
	if err == nil {
		shown.Form, err = g.passForm(ctx, token, r)
	}
	p, refused := errors.AsType[*problem.Problem](err)
	switch {
	case refused:
		shown, status = refusalPage(w, p)
		shown.Form = g.signInForm(r)
	case err != nil:
		shown, status = errorPage(problem.FromError(r.Context(), g.Log, err))
	}
	g.theme(ctx, r).Send(w, r, shown, status)
}

// theme returns the theme of the domain that the edge has named in the query, or of the default domain. It does not
// depend on the link, of which a visitor who is not signed in must learn nothing. In an outage, the theme is plain.
func (g *Gate) theme(ctx context.Context, r *http.Request) *page.Theme {
	domains, err := origin.ReadDomains(ctx, g.DB)
	if err != nil {
		return page.PlainTheme()
	}
	d := domains.ForHostHeader(r.URL.Query().Get("domain"))
	site, err := origin.ReadSite(ctx, g.DB, d.ID)
	if err != nil {
		return page.PlainTheme()
	}
	return page.EdgeTheme(&site, d.Scheme+"://"+d.Name())
}

func (g *Gate) signInForm(r *http.Request) *page.Form {
	form := &page.Form{AskEmail: true, AskPassword: true, Email: r.PostFormValue("email")}
	if g.SingleSignOn != "" {
		form.SingleSignOnURL = g.SingleSignOn + "?next=" + url.QueryEscape(r.URL.RequestURI())
	}
	return form
}

// errorPage returns the page and the status for an internal error.
func errorPage(p *problem.Problem) (page.Page, int) {
	if p.Status == http.StatusServiceUnavailable {
		return page.Page{Kind: page.Unavailable}, p.Status
	}
	return page.Page{Kind: page.InternalError, Address: p.ID}, p.Status
}

// refusalPage returns the page and the status for a visitor who is not let through.
func refusalPage(w http.ResponseWriter, p *problem.Problem) (page.Page, int) {
	switch {
	case p.Status == http.StatusTooManyRequests:
		page.SetRetryAfter(w, p.RetryAfter)
		return page.TooManyAttempts(), p.Status
	case p.Code == "sign_in_failed":
		return page.Page{Kind: page.SignInFailed}, http.StatusForbidden
	case p.Status == http.StatusUnauthorized:
		return page.Page{Kind: page.SignIn}, http.StatusOK
	}
	return page.Page{Kind: page.NotAMember}, http.StatusForbidden // A link that does not exist gets the same page.
}

// sessionToken signs the visitor in if the request posts the form. Otherwise it returns the token in the session
// cookie.
func (g *Gate) sessionToken(ctx context.Context, w http.ResponseWriter, r *http.Request) (token string, _ error) {
	if r.Method != http.MethodPost {
		return SessionToken(r), nil
	}
	s, err := g.Accounts.SignIn(ctx, accounts.SignIn{
		Email:     r.PostFormValue("email"),
		Password:  r.PostFormValue("password"),
		From:      visitor.ClientFrom(ctx),
		UserAgent: r.UserAgent(),
	})
	if err == nil {
		SetCookie(w, s, g.Secure)
	}
	return s.Token, err
}

// passForm checks that the session belongs to a member of the link's workspace, and returns the form that posts a pass
// to the link.
func (g *Gate) passForm(ctx context.Context, token string, r *http.Request) (*page.Form, error) {
	if _, err := g.Accounts.Authenticate(ctx, token, ""); err != nil {
		return nil, err
	}
	id, _ := strconv.ParseInt(strings.TrimPrefix(r.URL.Path, wire.GatePath), 10, 64) // A malformed id finds no link.
	l, err := g.Links.Get(ctx, accounts.SystemActor("gate"), id)
	if err != nil {
		return nil, err
	}
	if _, err := g.Accounts.Authenticate(ctx, token, strconv.FormatInt(l.Workspace, 10)); err != nil {
		return nil, err
	}
	if !l.MembersOnly {
		return nil, links.NotFound()
	}
	settings, err := origin.ReadSettings(ctx, g.DB)
	return &page.Form{
		Action: l.Domain.ShortURLWithPath(l.Code, r.URL.Query().Get("p"), r.URL.Query().Get("q")),
		Pass:   settings.IssuePass(l.ID, time.Now()),
	}, err
}
