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

const maxSecretBytes, maxNameLength = 200, 60

// Fields is what can be set of a webhook. What is left out stays as it is.
type Fields struct {
	Name     patch.Field[string]   `json:"name" required:"false" doc:"To tell it from others."`
	URL      patch.Field[string]   `json:"url" required:"false"`
	Events   patch.Field[[]string] `json:"events" required:"false" doc:"Types, or groups like link.*. Without any, all."`
	Secret   patch.Field[string]   `json:"secret" required:"false" doc:"To sign with. For the standard format, one is made if it is null or was never given; for DingTalk, the robot's SEC key."`
	Disabled patch.Field[bool]     `json:"disabled" required:"false"`
}

// A NewWebhook is one to be added.
type NewWebhook struct {
	Fields
	Format       string `json:"format,omitempty" enum:"standard,slack,dingtalk,wecom" doc:"standard if left out."`
	Installation bool   `json:"installation,omitempty" doc:"For the events of all workspaces and of the abuse desk."`
}

// Add adds a webhook, which gets the events from now on.
func (s *Store) Add(ctx context.Context, actor accounts.Actor, n NewWebhook) (shown Webhook, _ error) {
	workspace, err := owningWorkspace(actor, n.Installation)
	if err != nil {
		return Webhook{}, err
	}
	_, err = audit.Commit(
		ctx,
		s.changes,
		actor.Who,
		func(ctx context.Context, tx *changelog.Tx, entry *audit.Change) (err error) {
			others, err := readHooks(ctx, tx, `WHERE workspace_id = ?`, workspace)
			if err != nil || len(others) >= maxPerWorkspace {
				return cmp.Or[error](
					err,
					problem.Invalid(
						"",
						"too_many_webhooks",
						"there are %d webhooks, which is the limit",
						maxPerWorkspace,
					),
				)
			}
			h := hook{
				Webhook: Webhook{
					ID:        accounts.NewID(),
					Workspace: workspace,
					Format:    cmp.Or(n.Format, standard),
					Events:    []string{},
				},
			}
			if h.CreatedAfter, err = audit.End(ctx, tx); err != nil {
				return err
			}
			if shown, err = n.applyTo(&h); err != nil {
				return err
			}
			h.describeChange(entry, "create", nil, h.Webhook)
			return s.save(ctx, tx, h)
		},
	)
	return shown, err
}

// Edit changes a webhook.
func (s *Store) Edit(ctx context.Context, actor accounts.Actor, id int64, f Fields) (shown Webhook, err error) {
	err = s.edit(ctx, actor, id, func(h *hook) (err error) {
		shown, err = f.applyTo(h)
		return err
	})
	return shown, err
}

func (s *Store) edit(ctx context.Context, actor accounts.Actor, id int64, change func(*hook) error) error {
	_, err := audit.Commit(
		ctx,
		s.changes,
		actor.Who,
		func(ctx context.Context, tx *changelog.Tx, entry *audit.Change) error {
			before, err := find(ctx, tx, actor, id)
			if err != nil {
				return err
			}
			h := before
			if err := change(&h); err != nil {
				return err
			}
			h.describeChange(entry, "edit", before.Webhook, struct {
				Webhook
				NewURL    bool `json:"new_url,omitempty"`
				NewSecret bool `json:"new_secret,omitempty"`
			}{h.Webhook, h.URL != before.URL, h.SigningKey != before.SigningKey})
			return s.save(ctx, tx, h)
		},
	)
	return err
}

// Remove removes a webhook and its deliveries.
func (s *Store) Remove(ctx context.Context, actor accounts.Actor, id int64) (Webhook, error) {
	var h hook
	_, err := audit.Commit(
		ctx,
		s.changes,
		actor.Who,
		func(ctx context.Context, tx *changelog.Tx, entry *audit.Change) (err error) {
			if h, err = find(ctx, tx, actor, id); err != nil {
				return err
			}
			h.describeChange(entry, "remove", h.Webhook, nil)
			_, err = tx.ExecContext(ctx, `DELETE FROM webhooks WHERE id = ?`, id) // the job prunes the rest
			return err
		},
	)
	return h.Webhook, err
}

func (h hook) describeChange(entry *audit.Change, action string, before, after any) {
	entry.Workspace = h.Workspace
	entry.Action = "webhook." + action
	entry.Subject = fmt.Sprint("webhook/", h.ID)
	entry.Before = before
	entry.After = after
}

func (s *Store) save(ctx context.Context, tx *changelog.Tx, h hook) error {
	return s.db.Upsert(
		ctx,
		tx.Tx,
		"webhooks (id, workspace_id, body)",
		[][]any{{h.ID, h.Workspace, string(plainjson.Encode(h))}},
		"body = new.body",
	)
}

// applyTo returns the webhook with its secret, if it has made one.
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
