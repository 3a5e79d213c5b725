package feeds

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/abuse"
	"github.com/edgelink/edgelink/controlplane/internal/abuse/cases"
	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/audit"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/changelog"
	"github.com/edgelink/edgelink/controlplane/internal/outbound"
	"github.com/edgelink/edgelink/internal/plainjson"
	"github.com/edgelink/edgelink/internal/problem"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

const (
	maxFeeds = 50
	// Feeds ask not to be fetched more often than minFeedMinutes.
	defaultFeedMinutes, minFeedMinutes = 60, 5
	hashesPerPart                      = 128 << 10
)

// RemovedReason is the reason of the decision that lifts the cases of a feed that is removed.
var RemovedReason = problem.Textf("its feed has been removed")

var feedName = regexp.MustCompile(`^[a-z0-9][a-z0-9._-]{0,59}$`)

// A Feed is a long block list that somebody else keeps.
type Feed struct {
	Name         string    `json:"name"`
	Source       string    `json:"source" doc:"The host of its URL, as the rest may be secret. Empty for a file."`
	EveryMinutes int       `json:"every_minutes,omitempty"`
	Entries      int       `json:"entries" doc:"Those in force."`
	Skipped      int       `json:"skipped" doc:"Lines that were not understood."`
	UpdatedAt    time.Time `json:"updated_at,omitzero" doc:"When it was last read without fault."`
	Error        string    `json:"error,omitempty" doc:"Why the last fetch was not taken."`
	Reason       string    `json:"reason,omitempty" doc:"Why an admin last added, approved or removed it."`
	Waiting      *Update   `json:"waiting,omitempty" doc:"An update that waits for an admin."`
}

// An Update is an edition of a feed that is not in force.
type Update struct {
	Edition int64 `json:"edition,string"`
	Entries int   `json:"entries"`
	Skipped int   `json:"skipped"`
	Links   int   `json:"links" doc:"How many it would block."`
}

// A feedRecord is a feed as it is stored.
type feedRecord struct {
	Feed
	URL     string    `json:"url,omitempty"`
	TriedAt time.Time `json:"tried_at"`
	Edition int64     `json:"edition"`
	// SweepsRequested counts the times that existing links were to be compared with the feed, and
	// Swept is the last of them that is done.
	SweepsRequested int `json:"due"`
	SweepsDone      int `json:"swept"`
}

func readFeeds(ctx context.Context, q sqlscan.Querier, rest string, args ...any) ([]feedRecord, error) {
	return abuse.SelectJSON[feedRecord](ctx, q, `SELECT body FROM feeds `+rest+` ORDER BY name`, args...)
}

func readFeed(ctx context.Context, q sqlscan.Querier, name string) (feedRecord, error) {
	found, err := readFeeds(ctx, q, `WHERE name = ?`, name)
	if len(found) == 0 {
		return feedRecord{}, cmp.Or[error](
			err,
			problem.New(http.StatusNotFound, "feed_not_found", "there is no feed %.60q", name),
		)
	}
	return found[0], nil
}

// saveAndPrune also drops the editions that the feed has no more use for.
func (f feedRecord) saveAndPrune(ctx context.Context, d *db.DB, tx *changelog.Tx) error {
	if _, err := tx.ExecContext(
		ctx,
		`DELETE FROM feed_parts WHERE feed = ? AND edition NOT IN (?, ?)`,
		f.Name,
		f.Edition,
		cmp.Or(f.Waiting, &Update{}).Edition,
	); err != nil {
		return fmt.Errorf("drop old editions of a feed: %w", err)
	}
	return f.save(ctx, d, tx)
}

func (f feedRecord) save(ctx context.Context, d *db.DB, tx *changelog.Tx) error {
	return d.Upsert(ctx, tx.Tx, "feeds (name, body)", [][]any{{f.Name, string(plainjson.Encode(f))}}, "body = new.body")
}

// Feeds returns all, by name.
func (d *Manager) Feeds(ctx context.Context, actor accounts.Actor) ([]Feed, error) {
	if err := actor.Need(accounts.Moderate); err != nil {
		return nil, err
	}
	return abuse.SelectJSON[Feed](ctx, d.db, `SELECT body FROM feeds ORDER BY name`)
}

// A Subscription says where a feed is fetched from.
type Subscription struct {
	URL          string `json:"url"`
	EveryMinutes int    `json:"every_minutes,omitempty" minimum:"5" maximum:"525600" doc:"60 if left out."`
	Reason       string `json:"reason,omitempty"`
}

// Subscribe adds a feed or gives it another URL, if that can be read now.
func (d *Manager) Subscribe(ctx context.Context, actor accounts.Actor, name string, s Subscription) (Feed, error) {
	host, err := outbound.CheckURL(s.URL)
	if err = cmp.Or(checkFeed(actor, name, s.Reason), err); err != nil {
		return Feed{}, err
	}
	list, err := d.fetchFeed(ctx, s.URL)
	if err != nil {
		return Feed{}, err
	}
	return d.updateFeed(ctx, actor.Who, name, list, func(f *feedRecord) {
		f.URL = s.URL
		f.Source = host
		f.EveryMinutes = cmp.Or(s.EveryMinutes, defaultFeedMinutes)
		f.Reason = s.Reason
	})
}

// Upload adds a feed or replaces its entries, from a file.
func (d *Manager) Upload(
	ctx context.Context,
	actor accounts.Actor,
	name, reason string,
	file io.Reader,
) (Feed, error) {
	if err := checkFeed(actor, name, reason); err != nil {
		return Feed{}, err
	}
	list, err := Read(file)
	if err != nil {
		return Feed{}, err
	}
	return d.updateFeed(ctx, actor.Who, name, list, func(f *feedRecord) {
		f.URL = ""
		f.Source = ""
		f.EveryMinutes = 0
		f.Reason = reason
	})
}

func checkFeed(actor accounts.Actor, name, reason string) error {
	if err := cmp.Or(actor.Need(accounts.Administer), abuse.CheckReason(reason)); err != nil || feedName.MatchString(name) {
		return err
	}
	return problem.Invalid(
		"name",
		"name_invalid",
		"a feed's name is up to 60 small letters, digits, dots, dashes and underscores",
	)
}

// BlockedByFeeds returns, by the name of each feed, how many links its removal would lift the block of.
func (d *Manager) BlockedByFeeds(ctx context.Context, actor accounts.Actor) (map[string]int, error) {
	if err := actor.Need(accounts.Moderate); err != nil {
		return nil, err
	}
	open, err := cases.Select(ctx, d.db, `WHERE kind = ? AND is_open`, cases.KindFeed)
	blocked := map[string]int{}
	for _, c := range open {
		blocked[c.Source] += c.Links
	}
	return blocked, err
}

// RemoveFeed also lifts those of the feed's cases that no person has decided on.
func (d *Manager) RemoveFeed(ctx context.Context, actor accounts.Actor, name, reason string) (f Feed, _ error) {
	if err := cmp.Or(actor.Need(accounts.Administer), abuse.CheckReason(reason)); err != nil {
		return Feed{}, err
	}
	defer d.cases.Wake()
	err := d.enforcer.ChangeRules(
		ctx,
		actor.Who,
		func(ctx context.Context, tx *changelog.Tx, entry *audit.Change) error {
			stored, err := readFeed(ctx, tx, name)
			open, casesErr := cases.Select(ctx, tx, `WHERE kind = ? AND is_open`, cases.KindFeed)
			if err = cmp.Or(err, casesErr); err != nil {
				return err
			}
			f = stored.Feed
			entry.Action = "feed.remove"
			entry.Subject = "feed/" + name
			entry.Before = stored.Feed
			f.Reason = reason
			entry.After = map[string]string{"reason": reason}
			for _, c := range slices.DeleteFunc(open, func(c cases.Record) bool { return c.Source != name }) {
				c.Topic = 0
				c.Decide(cases.Decision{Action: "undo", Reason: RemovedReason, Who: actor.Who}, tx.Now)
				if err := cases.NewTx(d.db, tx).Save(ctx, &c, nil); err != nil {
					return err
				}
			}
			if _, err := tx.ExecContext(ctx, `DELETE FROM feed_parts WHERE feed = ?`, name); err != nil {
				return err
			}
			_, err = tx.ExecContext(ctx, `DELETE FROM feeds WHERE name = ?`, name)
			return err
		},
	)
	return f, err
}
