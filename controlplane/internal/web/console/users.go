package console

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/db"
)

func (v *visit) usersPage() error {
	all, err := v.Accounts.Users(v.ctx, v.actor)
	if err != nil {
		return err
	}
	wanted := strings.ToLower(v.read(v.query).text("q"))
	all = slices.DeleteFunc(
		all,
		func(u accounts.User) bool { return !strings.Contains(strings.ToLower(u.Email+" "+u.Name), wanted) },
	)
	return v.render("users", struct {
		Users []accounts.User
		More  int
	}{all[:min(len(all), pageSize)], max(0, len(all)-pageSize)})
}

func (v *visit) userFields() accounts.UserFields {
	form := v.read(v.form)
	return accounts.UserFields{
		Name:     form.text("name"),
		Password: form.Get("password"),
		Role:     form.Get("role"),
		Disabled: new(form.Has("disabled")),
	}
}

func (v *visit) addUser() error {
	_, err := v.Accounts.AddUser(v.ctx, v.actor, v.form.Get("email"), v.userFields())
	return v.done("saved", err)
}

func userValues(u accounts.User) url.Values {
	return valuesOf(map[string]any{"name": u.Name, "role": u.Role, "disabled": u.Disabled})
}

func (v *visit) editUser() error {
	stored := func() (url.Values, error) {
		all, err := v.Accounts.Users(v.ctx, v.actor)
		at := slices.IndexFunc(all, func(u accounts.User) bool { return u.ID == db.ParseID(v.query.Get("user")) })
		if at < 0 {
			return nil, cmp.Or[error](err, errNoPage)
		}
		return userValues(all[at]), nil
	}
	if _, err := v.mergeForm(stored); err != nil {
		return err
	}
	_, err := v.Accounts.EditUser(v.ctx, v.actor, v.query.Get("user"), v.userFields())
	return v.done("saved", err)
}
