package links

import (
	"context"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/audit"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/changelog"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/problem"
)

// A keyUse says what has become of a domain and code so far. Where several links have had the key, the greatest value
// counts.
type keyUse int

const (
	unused keyUse = iota
	// A custom code is freed when its link is deleted.
	freed
	// A generated code is retired when its link is deleted, and is never given out again.
	retired
	taken
)

func useOf(l Link) keyUse {
	switch {
	case l.deletedSeq == 0:
		return taken
	case l.Custom:
		return freed
	default:
		return retired
	}
}

// A keyState is the use of a key, and the id of the link that has it.
type keyState struct {
	use keyUse
	id  int64
}

// A group is the state of one group commit. Its transaction holds the change log's lock, so what the group has read
// stays true: it decides op by op in memory, and then saves everything at once.
type group struct {
	tx      *changelog.Tx
	check   CommitCheck
	domains link.Domains
	// moderation holds the current moderation states of the links that [Op.RecomputeHold] asks for.
	moderation map[int64]link.ModerationState
	links      map[int64]Link
	keys       map[link.Key]keyState
	// duplicates maps the digest of a new link to the id of an equal link that a create may reuse.
	duplicates map[int64]int64
	sites      map[int64]link.Site
	// responses holds the stored responses by their idempotency keys.
	responses map[string]*storedResponse

	created []Link
	// edited holds each edited link as it was before the commit.
	edited  map[int64]Link
	entries []audit.Change
	// failure is an internal error of the enforcer, which aborts the commit.
	failure error
}

// readGroup drafts the new links, and reads all that the requests need, in a few queries for any number of ops.
func (s *Store) readGroup(
	ctx context.Context,
	tx *changelog.Tx,
	domains link.Domains,
	requests ...*request,
) (g *group, err error) {
	g = &group{tx: tx, domains: domains, edited: map[int64]Link{}, sites: map[int64]link.Site{}}
	if g.check, err = s.enforcer.BeginCommit(ctx, tx); err != nil {
		return nil, err
	}
	var (
		ids, recomputeIDs, digests []int64
		reusedKeys                 []link.Key
		codes                      = map[int64][]string{}
	)
	for _, r := range requests {
		usable := g.domains.ForWorkspace(r.actor.Workspace)
		for _, t := range r.tasks {
			if t.RecomputeHold {
				recomputeIDs = append(recomputeIDs, t.ID)
			}
			if t.ID != 0 {
				ids = append(ids, t.ID)
				continue
			}
			t.draft.Link, t.draft.Err = g.draft(r.actor, usable, t)
			if t.draft.Err != nil {
				continue
			}
			l := t.draft.Link
			codes[l.Domain.ID] = append(codes[l.Domain.ID], l.Code)
			if t.Reuse {
				digests = append(digests, l.digest())
				reusedKeys = append(reusedKeys, l.key())
			}
			if err := g.readSite(ctx, l); err != nil {
				return nil, err
			}
		}
	}
	if g.keys, err = s.readKeyStates(ctx, tx, codes); err != nil {
		return nil, err
	}
	if g.duplicates, err = s.readDuplicates(ctx, tx, digests); err != nil {
		return nil, err
	}
	for _, id := range g.duplicates {
		ids = append(ids, id)
	}
	for _, key := range reusedKeys {
		ids = append(ids, g.keys[key].id)
	}
	if g.links, err = readByID(ctx, tx, g.domains, ids); err != nil {
		return nil, err
	}
	if g.moderation, err = g.check.ModerationStates(ctx, recomputeIDs); err != nil {
		return nil, err
	}
	g.responses, err = readResponses(ctx, tx, requests)
	return g, err
}

// readSite reads the files of a new link's domain, if one of them could have the link's code as its name.
func (g *group) readSite(ctx context.Context, l Link) (err error) {
	_, alreadyRead := g.sites[l.Domain.ID]
	if alreadyRead || l.Domain.SiteSeq == 0 || !link.IsSiteFileName(l.Code) {
		return nil
	}
	g.sites[l.Domain.ID], err = origin.ReadSite(ctx, g.tx, l.Domain.ID)
	return err
}

// decide works out the results of a request in memory. A request that needs other codes is left for a later commit.
func (g *group) decide(ctx context.Context, r *request) error {
	r.err = nil
	replayed, err := g.replay(ctx, r)
	if replayed || err != nil {
		return err
	}
	g.checkCodes(r)
	if r.needsCodes() {
		return nil
	}
	firstCreated := len(g.created)
	firstEntry := len(g.entries)
	for _, t := range r.tasks {
		if t.ID == 0 {
			t.result = g.create(ctx, r.actor, t)
		} else {
			seqBefore := g.tx.NextSeq()
			t.result.Link, t.result.Err = g.edit(ctx, r.actor, t)
			t.result.Changed = g.tx.NextSeq() > seqBefore
		}
		if g.failure != nil {
			return g.failure
		}
	}
	g.auditCreated(r.actor, g.created[firstCreated:])
	for i := firstEntry; i < len(g.entries); i++ {
		g.entries[i].InBulk = r.record != nil
	}
	g.rememberResponse(r)
	return nil
}

// checkInput returns the task's validation error, or an error for a destination that the domains do not allow.
func (g *group) checkInput(t *task) error {
	if t.invalid != nil {
		return t.invalid
	}
	for _, d := range t.destinations {
		if err := g.domains.ValidateDestination(d.Destination); err != nil {
			return problem.WithField(d.field, err)
		}
	}
	return nil
}

// now returns the time of the commit, with the precision that the database stores.
func (g *group) now() time.Time { return time.UnixMilli(g.tx.Now.UnixMilli()).UTC() }
