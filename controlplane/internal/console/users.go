package console

import (
	"slices"
	"strings"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
)

func (v *visit) usersPage() error {
	all, err := v.Accounts.Users(v.ctx, v.actor)
	if err != nil {
		return err
	}
	wanted := strings.ToLower(v.read(v.query).text("q"))
	all = slices.DeleteFunc(all, func(u accounts.User) bool { return !strings.Contains(strings.ToLower(u.Email+" "+u.Name), wanted) })
	return v.render("users", struct {
		Users []accounts.User
		More  int
	}{all[:min(len(all), pageSize)], max(0, len(all)-pageSize)})
}

func (v *visit) userFields() accounts.UserFields {
	form := v.read(v.form)
	return accounts.UserFields{Name: form.text("name"), Password: form.Get("password"), Role: form.Get("role"), Disabled: new(form.Has("disabled"))}
}

func (v *visit) addUser() error {
	_, err := v.Accounts.AddUser(v.ctx, v.actor, v.form.Get("email"), v.userFields())
	return v.done("saved", err)
}

func (v *visit) editUser() error {
	_, err := v.Accounts.EditUser(v.ctx, v.actor, v.query.Get("user"), v.userFields())
	return v.done("saved", err)
}
