package feeds

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/audit"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/changelog"
	"github.com/edgelink/edgelink/controlplane/internal/jobs/quarantine"
	"github.com/edgelink/edgelink/controlplane/internal/outbound"
	"github.com/edgelink/edgelink/internal/problem"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

const (
	fetchTimeout = 5 * time.Minute
	// retryMinutes is the longest wait after a failed fetch. It is three times the shortest interval that the
	// publishers of feeds allow.
	retryMinutes = 15
)

var feedQuarantine = quarantine.Queue{Name: "feeds", MaxWait: 5 * time.Minute}

// refreshAll fetches the feeds that are due, and runs their pending sweeps, including any that a crash interrupted.
func (m *Manager) refreshAll(ctx context.Context) error {
	names, err := sqlscan.Select(ctx, m.db, sqlscan.One[string], `SELECT name FROM feeds ORDER BY name`)
	if err != nil {
		return fmt.Errorf("list the feeds: %w", err)
	}
	for _, name := range names {
		_, err := feedQuarantine.Try(ctx, m.db, name, func() error { return m.refreshOrSweep(ctx, name) })
		if err != nil {
			return err
		}
	}
	return nil
}

func (m *Manager) refreshOrSweep(ctx context.Context, name string) error {
	found, err := selectFeeds(ctx, m.db, `WHERE name = ?`, name)
	if err != nil || len(found) == 0 {
		return err
	}
	f := found[0]
	if f.isFetchDue() {
		_, err := m.refresh(ctx, audit.Who{Name: "feeds"}, f)
		return err
	}
	if f.SweepsDone != f.SweepsRequested {
		return m.sweep(ctx, f)
	}
	return nil
}

func (f *feedRecord) isFetchDue() bool {
	minutes := f.EveryMinutes
	if f.Error != "" {
		minutes = min(minutes, retryMinutes)
	}
	return f.URL != "" && time.Since(f.TriedAt) >= time.Duration(minutes)*time.Minute
}

// RefreshFeed fetches a feed now.
func (m *Manager) RefreshFeed(ctx context.Context, actor accounts.Actor, name string) (Feed, error) {
	if err := actor.Need(accounts.Administer); err != nil {
		return Feed{}, err
	}
	f, err := readFeed(ctx, m.db, name)
	if err != nil {
		return Feed{}, err
	}
	if f.URL == "" {
		return Feed{}, problem.New(http.StatusConflict, "feed_has_no_url",
			"the feed came from a file; send the file again")
	}
	return m.refresh(ctx, actor.Who, f)
}

// refresh fetches a feed and updates it. If the fetch fails, the last good edition stays in force.
func (m *Manager) refresh(ctx context.Context, who audit.Who, f feedRecord) (Feed, error) {
	list, fetchErr := m.fetch(ctx, f.URL)
	if fetchErr == nil {
		return m.update(ctx, who, f.Name, list, nil)
	}
	if err := m.recordFailure(ctx, who, f.Name, fetchErr); err != nil {
		return Feed{}, err
	}
	return Feed{}, fmt.Errorf("feed %s: %w", f.Name, fetchErr)
}

// recordFailure stores why a fetch failed. Only the first of consecutive failures goes to the audit log.
func (m *Manager) recordFailure(ctx context.Context, who audit.Who, name string, cause error) error {
	_, err := audit.Commit(ctx, m.changes, who, func(ctx context.Context, tx *changelog.Tx, entry *audit.Change) error {
		f, err := readFeed(ctx, tx, name)
		if err != nil {
			return err
		}
		isFirst := f.Error == ""
		f.Error = cause.Error()
		f.TriedAt = tx.Now
		if isFirst {
			entry.Action = "feed.fail"
			entry.Subject = "feed/" + name
			entry.After = f.Feed
		}
		return f.saveAndPrune(ctx, m.db, tx)
	})
	return err
}

func (m *Manager) fetch(ctx context.Context, url string) (List, error) {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	res, err := outbound.Do(ctx, m.client, http.MethodGet, url, nil, nil)
	if err != nil {
		return List{}, problem.Invalid("url", "feed_unreachable", "the feed could not be fetched: %v", err)
	}
	defer res.Body.Close()
	if res.StatusCode != http.StatusOK {
		return List{}, problem.Invalid("url", "feed_unreachable",
			"the feed's server answers with status %d", res.StatusCode)
	}
	return Read(res.Body)
}
