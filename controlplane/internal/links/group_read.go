package links

import (
	"context"
	"maps"
	"slices"

	"github.com/edgelink/edgelink/controlplane/internal/edgesync/changelog"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/origin"
)

// A readSet lists what the ops of a group need to have read before they are decided.
type readSet struct {
	addresses   []Alias
	externalIDs []externalKey
	// holds are the links whose moderation states are needed.
	holds []int64
	// reusedDigests and reusedKeys identify the links that creates may reuse.
	reusedDigests []int64
	reusedKeys    []link.Key
}

// readGroup drafts the new links, and reads all that the requests need, in a few queries for any number of ops.
func (s *Store) readGroup(
	ctx context.Context,
	tx *changelog.Tx,
	domains link.Domains,
	requests ...*request,
) (g *group, err error) {
	g = &group{
		store:   s,
		tx:      tx,
		domains: domains,
		edited:  map[int64]Link{},
		aliases: map[int64]aliasRow{},
		sites:   map[int64]link.Site{},
	}
	if g.check, err = s.enforcer.BeginCommit(ctx, tx); err != nil {
		return nil, err
	}
	if g.links, err = s.readByID(ctx, tx, domains, editedIDs(requests)); err != nil {
		return nil, err
	}
	var set readSet
	for _, r := range requests {
		usable := domains.ForWorkspace(r.actor.Workspace)
		for _, t := range r.tasks {
			if t.ID != 0 {
				set.addEdit(g, t)
				continue
			}
			t.draft.Link, t.draft.Err = g.draft(r.actor, usable, t)
			if t.draft.Err == nil {
				set.addCreate(t)
			}
		}
	}
	if err := s.readAddresses(ctx, g, &set); err != nil {
		return nil, err
	}
	if err := s.readReusable(ctx, g, &set); err != nil {
		return nil, err
	}
	if g.externalIDs, err = readExternalIDs(ctx, tx, set.externalIDs); err != nil {
		return nil, err
	}
	if g.moderation, err = g.check.ModerationStates(ctx, set.holds); err != nil {
		return nil, err
	}
	g.responses, err = readResponses(ctx, tx, requests)
	return g, err
}

func editedIDs(requests []*request) (ids []int64) {
	for _, r := range requests {
		for _, t := range r.tasks {
			if t.ID != 0 {
				ids = append(ids, t.ID)
			}
		}
	}
	return ids
}

func (set *readSet) addCreate(t *task) {
	l := t.draft.Link
	set.addresses = append(append(set.addresses, l.ownAddress()), l.Aliases...)
	set.externalIDs = append(set.externalIDs, l.externalKey())
	if t.Reuse {
		set.reusedDigests = append(set.reusedDigests, l.digest())
		set.reusedKeys = append(set.reusedKeys, l.key())
	}
}

func (set *readSet) addEdit(g *group, t *task) {
	l := g.links[t.ID]
	set.addresses = append(set.addresses, g.wantedAddresses(l, &t.Op)...)
	set.externalIDs = append(set.externalIDs, externalKey{workspace: l.Workspace, id: t.ExternalID.Value})
	if t.Restore {
		set.externalIDs = append(set.externalIDs, l.externalKey())
	}
	if t.Restore || t.RecomputeHold {
		set.holds = append(set.holds, t.ID)
	}
}

// readAddresses reads the states of the addresses that links may get, and the files that could stand in their way.
func (s *Store) readAddresses(ctx context.Context, g *group, set *readSet) (err error) {
	keys := make([]link.Key, len(set.addresses))
	for i, a := range set.addresses {
		keys[i] = a.key()
		_, alreadyRead := g.sites[a.Domain.ID]
		if alreadyRead || a.Domain.SiteSeq == 0 || !link.IsSiteFileName(a.Code) {
			continue
		}
		if g.sites[a.Domain.ID], err = origin.ReadSite(ctx, g.tx, a.Domain.ID); err != nil {
			return err
		}
	}
	if g.keys, err = s.readKeyStates(ctx, g.tx, keys); err != nil {
		return err
	}
	g.overlaps, err = s.readOverlaps(ctx, g.tx, set.addresses)
	return err
}

// readReusable reads the links that creates may get in place of new ones.
func (s *Store) readReusable(ctx context.Context, g *group, set *readSet) (err error) {
	if g.duplicates, err = s.readDuplicates(ctx, g.tx, set.reusedDigests); err != nil {
		return err
	}
	ids := slices.Collect(maps.Values(g.duplicates))
	for _, key := range set.reusedKeys {
		if state := g.keys[key]; state.use == taken {
			ids = append(ids, state.ID)
		}
	}
	reusable, err := s.readByID(ctx, g.tx, g.domains, ids)
	maps.Copy(g.links, reusable)
	return err
}
