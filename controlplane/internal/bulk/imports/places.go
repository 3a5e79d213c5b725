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
)

// maxSpellings and maxSpellingBytes bound what is remembered of a column that is not
// about short domains.
const maxSpellings, maxSpellingBytes = 10_000, 300

// A placer finds the domains that an import's rows name.
type placer struct {
	job *bulk.Job
	// all has, in a dry run, the domains that would be added too.
	all    link.Domains
	parsed map[string]link.Domain
}

func (s *Importer) newPlacer(ctx context.Context, j *bulk.Job) (*placer, error) {
	all, err := origin.ReadDomains(ctx, s.db)
	for i, name := range j.AddedDomains {
		d, _ := link.ParseDomain(name) // it is as that has written it
		if _, exists := all.ByHost(d.Host); j.DryRun && !exists {
			d.ID = int64(-1 - i)
			all = append(all, d)
		}
	}
	return &placer{j, all, map[string]link.Domain{}}, err
}

// A place is where a row wants a link. The domain has no id if it is not the workspace's.
type place struct {
	domain link.Domain
	code   string
}

func (p place) key() link.Key { return link.Key{Domain: p.domain.ID, Code: p.code} }

// of returns a row's places, each once.
func (p *placer) of(r sheet.Row) (places []place, _ error) {
	wanted, err := p.job.Layout.Places(r)
	for _, w := range wanted {
		d, err := p.domain(cmp.Or(p.job.Domain, w.Domain))
		if err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(places, func(at place) bool { return at.domain.Host == d.Host && at.code == w.Code }) {
			places = append(places, place{d, w.Code})
		}
	}
	return places, err
}

func (p *placer) domain(name string) (d link.Domain, err error) {
	d, known := p.parsed[name]
	if known {
		return d, nil
	}
	name = strings.Clone(name) // what is remembered must not keep the whole row in memory
	if name == "" {
		d = p.all.Default()
	} else if d, err = link.ParseDomain(name); err != nil {
		return d, err
	} else if ours, exists := p.all.ByHost(d.Host); exists && ours.AvailableTo(p.job.Workspace) {
		d = ours
	}
	if len(p.parsed) < maxSpellings && len(name) <= maxSpellingBytes {
		p.parsed[name] = d
	}
	return d, nil
}

func (p place) check() error {
	switch {
	case p.domain.ID != 0:
		return nil
	case columns.IsProviders(p.domain.Host):
		return problem.Invalid(
			"domain",
			"domain_unknown",
			"%s/%s is on the provider's own domain, which stays with them; --domain puts the codes on one of yours",
			p.domain.Host,
			p.code,
		)
	}
	return problem.Invalid(
		"domain",
		"domain_unknown",
		"%s is not one of this workspace's short domains; have an admin add it, or name another with --domain",
		p.domain.Host,
	)
}
