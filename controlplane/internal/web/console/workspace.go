package console

import (
	"net/url"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
)

// workspaceValues has the name only for those who may change it.
func (v *visit) workspaceValues() (url.Values, error) {
	w, err := v.Accounts.Workspace(v.ctx, v.actor)
	values := url.Values{"time_zone": {w.TimeZone}}
	if v.actor.Can(accounts.Administer) {
		values.Set("name", w.Name)
	}
	return values, err
}

func (v *visit) workspacePage() error {
	values, err := v.workspaceValues()
	if err != nil {
		return err
	}
	return v.render("workspace", values)
}

func (v *visit) workspaceFields() accounts.WorkspaceFields {
	form := v.read(v.form)
	return accounts.WorkspaceFields{Name: form.text("name"), TimeZone: form.text("time_zone")}
}

func (v *visit) saveWorkspace() error {
	if _, err := v.mergeForm(v.workspaceValues); err != nil {
		return err
	}
	_, err := v.Accounts.EditWorkspace(v.ctx, v.actor, v.workspaceFields())
	return v.done("saved", err)
}

func (v *visit) addWorkspace() error {
	w, err := v.Accounts.AddWorkspace(v.ctx, v.actor, v.workspaceFields())
	if err != nil {
		return err
	}
	return v.redirect(workspacePath(w.ID) + "/links")
}
