package console

import (
	"net/url"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
)

// workspaceValues returns the form's values. Only an administrator's form has the name.
func (r *request) workspaceValues() (url.Values, error) {
	w, err := r.Accounts.Workspace(r.ctx, r.actor)
	values := url.Values{"time_zone": {w.TimeZone}}
	if r.actor.Can(accounts.Administer) {
		values.Set("name", w.Name)
	}
	return values, err
}

func (r *request) workspacePage() error {
	values, err := r.workspaceValues()
	if err != nil {
		return err
	}
	return r.render("workspace", values)
}

func (r *request) workspaceFields() accounts.WorkspaceFields {
	form := r.reader(r.form)
	return accounts.WorkspaceFields{Name: form.text("name"), TimeZone: form.text("time_zone")}
}

func (r *request) saveWorkspace() error {
	if _, err := r.mergeForm(r.workspaceValues); err != nil {
		return err
	}
	_, err := r.Accounts.EditWorkspace(r.ctx, r.actor, r.workspaceFields())
	return r.finish("saved", err)
}

func (r *request) addWorkspace() error {
	w, err := r.Accounts.AddWorkspace(r.ctx, r.actor, r.workspaceFields())
	if err != nil {
		return err
	}
	return r.redirect(workspacePath(w.ID) + "/links")
}
