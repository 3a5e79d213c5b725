package links

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/problem"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

const (
	// MaxAliases is how many addresses a link may have besides its own.
	MaxAliases = 20
	// maxRecordsBytes bounds what one write of a link adds to the change log, which has a record for each address.
	maxRecordsBytes = 192 << 10
)

// An Address is a domain and a code, as a user has given them.
type Address struct {
	Code   string `json:"code"`
	Domain string `json:"domain,omitempty" nullable:"true" doc:"The short domain. The default is the link's own."`
}

// addressOf is the inverse of [link.Domain.ShortURL].
func addressOf(shortURL string) (Address, error) {
	u, err := url.Parse(shortURL)
	if err != nil {
		return Address{}, err
	}
	return Address{Domain: u.Host, Code: strings.TrimPrefix(u.Path, "/")}, nil
}

// An Alias is another address of a link. Edges get the link's whole record under each of its addresses, so an alias is
// as fast as the link, and every change of the link covers it.
type Alias struct {
	Domain link.Domain
	Code   string
	// Custom is false for a generated code that the link had before it was renamed.
	Custom bool
	// id is that of the alias's row in the table of links, or zero if it has no row yet.
	id int64
}

// ShortURL returns the alias's address.
func (a Alias) ShortURL() string { return a.Domain.ShortURL(a.Code) }

func (a Alias) key() link.Key { return link.Key{Domain: a.Domain.ID, Code: a.Code} }

// ownAddress returns the link's own address in the form of an alias.
func (l Link) ownAddress() Alias { return Alias{Domain: l.Domain, Code: l.Code, Custom: l.Custom} }

// addresses returns the link's own address, followed by its aliases.
func (l Link) addresses() []Alias { return append([]Alias{l.ownAddress()}, l.Aliases...) }

func (l Link) hasAddress(key link.Key) bool { return l.key() == key || l.aliasIndex(key) >= 0 }

func (l Link) aliasIndex(key link.Key) int {
	return slices.IndexFunc(l.Aliases, func(a Alias) bool { return a.key() == key })
}

// CustomCodes returns the codes that people have chosen for the link and its aliases.
func (l Link) CustomCodes() (codes []string) {
	for _, a := range l.addresses() {
		if a.Custom {
			codes = append(codes, a.Code)
		}
	}
	return codes
}

// ShortURLs returns the addresses of aliases.
func ShortURLs(aliases []Alias) (urls []string) {
	for _, a := range aliases {
		urls = append(urls, a.ShortURL())
	}
	return urls
}

// recordAt returns the link's record under one of its addresses.
func (l Link) recordAt(key link.Key) link.Record {
	r := l.Record()
	r.Key = key
	return r
}

func (l Link) checkAliasLimits() error {
	n := len(l.Aliases)
	switch {
	case n > MaxAliases:
		return errTooManyAliases
	case n > 0 && (n+1)*l.Record().Size() > maxRecordsBytes:
		return problem.Invalid("aliases", "too_many_aliases",
			"the link's rules are too large for %d aliases; remove rules or aliases", n)
	}
	return nil
}

var errTooManyAliases = problem.Invalid("aliases", "too_many_aliases",
	"a link has at most %d aliases; remove one first", MaxAliases)

func (c *validatedOp) checkAliases() error {
	if max(len(c.AddAliases), len(c.RemoveAliases)) > MaxAliases {
		return errTooManyAliases
	}
	for _, a := range c.AddAliases {
		if err := link.ValidateCode(a.Code); err != nil {
			return err
		}
	}
	return nil
}

// readAliases returns the aliases of links by the links' ids. An alias's deleted_seq equals its link's if both are
// live, or if they were deleted together.
func (s *Store) readAliases(
	ctx context.Context,
	q sqlscan.Querier,
	domains link.Domains,
	links []Link,
) (map[int64][]Alias, error) {
	ids := make([]int64, len(links))
	for i, l := range links {
		ids[i] = l.ID
	}
	type row struct {
		Alias
		link int64
	}
	columns := func(r *row) []any { return []any{&r.link, &r.id, &r.Domain.ID, &r.Code, &r.Custom} }
	query := `SELECT a.alias_of, a.id, a.domain_id, a.code, a.custom
		FROM links a` + s.db.UseIndex("links_by_alias") + s.db.OrderedJoin() + `links l ON l.id = a.alias_of
		WHERE a.alias_of IN %s AND a.deleted_seq = l.deleted_seq ORDER BY a.id`
	rows, err := db.SelectIn(ctx, q, columns, query, ids)
	if err != nil {
		return nil, fmt.Errorf("read aliases: %w", err)
	}
	aliases := map[int64][]Alias{}
	for _, r := range rows {
		r.Domain = domainByID(domains, r.Domain.ID)
		aliases[r.link] = append(aliases[r.link], r.Alias)
	}
	return aliases, nil
}

// domainByID returns a domain. The domain of a deleted link may have been removed, and then has only its id.
func domainByID(domains link.Domains, id int64) link.Domain {
	domain, _ := domains.ByID(id)
	domain.ID = id
	return domain
}
