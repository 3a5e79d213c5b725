package console

import (
	"net/url"
	"slices"
	"strings"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/db"
)

func (r *request) usersPage() error {
	all, err := r.Accounts.Users(r.ctx, r.actor)
	if err != nil {
		return err
	}
	wanted := strings.ToLower(r.reader(r.query).text("q"))
	all = slices.DeleteFunc(all, func(u accounts.User) bool {
		return !strings.Contains(strings.ToLower(u.Email+" "+u.Name), wanted)
	})
	return r.render("users", struct {
		Users []accounts.User
		More  int
	}{Users: all[:min(len(all), pageSize)], More: max(0, len(all)-pageSize)})
}

func (r *request) userFields() accounts.UserFields {
	form := r.reader(r.form)
	return accounts.UserFields{
		Name:     form.text("name"),
		Password: form.Get("password"),
		Role:     form.Get("role"),
		Disabled: new(form.Has("disabled")),
	}
}

func (r *request) addUser() error {
	_, err := r.Accounts.AddUser(r.ctx, r.actor, r.form.Get("email"), r.userFields())
	return r.finish("saved", err)
}

func userValues(u accounts.User) url.Values {
	return valuesOf(map[string]any{"name": u.Name, "role": u.Role, "disabled": u.Disabled})
}

func (r *request) editUser() error {
	stored := func() (url.Values, error) {
		all, err := r.Accounts.Users(r.ctx, r.actor)
		if err != nil {
			return nil, err
		}
		id := db.ParseID(r.query.Get("user"))
		for _, user := range all {
			if user.ID == id {
				return userValues(user), nil
			}
		}
		return nil, errNoPage
	}
	if _, err := r.mergeForm(stored); err != nil {
		return err
	}
	_, err := r.Accounts.EditUser(r.ctx, r.actor, r.query.Get("user"), r.userFields())
	return r.finish("saved", err)
}
