// Package domains owns the short domains: whose each is, how its codes are made,
// what it serves besides links, and which of its codes visitors miss.
package domains

import (
	"cmp"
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
	db               *db.DB
	log              *changelog.Log
	checkDestination DestinationCheck
	receipts         *receipts.Issuer
}

// A DestinationCheck returns an error if the abuse policy does not allow a destination.
type DestinationCheck func(_ context.Context, _ *changelog.Tx, _ accounts.Actor, url string) error

// New returns a store that checks root, not-found and support URLs with check.
func New(d *db.DB, log *changelog.Log, issuer *receipts.Issuer, check DestinationCheck) *Store {
	return &Store{db: d, log: log, receipts: issuer, checkDestination: check}
}

// A Domain is a short domain with its site and its CDN settings.
type Domain struct {
	link.Domain
	Site    link.Site
	Caching cdn.CacheState
}

// logged returns the domain's fields for the audit log, with one field for each file.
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
	if d.IgnoresCase() {
		fields["ignore_case"] = true
	}
	if d.Site.FallThrough {
		fields["fall_through"] = true
	}
	if d.Site.Brand != (link.Brand{}) {
		fields["brand"] = d.Site.Brand
	}
	if d.Site.Language != "" {
		fields["language"] = d.Site.Language
	}
	if d.CDN.Provider != "" {
		fields["cdn"] = d.cdnConfig().ForAudit()
	}
	for name, text := range d.Site.Files {
		fields["files/"+name] = text
	}
	return fields
}

// visibleTo returns the domains that the actor may know of.
func visibleTo(all link.Domains, actor accounts.Actor) link.Domains {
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
	for _, d := range visibleTo(all, actor) {
		full, err := readDomain(ctx, s.db, d)
		if err != nil {
			return nil, err
		}
		list = append(list, full.redactedFor(actor))
	}
	return list, nil
}

// Get returns a domain that the actor may know of, by its name.
func (s *Store) Get(ctx context.Context, actor accounts.Actor, name string) (Domain, error) {
	if err := actor.Need(accounts.ReadLinks); err != nil {
		return Domain{}, err
	}
	all, err := origin.ReadDomains(ctx, s.db)
	if err != nil {
		return Domain{}, err
	}
	d, err := find(ctx, s.db, visibleTo(all, actor), name)
	return d.redactedFor(actor), err
}

// redactedFor removes the CDN's account unless the actor may edit the domain.
func (d Domain) redactedFor(actor accounts.Actor) Domain {
	if !actor.Can(accounts.Administer) && (d.Workspace != actor.Workspace || !actor.Can(accounts.ManageWorkspace)) {
		d.Caching = cdn.CacheState{}
	}
	return d
}

func find(ctx context.Context, q sqlscan.Querier, among link.Domains, name string) (Domain, error) {
	d, err := among.ByName(name)
	if err != nil {
		return Domain{}, problem.New(http.StatusNotFound, "domain_unknown",
			"%.100q is not one of the short domains", name)
	}
	return readDomain(ctx, q, d)
}

// findEditable returns a domain that the actor may edit. A workspace's admins may edit its own domains, and the
// installation's admins any domain.
func findEditable(
	ctx context.Context,
	q sqlscan.Querier,
	all link.Domains,
	actor accounts.Actor,
	name string,
) (Domain, error) {
	if err := actor.Need(accounts.ManageWorkspace); err != nil {
		return Domain{}, err
	}
	d, err := find(ctx, q, visibleTo(all, actor), name)
	if err != nil || d.Workspace == actor.Workspace {
		return d, err
	}
	return d, actor.Need(accounts.Administer)
}

// readDomain adds the site and the CDN settings to a domain.
func readDomain(ctx context.Context, q sqlscan.Querier, d link.Domain) (full Domain, err error) {
	full.Domain = d
	if d.SiteSeq != 0 {
		full.Site, err = origin.ReadSite(ctx, q, d.ID)
		if err != nil {
			return Domain{}, err
		}
	}
	row := q.QueryRowContext(ctx, `SELECT (SELECT body FROM cachings WHERE domain_id = ?)`, d.ID)
	err = row.Scan(sqlscan.JSON(&full.Caching))
	return full, err
}

// A domainTx is one change to the domains, made under the change log's lock.
type domainTx struct {
	*changelog.Tx
	actor            accounts.Actor
	all              link.Domains
	entry            *audit.Change
	checkDestination DestinationCheck
}

// commit runs fn in a transaction, and appends the list of domains to the change log if fn has changed it.
func (s *Store) commit(
	ctx context.Context,
	actor accounts.Actor,
	fn func(context.Context, domainTx) error,
) (changelog.SyncPoint, error) {
	change := func(ctx context.Context, tx *changelog.Tx, entry *audit.Change) error {
		before, err := origin.ReadDomains(ctx, tx)
		if err != nil {
			return err
		}
		if err := fn(
			ctx,
			domainTx{Tx: tx, actor: actor, all: before, entry: entry, checkDestination: s.checkDestination},
		); err != nil {
			return err
		}
		after, err := origin.ReadDomains(ctx, tx)
		if err != nil {
			return err
		}
		if !slices.Equal(before, after) {
			tx.AppendDomains(after)
		}
		return nil
	}
	syncPoint, err := audit.Commit(ctx, s.log, actor.Who, change)
	if err != nil {
		return changelog.SyncPoint{}, fmt.Errorf("change the domains: %w", err)
	}
	return syncPoint, nil
}

// audit fills in the audit entry. The domain before is nil for a create, and the domain after for a removal.
func (c domainTx) audit(action string, before, after *Domain) {
	subject := cmp.Or(after, before)
	c.entry.Workspace = subject.Workspace
	c.entry.Action = action
	c.entry.Subject = "domain/" + subject.Host
	if before != nil {
		c.entry.Before = before.logged()
	}
	if after != nil {
		c.entry.After = after.logged()
	}
	// When a domain moves between workspaces, neither of them may learn of the other.
	if before != nil && after != nil && before.Workspace != after.Workspace {
		c.entry.Workspace = audit.Installation
	}
}

func (d Domain) clone() Domain {
	d.Site.Files = maps.Clone(d.Site.Files)
	return d
}

func (d Domain) cdnConfig() cdn.Config { return cdn.Config{Domain: d.Domain, Caching: d.Caching} }
