package console

import "github.com/edgelink/edgelink/controlplane/internal/accounts"

func (v *visit) workspacePage() error { return v.render("workspace", nil) }

func (v *visit) workspaceFields() accounts.WorkspaceFields {
	form := v.read(v.form)
	return accounts.WorkspaceFields{Name: form.text("name"), TimeZone: form.text("time_zone")}
}

func (v *visit) saveWorkspace() error {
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
