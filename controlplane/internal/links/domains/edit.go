package domains

import (
	"cmp"
	"context"
	"net/http"
	"reflect"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/changelog"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/receipts"
	"github.com/edgelink/edgelink/controlplane/internal/links/codes"
	"github.com/edgelink/edgelink/controlplane/internal/outbound/cdn"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/patch"
	"github.com/edgelink/edgelink/internal/plainjson"
	"github.com/edgelink/edgelink/internal/problem"
)

// maxDomains keeps the list, which travels whole, within one NATS message.
const maxDomains = 1000

// Fields is what can be set of a domain. What is left out stays as it is.
type Fields struct {
	Workspace   patch.Field[string]         `json:"workspace" required:"false" doc:"The id or name of the one workspace that may use it, or null for all."`
	Codes       patch.Field[link.CodeStyle] `json:"codes" required:"false" doc:"How new codes are generated. What it leaves out stays, but a new strategy brings its own length."`
	RootURL     patch.Field[string]         `json:"root_url" required:"false" doc:"Where the bare domain leads."`
	NotFoundURL patch.Field[string]         `json:"not_found_url" required:"false" doc:"Where unknown codes lead, in place of a 404."`
	CDN         patch.Field[cdn.Fields]     `json:"cdn" required:"false" doc:"The CDN in front of it, or null for none."`
}

// Add adds a short domain. That is for the installation's admins: no link can lead
// to a short domain, so whoever adds one takes its host from everybody.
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
	ticket, err := s.commit(ctx, actor, func(ctx context.Context, c commit) error {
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
		c.note("domain.create", nil, &d)
		return s.update(ctx, c, bare, d)
	})
	if err != nil {
		return Domain{}, receipts.Receipt{}, err
	}
	return d, s.receipts.Await(ctx, ticket), nil
}

// Edit changes a domain.
func (s *Store) Edit(
	ctx context.Context,
	actor accounts.Actor,
	name string,
	f Fields,
) (Domain, receipts.Receipt, error) {
	return s.edit(ctx, actor, name, f.applyTo)
}

// edit lets a workspace's admins change its own domains, and the installation's any.
func (s *Store) edit(
	ctx context.Context,
	actor accounts.Actor,
	name string,
	change func(context.Context, commit, *Domain) error,
) (d Domain, _ receipts.Receipt, err error) {
	if err := actor.Need(accounts.ManageWorkspace); err != nil {
		return Domain{}, receipts.Receipt{}, err
	}
	ticket, err := s.commit(ctx, actor, func(ctx context.Context, c commit) error {
		before, err := find(ctx, c, seenBy(c.all, actor), name)
		if err != nil {
			return err
		}
		if before.Workspace != actor.Workspace {
			if err := actor.Need(accounts.Administer); err != nil {
				return err
			}
		}
		d = before.clone()
		if err := change(ctx, c, &d); err != nil {
			return err
		}
		c.note("domain.edit", &before, &d)
		return s.update(ctx, c, before, d)
	})
	if err != nil {
		return Domain{}, receipts.Receipt{}, err
	}
	return d, s.receipts.Await(ctx, ticket), nil
}

func (f Fields) applyTo(ctx context.Context, c commit, d *Domain) (err error) {
	if f.Workspace.Given {
		if d.Workspace, err = c.owner(ctx, d, f.Workspace.Value); err != nil {
			return err
		}
	}
	if style := f.Codes.Value; f.Codes.Given {
		if style != (link.CodeStyle{}) {
			style.Strategy, style.Alphabet = cmp.Or(
				style.Strategy,
				d.Codes.Strategy,
			), cmp.Or(
				style.Alphabet,
				d.Codes.Alphabet,
			)
		}
		if style.Strategy == d.Codes.Strategy {
			style.Length = cmp.Or(style.Length, d.Codes.Length)
		}
		if d.Codes, err = codes.Settle(style); err != nil {
			return err
		}
	}
	if cdn := &f.CDN.Value; f.CDN.Given {
		if f.CDN.Null {
			cdn = nil
		}
		if err := c.setCDN(ctx, d, cdn); err != nil {
			return err
		}
	}
	return cmp.Or(
		c.setURL(ctx, "root_url", f.RootURL, &d.Site.RootURL),
		c.setURL(ctx, "not_found_url", f.NotFoundURL, &d.Site.NotFoundURL),
	)
}

func (c commit) setURL(ctx context.Context, field string, given patch.Field[string], url *string) error {
	given.ApplyTo(url)
	if given.Value == "" {
		return nil
	}
	destination, err := link.ParseDestination(given.Value, nil)
	*url = destination.URL
	return problem.WithField(
		field,
		cmp.Or(err, c.all.ValidateDestination(destination), c.screen(ctx, c.Tx, c.actor, *url)),
	)
}

// owner returns the id of the workspace that a domain is to be given to.
func (c commit) owner(ctx context.Context, d *Domain, ref string) (int64, error) {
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
	if used, err := c.hasLinks(ctx, d.ID, w.ID); err != nil || used {
		return 0, cmp.Or(err, inUse("%s has links of other workspaces", d.Host))
	}
	return w.ID, nil
}

// Remove removes a domain that has no links.
func (s *Store) Remove(ctx context.Context, actor accounts.Actor, name string) (receipts.Receipt, error) {
	if err := actor.Need(accounts.Administer); err != nil {
		return receipts.Receipt{}, err
	}
	ticket, err := s.commit(ctx, actor, func(ctx context.Context, c commit) error {
		d, err := find(ctx, c, c.all, name)
		if err != nil {
			return err
		}
		if d.Default {
			return inUse("%s is the default domain; name another with --domain first", d.Host)
		}
		if used, err := c.hasLinks(ctx, d.ID, 0); err != nil || used {
			return cmp.Or(err, inUse("%s still has links; delete them first", d.Host))
		}
		if err := d.cdnConfig().CheckRemovable(ctx, c.Tx); err != nil {
			return err
		}
		c.note("domain.remove", &d, nil)
		for _, table := range []string{"sites", "cachings"} {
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
	return s.receipts.Await(ctx, ticket), nil
}

func inUse(format string, args ...any) error {
	return problem.New(http.StatusConflict, "domain_in_use", format, args...)
}

func (c commit) hasLinks(ctx context.Context, domain, besidesWorkspace int64) (used bool, err error) {
	err = c.QueryRowContext(ctx, `SELECT EXISTS (SELECT 1 FROM links WHERE domain_id = ? AND deleted_seq = 0 AND workspace_id <> ?)`,
		domain, besidesWorkspace).
		Scan(&used)
	return used, err
}

// insert numbers the domain by its change, so that no id comes back.
func (c commit) insert(ctx context.Context, d link.Domain, provisional bool) (_ Domain, err error) {
	d.ID = c.NextSeq()
	if d.Codes, err = codes.Settle(d.Codes); err == nil {
		_, err = c.ExecContext(
			ctx,
			`INSERT INTO domains (id, scheme, host, port, is_default, provisional, workspace_id, code_strategy, code_length, code_alphabet, site_seq, cdn)
			VALUES (?, ?, ?, ?, ?, ?, 0, ?, ?, ?, 0, '')`,
			d.ID,
			d.Scheme,
			d.Host,
			d.Port,
			d.Default,
			provisional,
			d.Codes.Strategy,
			d.Codes.Length,
			d.Codes.Alphabet,
		)
	}
	return Domain{Domain: d}, err
}

func (s *Store) update(ctx context.Context, c commit, before, d Domain) error {
	if !reflect.DeepEqual(before.Site, d.Site) {
		if _, err := saveSite(ctx, s.db, c.Tx, d); err != nil {
			return err
		}
	}
	if !reflect.DeepEqual(before.Caching, d.Caching) {
		if err := s.db.Upsert(
			ctx,
			c.Tx.Tx,
			"cachings (domain_id, body)",
			[][]any{{d.ID, string(plainjson.Encode(d.Caching))}},
			"body = new.body",
		); err != nil {
			return err
		}
	}
	_, err := c.ExecContext(
		ctx,
		`UPDATE domains SET workspace_id = ?, code_strategy = ?, code_length = ?, code_alphabet = ?, cdn = ? WHERE id = ?`,
		d.Workspace,
		d.Codes.Strategy,
		d.Codes.Length,
		d.Codes.Alphabet,
		string(plainjson.Encode(d.CDN)),
		d.ID,
	)
	return err
}

// saveSite returns the site's new version, which is the next change.
func saveSite(ctx context.Context, store *db.DB, tx *changelog.Tx, d Domain) (int64, error) {
	if err := store.Upsert(
		ctx,
		tx.Tx,
		"sites (domain_id, body)",
		[][]any{{d.ID, string(plainjson.Encode(d.Site))}},
		"body = new.body",
	); err != nil {
		return 0, err
	}
	_, err := tx.ExecContext(ctx, `UPDATE domains SET site_seq = ? WHERE id = ?`, tx.NextSeq(), d.ID)
	return tx.NextSeq(), err
}

// setCDN edits a domain's CDN, or removes it if f is nil.
func (c commit) setCDN(ctx context.Context, d *Domain, f *cdn.Fields) error {
	config := d.cdnConfig()
	if err := config.Apply(ctx, c.Tx, f); err != nil {
		return err
	}
	d.CDN = config.CDN
	d.Caching = config.Caching
	return nil
}
