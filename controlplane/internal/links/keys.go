package links

import (
	"context"
	"fmt"
	"net/http"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/problem"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

// A keyUse says what has become of a domain and code so far. Every key that a link has ever had keeps a row in the
// table of links. Where a key has several rows, the greatest value counts.
type keyUse int

const (
	unused keyUse = iota
	// A custom code is freed when its link or alias is deleted.
	freed
	// A generated code is retired when its link or alias is deleted. Only that link can have it again.
	retired
	taken
)

// useAfterDeletion returns what becomes of an address that is deleted.
func useAfterDeletion(a Alias) keyUse {
	if a.Custom {
		return freed
	}
	return retired
}

// A keyState is the use of a key, and the link that has it or has had it.
type keyState struct {
	use keyUse
	Ref
}

// readKeyStates returns the state of each key.
func (s *Store) readKeyStates(ctx context.Context, q sqlscan.Querier, keys []link.Key) (map[link.Key]keyState, error) {
	type row struct {
		address Alias
		deleted bool
		link    Ref
	}
	columns := func(r *row) []any {
		return []any{&r.address.Code, &r.address.Custom, &r.deleted, &r.link.ID, &r.link.Workspace}
	}
	query := `SELECT a.code, a.custom, a.deleted_seq <> 0, l.id, l.workspace_id
		FROM links a` + s.db.UseIndex("links_by_code") + origin.JoinLinkOfAddress + `
		WHERE a.code IN %s AND a.domain_id = ?`
	states := make(map[link.Key]keyState, len(keys))
	for _, key := range keys {
		states[key] = keyState{use: unused}
	}
	for domain, codes := range codesByDomain(keys) {
		found, err := db.SelectIn(ctx, q, columns, query, codes, domain)
		if err != nil {
			return nil, fmt.Errorf("check codes: %w", err)
		}
		for _, r := range found {
			key := link.Key{Domain: domain, Code: r.address.Code}
			state := keyState{use: taken, Ref: r.link}
			if r.deleted {
				state.use = useAfterDeletion(r.address)
			}
			if state.use > states[key].use {
				states[key] = state
			}
		}
	}
	return states, nil
}

func codesByDomain(keys []link.Key) map[int64][]string {
	codes := map[int64][]string{}
	for _, key := range keys {
		codes[key.Domain] = append(codes[key.Domain], key.Code)
	}
	return codes
}

// checkAvailable returns an error unless the link with the given id may take an address.
func (g *group) checkAvailable(actor accounts.Actor, id int64, a Alias) error {
	state, isRead := g.keys[a.key()]
	_, isFile := g.sites[a.Domain.ID].Files[a.Code]
	_, domainExists := g.domains.ByID(a.Domain.ID)
	switch {
	case !isRead: // An earlier op of this commit has moved the link to a domain on which the key was not looked up.
		return ErrChanged
	case !domainExists || !a.Domain.AvailableTo(actor.Workspace):
		return problem.Invalid("domain", "domain_unknown",
			"the link's domain has been removed, or given to another workspace; choose another domain")
	case isFile:
		return codeTaken("%s serves a file named %q", a.Domain.Name(), a.Code)
	case state.use == retired && state.ID == id:
		return nil
	case state.use < retired || state.ID == id:
		return g.checkOverlaps(actor, id, a)
	case state.use == retired:
		return codeTaken("the code %q was generated for another link, and is never given out again", a.Code)
	case state.Workspace == actor.Workspace && actor.Can(accounts.ReadLinks):
		p := codeTaken("the code %q is taken on %s, by your link %d", a.Code, a.Domain.Name(), state.ID)
		p.LinkID = state.ID
		return p
	}
	return codeTaken("the code %q is taken on %s", a.Code, a.Domain.Name())
}

func codeTaken(format string, args ...any) *problem.Problem {
	p := problem.New(http.StatusConflict, "code_taken", format, args...)
	p.Field = "code"
	return p
}
