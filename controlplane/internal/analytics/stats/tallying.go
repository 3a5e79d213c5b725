package stats

import (
	"context"
	"database/sql"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/analytics/clicks"
	"github.com/edgelink/edgelink/controlplane/internal/analytics/rollup"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/jobs/quarantine"
	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/internal/packed"
)

const (
	// tallyUpTo is the longest that tallying is put off.
	tallyUpTo = 30 * time.Second
	// A round costs by the link, however few clicks each has. So the more clicks
	// are parked, the more is gained by waiting for others to share it.
	patiencePerClick = time.Millisecond
	// maxRound is the clicks that one round holds in memory.
	maxRound = 1_000_000
)

// A round is parked clicks, sorted by their links.
type round struct {
	book    *rollup.Interner
	batches []parked
	pages   []*rollup.Batch
	links   map[int64]*clicked
}

type clicked struct {
	workspace, domain int64
	clicks            []struct{ batch, click int32 }
}

// tallyParked moves clicks from parking to the tallies of their links, domains,
// tags and workspaces, all in one commit.
func (s *Reporter) tallyParked(ctx context.Context) (more bool, err error) {
	clicks, since, err := s.parking.size(ctx, s.db)
	if patience := min(
		time.Duration(clicks)*patiencePerClick,
		tallyUpTo,
	); err != nil || clicks == 0 ||
		(clicks < maxParked/2 && time.Since(since) < patience) {
		return false, err
	}
	batches, full, err := s.nextBatches(ctx)
	if err != nil {
		return false, err
	}
	tallyBatches := func(some []parked) error { return s.tallyBatches(ctx, some) }
	return full, quarantine.Isolate(batches, tallyBatches, func(p parked, cause error) error {
		_, err := badParked.Postpone(ctx, s.db, p.key(), cause)
		return err
	})
}

// nextBatches returns those for one round, and whether more are parked than fit. It sets aside any that it cannot read.
func (s *Reporter) nextBatches(ctx context.Context) (batches []parked, full bool, _ error) {
	postponed, err := badParked.Postponed(ctx, s.db)
	if err != nil {
		return nil, false, err
	}
	clicks := 0
	links := map[int64]bool{}
	for p, err := range s.parking.all(ctx, s.db) {
		switch {
		case clicks >= maxRound || len(links) >= maxLinks:
			return batches, true, nil
		case badParked.Waits(postponed[p.key()]):
			continue
		case errors.Is(err, packed.ErrDamaged):
			err = s.keepParked(ctx, p, err)
		case errors.Is(err, packed.ErrNewer):
			_, err = badParked.Postpone(ctx, s.db, p.key(), err)
		case err == nil:
			batches = append(batches, p)
			clicks += len(p.Clicks)
			for _, l := range p.Links {
				links[l.ID] = true
			}
		}
		if err != nil {
			return nil, false, err
		}
	}
	return batches, false, nil
}

func (s *Reporter) tallyBatches(ctx context.Context, batches []parked) error {
	defer s.parking.forget(batches)
	r, err := s.readRound(ctx, batches)
	if err != nil {
		return err
	}
	return s.locked(ctx, func(ctx context.Context, tx *sql.Tx, _ int64) error {
		if err := s.parking.remove(ctx, tx, r.batches); err != nil {
			return err
		}
		return s.tallyRound(ctx, tx, r)
	})
}

func (s *Reporter) readRound(ctx context.Context, batches []parked) (*round, error) {
	r := &round{book: rollup.NewInterner(), links: map[int64]*clicked{}}
	for _, p := range batches {
		owners, err := s.catalog.Workspaces(ctx, s.db, p.Links)
		if err != nil {
			return nil, err
		}
		links := make([]*clicked, len(p.Links))
		for i, l := range p.Links {
			if owners[i] != 0 {
				if r.links[l.ID] == nil {
					r.links[l.ID] = &clicked{workspace: owners[i], domain: l.Key.Domain}
				}
				links[i] = r.links[l.ID]
			}
		}
		for i := range p.Clicks {
			if l := links[p.Clicks[i].Link]; l != nil {
				l.clicks = append(l.clicks, struct{ batch, click int32 }{int32(len(r.batches)), int32(i)})
			}
		}
		r.batches = append(r.batches, p)
		r.pages = append(r.pages, r.book.Prepare(p.ClickBatch))
	}
	return r, nil
}

func (s *Reporter) tallyRound(ctx context.Context, tx *sql.Tx, r *round) error {
	recounts, err := readRecounts(ctx, tx)
	if err != nil {
		return err
	}
	var (
		calendar = s.newCalendar(tx)
		groups   = newPile(r.book)
		heats    = map[int64]float64{}
	)
	for ids := range slices.Chunk(slices.Sorted(maps.Keys(r.links)), db.MaxIn) {
		tags, err := links.ReadTags(ctx, tx, ids)
		if err != nil {
			return err
		}
		own := newPile(r.book)
		owner := map[place]int64{}
		for _, id := range ids {
			l := r.links[id]
			periods, err := r.tallyLink(ctx, l, calendar)
			if err != nil {
				return err
			}
			shelves := l.groups(id, tags[id], recounts)
			for period, t := range periods {
				at := place{linkShelf(l.workspace, id), period}
				own.tallies[at] = t
				owner[at] = id
				for _, group := range shelves {
					groups.at(place{group, period}).Merge(t)
					groups.at(place{group, period}).AttributeToLink(id, t.Series.Total().Clicks)
				}
			}
		}
		if err := s.shelve(ctx, tx, own); err != nil {
			return err
		}
		for at, t := range own.tallies {
			if at.Grain == rollup.Quarters {
				heats[owner[at]] = max(heats[owner[at]], heat(at.Period, t.Series.Total()))
			}
		}
	}
	if err := s.shelve(ctx, tx, groups); err != nil {
		return err
	}
	return s.raiseTopLinks(ctx, tx, heats)
}

func (r *round) tallyLink(
	ctx context.Context,
	l *clicked,
	calendar *calendar,
) (map[rollup.Period]*rollup.Rollup, error) {
	var (
		periods  = map[rollup.Period]*rollup.Rollup{}
		t        *rollup.Rollup
		last, at = rollup.Minute(-1), rollup.Minute(0)
	)
	for _, ref := range l.clicks {
		b := r.batches[ref.batch]
		c := &b.Clicks[ref.click]
		if minute := b.minute(c); minute != last {
			period, slot, err := calendar.place(ctx, l.workspace, minute)
			if err != nil {
				return nil, err
			}
			if periods[period] == nil {
				periods[period] = r.book.New()
			}
			t = periods[period]
			last = minute
			at = slot
		}
		t.Add(r.pages[ref.batch], c, at)
	}
	return periods, nil
}

// groups returns the shelves that a link's clicks go on besides its own.
func (l *clicked) groups(id int64, tags []string, recounts map[shelf]recount) []shelf {
	shelves := []shelf{
		shelfOf(clicks.Scope{Workspace: l.workspace}),
		shelfOf(clicks.Scope{Workspace: l.workspace, Domain: l.domain}),
	}
	for _, tag := range tags {
		tagged := shelfOf(clicks.Scope{Workspace: l.workspace, Tag: tag})
		shelves = append(shelves, tagged)
		if id <= recounts[tagged].doneTo {
			shelves = append(shelves, tagged.draft())
		}
	}
	return shelves
}
