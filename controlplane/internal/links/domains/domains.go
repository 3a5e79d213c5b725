// Package domains owns the short domains: whose each is, how its codes are made,
// and what it serves besides links.
package domains

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/audit"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/changelog"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/receipts"
	"github.com/edgelink/edgelink/controlplane/internal/outbound/cdn"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/problem"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

// Store keeps the domains.
type Store struct {
	db       *db.DB
	log      *changelog.Log
	screen   Screen
	receipts *receipts.Issuer
}

// A Screen returns the problem with a destination, if it has one.
type Screen func(_ context.Context, _ *changelog.Tx, _ accounts.Actor, url string) error

// New returns the store.
func New(d *db.DB, log *changelog.Log, issuer *receipts.Issuer, screen Screen) *Store {
	return &Store{db: d, log: log, receipts: issuer, screen: screen}
}

// A Domain is a short domain with all that belongs to it.
type Domain struct {
	link.Domain
	Site    link.Site
	Caching cdn.CacheState
}

// logged returns the domain's fields for the audit log, each file as one.
func (d Domain) logged() map[string]any {
	fields := map[string]any{
		"base_url":      d.ShortURL(""),
		"codes":         d.Codes,
		"root_url":      d.Site.RootURL,
		"not_found_url": d.Site.NotFoundURL,
	}
	if d.Workspace != 0 {
		fields["workspace_id"] = fmt.Sprint(d.Workspace)
	}
	if d.CDN.Provider != "" {
		fields["cdn"] = d.cdnConfig().ForAudit()
	}
	for name, text := range d.Site.Files {
		fields["files/"+name] = text
	}
	return fields
}

// seenBy returns the domains that the actor may know of.
func seenBy(all link.Domains, actor accounts.Actor) link.Domains {
	if actor.Can(accounts.Moderate) {
		return all
	}
	return all.ForWorkspace(actor.Workspace)
}

// List returns the domains that the actor may know of, oldest first.
func (s *Store) List(ctx context.Context, actor accounts.Actor) (list []Domain, _ error) {
	if err := actor.Need(accounts.ReadLinks); err != nil {
		return nil, err
	}
	all, err := origin.ReadDomains(ctx, s.db)
	if err != nil {
		return nil, err
	}
	for _, d := range seenBy(all, actor) {
		whole, err := readWhole(ctx, s.db, d)
		if err != nil {
			return nil, err
		}
		list = append(list, whole.shownTo(actor))
	}
	return list, nil
}

// Get returns one of [Store.List].
func (s *Store) Get(ctx context.Context, actor accounts.Actor, name string) (Domain, error) {
	if err := actor.Need(accounts.ReadLinks); err != nil {
		return Domain{}, err
	}
	all, err := origin.ReadDomains(ctx, s.db)
	if err != nil {
		return Domain{}, err
	}
	d, err := find(ctx, s.db, seenBy(all, actor), name)
	return d.shownTo(actor), err
}

// shownTo leaves the CDN's account to those who may edit the domain.
func (d Domain) shownTo(actor accounts.Actor) Domain {
	if !actor.Can(accounts.Administer) && (d.Workspace != actor.Workspace || !actor.Can(accounts.ManageWorkspace)) {
		d.Caching = cdn.CacheState{}
	}
	return d
}

func find(ctx context.Context, q sqlscan.Querier, among link.Domains, name string) (Domain, error) {
	d, err := among.ByName(name)
	if err != nil {
		return Domain{}, problem.New(
			http.StatusNotFound,
			"domain_unknown",
			"%.100q is not one of the short domains",
			name,
		)
	}
	return readWhole(ctx, q, d)
}

func readWhole(ctx context.Context, q sqlscan.Querier, d link.Domain) (whole Domain, err error) {
	whole.Domain = d
	if d.SiteSeq != 0 {
		whole.Site, err = origin.ReadSite(ctx, q, d.ID)
	}
	if err == nil {
		err = q.QueryRowContext(ctx, `SELECT (SELECT body FROM cachings WHERE domain_id = ?)`, d.ID).
			Scan(sqlscan.JSON(&whole.Caching))
	}
	return whole, err
}

// A commit is one change to the domains, under the log's lock.
type commit struct {
	*changelog.Tx
	actor  accounts.Actor
	all    link.Domains
	entry  *audit.Change
	screen Screen
}

// commit runs fn, and logs the new list if it differs.
func (s *Store) commit(
	ctx context.Context,
	actor accounts.Actor,
	fn func(context.Context, commit) error,
) (changelog.SyncPoint, error) {
	ticket, err := audit.Commit(
		ctx,
		s.log,
		actor.Who,
		func(ctx context.Context, tx *changelog.Tx, entry *audit.Change) error {
			before, err := origin.ReadDomains(ctx, tx)
			if err != nil {
				return err
			}
			if err := fn(ctx, commit{tx, actor, before, entry, s.screen}); err != nil {
				return err
			}
			after, err := origin.ReadDomains(ctx, tx)
			if err == nil && !slices.Equal(before, after) {
				tx.AppendDomains(after)
			}
			return err
		},
	)
	if err != nil {
		return changelog.SyncPoint{}, fmt.Errorf("change the domains: %w", err)
	}
	return ticket, nil
}

// note fills in the audit log's entry. Either domain may be nil.
func (c commit) note(action string, before, after *Domain) {
	for _, side := range []struct {
		domain *Domain
		fields *any
	}{{before, &c.entry.Before}, {after, &c.entry.After}} {
		if d := side.domain; d != nil {
			c.entry.Workspace = d.Workspace
			c.entry.Action = action
			c.entry.Subject = "domain/" + d.Host
			*side.fields = d.logged()
		}
	}
	// A domain that changes hands tells neither workspace of the other.
	if before != nil && after != nil && before.Workspace != after.Workspace {
		c.entry.Workspace = audit.Installation
	}
}

func (d Domain) clone() Domain {
	d.Site.Files = maps.Clone(d.Site.Files)
	return d
}

func (d Domain) cdnConfig() cdn.Config { return cdn.Config{Domain: d.Domain, Caching: d.Caching} }
