package api

import (
	"github.com/edgelink/edgelink/controlplane/internal/accounts"
)

// bodyPermissions has a permission check for each operation with a body. The check runs before the body is read, so it
// must pass for every caller who could succeed. The services still make the exact checks, which may depend on the body.
var bodyPermissions = map[string]func(accounts.Actor) error{
	createLinkID:     needs(accounts.WriteLinks),
	"create-links":   needs(accounts.WriteLinks),
	"edit-link":      needs(accounts.WriteLinks | accounts.Moderate),
	"disable-link":   needs(accounts.WriteLinks | accounts.Moderate),
	"undo-link-edit": needs(accounts.WriteLinks | accounts.Moderate),
	"check-url":      needs(accounts.WriteLinks | accounts.Moderate),

	"start-import":      needs(accounts.WriteLinks),
	"preview-bulk-edit": needs(accounts.WriteLinks | accounts.Moderate),
	"start-bulk-edit":   needs(accounts.WriteLinks | accounts.Moderate),

	"add-domain":  needs(accounts.Administer),
	"edit-domain": needs(accounts.ManageWorkspace),
	"put-file":    needs(accounts.ManageWorkspace),

	"add-workspace":  needs(accounts.Administer),
	"edit-workspace": needs(accounts.ManageWorkspace),
	"add-demo":       needs(accounts.Administer),
	"set-member":     needs(accounts.ManageWorkspace),
	"invite":         needs(accounts.ManageWorkspace),
	"add-key":        accounts.Actor.NeedKeyManagement,

	"sign-in":         func(accounts.Actor) error { return nil },
	"change-password": accounts.Actor.NeedSession,
	"add-user":        needs(accounts.Administer),
	"edit-user":       needs(accounts.Administer),

	"take-down":        needs(accounts.Moderate),
	"preview-takedown": needs(accounts.Moderate),
	"approve-case":     needs(accounts.Moderate),
	"warn-case":        needs(accounts.Moderate),
	"block-case":       needs(accounts.Moderate),
	"undo-case":        needs(accounts.Moderate),
	"edit-policy":      needs(accounts.Administer),
	"add-entries":      needs(accounts.Moderate),
	"remove-entries":   needs(accounts.Moderate),
	"edit-standing":    needs(accounts.Moderate),
	"subscribe-feed":   needs(accounts.Administer),
	"upload-feed":      needs(accounts.Administer),

	"add-webhook":  needs(accounts.ManageWorkspace),
	"edit-webhook": needs(accounts.ManageWorkspace),
	"set-bots":     needs(accounts.Administer),
	"send-cdn-log": needs(accounts.SendLogs),
}

// needs returns a check that passes if the actor has any of the scopes.
func needs(scopes accounts.Scopes) func(accounts.Actor) error {
	return func(actor accounts.Actor) error { return actor.Need(scopes) }
}
