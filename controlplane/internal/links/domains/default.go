package domains

import (
	"context"
	"fmt"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/origin"
)

// SetDefault makes d the default domain. An earlier default that the operator named remains a short domain, with its
// links. A provisional default is the one used until the operator names one: it is renamed and keeps its links, and it
// never replaces a named default.
func (s *Store) SetDefault(ctx context.Context, d link.Domain, provisional bool) error {
	d.Default = true
	_, err := s.commit(ctx, accounts.SystemActor("server"), func(ctx context.Context, c domainTx) error {
		if len(c.all) == 0 {
			_, err := c.insert(ctx, d, provisional)
			return err
		}
		var wasProvisional bool
		row := c.QueryRowContext(ctx, `SELECT provisional FROM domains WHERE is_default`)
		if err := row.Scan(&wasProvisional); err != nil {
			return err
		}
		target, exists := c.all.ByHost(d.Host)
		if provisional && (!wasProvisional || exists && !target.Default) {
			return nil
		}
		if target.Workspace != 0 {
			return fmt.Errorf("%s belongs to one workspace, and the default domain is for all; share it first", d.Host)
		}
		c.entry.Action = "settings.edit"
		c.entry.Subject = "settings"
		c.entry.Before = map[string]string{"default_domain": c.all.Default().ShortURL("")}
		c.entry.After = map[string]string{"default_domain": d.ShortURL("")}
		if _, err := c.ExecContext(ctx, `UPDATE domains SET is_default = FALSE`); err != nil {
			return err
		}
		if !exists && !wasProvisional {
			_, err := c.insert(ctx, d, false)
			return err
		}
		if !exists {
			target = c.all.Default()
		}
		_, err := c.ExecContext(ctx,
			`UPDATE domains SET scheme = ?, host = ?, port = ?, is_default = TRUE, provisional = ? WHERE id = ?`,
			d.Scheme, d.Host, d.Port, provisional, target.ID)
		return err
	})
	return err
}

// Default returns the domain that all workspaces share.
func (s *Store) Default(ctx context.Context) (link.Domain, error) {
	all, err := origin.ReadDomains(ctx, s.db)
	return all.Default(), err
}
