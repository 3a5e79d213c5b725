package feeds

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/abuse"
	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/audit"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/changelog"
	"github.com/edgelink/edgelink/controlplane/internal/jobs/quarantine"
	"github.com/edgelink/edgelink/controlplane/internal/outbound"
	"github.com/edgelink/edgelink/internal/problem"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

const fetchTimeout = 5 * time.Minute

func (d *Manager) fetchFeed(ctx context.Context, url string) (List, error) {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	res, err := outbound.Do(ctx, d.client, http.MethodGet, url, nil, nil)
	if err != nil {
		return List{}, problem.Invalid("url", "feed_unreachable", "the feed could not be fetched: %v", err)
	}
	defer res.Body.Close()
	if res.StatusCode != http.StatusOK {
		return List{}, problem.Invalid(
			"url",
			"feed_unreachable",
			"the feed's server answers with status %d",
			res.StatusCode,
		)
	}
	return Read(res.Body)
}

var feedQuarantine = quarantine.Queue{Name: "feeds", MaxWait: 5 * time.Minute}

// refreshFeeds fetches those that are due, and does their sweeps, also after a crash.
func (d *Manager) refreshFeeds(ctx context.Context) error {
	names, err := sqlscan.Select(ctx, d.db, sqlscan.One[string], `SELECT name FROM feeds ORDER BY name`)
	if err != nil {
		return fmt.Errorf("list the feeds: %w", err)
	}
	for _, name := range names {
		if _, err := feedQuarantine.Try(ctx, d.db, name, func() error { return d.refreshOrSweep(ctx, name) }); err != nil {
			return err
		}
	}
	return nil
}

func (d *Manager) refreshOrSweep(ctx context.Context, name string) error {
	found, err := readFeeds(ctx, d.db, `WHERE name = ?`, name)
	if len(found) == 0 {
		return err
	}
	f := found[0]
	every := f.EveryMinutes
	if f.Error != "" {
		every = min(every, 3*minFeedMinutes)
	}
	if f.URL != "" && time.Since(f.TriedAt) >= time.Duration(every)*time.Minute {
		_, err := d.refreshFeed(ctx, audit.Who{Name: "feeds"}, f)
		return err
	}
	if f.SweepsDone != f.SweepsRequested {
		return d.sweepFeed(ctx, f)
	}
	return nil
}

// RefreshFeed fetches one now.
func (d *Manager) RefreshFeed(ctx context.Context, actor accounts.Actor, name string) (Feed, error) {
	f, err := readFeed(ctx, d.db, name)
	if err = cmp.Or(actor.Need(accounts.Administer), err); err != nil {
		return Feed{}, err
	}
	if f.URL == "" {
		return Feed{}, problem.New(
			http.StatusConflict,
			"feed_has_no_url",
			"the feed came from a file; send the file again",
		)
	}
	return d.refreshFeed(ctx, actor.Who, f)
}

// refreshFeed leaves the last good edition in force if the fetch fails.
func (d *Manager) refreshFeed(ctx context.Context, who audit.Who, f feedRecord) (Feed, error) {
	list, failure := d.fetchFeed(ctx, f.URL)
	if failure == nil {
		return d.updateFeed(ctx, who, f.Name, list, nil)
	}
	_, err := audit.Commit(
		ctx,
		d.changes,
		who,
		func(ctx context.Context, tx *changelog.Tx, entry *audit.Change) (err error) {
			if f, err = readFeed(ctx, tx, f.Name); err != nil {
				return err
			}
			first := f.Error == ""
			f.Error = failure.Error()
			f.TriedAt = tx.Now
			if first {
				entry.Action = "feed.fail"
				entry.Subject = "feed/" + f.Name
				entry.After = f.Feed
			}
			return f.saveAndPrune(ctx, d.db, tx)
		},
	)
	return Feed{}, cmp.Or(err, fmt.Errorf("feed %s: %w", f.Name, failure))
}

// updateFeed puts a list in force, unless it would block too many links. With set, which
// says where it is from, the feed may be new.
func (d *Manager) updateFeed(
	ctx context.Context,
	who audit.Who,
	name string,
	list List,
	set func(*feedRecord),
) (Feed, error) {
	e := Edition{name, db.Digest(list.Bytes()), list.Set}
	r, err := d.enforcer.FeedRules(ctx)
	if err != nil {
		return Feed{}, err
	}
	u := &Update{Edition: e.id, Entries: list.Entries, Skipped: list.Skipped}
	if !slices.ContainsFunc(r.Editions, func(old Edition) bool { return old.feed == name && old.id == e.id }) {
		if _, u.Links, err = d.findListedLinks(ctx, r, e.Set); err != nil {
			return Feed{}, err
		}
	}
	parts, err := d.storeSet(ctx, e)
	if err != nil {
		return Feed{}, err
	}
	return d.editFeed(
		ctx,
		who,
		name,
		set != nil,
		func(ctx context.Context, tx *changelog.Tx, f *feedRecord) (action string, _ error) {
			var stored int
			if err := tx.QueryRowContext(ctx, `SELECT COUNT(*) FROM feed_parts WHERE feed = ? AND edition = ?`, name, e.id).
				Scan(&stored); err != nil ||
				stored != parts {
				return "", cmp.Or[error](
					err,
					problem.New(
						http.StatusConflict,
						"feed_busy",
						"the feed was updated by somebody else meanwhile; try again",
					),
				)
			}
			f.Error = ""
			f.TriedAt = tx.Now
			if set != nil {
				set(f)
				action = "feed.update"
			}
			if r.MaxLinks > 0 && u.Links > r.MaxLinks {
				if f.Waiting == nil {
					action = "feed.hold"
				}
				f.Waiting = u
				return action, nil
			}
			if f.Edition != e.id {
				action = "feed.update"
			}
			f.activate(u, tx.Now)
			return action, nil
		},
	)
}

func (f *feedRecord) activate(u *Update, now time.Time) {
	if f.Edition != u.Edition {
		f.SweepsRequested++
	}
	f.Edition = u.Edition
	f.Entries = u.Entries
	f.Skipped = u.Skipped
	f.UpdatedAt = now.UTC().Truncate(time.Millisecond)
	f.Waiting = nil
}

// ApproveFeed puts the update in force that waits.
func (d *Manager) ApproveFeed(ctx context.Context, actor accounts.Actor, name, reason string) (Feed, error) {
	if err := cmp.Or(actor.Need(accounts.Administer), abuse.CheckReason(reason)); err != nil {
		return Feed{}, err
	}
	return d.editFeed(
		ctx,
		actor.Who,
		name,
		false,
		func(_ context.Context, tx *changelog.Tx, f *feedRecord) (string, error) {
			if f.Waiting == nil {
				return "", problem.New(http.StatusConflict, "nothing_to_approve", "no update of the feed is waiting")
			}
			f.activate(f.Waiting, tx.Now)
			f.Reason = reason
			return "feed.approve", nil
		},
	)
}

// A feedEdit returns its action for the audit log, or "" for none.
type feedEdit func(context.Context, *changelog.Tx, *feedRecord) (action string, _ error)

func (d *Manager) editFeed(
	ctx context.Context,
	who audit.Who,
	name string,
	mayAdd bool,
	edit feedEdit,
) (Feed, error) {
	var f feedRecord
	err := d.enforcer.ChangeRules(
		ctx,
		who,
		func(ctx context.Context, tx *changelog.Tx, entry *audit.Change) (err error) {
			if f, err = readFeed(ctx, tx, name); mayAdd && problem.Code(err) != "" {
				var all []feedRecord
				if all, err = readFeeds(ctx, tx, ``); len(all) >= maxFeeds {
					return problem.Invalid("name", "too_many_feeds", "there are %d feeds, which is the limit", maxFeeds)
				}
			}
			before := f.Feed
			f.Name = name
			if err != nil {
				return err
			}
			if entry.Action, err = edit(ctx, tx, &f); err != nil {
				return err
			} else if entry.Action != "" {
				entry.Subject = "feed/" + name
				entry.After = f.Feed
				if before.Name != "" {
					entry.Before = before
				}
			}
			return f.saveAndPrune(ctx, d.db, tx)
		},
	)
	return f.Feed, err
}
