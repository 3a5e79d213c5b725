package domains

import (
	"context"
	"net/http"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/receipts"
	"github.com/edgelink/edgelink/controlplane/internal/images"
	"github.com/edgelink/edgelink/controlplane/internal/links/codes"
	"github.com/edgelink/edgelink/controlplane/internal/outbound/cdn"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/patch"
	"github.com/edgelink/edgelink/internal/problem"
)

// maxDomains keeps the list of domains, which is always sent whole, within one NATS message.
const maxDomains = 1000

// Fields is what can be set of a domain. A field that is left out stays as it is.
type Fields struct {
	Workspace   patch.Field[string]         `json:"workspace" required:"false" doc:"The id or name of the one workspace that may use the domain, or null for all."`
	Codes       patch.Field[link.CodeStyle] `json:"codes" required:"false" doc:"How new codes are generated. Settings that are left out stay as they are, but a new strategy brings its own length."`
	IgnoreCase  patch.Field[bool]           `json:"ignore_case" required:"false" doc:"When no link has the exact code, let the one link answer whose code differs only in case."`
	RootURL     patch.Field[string]         `json:"root_url" required:"false" doc:"Where the bare domain leads."`
	NotFoundURL patch.Field[string]         `json:"not_found_url" required:"false" doc:"Where unknown codes lead, in place of a 404."`
	FallThrough patch.Field[bool]           `json:"fall_through" required:"false" doc:"Add the visitor's path and query to not_found_url, so that an old server can answer for unknown codes."`
	Brand       patch.Field[BrandFields]    `json:"brand" required:"false" doc:"How the domain's visitor pages look, or null for no brand."`
	Language    patch.Field[string]         `json:"language" required:"false" doc:"The language of the pages for visitors whose own they lack: en, zh, es, fr, de, pt or ja. The default is en."`
	CDN         patch.Field[cdn.Fields]     `json:"cdn" required:"false" doc:"The CDN in front of the domain, or null for none."`
}

// Add adds a short domain. Only the installation's admins may do so: no link can lead to a short domain, so adding one
// removes its host as a destination for everybody.
func (s *Store) Add(
	ctx context.Context,
	actor accounts.Actor,
	name string,
	f Fields,
) (d Domain, _ receipts.Receipt, err error) {
	if err := actor.Need(accounts.Administer); err != nil {
		return Domain{}, receipts.Receipt{}, err
	}
	parsed, err := link.ParseDomain(name)
	if err != nil {
		return Domain{}, receipts.Receipt{}, err
	}
	syncPoint, err := s.commit(ctx, actor, func(ctx context.Context, c domainTx) error {
		if _, exists := c.all.ByHost(parsed.Host); exists {
			return problem.New(http.StatusConflict, "domain_exists", "%s is a short domain already", parsed.Host)
		}
		if len(c.all) >= maxDomains {
			return problem.Invalid("domain", "too_many_domains", "an installation has at most %d domains", maxDomains)
		}
		bare, err := c.insert(ctx, parsed, false)
		if err != nil {
			return err
		}
		d = bare
		c.all = append(c.all, bare.Domain)
		if err := f.applyTo(ctx, c, &d); err != nil {
			return err
		}
		c.audit("domain.create", nil, &d)
		return s.update(ctx, c, bare, d)
	})
	if err != nil {
		return Domain{}, receipts.Receipt{}, err
	}
	return d, s.receipts.Await(ctx, syncPoint), nil
}

// Edit changes a domain.
func (s *Store) Edit(
	ctx context.Context,
	actor accounts.Actor,
	name string,
	f Fields,
) (Domain, receipts.Receipt, error) {
	if f.IgnoreCase.Given && f.IgnoreCase.Value {
		if err := s.prepareToIgnoreCase(ctx, actor, name); err != nil {
			return Domain{}, receipts.Receipt{}, err
		}
	}
	return s.edit(ctx, actor, name, f.applyTo)
}

// edit applies a change to a domain that the actor may edit.
func (s *Store) edit(
	ctx context.Context,
	actor accounts.Actor,
	name string,
	change func(context.Context, domainTx, *Domain) error,
) (d Domain, _ receipts.Receipt, err error) {
	if err := actor.Need(accounts.ManageWorkspace); err != nil {
		return Domain{}, receipts.Receipt{}, err
	}
	syncPoint, err := s.commit(ctx, actor, func(ctx context.Context, c domainTx) error {
		before, err := findEditable(ctx, c, c.all, actor, name)
		if err != nil {
			return err
		}
		d = before.clone()
		if err := change(ctx, c, &d); err != nil {
			return err
		}
		c.audit("domain.edit", &before, &d)
		return s.update(ctx, c, before, d)
	})
	if err != nil {
		return Domain{}, receipts.Receipt{}, err
	}
	return d, s.receipts.Await(ctx, syncPoint), nil
}

func (f Fields) applyTo(ctx context.Context, c domainTx, d *Domain) (err error) {
	if f.Workspace.Given {
		d.Workspace, err = c.owner(ctx, d, f.Workspace.Value)
		if err != nil {
			return err
		}
	}
	if f.Codes.Given {
		d.Codes, err = codes.NormalizeStyle(codes.MergeStyle(d.Codes, f.Codes.Value))
		if err != nil {
			return err
		}
	}
	if f.IgnoreCase.Given {
		if err := c.setIgnoreCase(d, f.IgnoreCase.Value); err != nil {
			return err
		}
	}
	if f.CDN.Given {
		if err := c.setCDN(ctx, d, f.CDN); err != nil {
			return err
		}
	}
	if err := c.setURL(ctx, "root_url", f.RootURL, &d.Site.RootURL); err != nil {
		return err
	}
	if err := c.setURL(ctx, "not_found_url", f.NotFoundURL, &d.Site.NotFoundURL); err != nil {
		return err
	}
	return f.applyPages(ctx, c, &d.Site)
}

// setURL validates and sets a root, not-found or support URL.
func (c domainTx) setURL(ctx context.Context, field string, given patch.Field[string], url *string) error {
	given.ApplyTo(url)
	if !given.Given || given.Value == "" {
		return nil
	}
	destination, err := link.ParseDestination(given.Value, nil)
	if err != nil {
		return problem.WithField(field, err)
	}
	if err := c.all.ValidateDestination(destination); err != nil {
		return problem.WithField(field, err)
	}
	*url = destination.URL
	return problem.WithField(field, c.checkDestination(ctx, c.Tx, c.actor, destination.URL))
}

// owner returns the id of the workspace that a domain is to be given to.
func (c domainTx) owner(ctx context.Context, d *Domain, ref string) (int64, error) {
	if err := c.actor.Need(accounts.Administer); err != nil || ref == "" {
		return 0, err
	}
	w, err := accounts.FindWorkspace(ctx, c, c.actor, ref)
	if err != nil {
		return 0, err
	}
	if d.Default {
		return 0, inUse("%s is the default domain, which all workspaces share", d.Host)
	}
	used, err := c.hasLinks(ctx, d.ID, w.ID)
	if err != nil {
		return 0, err
	}
	if used {
		return 0, inUse("%s has links of other workspaces", d.Host)
	}
	return w.ID, nil
}

// Remove removes a domain that has no links.
func (s *Store) Remove(ctx context.Context, actor accounts.Actor, name string) (receipts.Receipt, error) {
	if err := actor.Need(accounts.Administer); err != nil {
		return receipts.Receipt{}, err
	}
	syncPoint, err := s.commit(ctx, actor, func(ctx context.Context, c domainTx) error {
		d, err := find(ctx, c, c.all, name)
		if err != nil {
			return err
		}
		if d.Default {
			return inUse("%s is the default domain, which can be changed only when the server is started", d.Host)
		}
		used, err := c.hasLinks(ctx, d.ID, 0)
		if err != nil {
			return err
		}
		if used {
			return inUse("%s still has links; delete them first", d.Host)
		}
		if err := d.cdnConfig().CheckRemovable(ctx, c.Tx); err != nil {
			return err
		}
		c.audit("domain.remove", &d, nil)
		if err := images.SetUses(ctx, s.db, c.Tx.Tx, images.OfDomain(d.ID)); err != nil {
			return err
		}
		for _, table := range []string{"sites", "cachings", "missed_codes"} {
			if _, err := c.ExecContext(ctx, `DELETE FROM `+table+` WHERE domain_id = ?`, d.ID); err != nil {
				return err
			}
		}
		_, err = c.ExecContext(ctx, `DELETE FROM domains WHERE id = ?`, d.ID)
		return err
	})
	if err != nil {
		return receipts.Receipt{}, err
	}
	return s.receipts.Await(ctx, syncPoint), nil
}

func inUse(format string, args ...any) error {
	return problem.New(http.StatusConflict, "domain_in_use", format, args...)
}

// setCDN edits a domain's CDN, or removes it if the field is null.
func (c domainTx) setCDN(ctx context.Context, d *Domain, given patch.Field[cdn.Fields]) error {
	f := &given.Value
	if given.Null {
		f = nil
	}
	config := d.cdnConfig()
	if err := config.Apply(ctx, c.Tx, f); err != nil {
		return err
	}
	d.CDN = config.CDN
	d.Caching = config.Caching
	return nil
}
