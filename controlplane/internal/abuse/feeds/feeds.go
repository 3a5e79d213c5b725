package feeds

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"regexp"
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
	maxFeeds            = 50
	defaultEveryMinutes = 60
)

// RemovedReason is the reason of the decision that lifts the cases of a removed feed.
var RemovedReason = problem.Textf("its feed has been removed")

var validName = regexp.MustCompile(`^[a-z0-9][a-z0-9._-]{0,59}$`)

// A Feed is a long block list that a third party maintains.
type Feed struct {
	Name         string    `json:"name"`
	Source       string    `json:"source" doc:"The host of the feed's URL. The rest of the URL is not shown, as it may be secret. It is empty for an uploaded file."`
	EveryMinutes int       `json:"every_minutes,omitempty"`
	Entries      int       `json:"entries" doc:"The number of entries in force."`
	Skipped      int       `json:"skipped" doc:"The number of lines that were not understood."`
	UpdatedAt    time.Time `json:"updated_at,omitzero" doc:"When the feed was last read successfully."`
	Error        string    `json:"error,omitempty" doc:"Why the last fetch failed."`
	Reason       string    `json:"reason,omitempty" doc:"Why an admin last added, approved or removed the feed."`
	Waiting      *Update   `json:"waiting,omitempty" doc:"An update that waits for an admin's approval."`
}

// An Update is an edition of a feed that is not yet in force.
type Update struct {
	Edition int64 `json:"edition,string"`
	Entries int   `json:"entries"`
	Skipped int   `json:"skipped"`
	Links   int   `json:"links" doc:"How many links the update would block."`
}

// A feedRecord is a feed as it is stored.
type feedRecord struct {
	Feed
	URL     string    `json:"url,omitempty"`
	TriedAt time.Time `json:"tried_at"`
	Edition int64     `json:"edition"`
	// SweepsRequested counts the requests to compare the existing links with the feed. SweepsDone is the value that
	// it had when the last finished sweep began, so a sweep is pending while the two differ.
	SweepsRequested int `json:"due"`
	SweepsDone      int `json:"swept"`
}

func selectFeeds(ctx context.Context, q sqlscan.Querier, clause string, args ...any) ([]feedRecord, error) {
	return abuse.SelectJSON[feedRecord](ctx, q, `SELECT body FROM feeds `+clause+` ORDER BY name`, args...)
}

func readFeed(ctx context.Context, q sqlscan.Querier, name string) (feedRecord, error) {
	found, err := selectFeeds(ctx, q, `WHERE name = ?`, name)
	if err != nil {
		return feedRecord{}, err
	}
	if len(found) == 0 {
		return feedRecord{}, problem.New(http.StatusNotFound, "feed_not_found", "there is no feed %.60q", name)
	}
	return found[0], nil
}

// saveAndPrune stores a feed, and deletes its editions that are neither in force nor waiting.
func (f *feedRecord) saveAndPrune(ctx context.Context, d *db.DB, tx *changelog.Tx) error {
	var waiting int64
	if f.Waiting != nil {
		waiting = f.Waiting.Edition
	}
	const prune = `DELETE FROM feed_parts WHERE feed = ? AND edition NOT IN (?, ?)`
	if _, err := tx.ExecContext(ctx, prune, f.Name, f.Edition, waiting); err != nil {
		return fmt.Errorf("drop old editions of a feed: %w", err)
	}
	return f.save(ctx, d, tx)
}

func (f *feedRecord) save(ctx context.Context, d *db.DB, tx *changelog.Tx) error {
	row := []any{f.Name, string(plainjson.Encode(f))}
	return d.Upsert(ctx, tx.Tx, "feeds (name, body)", [][]any{row}, "body = new.body")
}

// Feeds returns all feeds, sorted by name.
func (m *Manager) Feeds(ctx context.Context, actor accounts.Actor) ([]Feed, error) {
	if err := actor.Need(accounts.Moderate); err != nil {
		return nil, err
	}
	return abuse.SelectJSON[Feed](ctx, m.db, `SELECT body FROM feeds ORDER BY name`)
}

// A Subscription says where a feed is fetched from, and how often. Publishers ask for at least 5 minutes between
// fetches.
type Subscription struct {
	URL          string `json:"url"`
	EveryMinutes int    `json:"every_minutes,omitempty" minimum:"5" maximum:"525600" doc:"The number of minutes between fetches. The default is 60."`
	Reason       string `json:"reason,omitempty"`
}

// Subscribe adds a feed, or changes its URL. It fails unless the URL can be read now.
func (m *Manager) Subscribe(ctx context.Context, actor accounts.Actor, name string, s Subscription) (Feed, error) {
	if err := checkFeed(actor, name, s.Reason); err != nil {
		return Feed{}, err
	}
	host, err := outbound.CheckURL(s.URL)
	if err != nil {
		return Feed{}, err
	}
	list, err := m.fetch(ctx, s.URL)
	if err != nil {
		return Feed{}, err
	}
	return m.update(ctx, actor.Who, name, list, func(f *feedRecord) {
		f.URL = s.URL
		f.Source = host
		f.EveryMinutes = cmp.Or(s.EveryMinutes, defaultEveryMinutes)
		f.Reason = s.Reason
	})
}

// Upload adds a feed from a file, or replaces a feed's entries with those of a file.
func (m *Manager) Upload(ctx context.Context, actor accounts.Actor, name, reason string, file io.Reader) (Feed, error) {
	if err := checkFeed(actor, name, reason); err != nil {
		return Feed{}, err
	}
	list, err := Read(file)
	if err != nil {
		return Feed{}, err
	}
	return m.update(ctx, actor.Who, name, list, func(f *feedRecord) {
		f.URL = ""
		f.Source = ""
		f.EveryMinutes = 0
		f.Reason = reason
	})
}

func checkAdmin(actor accounts.Actor, reason string) error {
	if err := actor.Need(accounts.Administer); err != nil {
		return err
	}
	return abuse.CheckReason(reason)
}

func checkFeed(actor accounts.Actor, name, reason string) error {
	if err := checkAdmin(actor, reason); err != nil {
		return err
	}
	if !validName.MatchString(name) {
		return problem.Invalid("name", "name_invalid",
			"a feed's name is up to 60 small letters, digits, dots, dashes and underscores")
	}
	return nil
}

// openFeedCases returns the cases of all feeds that no moderator has decided.
func openFeedCases(ctx context.Context, q sqlscan.Querier) ([]cases.Record, error) {
	return cases.Select(ctx, q, `WHERE kind = ? AND is_open`, cases.KindFeed)
}

// BlockedByFeeds returns, by the name of each feed, how many blocks of links its removal would lift.
func (m *Manager) BlockedByFeeds(ctx context.Context, actor accounts.Actor) (map[string]int, error) {
	if err := actor.Need(accounts.Moderate); err != nil {
		return nil, err
	}
	open, err := openFeedCases(ctx, m.db)
	if err != nil {
		return nil, err
	}
	blocked := map[string]int{}
	for _, c := range open {
		blocked[c.Source] += c.Links
	}
	return blocked, nil
}

// RemoveFeed deletes a feed, and lifts those of its cases that no moderator has decided.
func (m *Manager) RemoveFeed(ctx context.Context, actor accounts.Actor, name, reason string) (Feed, error) {
	if err := checkAdmin(actor, reason); err != nil {
		return Feed{}, err
	}
	defer m.cases.Wake()
	var removed Feed
	remove := func(ctx context.Context, tx *changelog.Tx, entry *audit.Change) error {
		stored, err := readFeed(ctx, tx, name)
		if err != nil {
			return err
		}
		removed = stored.Feed
		removed.Reason = reason
		entry.Action = "feed.remove"
		entry.Subject = "feed/" + name
		entry.Before = stored.Feed
		entry.After = map[string]string{"reason": reason}
		if err := m.liftCases(ctx, tx, name, actor.Who); err != nil {
			return err
		}
		if _, err := tx.ExecContext(ctx, `DELETE FROM feed_parts WHERE feed = ?`, name); err != nil {
			return err
		}
		_, err = tx.ExecContext(ctx, `DELETE FROM feeds WHERE name = ?`, name)
		return err
	}
	err := m.enforcer.ChangeRules(ctx, actor.Who, remove)
	return removed, err
}

func (m *Manager) liftCases(ctx context.Context, tx *changelog.Tx, feed string, who audit.Who) error {
	open, err := openFeedCases(ctx, tx)
	if err != nil {
		return err
	}
	for _, c := range open {
		if c.Source != feed {
			continue
		}
		c.Topic = 0 // Without a topic, the case does not count as a moderator's dismissal of the entry.
		c.Decide(cases.Decision{Action: "undo", Reason: RemovedReason, Who: who}, tx.Now)
		if err := cases.NewTx(m.db, tx).Save(ctx, &c, nil); err != nil {
			return err
		}
	}
	return nil
}
