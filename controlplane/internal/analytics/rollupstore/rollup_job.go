package rollupstore

import (
	"context"
	"database/sql"
	"maps"
	"slices"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/analytics/clicks"
	"github.com/edgelink/edgelink/controlplane/internal/analytics/rollup"
	"github.com/edgelink/edgelink/controlplane/internal/analytics/staging"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/jobs/quarantine"
	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/internal/wire"
)

const (
	// delayPerClick is how long each staged click puts off the next pass. The cost of a pass grows with its links,
	// however few clicks each has. So the more clicks arrive, the more is gained by letting them share a pass.
	delayPerClick = time.Millisecond
	// maxClicksPerPass bounds the memory of a pass.
	maxClicksPerPass = 1_000_000
	// maxLinksPerPass bounds how long a pass holds its locks.
	maxLinksPerPass = 20_000
)

// A pass is the staged batches that are rolled up in one transaction, with their clicks grouped by link.
type pass struct {
	interner *rollup.Interner
	batches  []staging.Batch
	// prepared has each of the batches, prepared for the interner.
	prepared []*rollup.Batch
	// links has the clicks of each link. A link with aliases has an element for each domain on which it was visited.
	links map[int64][]*linkClicks
}

// linkClicks is the clicks of one link on one domain in a pass.
type linkClicks struct {
	workspace, domain int64
	refs              []clickRef
}

// A clickRef is the index of a batch in a pass, and the index of a click in that batch.
type clickRef struct{ batch, click int32 }

// rollUpIfDue makes a pass if the staged clicks have waited long enough.
func (s *Store) rollUpIfDue(ctx context.Context) (more bool, _ error) {
	backlog, err := s.staged.Backlog(ctx)
	if err != nil || backlog.Clicks == 0 {
		return false, err
	}
	delay := min(time.Duration(backlog.Clicks)*delayPerClick, staging.MaxDelay)
	if !backlog.IsUrgent() && time.Since(backlog.Since) < delay {
		return false, nil
	}
	return s.rollUpOldest(ctx)
}

// rollUpOldest makes a pass over the oldest staged batches. It postpones any batch that makes the pass fail.
func (s *Store) rollUpOldest(ctx context.Context) (more bool, _ error) {
	batches, more, err := s.staged.Oldest(ctx, maxClicksPerPass, maxLinksPerPass)
	if err != nil {
		return false, err
	}
	rollUp := func(some []staging.Batch) error { return s.rollUp(ctx, some) }
	postpone := func(b staging.Batch, cause error) error { return s.staged.Postpone(ctx, b, cause) }
	return more, quarantine.Isolate(batches, rollUp, postpone)
}

// rollUp moves batches from staging to the rollups of their links, tags, domains and workspaces, in one transaction.
func (s *Store) rollUp(ctx context.Context, batches []staging.Batch) error {
	defer s.staged.Evict(batches)
	p, err := s.newPass(ctx, batches)
	if err != nil {
		return err
	}
	return s.withLock(ctx, func(ctx context.Context, tx *sql.Tx, _ int64) error {
		if err := s.staged.Remove(ctx, tx, batches); err != nil {
			return err
		}
		return s.writePass(ctx, tx, p)
	})
}

// newPass groups the clicks of batches by link. It leaves out the clicks of links that the database does not have.
func (s *Store) newPass(ctx context.Context, batches []staging.Batch) (*pass, error) {
	p := &pass{interner: rollup.NewInterner(), batches: batches, links: map[int64][]*linkClicks{}}
	for batchIndex, batch := range batches {
		workspaces, err := s.owners.Workspaces(ctx, s.db, batch.Links)
		if err != nil {
			return nil, err
		}
		byLinkIndex := make([]*linkClicks, len(batch.Links))
		for i, l := range batch.Links {
			if workspaces[i] != 0 {
				byLinkIndex[i] = p.clicksOf(l, workspaces[i])
			}
		}
		for i := range batch.Clicks {
			if l := byLinkIndex[batch.Clicks[i].Link]; l != nil {
				l.refs = append(l.refs, clickRef{batch: int32(batchIndex), click: int32(i)})
			}
		}
		p.prepared = append(p.prepared, p.interner.Prepare(batch.ClickBatch))
	}
	return p, nil
}

// clicksOf returns the entry for a link's clicks on the domain that was visited, which it adds if there is none.
func (p *pass) clicksOf(l wire.ClickedLink, workspace int64) *linkClicks {
	for _, entry := range p.links[l.ID] {
		if entry.domain == l.Key.Domain {
			return entry
		}
	}
	entry := &linkClicks{workspace: workspace, domain: l.Key.Domain}
	p.links[l.ID] = append(p.links[l.ID], entry)
	return entry
}

// writePass adds the clicks of a pass to the stored rollups. It flushes the links' own rollups chunk by chunk, and
// the rollups that links share once, at the end.
func (s *Store) writePass(ctx context.Context, tx *sql.Tx, p *pass) error {
	recounts, err := readRecounts(ctx, tx)
	if err != nil {
		return err
	}
	erased, err := p.readErased(ctx, tx)
	if err != nil {
		return err
	}
	maps.DeleteFunc(p.links, func(_ int64, l []*linkClicks) bool { return erased.Workspaces[l[0].workspace] })
	locator := s.newLocator(tx)
	groupBuffer := newBuffer(p.interner)
	heats := map[int64]float64{}
	for ids := range slices.Chunk(slices.Sorted(maps.Keys(p.links)), db.MaxIn) {
		tags, err := links.ReadTags(ctx, tx, ids)
		if err != nil {
			return err
		}
		linkBuffer := newBuffer(p.interner)
		linkIDs := map[rowKey]int64{}
		for _, id := range ids {
			for _, l := range p.links[id] {
				byPeriod, err := p.rollUpLink(ctx, l, locator)
				if err != nil {
					return err
				}
				groups := l.groupKeys(id, tags[id], recounts)
				for period, r := range byPeriod {
					if erased.Links[id] {
						r.ForgetTargets()
					}
					groupBuffer.addLink(groups, period, id, r)
					key := rowKey{scope: keyOfLink(l.workspace, id), period: period}
					linkBuffer.adopt(key, r)
					linkIDs[key] = id
				}
			}
		}
		if err := s.flush(ctx, tx, linkBuffer); err != nil {
			return err
		}
		for key, r := range linkBuffer.rollups {
			if key.period.Grain == rollup.Quarters {
				id := linkIDs[key]
				heats[id] = max(heats[id], heat(key.period, r.Series.Total()))
			}
		}
	}
	if err := s.flush(ctx, tx, groupBuffer); err != nil {
		return err
	}
	return s.updateTopLinks(ctx, tx, heats)
}

// rollUpLink returns a rollup for each period in which a link has clicks in the pass.
func (p *pass) rollUpLink(
	ctx context.Context,
	l *linkClicks,
	locator *periodLocator,
) (map[rollup.Period]*rollup.Rollup, error) {
	byPeriod := map[rollup.Period]*rollup.Rollup{}
	// Consecutive clicks are mostly of the same minute, and then share one lookup.
	var (
		lastMinute = rollup.Minute(-1)
		current    *rollup.Rollup
		slot       rollup.Minute
	)
	for _, ref := range l.refs {
		batch := p.batches[ref.batch]
		click := &batch.Clicks[ref.click]
		if minute := batch.Minute(click); minute != lastMinute {
			at, err := locator.locate(ctx, l.workspace, minute)
			if err != nil {
				return nil, err
			}
			if byPeriod[at.period] == nil {
				byPeriod[at.period] = p.interner.New()
			}
			lastMinute = minute
			current = byPeriod[at.period]
			slot = at.slot
		}
		current.Add(p.prepared[ref.batch], click, slot)
	}
	return byPeriod, nil
}

// groupKeys returns the scopes that count a link's clicks besides the link itself. They include the draft of any
// recount that has already passed the link.
func (l *linkClicks) groupKeys(id int64, tags []string, recounts map[scopeKey]recount) []scopeKey {
	keys := []scopeKey{
		keyOf(clicks.Scope{Workspace: l.workspace}),
		keyOf(clicks.Scope{Workspace: l.workspace, Domain: l.domain}),
	}
	for _, tag := range tags {
		key := keyOf(clicks.Scope{Workspace: l.workspace, Tag: tag})
		keys = append(keys, key)
		if id <= recounts[key].lastLinkID {
			keys = append(keys, key.draft())
		}
	}
	return keys
}
