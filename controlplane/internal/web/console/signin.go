package console

import (
	"cmp"
	"errors"
	"net/http"
	"strconv"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/web/signin"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/problem"
)

// authenticate finds the actor of the browser's session, who stays zero if it has none.
func (r *request) authenticate(workspace string) (signedIn bool, _ error) {
	actor, err := r.Accounts.Authenticate(r.ctx, signin.SessionToken(r.http), workspace)
	if p, refused := errors.AsType[*problem.Problem](err); refused && p.Status == http.StatusUnauthorized ||
		err == nil && actor.SessionID() == 0 {
		return false, nil
	}
	r.actor, r.actor.From = actor, r.client()
	return err == nil, err
}

// enterWorkspace comes before each page of a workspace.
func (r *request) enterWorkspace() error {
	signedIn, err := r.authenticate(r.http.PathValue("workspace"))
	if err != nil {
		return err
	}
	if !signedIn && r.isSwap() { // The script keeps the page, with what has been typed into it.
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
	if id := strconv.FormatInt(r.workspace.ID, 10); id != cookie(r.http, workspaceCookie) && !r.isSwap() {
		r.setCookie(workspaceCookie, id, year)
	}
	r.zone, err = link.ParseZone(r.workspace.TimeZone)
	return err
}

// home leads to the workspace that was last worked in.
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
	_, public, publicErr := r.Enforcer.Public(r.ctx)
	if err = cmp.Or(err, publicErr); err != nil {
		return err
	}
	return r.render("sign-in", struct{ NeedsSetup, Public bool }{needsSetup, public})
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
	return r.setSession(session, err, localURL(r.query.Get("next")))
}

// setSession gives the browser its session, unless there is an error in its place.
func (r *request) setSession(session accounts.Session, err error, next string) error {
	if err != nil {
		return err
	}
	signin.SetCookie(r.writer, session, r.Secure)
	return r.redirect(next)
}

func (r *request) signOut() error {
	signedIn, err := r.authenticate("")
	if signedIn {
		_, err = r.Accounts.EndSession(r.ctx, r.actor, "", "current")
	}
	return r.setSession(accounts.Session{}, err, "/sign-in")
}
