package webhooks

import (
	"cmp"
	"context"
	"fmt"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/audit"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/changelog"
	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/controlplane/internal/outbound"
	"github.com/edgelink/edgelink/internal/patch"
	"github.com/edgelink/edgelink/internal/plainjson"
	"github.com/edgelink/edgelink/internal/problem"
)

const (
	maxSecretBytes = 200
	maxNameLength  = 60
)

// Fields is an edit of a webhook. A field that is left out keeps its value.
type Fields struct {
	Name     patch.Field[string]   `json:"name" required:"false" doc:"A name that distinguishes the webhook from others."`
	URL      patch.Field[string]   `json:"url" required:"false"`
	Events   patch.Field[[]string] `json:"events" required:"false" doc:"The event types that the webhook gets, or groups such as link.*. An empty list means all events."`
	Secret   patch.Field[string]   `json:"secret" required:"false" doc:"The secret that signs requests. For the standard format, a secret is generated if this is null or was never given. For DingTalk, it is the robot's SEC key."`
	Disabled patch.Field[bool]     `json:"disabled" required:"false"`
}

// A NewWebhook is a request to add a webhook.
type NewWebhook struct {
	Fields
	Format       string `json:"format,omitempty" enum:"standard,slack,dingtalk,wecom" doc:"The format of the requests. The default is standard."`
	Installation bool   `json:"installation,omitempty" doc:"Whether the webhook gets the events of all workspaces and of moderation."`
}

// Add adds a webhook, which gets the events that happen from now on.
func (s *Store) Add(ctx context.Context, actor accounts.Actor, n NewWebhook) (added Webhook, _ error) {
	workspace, err := owningWorkspace(actor, n.Installation)
	if err != nil {
		return Webhook{}, err
	}
	write := func(ctx context.Context, tx *changelog.Tx, entry *audit.Change) error {
		others, err := readHooks(ctx, tx, `WHERE workspace_id = ?`, workspace)
		if err != nil {
			return err
		}
		if len(others) >= maxPerWorkspace {
			return problem.Invalid("", "too_many_webhooks",
				"there are %d webhooks, which is the limit", maxPerWorkspace)
		}
		h := hook{Webhook: Webhook{
			ID:        accounts.NewID(),
			Workspace: workspace,
			Format:    cmp.Or(n.Format, standard),
			Events:    []string{},
		}}
		h.CreatedAfter, err = audit.End(ctx, tx)
		if err != nil {
			return err
		}
		added, err = n.applyTo(&h)
		if err != nil {
			return err
		}
		h.describeChange(entry, "create", nil, h.Webhook)
		return s.save(ctx, tx, h)
	}
	_, err = audit.Commit(ctx, s.changes, actor.Who, write)
	return added, err
}

// Edit changes a webhook.
func (s *Store) Edit(ctx context.Context, actor accounts.Actor, id int64, f Fields) (shown Webhook, err error) {
	err = s.edit(ctx, actor, id, func(h *hook) (err error) {
		shown, err = f.applyTo(h)
		return err
	})
	return shown, err
}

// An editedWebhook is a webhook in the audit log after an edit. The URL and the secret are confidential, so the log
// says only whether they have changed.
type editedWebhook struct {
	Webhook
	NewURL    bool `json:"new_url,omitempty"`
	NewSecret bool `json:"new_secret,omitempty"`
}

func (s *Store) edit(ctx context.Context, actor accounts.Actor, id int64, change func(*hook) error) error {
	write := func(ctx context.Context, tx *changelog.Tx, entry *audit.Change) error {
		before, err := find(ctx, tx, actor, id)
		if err != nil {
			return err
		}
		h := before
		if err := change(&h); err != nil {
			return err
		}
		h.describeChange(entry, "edit", before.Webhook, editedWebhook{
			Webhook:   h.Webhook,
			NewURL:    h.URL != before.URL,
			NewSecret: h.SigningKey != before.SigningKey,
		})
		return s.save(ctx, tx, h)
	}
	_, err := audit.Commit(ctx, s.changes, actor.Who, write)
	return err
}

// Remove removes a webhook. The prune job later deletes its deliveries.
func (s *Store) Remove(ctx context.Context, actor accounts.Actor, id int64) (Webhook, error) {
	var h hook
	write := func(ctx context.Context, tx *changelog.Tx, entry *audit.Change) (err error) {
		h, err = find(ctx, tx, actor, id)
		if err != nil {
			return err
		}
		h.describeChange(entry, "remove", h.Webhook, nil)
		_, err = tx.ExecContext(ctx, `DELETE FROM webhooks WHERE id = ?`, id)
		return err
	}
	_, err := audit.Commit(ctx, s.changes, actor.Who, write)
	return h.Webhook, err
}

// describeChange fills in the audit entry for a change of the webhook.
func (h hook) describeChange(entry *audit.Change, action string, before, after any) {
	entry.Workspace = h.Workspace
	entry.Action = "webhook." + action
	entry.Subject = fmt.Sprint("webhook/", h.ID)
	entry.Before = before
	entry.After = after
}

func (s *Store) save(ctx context.Context, tx *changelog.Tx, h hook) error {
	row := []any{h.ID, h.Workspace, string(plainjson.Encode(h))}
	return s.db.Upsert(ctx, tx.Tx, "webhooks (id, workspace_id, body)", [][]any{row}, "body = new.body")
}

// applyTo validates the fields and applies them to a webhook. It returns the webhook as its managers see it, including
// the secret if applyTo has generated one.
func (f Fields) applyTo(h *hook) (shown Webhook, err error) {
	f.Name.ApplyTo(&h.Name)
	if err := links.CheckText("name", h.Name, maxNameLength); err != nil {
		return Webhook{}, err
	}
	f.URL.ApplyTo(&h.URL)
	f.Secret.ApplyTo(&h.SigningKey)
	f.Disabled.ApplyTo(&h.Disabled)
	if h.Host, err = outbound.CheckURL(h.URL); err != nil {
		return Webhook{}, err
	}
	if f.Events.Given {
		if h.Events, err = parseTypes(f.Events.Value, h.Workspace); err != nil {
			return Webhook{}, err
		}
	}
	shown = h.public()
	if h.Format == standard && h.SigningKey == "" {
		h.SigningKey = outbound.NewSecret()
		shown.Secret = h.SigningKey
	}
	if len(h.SigningKey) > maxSecretBytes {
		return Webhook{}, problem.Invalid("secret", "secret_invalid", "a secret has at most %d bytes", maxSecretBytes)
	}
	if _, err := formats[h.Format].request(*h, []Event{{}}); err != nil {
		return Webhook{}, problem.Invalid("secret", "secret_invalid", "%v", err)
	}
	return shown, nil
}
