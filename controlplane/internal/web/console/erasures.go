package console

import (
	"cmp"
	"fmt"
	"strconv"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/erasure"
	"github.com/edgelink/edgelink/internal/problem"
)

func (r router) addErasurePages() {
	r.workspace("/links/{id}/erase", (*request).eraseLinkPage, accounts.WriteLinks, actions{
		"erase": confirmed((*request).eraseLink),
	})
	r.workspace("/settings/users/{id}/erase", (*request).eraseUserPage, accounts.Administer, actions{
		"erase": confirmed((*request).eraseUser),
	})
	r.workspace("/account/erase", (*request).eraseUserPage, accounts.ReadLinks, actions{
		"erase": confirmed((*request).eraseUser),
	})
	r.workspace("/settings/erase", (*request).eraseWorkspacePage, accounts.Administer, actions{
		"erase": confirmed((*request).eraseWorkspace),
	})
	r.workspace("/erasures/{id}", (*request).erasurePage, accounts.ReadLinks, nil)
}

// An erasureQuestion is the data of the page that asks whether to erase something.
type erasureQuestion struct {
	Kind erasure.Kind
	Name string
	// Back is the path in the workspace to which the user returns without erasing.
	Back string
}

// confirmed makes an action run only if the user has ticked the form's confirmation.
func confirmed(erase func(*request, erasure.Options) error) handler {
	return func(r *request) error {
		if !r.form.Has("confirm") {
			return problem.Invalid("confirm", "request_invalid", "tick the box to confirm the erasure")
		}
		return erase(r, erasure.Options{Evidence: r.form.Has("evidence")})
	}
}

func (r *request) eraseLinkPage() error {
	l, err := r.Links.GetErasable(r.ctx, r.actor, r.pathID())
	if err != nil {
		return err
	}
	if l.Erased() {
		return r.showErasure(r.Erasures.OfLink(r.ctx, r.actor, l.ID))
	}
	return r.render(
		"erase",
		erasureQuestion{Kind: erasure.KindLink, Name: l.ShortURL(), Back: fmt.Sprint("/links/", l.ID)},
	)
}

func (r *request) eraseLink(options erasure.Options) error {
	return r.showErasure(r.Erasures.EraseLink(r.ctx, r.actor, r.pathID(), options))
}

// erasedUser returns the id of the user that the page is about. The account's own page has none in its path.
func (r *request) erasedUser() string {
	return cmp.Or(r.http.PathValue("id"), strconv.FormatInt(r.actor.User, 10))
}

func (r *request) eraseUserPage() error {
	u, err := r.Accounts.GetErasableUser(r.ctx, r.actor, r.erasedUser())
	if err != nil {
		return err
	}
	question := erasureQuestion{Kind: erasure.KindUser, Name: u.Email, Back: "/settings/users"}
	if u.ID == r.actor.User {
		question.Back = "/account"
	}
	return r.render("erase", question)
}

func (r *request) eraseUser(options erasure.Options) error {
	e, err := r.Erasures.EraseUser(r.ctx, r.actor, r.erasedUser(), options)
	if err == nil && e.Subject == r.actor.User {
		return r.setSession(accounts.Session{}, "/sign-in")
	}
	return r.showErasure(e, err)
}

func (r *request) eraseWorkspacePage() error {
	if err := r.actor.Need(accounts.Administer); err != nil {
		return err
	}
	return r.render("erase", erasureQuestion{Kind: erasure.KindWorkspace, Name: r.workspace.Name, Back: "/settings"})
}

func (r *request) eraseWorkspace(options erasure.Options) error {
	e, err := r.Erasures.EraseWorkspace(r.ctx, r.actor, strconv.FormatInt(r.workspace.ID, 10), options)
	if err != nil {
		return err
	}
	return r.redirect(fmt.Sprint(workspacePath(accounts.DefaultWorkspace), "/erasures/", e.ID))
}

// showErasure redirects to an erasure's page, unless there is an error.
func (r *request) showErasure(e erasure.Erasure, err error) error {
	if err != nil {
		return err
	}
	return r.redirectInWorkspace("/erasures/%d", e.ID)
}

func (r *request) erasurePage() error {
	e, err := r.Erasures.Get(r.ctx, r.actor, r.pathID())
	if err != nil {
		return err
	}
	return r.render("erasure", e)
}
