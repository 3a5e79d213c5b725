package links

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

// An address answers for more than its exact code: for other cases on a domain that ignores case, and for the paths
// below it if its link forwards paths. A new exact code wins over both. This file keeps a new code from taking such
// visits from another workspace, from a link that the abuse desk has stopped, or from a generated code that is retired.

// An overlap is an address whose visits a new code could take.
type overlap struct {
	Ref
	use                   keyUse
	forwardsPath, stopped bool
}

// claim returns the key that all spellings of the address share on its domain.
func (a Alias) claim() link.Key {
	if a.Domain.IgnoresCase() {
		return link.Key{Domain: a.Domain.ID, Code: link.FoldCode(a.Code)}
	}
	return a.key()
}

// prefixes returns the addresses that could forward a path to this one.
func (a Alias) prefixes() (prefixes []Alias) {
	parts := strings.Split(a.Code, "/")
	for n := 1; n < len(parts); n++ {
		code := strings.Join(parts[:n], "/")
		if link.ValidateForwardingCode(code) != nil {
			break
		}
		prefixes = append(prefixes, Alias{Domain: a.Domain, Code: code})
	}
	return prefixes
}

// readOverlaps returns the addresses that overlap any of the wanted ones, by their claims.
func (s *Store) readOverlaps(ctx context.Context, q sqlscan.Querier, wanted []Alias) (map[link.Key][]overlap, error) {
	codes := map[link.Domain][]string{}
	for _, a := range wanted {
		for _, prefix := range a.prefixes() {
			codes[a.Domain] = append(codes[a.Domain], prefix.claim().Code)
		}
		if a.Domain.IgnoresCase() {
			codes[a.Domain] = append(codes[a.Domain], a.claim().Code)
		}
	}
	overlaps := map[link.Key][]overlap{}
	for domain, claimed := range codes {
		if err := s.addOverlaps(ctx, q, overlaps, domain, "code", claimed); err != nil {
			return nil, err
		}
		if !domain.IgnoresCase() {
			continue
		}
		if err := s.addOverlaps(ctx, q, overlaps, domain, "folded_code", claimed); err != nil {
			return nil, err
		}
	}
	return overlaps, nil
}

// addOverlaps adds the addresses on a domain that have one of the codes in a column.
func (s *Store) addOverlaps(
	ctx context.Context,
	q sqlscan.Querier,
	overlaps map[link.Key][]overlap,
	domain link.Domain,
	column string,
	codes []string,
) error {
	type row struct {
		overlap
		address   Alias
		deleted   bool
		behaviour []byte
	}
	columns := func(r *row) []any {
		return []any{&r.address.Code, &r.address.Custom, &r.deleted, &r.ID, &r.Workspace, &r.stopped, &r.behaviour}
	}
	query := `SELECT a.code, a.custom, a.deleted_seq <> 0, l.id, l.workspace_id, l.locked OR l.hold <> 0, l.behaviour
		FROM links a` + s.db.UseIndex("links_by_"+column) + origin.JoinLinkOfAddress + `
		WHERE a.` + column + ` IN %s AND a.domain_id = ?`
	rows, err := db.SelectIn(ctx, q, columns, query, codes, domain.ID)
	if err != nil {
		return fmt.Errorf("look for overlapping codes: %w", err)
	}
	for _, r := range rows {
		var behaviour link.Behaviour
		_ = json.Unmarshal(r.behaviour, &behaviour) // A plain link has no text, and a damaged one forwards nothing.
		r.forwardsPath = behaviour.ForwardPath
		r.use = taken
		if r.deleted {
			r.use = useAfterDeletion(r.address)
		}
		r.address.Domain = domain
		overlaps[r.address.claim()] = append(overlaps[r.address.claim()], r.overlap)
	}
	return nil
}

// noteOverlap lets the later ops of a commit see an address that an earlier one has written.
func (g *group) noteOverlap(l Link, a Alias) {
	if a.Domain.IgnoresCase() || l.ForwardPath {
		o := overlap{Ref: g.keys[a.key()].Ref, use: g.keys[a.key()].use, forwardsPath: l.ForwardPath}
		g.overlaps[a.claim()] = append(g.overlaps[a.claim()], o)
	}
}

// checkOverlaps returns an error if the link with the given id may not take the visits that an address would get.
func (g *group) checkOverlaps(actor accounts.Actor, id int64, a Alias) error {
	isProtected := func(o overlap) bool {
		isOthers := o.Workspace != actor.Workspace || o.stopped
		return o.ID != id && o.use == taken && isOthers && !actor.Can(accounts.Moderate)
	}
	for _, o := range g.overlaps[a.claim()] {
		if a.Domain.IgnoresCase() && (isProtected(o) || o.use == retired && o.ID != id) {
			return codeTaken("%s ignores case, and the code %q is taken there in another case", a.Domain.Name(), a.Code)
		}
	}
	for _, prefix := range a.prefixes() {
		for _, o := range g.overlaps[prefix.claim()] {
			if o.forwardsPath && isProtected(o) {
				return codeTaken("another link answers for all paths below %s", prefix.ShortURL())
			}
		}
	}
	return nil
}
