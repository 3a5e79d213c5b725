package feeds

import (
	"context"
	"net/http"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/audit"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/changelog"
	"github.com/edgelink/edgelink/internal/problem"
)

// update puts a list in force as a feed's new edition. If the list would block too many links, it waits for an admin
// instead. setSource records where the list comes from. If it is nil, the feed must already exist.
func (m *Manager) update(
	ctx context.Context,
	who audit.Who,
	name string,
	list List,
	setSource func(*feedRecord),
) (Feed, error) {
	edition := Edition{feed: name, id: db.Digest(list.Bytes()), Set: list.Set}
	rules, err := m.enforcer.FeedRules(ctx)
	if err != nil {
		return Feed{}, err
	}
	u := &Update{Edition: edition.id, Entries: list.Entries, Skipped: list.Skipped}
	if _, inForce := rules.setOf(name, edition.id); !inForce {
		_, u.Links, err = m.findListedLinks(ctx, rules, edition.Set)
		if err != nil {
			return Feed{}, err
		}
	}
	parts, err := m.storeEdition(ctx, edition)
	if err != nil {
		return Feed{}, err
	}
	apply := func(ctx context.Context, tx *changelog.Tx, f *feedRecord) (action string, _ error) {
		if err := checkStored(ctx, tx, edition, parts); err != nil {
			return "", err
		}
		f.Error = ""
		f.TriedAt = tx.Now
		if setSource != nil {
			setSource(f)
			action = "feed.update"
		}
		if rules.MaxLinks > 0 && u.Links > rules.MaxLinks {
			if f.Waiting == nil {
				action = "feed.hold"
			}
			f.Waiting = u
			return action, nil
		}
		if f.Edition != edition.id {
			action = "feed.update"
		}
		f.activate(u, tx.Now)
		return action, nil
	}
	mayCreate := setSource != nil
	return m.edit(ctx, who, name, mayCreate, apply)
}

// activate puts an update in force, and requests a sweep if its entries have changed.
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

// ApproveFeed puts a feed's waiting update in force.
func (m *Manager) ApproveFeed(ctx context.Context, actor accounts.Actor, name, reason string) (Feed, error) {
	if err := checkAdmin(actor, reason); err != nil {
		return Feed{}, err
	}
	approve := func(_ context.Context, tx *changelog.Tx, f *feedRecord) (action string, _ error) {
		if f.Waiting == nil {
			return "", problem.New(http.StatusConflict, "nothing_to_approve", "no update of the feed is waiting")
		}
		f.activate(f.Waiting, tx.Now)
		f.Reason = reason
		return "feed.approve", nil
	}
	return m.edit(ctx, actor.Who, name, false, approve)
}

// A feedEdit changes a feed, and returns the action for the audit log, or "" if there is nothing to log.
type feedEdit func(context.Context, *changelog.Tx, *feedRecord) (action string, _ error)

// edit commits a change to a feed, and reloads the rules.
func (m *Manager) edit(ctx context.Context, who audit.Who, name string, mayCreate bool, fn feedEdit) (Feed, error) {
	var f feedRecord
	apply := func(ctx context.Context, tx *changelog.Tx, entry *audit.Change) (err error) {
		f, err = readFeed(ctx, tx, name)
		if mayCreate && problem.Code(err) != "" { // The feed is new.
			err = checkFeedCount(ctx, tx)
		}
		if err != nil {
			return err
		}
		before := f.Feed
		f.Name = name
		entry.Action, err = fn(ctx, tx, &f)
		if err != nil {
			return err
		}
		if entry.Action != "" {
			entry.Subject = "feed/" + name
			entry.After = f.Feed
			if before.Name != "" {
				entry.Before = before
			}
		}
		return f.saveAndPrune(ctx, m.db, tx)
	}
	err := m.enforcer.ChangeRules(ctx, who, apply)
	return f.Feed, err
}

// checkFeedCount returns an error if there is no room for another feed.
func checkFeedCount(ctx context.Context, tx *changelog.Tx) error {
	all, err := selectFeeds(ctx, tx, ``)
	if err != nil {
		return err
	}
	if len(all) >= maxFeeds {
		return problem.Invalid("name", "too_many_feeds", "there are %d feeds, which is the limit", maxFeeds)
	}
	return nil
}
