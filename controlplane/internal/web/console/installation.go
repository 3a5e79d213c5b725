package console

import (
	"net/url"
	"strings"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/installation"
)

func (r router) addInstallationPages() {
	r.workspace("/settings/installation", (*request).installationPage, accounts.Administer, actions{
		"save": (*request).saveInstallation,
	})
}

func installationValues(settings installation.Settings) url.Values {
	return valuesOf(map[string]any{
		"allowed_schemes": listValue(settings.Schemes),
		"cors_origins":    strings.Join(settings.Origins, "\n"),
	})
}

func (r *request) installationPage() error {
	settings, err := r.Installation.Get(r.ctx, r.actor)
	if err != nil {
		return err
	}
	return r.render("installation", struct {
		Values        url.Values
		ServerSchemes []string
	}{Values: installationValues(settings), ServerSchemes: settings.ServerSchemes})
}

func (r *request) saveInstallation() error {
	edited, err := r.mergeForm(func() (url.Values, error) {
		settings, err := r.Installation.Get(r.ctx, r.actor)
		return installationValues(settings), err
	})
	if err != nil {
		return err
	}
	form := r.reader(r.form)
	_, err = r.Installation.Edit(r.ctx, r.actor, installation.Edit{
		Schemes: ifEdited(edited, "allowed_schemes", form.list("allowed_schemes")),
		Origins: ifEdited(edited, "cors_origins", form.lines("cors_origins")),
	})
	return r.finish("saved", err)
}
