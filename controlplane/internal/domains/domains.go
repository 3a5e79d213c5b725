// Package domains owns the list of short domains.
package domains

import (
	"context"
	"fmt"
	"net/http"
	"slices"

	"github.com/edgelink/edgelink/controlplane/internal/changes"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/problem"
)

// maxDomains keeps the list, which travels whole, within one NATS message.
const maxDomains = 1000

// Store keeps the domains.
type Store struct {
	db  *db.DB
	log *changes.Log
}

// New returns the store.
func New(d *db.DB, log *changes.Log) *Store { return &Store{db: d, log: log} }

// List returns all domains, oldest first.
func (s *Store) List(ctx context.Context) (link.Domains, error) { return origin.Domains(ctx, s.db) }

// Add adds a short domain.
func (s *Store) Add(ctx context.Context, name string) (link.Domain, changes.Receipt, error) {
	d, err := link.ParseDomain(name)
	if err != nil {
		return link.Domain{}, changes.Receipt{}, err
	}
	ticket, err := s.edit(ctx, func(ctx context.Context, tx *changes.Tx, ds link.Domains) error {
		if _, exists := ds.ByHost(d.Host); exists {
			return problem.New(http.StatusConflict, "domain_exists", "%s is a short domain already", d.Host)
		}
		if len(ds) >= maxDomains {
			return problem.Invalid("domain", "too_many_domains", "an installation has at most %d domains", maxDomains)
		}
		return insert(ctx, tx, d, false)
	})
	if err != nil {
		return link.Domain{}, changes.Receipt{}, err
	}
	return d, s.log.Await(ctx, ticket), nil
}

// Remove removes a domain that has no links.
func (s *Store) Remove(ctx context.Context, name string) (changes.Receipt, error) {
	ticket, err := s.edit(ctx, func(ctx context.Context, tx *changes.Tx, ds link.Domains) error {
		d, err := ds.Named(name)
		if err != nil {
			return problem.New(http.StatusNotFound, "domain_unknown", "%.100q is not one of the short domains", name)
		}
		var used bool
		if err := tx.QueryRowContext(ctx, `SELECT EXISTS (SELECT 1 FROM links WHERE domain_id = ? AND deleted_seq = 0)`, d.ID).Scan(&used); err != nil {
			return err
		}
		switch {
		case d.Default:
			return problem.New(http.StatusConflict, "domain_in_use", "%s is the default domain; name another with --domain first", d.Host)
		case used:
			return problem.New(http.StatusConflict, "domain_in_use", "%s still has links; delete them first", d.Host)
		}
		_, err = tx.ExecContext(ctx, `DELETE FROM domains WHERE id = ?`, d.ID)
		return err
	})
	if err != nil {
		return changes.Receipt{}, err
	}
	return s.log.Await(ctx, ticket), nil
}

// SetDefault makes d the default domain. An earlier default that the operator
// named stays, with its links. A provisional one, which only stood in until
// they named one, is renamed and takes its links along; it never displaces a
// named one.
func (s *Store) SetDefault(ctx context.Context, d link.Domain, provisional bool) error {
	d.Default = true
	_, err := s.edit(ctx, func(ctx context.Context, tx *changes.Tx, ds link.Domains) error {
		if len(ds) == 0 {
			return insert(ctx, tx, d, provisional)
		}
		var standIn bool
		if err := tx.QueryRowContext(ctx, `SELECT provisional FROM domains WHERE is_default`).Scan(&standIn); err != nil {
			return err
		}
		target, exists := ds.ByHost(d.Host)
		if provisional && (!standIn || exists && !target.Default) {
			return nil
		}
		if _, err := tx.ExecContext(ctx, `UPDATE domains SET is_default = FALSE`); err != nil {
			return err
		}
		if !exists && !standIn {
			return insert(ctx, tx, d, false)
		}
		if !exists {
			target = ds.Default()
		}
		_, err := tx.ExecContext(ctx, `UPDATE domains SET scheme = ?, host = ?, port = ?, is_default = TRUE, provisional = ? WHERE id = ?`,
			d.Scheme, d.Host, d.Port, provisional, target.ID)
		return err
	})
	return err
}

// edit runs fn, and logs the new list if it differs.
func (s *Store) edit(ctx context.Context, fn func(context.Context, *changes.Tx, link.Domains) error) (changes.Ticket, error) {
	ticket, err := s.log.Commit(ctx, func(ctx context.Context, tx *changes.Tx) error {
		before, err := origin.Domains(ctx, tx)
		if err != nil {
			return err
		}
		if err := fn(ctx, tx, before); err != nil {
			return err
		}
		after, err := origin.Domains(ctx, tx)
		if err == nil && !slices.Equal(before, after) {
			tx.AppendDomains(after)
		}
		return err
	})
	if err != nil {
		return changes.Ticket{}, fmt.Errorf("change the domains: %w", err)
	}
	return ticket, nil
}

// insert numbers the domain by its change, so that no id comes back.
func insert(ctx context.Context, tx *changes.Tx, d link.Domain, provisional bool) error {
	_, err := tx.ExecContext(ctx, `INSERT INTO domains (id, scheme, host, port, is_default, provisional) VALUES (?, ?, ?, ?, ?, ?)`,
		tx.NextSeq(), d.Scheme, d.Host, d.Port, d.Default, provisional)
	return err
}
