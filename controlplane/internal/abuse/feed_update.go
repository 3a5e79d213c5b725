package abuse

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/audit"
	"github.com/edgelink/edgelink/controlplane/internal/blocklist"
	"github.com/edgelink/edgelink/controlplane/internal/changes"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/controlplane/internal/outbound"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/problem"
)

const fetchTimeout = 5 * time.Minute

func (d *Desk) fetchFeed(ctx context.Context, url string) (blocklist.List, error) {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	res, err := outbound.Do(ctx, d.outbound, http.MethodGet, url, nil, nil)
	if err != nil {
		return blocklist.List{}, problem.Invalid("url", "feed_unreachable", "the feed could not be fetched: %v", err)
	}
	defer res.Body.Close()
	if res.StatusCode != http.StatusOK {
		return blocklist.List{}, problem.Invalid("url", "feed_unreachable", "the feed's server answers with status %d", res.StatusCode)
	}
	return blocklist.Read(res.Body)
}

// refreshFeeds fetches those that are due, and does their sweeps, also after a crash.
func (d *Desk) refreshFeeds(ctx context.Context) error {
	feeds, err := readFeeds(ctx, d.db, ``)
	for _, f := range feeds {
		every := f.EveryMinutes
		if f.Error != "" {
			every = min(every, 3*minFeedMinutes)
		}
		if f.URL != "" && time.Since(f.TriedAt) >= time.Duration(every)*time.Minute {
			_, failure := d.refreshFeed(ctx, audit.Who{Name: "feeds"}, f)
			err = errors.Join(err, failure)
		} else if f.Swept != f.Due {
			err = errors.Join(err, d.sweepFeed(ctx, f))
		}
	}
	return err
}

// RefreshFeed fetches one now.
func (d *Desk) RefreshFeed(ctx context.Context, actor accounts.Actor, name string) (Feed, error) {
	f, err := readFeed(ctx, d.db, name)
	if err = cmp.Or(actor.Need(accounts.Administer), err); err != nil {
		return Feed{}, err
	}
	if f.URL == "" {
		return Feed{}, problem.New(http.StatusConflict, "feed_has_no_url", "the feed came from a file; send the file again")
	}
	return d.refreshFeed(ctx, actor.Who, f)
}

// refreshFeed leaves the last good edition in force if the fetch fails.
func (d *Desk) refreshFeed(ctx context.Context, who audit.Who, f feedRecord) (Feed, error) {
	list, failure := d.fetchFeed(ctx, f.URL)
	if failure == nil {
		return d.updateFeed(ctx, who, f.Name, list, nil)
	}
	_, err := audit.Commit(ctx, d.changes, who, func(ctx context.Context, tx *changes.Tx, entry *audit.Change) (err error) {
		if f, err = readFeed(ctx, tx, f.Name); err != nil {
			return err
		}
		first := f.Error == ""
		if f.Error, f.TriedAt = failure.Error(), tx.Now; first {
			entry.Action, entry.Subject, entry.After = "feed.fail", "feed/"+f.Name, f.Feed
		}
		return f.saveAndPrune(ctx, d.db, tx)
	})
	return Feed{}, cmp.Or(err, fmt.Errorf("feed %s: %w", f.Name, failure))
}

// updateFeed puts a list in force, unless it would block too many links. With set, which
// says where it is from, the feed may be new.
func (d *Desk) updateFeed(ctx context.Context, who audit.Who, name string, list blocklist.List, set func(*feedRecord)) (Feed, error) {
	e := edition{name, db.Digest(list.Bytes()), list.Set}
	r, err := d.newestRules(ctx)
	if err != nil {
		return Feed{}, err
	}
	u := &Update{Edition: e.id, Entries: list.Entries, Skipped: list.Skipped}
	if !slices.ContainsFunc(r.feeds, func(old edition) bool { return old.feed == name && old.id == e.id }) {
		if _, u.Links, err = d.hits(ctx, r, e.Set); err != nil {
			return Feed{}, err
		}
	}
	parts, err := d.storeSet(ctx, e)
	if err != nil {
		return Feed{}, err
	}
	return d.editFeed(ctx, who, name, set != nil, func(ctx context.Context, tx *changes.Tx, f *feedRecord) (action string, _ error) {
		var stored int
		if err := tx.QueryRowContext(ctx, `SELECT COUNT(*) FROM feed_parts WHERE feed = ? AND edition = ?`, name, e.id).Scan(&stored); err != nil || stored != parts {
			return "", cmp.Or[error](err, problem.New(http.StatusConflict, "feed_busy", "the feed was updated by somebody else meanwhile; try again"))
		}
		if f.Error, f.TriedAt = "", tx.Now; set != nil {
			set(f)
			action = "feed.update"
		}
		if r.FeedMaxLinks > 0 && u.Links > r.FeedMaxLinks {
			if f.Waiting == nil {
				action = "feed.hold"
			}
			f.Waiting = u
			return action, nil
		}
		if f.Edition != e.id {
			action = "feed.update"
		}
		f.enforce(u, tx.Now)
		return action, nil
	})
}

func (f *feedRecord) enforce(u *Update, now time.Time) {
	if f.Edition != u.Edition {
		f.Due++
	}
	f.Edition, f.Entries, f.Skipped, f.UpdatedAt, f.Waiting = u.Edition, u.Entries, u.Skipped, now.UTC().Truncate(time.Millisecond), nil
}

// ApproveFeed puts the update in force that waits.
func (d *Desk) ApproveFeed(ctx context.Context, actor accounts.Actor, name, reason string) (Feed, error) {
	if err := cmp.Or(actor.Need(accounts.Administer), checkReason(reason)); err != nil {
		return Feed{}, err
	}
	return d.editFeed(ctx, actor.Who, name, false, func(_ context.Context, tx *changes.Tx, f *feedRecord) (string, error) {
		if f.Waiting == nil {
			return "", problem.New(http.StatusConflict, "nothing_to_approve", "no update of the feed is waiting")
		}
		f.enforce(f.Waiting, tx.Now)
		f.Reason = reason
		return "feed.approve", nil
	})
}

// A feedEdit returns its action for the audit log, or "" for none.
type feedEdit func(context.Context, *changes.Tx, *feedRecord) (action string, _ error)

func (d *Desk) editFeed(ctx context.Context, who audit.Who, name string, mayAdd bool, edit feedEdit) (Feed, error) {
	var f feedRecord
	err := d.changeRules(ctx, who, func(ctx context.Context, tx *changes.Tx, entry *audit.Change) (err error) {
		if f, err = readFeed(ctx, tx, name); mayAdd && problem.Code(err) != "" {
			var all []feedRecord
			if all, err = readFeeds(ctx, tx, ``); len(all) >= maxFeeds {
				return problem.Invalid("name", "too_many_feeds", "there are %d feeds, which is the limit", maxFeeds)
			}
		}
		before := f.Feed
		if f.Name = name; err != nil {
			return err
		}
		if entry.Action, err = edit(ctx, tx, &f); err != nil {
			return err
		} else if entry.Action != "" {
			if entry.Subject, entry.After = "feed/"+name, f.Feed; before.Name != "" {
				entry.Before = before
			}
		}
		return f.saveAndPrune(ctx, d.db, tx)
	})
	return f.Feed, err
}

// sweepFeed blocks the links that a feed lists, with a case for each entry.
func (d *Desk) sweepFeed(ctx context.Context, f feedRecord) error {
	r, err := d.newestRules(ctx)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(r.feeds, func(e edition) bool { return e.feed == f.Name && e.id == f.Edition })
	if i < 0 { // it has changed again
		return nil
	}
	hits, _, err := d.hits(ctx, r, r.feeds[i].Set)
	if err != nil {
		return err
	}
	for p, ids := range hits {
		found := finding{kind: feedCase, subject: string(p), source: f.Name, by: "feed " + f.Name, reason: "the feed " + f.Name + " lists it", effect: link.Block}
		for some := range slices.Chunk(ids, 10*links.MaxBatch) {
			if _, err := readFeed(ctx, d.db, f.Name); err != nil {
				return err
			}
			if err := d.raiseOnce(ctx, found, some); err != nil {
				return err
			}
		}
	}
	return d.commit(ctx, func(ctx context.Context, docket docket) error {
		now, err := readFeed(ctx, docket.tx, f.Name)
		if now.Swept = f.Due; err != nil {
			return err
		}
		return now.save(ctx, d.db, docket.tx)
	})
}

// hits returns the links that a set lists by its entries, and how many of them are not
// blocked yet. It reads only the links of hosts that the set has something for.
func (d *Desk) hits(ctx context.Context, r *rules, set blocklist.Set) (hits map[link.Pattern][]int64, live int, _ error) {
	hits, unblocked := map[link.Pattern][]int64{}, map[int64]bool{}
	visit := func(l link.Record) {
		for _, url := range l.Destinations() {
			if p := r.hit(set, slices.Collect(link.PatternsOf(url))); p != "" && !r.allows(url) && !r.exempts(l) {
				if hits[p] = append(hits[p], l.ID); l.Hold != link.Block {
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
		if cursor = next; err != nil {
			return nil, 0, err
		}
	}
	return hits, len(unblocked), nil
}
