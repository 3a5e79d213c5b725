package console

import (
	"errors"
	"net/http"
	"strconv"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/web/signin"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/problem"
)

// authenticate sets the actor from the browser's session cookie. Without a valid session the actor stays zero.
func (r *request) authenticate(workspace string) (signedIn bool, _ error) {
	actor, err := r.Accounts.Authenticate(r.ctx, signin.SessionToken(r.http), workspace)
	p, isProblem := errors.AsType[*problem.Problem](err)
	if isProblem && p.Status == http.StatusUnauthorized {
		return false, nil
	}
	// An API key in the cookie is not a session.
	if err == nil && actor.SessionID() == 0 {
		return false, nil
	}
	r.actor = actor
	r.actor.From = r.client()
	return err == nil, err
}

// enterWorkspace runs before each page of a workspace. It authenticates the user and loads the workspace, or else asks
// the user to sign in.
func (r *request) enterWorkspace() error {
	signedIn, err := r.authenticate(r.http.PathValue("workspace"))
	if err != nil {
		return err
	}
	// The script gets a status and no redirect, so that it can keep the page and what the user has typed.
	if !signedIn && r.isSwap() {
		r.responded = true
		r.writer.WriteHeader(http.StatusUnauthorized)
		return nil
	}
	if !signedIn {
		return r.redirect(buildURL("/sign-in", nil, "next", (&frame{req: r}).CurrentURL()))
	}
	if r.workspace, err = r.Accounts.Workspace(r.ctx, r.actor); err != nil {
		return err
	}
	id := strconv.FormatInt(r.workspace.ID, 10)
	if id != cookie(r.http, workspaceCookie) && !r.isSwap() {
		r.setCookie(workspaceCookie, id, year)
	}
	r.zone, err = link.ParseZone(r.workspace.TimeZone)
	return err
}

// home redirects to the workspace that the user last worked in.
func (r *request) home() error {
	signedIn, err := r.authenticate(cookie(r.http, workspaceCookie))
	if problem.Code(err) == "workspace_not_found" {
		signedIn, err = r.authenticate("")
	}
	switch {
	case err != nil:
		return err
	case !signedIn:
		return r.redirect("/sign-in")
	case r.actor.Workspace == 0:
		return r.render("no-workspace", nil)
	case !r.actor.Can(accounts.WriteLinks) && r.actor.Can(accounts.Moderate):
		return r.redirect(workspacePath(r.actor.Workspace) + "/abuse")
	}
	return r.redirect(workspacePath(r.actor.Workspace) + "/links")
}

func (r *request) signInPage() error {
	needsSetup, err := r.Accounts.NeedsSetup(r.ctx)
	if err != nil {
		return err
	}
	_, public, err := r.Enforcer.Public(r.ctx)
	if err != nil {
		return err
	}
	return r.render("sign-in", struct{ NeedsSetup, Public bool }{NeedsSetup: needsSetup, Public: public})
}

func (r *request) credentials() accounts.SignIn {
	return accounts.SignIn{
		Email:     r.form.Get("email"),
		Password:  r.form.Get("password"),
		From:      r.client(),
		UserAgent: r.http.UserAgent(),
	}
}

func (r *request) signIn() error {
	session, err := r.Accounts.SignIn(r.ctx, r.credentials())
	if err != nil {
		return err
	}
	return r.setSession(session, localURL(r.query.Get("next")))
}

// setSession stores a session in the browser's cookie, and redirects to next. A zero session signs the browser out.
func (r *request) setSession(session accounts.Session, next string) error {
	signin.SetCookie(r.writer, session, r.Secure)
	return r.redirect(next)
}

func (r *request) signOut() error {
	signedIn, err := r.authenticate("")
	if err != nil {
		return err
	}
	if signedIn {
		if _, err := r.Accounts.EndSession(r.ctx, r.actor, "", "current"); err != nil {
			return err
		}
	}
	return r.setSession(accounts.Session{}, "/sign-in")
}
