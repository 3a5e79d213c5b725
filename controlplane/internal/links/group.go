package links

import (
	"context"

	"github.com/edgelink/edgelink/controlplane/internal/audit"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/changelog"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/origin"
)

// keyUse is what has become of a key so far. Greater values outrank smaller ones.
type keyUse int

const (
	unused  keyUse = iota
	freed          // by deleting a link with a custom code
	retired        // by deleting a link with a generated code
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

// A holder is the use of a key, and the link that has taken it.
type holder struct {
	use keyUse
	id  int64
}

// A group is the writes of one commit at work. It holds the log's lock, so what it
// has read stays true: it decides op by op in memory, then writes all at once.
type group struct {
	tx      *changelog.Tx
	watch   Watch
	domains link.Domains
	// holds has those of the links that are to be given theirs again.
	holds map[int64]link.ModerationState
	links map[int64]Link
	keys  map[link.Key]holder
	// twins has a link for each digest that a create may reuse.
	twins map[int64]int64
	sites map[int64]link.Site
	onces map[string]*outcome

	created []Link
	// edited has the edited links as they are stored.
	edited  map[int64]Link
	entries []audit.Change
	// failure is the warden's, and ends the commit.
	failure error
}

func (s *Store) readGroup(
	ctx context.Context,
	tx *changelog.Tx,
	domains link.Domains,
	requests ...*request,
) (g *group, err error) {
	g = &group{tx: tx, domains: domains, edited: map[int64]Link{}, sites: map[int64]link.Site{}}
	if g.watch, err = s.warden.Watch(ctx, tx); err != nil {
		return nil, err
	}
	var (
		ids, reheld, digests []int64
		reusedKeys           []link.Key
		codes                = map[int64][]string{}
	)
	for _, r := range requests {
		usable := g.domains.ForWorkspace(r.actor.Workspace)
		for _, t := range r.tasks {
			if t.Rehold {
				reheld = append(reheld, t.ID)
			}
			if t.ID != 0 {
				ids = append(ids, t.ID)
				continue
			}
			if t.draft.Link, t.draft.Err = g.draft(r.actor, usable, t); t.draft.Err != nil {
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
	if g.keys, err = s.readHolders(ctx, tx, codes); err != nil {
		return nil, err
	}
	if g.twins, err = s.readTwins(ctx, tx, digests); err != nil {
		return nil, err
	}
	for _, id := range g.twins {
		ids = append(ids, id)
	}
	for _, key := range reusedKeys {
		ids = append(ids, g.keys[key].id)
	}
	if g.links, err = readByID(ctx, tx, g.domains, ids); err != nil {
		return nil, err
	}
	if g.holds, err = g.watch.Holds(ctx, reheld); err != nil {
		return nil, err
	}
	g.onces, err = readOutcomes(ctx, tx, requests)
	return g, err
}

// readSite reads that of a new link's domain, if a file may have the link's code.
func (g *group) readSite(ctx context.Context, l Link) (err error) {
	if _, read := g.sites[l.Domain.ID]; !read && l.Domain.SiteSeq != 0 && link.IsSiteFileName(l.Code) {
		g.sites[l.Domain.ID], err = origin.ReadSite(ctx, g.tx, l.Domain.ID)
	}
	return err
}
