package api

import (
	"context"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/installation"
)

func (a *API) installationRoutes(r router) {
	route(r.get("get-settings", "/settings", "Read the allowed URL schemes and CORS origins"), a.getSettings)
	op := r.patch("edit-settings", "/settings", "Change the allowed URL schemes and CORS origins")
	op.Description = "The change holds on all control planes at once. Edges are not concerned, so there is no receipt."
	route(op.needs(accounts.Administer), a.editSettings)
}

// InstallationSettings are the settings that an admin changes without a restart.
type InstallationSettings installation.Settings

// InstallationEdit is the request body that changes the [InstallationSettings].
type InstallationEdit installation.Edit

func (a *API) getSettings(ctx context.Context, actor accounts.Actor, _ *struct{}) (InstallationSettings, error) {
	settings, err := a.Installation.Get(ctx, actor)
	return InstallationSettings(settings), err
}

type editSettingsRequest struct{ Body InstallationEdit }

func (a *API) editSettings(
	ctx context.Context, actor accounts.Actor, in *editSettingsRequest,
) (InstallationSettings, error) {
	settings, err := a.Installation.Edit(ctx, actor, installation.Edit(in.Body))
	return InstallationSettings(settings), err
}
