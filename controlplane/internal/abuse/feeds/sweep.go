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

// sweepFeed blocks the links that a feed lists, with a case for each entry.
func (d *Manager) sweepFeed(ctx context.Context, f feedRecord) error {
	r, err := d.enforcer.FeedRules(ctx)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(r.Editions, func(e Edition) bool { return e.feed == f.Name && e.id == f.Edition })
	if i < 0 { // it has changed again
		return nil
	}
	hits, _, err := d.findListedLinks(ctx, r, r.Editions[i].Set)
	if err != nil {
		return err
	}
	for p, ids := range hits {
		found := cases.Finding{
			Kind: cases.KindFeed, Subject: string(p), Source: f.Name, Effect: link.ModerationBlock,
			Detector: problem.Textf("feed %s", f.Name), Reason: problem.Textf("the feed %s lists it", f.Name),
		}
		for some := range slices.Chunk(ids, 10*links.MaxBatch) {
			if _, err := readFeed(ctx, d.db, f.Name); err != nil {
				return err
			}
			if err := d.cases.AddFindingOnce(ctx, found, some); err != nil {
				return err
			}
		}
	}
	return d.cases.Commit(ctx, func(ctx context.Context, docket cases.Tx) error {
		now, err := readFeed(ctx, docket.Tx, f.Name)
		now.SweepsDone = f.SweepsRequested
		if err != nil {
			return err
		}
		return now.save(ctx, d.db, docket.Tx)
	})
}

// findListedLinks returns the links that a set lists by its entries, and how many of them are not
// blocked yet. It reads only the links of hosts that the set has something for.
func (d *Manager) findListedLinks(
	ctx context.Context,
	r Rules,
	set Set,
) (hits map[link.Pattern][]int64, live int, _ error) {
	hits = map[link.Pattern][]int64{}
	unblocked := map[int64]bool{}
	visit := func(l link.Record) {
		for _, url := range l.Destinations() {
			if p := r.Match(set, l, url); p != "" {
				hits[p] = append(hits[p], l.ID)
				if l.Moderation != link.ModerationBlock {
					unblocked[l.ID] = true
				}
			}
		}
	}
	for cursor, more := "", true; more; more = cursor != "" {
		hosts, next, err := d.links.Hosts(ctx, cursor, 5000)
		for _, host := range hosts {
			if err == nil && set.Touches(host) {
				err = d.links.Near(ctx, link.Pattern(host), visit)
			}
		}
		cursor = next
		if err != nil {
			return nil, 0, err
		}
	}
	return hits, len(unblocked), nil
}

// ScheduleSweep is for when links are no longer spared.
func ScheduleSweep(ctx context.Context, d *db.DB, tx *changelog.Tx) error {
	records, err := readFeeds(ctx, tx, ``)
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
