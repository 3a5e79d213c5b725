package domains

import (
	"context"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/audit"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/changelog"
	"github.com/edgelink/edgelink/controlplane/internal/erasure/redact"
	"github.com/edgelink/edgelink/controlplane/internal/images"
	"github.com/edgelink/edgelink/controlplane/internal/outbound/cdn"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/patch"
	"github.com/edgelink/edgelink/internal/problem"
)

// EraseWorkspace removes the domains of a workspace whose links are all deleted. A domain behind a CDN first stops
// being cached, and the result is [redact.ErrNotYet] until that CDN has been purged.
func (s *Store) EraseWorkspace(ctx context.Context, ed *redact.Editor, actor accounts.Actor, workspace int64) error {
	all, err := origin.ReadDomains(ctx, s.db)
	if err != nil {
		return err
	}
	for _, d := range all {
		if d.Workspace != workspace {
			continue
		}
		err := s.erase(ctx, ed, actor, d)
		if problem.Code(err) == "cdn_has_copies" {
			return redact.ErrNotYet
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) erase(ctx context.Context, ed *redact.Editor, actor accounts.Actor, d link.Domain) error {
	if d.CDN.TTLSeconds > 0 {
		uncached := Fields{CDN: patch.Set(cdn.Fields{Cache: patch.Set(false)})}
		if _, _, err := s.Edit(ctx, actor, d.Name(), uncached); err != nil {
			return err
		}
	}
	// The installation's log has the entries from before the domain was given to the workspace.
	emptied := func([]byte) []byte { return []byte("{}") }
	const inSharedLog = `workspace_id = ? AND subject = ?`
	if err := audit.RewriteValues(ctx, ed, emptied, inSharedLog, audit.Installation, "domain/"+d.Host); err != nil {
		return err
	}
	err := s.log.WithLock(ctx, func(ctx context.Context, tx *changelog.Tx) error {
		_, err := tx.ExecContext(ctx, `UPDATE audit SET subject = ? WHERE `+inSharedLog,
			"domain/"+redact.Placeholder, audit.Installation, "domain/"+d.Host)
		if err != nil {
			return err
		}
		return images.Erase(ctx, tx.Tx, images.OfDomain(d.ID))
	})
	if err != nil {
		return err
	}
	_, err = s.Remove(ctx, actor, d.Name())
	return err
}
