package imports

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/edgelink/edgelink/controlplane/internal/bulk"
	"github.com/edgelink/edgelink/controlplane/internal/bulk/columns"
	"github.com/edgelink/edgelink/controlplane/internal/bulk/sheet"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/problem"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

// These limits bound the cache of parsed domains, in case the domain column holds other text.
const (
	maxCachedNames     = 10_000
	maxCachedNameBytes = 300
)

// A target is the short domain and the code at which a row wants a link. The code is empty if it is to be generated.
// The domain has no id if it is not available to the workspace.
type target struct {
	domain link.Domain
	code   string
}

func (t target) key() link.Key { return link.Key{Domain: t.domain.ID, Code: t.code} }

func (t target) equals(other target) bool {
	return t.domain.Host == other.domain.Host && t.code == other.code
}

// checkDomain refuses a target whose domain is not available to the workspace.
func (t target) checkDomain() error {
	if t.domain.ID != 0 {
		return nil
	}
	if columns.IsProviders(t.domain.Host) {
		return problem.Invalid("domain", "domain_unknown",
			"%s/%s is on the provider's own domain, which stays with them; "+
				"choose one of your domains for the import",
			t.domain.Host, t.code)
	}
	return problem.Invalid("domain", "domain_unknown",
		"%s is not one of this workspace's short domains; "+
			"have an admin add it, or choose another for the import",
		t.domain.Host)
}

// A targetResolver finds the targets of an import's rows.
type targetResolver struct {
	job *bulk.Job
	// domains are those of all workspaces. In a dry run they include the domains that the import would add, with
	// negative ids.
	domains link.Domains
	// cache holds parsed domains by the name that the file uses.
	cache map[string]link.Domain
}

func newTargetResolver(ctx context.Context, q sqlscan.Querier, j *bulk.Job) (*targetResolver, error) {
	all, err := origin.ReadDomains(ctx, q)
	if err != nil {
		return nil, err
	}
	for i, name := range j.AddedDomains {
		d, _ := link.ParseDomain(name) // The name was made from a parsed domain.
		_, exists := all.ByHost(d.Host)
		if j.DryRun && !exists {
			d.ID = int64(-1 - i)
			all = append(all, d)
		}
	}
	return &targetResolver{job: j, domains: all, cache: map[string]link.Domain{}}, nil
}

// resolve returns a row's targets, without duplicates.
func (tr *targetResolver) resolve(r sheet.Row) ([]target, error) {
	var targets []target
	addresses, err := tr.job.Layout.Addresses(r)
	for _, address := range addresses {
		d, err := tr.domain(cmp.Or(tr.job.Domain, address.Domain))
		if err != nil {
			return nil, err
		}
		t := target{domain: d, code: address.Code}
		if !slices.ContainsFunc(targets, t.equals) {
			targets = append(targets, t)
		}
	}
	return targets, err
}

// resolveAliases returns the aliases of a row's link, whose own address is main. It leaves out duplicates, which arise
// when the import moves all addresses to one domain.
func (tr *targetResolver) resolveAliases(r sheet.Row, main target) ([]target, error) {
	addresses, err := tr.job.Layout.Aliases(r)
	all := []target{main}
	for _, address := range addresses {
		alias := target{domain: main.domain, code: address.Code}
		if address.Domain != "" {
			alias.domain, err = tr.domain(cmp.Or(tr.job.Domain, address.Domain))
			if err != nil {
				return nil, err
			}
		}
		if !slices.ContainsFunc(all, alias.equals) {
			all = append(all, alias)
		}
	}
	return all[1:], err
}

// domain is parseDomain with a cache.
func (tr *targetResolver) domain(name string) (link.Domain, error) {
	if d, cached := tr.cache[name]; cached {
		return d, nil
	}
	name = strings.Clone(name) // A cached substring would keep the whole row in memory.
	d, err := tr.parseDomain(name)
	if err == nil && len(tr.cache) < maxCachedNames && len(name) <= maxCachedNameBytes {
		tr.cache[name] = d
	}
	return d, err
}

// parseDomain returns the domain with a name, or the default domain for an empty name.
func (tr *targetResolver) parseDomain(name string) (link.Domain, error) {
	if name == "" {
		return tr.domains.Default(), nil
	}
	parsed, err := link.ParseDomain(name)
	if err != nil {
		return parsed, err
	}
	stored, exists := tr.domains.ByHost(parsed.Host)
	if exists && stored.AvailableTo(tr.job.Workspace) {
		return stored, nil
	}
	return parsed, nil
}
