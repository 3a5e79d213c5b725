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
func (v *visit) authenticate(workspace string) (signedIn bool, _ error) {
	actor, err := v.Accounts.Authenticate(v.ctx, signin.SessionToken(v.r), workspace)
	if p, refused := errors.AsType[*problem.Problem](
		err,
	); refused && p.Status == http.StatusUnauthorized ||
		err == nil && actor.SessionID() == 0 {
		return false, nil
	}
	v.actor, v.actor.From = actor, v.from()
	return err == nil, err
}

// enter comes before each page of a workspace.
func (v *visit) enter() error {
	signedIn, err := v.authenticate(v.r.PathValue("workspace"))
	if err != nil {
		return err
	}
	if !signedIn && v.isSwap() { // The script keeps the page, with what has been typed into it.
		v.answered = true
		v.w.WriteHeader(http.StatusUnauthorized)
		return nil
	}
	if !signedIn {
		return v.redirect(address("/sign-in", nil, "next", (&frame{v: v}).Here()))
	}
	if v.workspace, err = v.Accounts.Workspace(v.ctx, v.actor); err != nil {
		return err
	}
	if id := strconv.FormatInt(v.workspace.ID, 10); id != cookie(v.r, workspaceCookie) && !v.isSwap() {
		v.setCookie(workspaceCookie, id, year)
	}
	v.zone, err = link.ParseZone(v.workspace.TimeZone)
	return err
}

// home leads to the workspace that was last worked in.
func (v *visit) home() error {
	signedIn, err := v.authenticate(cookie(v.r, workspaceCookie))
	if problem.Code(err) == "workspace_not_found" {
		signedIn, err = v.authenticate("")
	}
	switch {
	case err != nil:
		return err
	case !signedIn:
		return v.redirect("/sign-in")
	case v.actor.Workspace == 0:
		return v.render("homeless", nil)
	case !v.actor.Can(accounts.WriteLinks) && v.actor.Can(accounts.Moderate):
		return v.redirect(workspacePath(v.actor.Workspace) + "/abuse")
	}
	return v.redirect(workspacePath(v.actor.Workspace) + "/links")
}

func (v *visit) signInPage() error {
	needsSetup, err := v.Accounts.NeedsSetup(v.ctx)
	_, public, publicErr := v.Enforcer.Public(v.ctx)
	if err = cmp.Or(err, publicErr); err != nil {
		return err
	}
	return v.render("sign-in", struct{ NeedsSetup, Public bool }{needsSetup, public})
}

func (v *visit) attempt() accounts.SignIn {
	return accounts.SignIn{
		Email:     v.form.Get("email"),
		Password:  v.form.Get("password"),
		From:      v.from(),
		UserAgent: v.r.UserAgent(),
	}
}

func (v *visit) signIn() error {
	session, err := v.Accounts.SignIn(v.ctx, v.attempt())
	return v.begin(session, err, local(v.query.Get("next")))
}

// begin gives the browser its session, unless there is an error in its place.
func (v *visit) begin(session accounts.Session, err error, next string) error {
	if err != nil {
		return err
	}
	signin.SetCookie(v.w, session, v.Secure)
	return v.redirect(next)
}

func (v *visit) signOut() error {
	signedIn, err := v.authenticate("")
	if signedIn {
		_, err = v.Accounts.EndSession(v.ctx, v.actor, "", "current")
	}
	return v.begin(accounts.Session{}, err, "/sign-in")
}
