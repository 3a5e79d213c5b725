package feeds

import (
	"context"
	"slices"

	"github.com/edgelink/edgelink/controlplane/internal/abuse/cases"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/changelog"
	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/problem"
)

// hostsPerPage is how many destination hosts a sweep reads at a time.
const hostsPerPage = 5000

// sweep blocks the existing links that a feed lists, with one case for each entry.
func (m *Manager) sweep(ctx context.Context, f feedRecord) error {
	rules, err := m.enforcer.FeedRules(ctx)
	if err != nil {
		return err
	}
	set, inForce := rules.setOf(f.Name, f.Edition)
	if !inForce { // A newer edition has replaced this one, and gets its own sweep.
		return nil
	}
	listed, _, err := m.findListedLinks(ctx, rules, set)
	if err != nil {
		return err
	}
	for pattern, ids := range listed {
		finding := cases.Finding{
			Kind:     cases.KindFeed,
			Subject:  string(pattern),
			Source:   f.Name,
			Detector: problem.Textf("feed %s", f.Name),
			Reason:   problem.Textf("the feed %s lists it", f.Name),
			Effect:   link.ModerationBlock,
		}
		for batch := range slices.Chunk(ids, 10*links.MaxBatch) {
			if _, err := readFeed(ctx, m.db, f.Name); err != nil { // The sweep stops if the feed has been removed.
				return err
			}
			if err := m.cases.AddFindingOnce(ctx, finding, batch); err != nil {
				return err
			}
		}
	}
	_, err = m.changes.Commit(ctx, func(ctx context.Context, tx *changelog.Tx) error {
		current, err := readFeed(ctx, tx, f.Name)
		if err != nil {
			return err
		}
		current.SweepsDone = f.SweepsRequested
		return current.save(ctx, m.db, tx)
	})
	return err
}

// findListedLinks returns the links that a set lists, by entry, and how many of them are not blocked yet. It reads
// only the links to hosts for which the set has entries.
func (m *Manager) findListedLinks(
	ctx context.Context,
	rules Rules,
	set Set,
) (listed map[link.Pattern][]int64, unblocked int, _ error) {
	listed = map[link.Pattern][]int64{}
	unblockedIDs := map[int64]bool{}
	visit := func(l link.Record) {
		for _, url := range l.Destinations() {
			pattern := rules.Match(set, l, url)
			if pattern == "" {
				continue
			}
			listed[pattern] = append(listed[pattern], l.ID)
			if l.Moderation != link.ModerationBlock {
				unblockedIDs[l.ID] = true
			}
		}
	}
	cursor := ""
	for {
		hosts, next, err := m.links.Hosts(ctx, cursor, hostsPerPage)
		if err != nil {
			return nil, 0, err
		}
		for _, host := range hosts {
			if !set.HasEntryFor(host) {
				continue
			}
			if err := m.links.EachToHost(ctx, link.Pattern(host), visit); err != nil {
				return nil, 0, err
			}
		}
		if next == "" {
			return listed, len(unblockedIDs), nil
		}
		cursor = next
	}
}

// ScheduleSweep has the existing links compared with every feed again. It is for when links lose an exemption or an
// entry on the allow list.
func ScheduleSweep(ctx context.Context, d *db.DB, tx *changelog.Tx) error {
	records, err := selectFeeds(ctx, tx, ``)
	if err != nil {
		return err
	}
	for _, f := range records {
		f.SweepsRequested++
		if err := f.save(ctx, d, tx); err != nil {
			return err
		}
	}
	return nil
}
