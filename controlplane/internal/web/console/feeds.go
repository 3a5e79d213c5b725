package console

import (
	"cmp"
	"net/url"

	"github.com/edgelink/edgelink/controlplane/internal/abuse/feeds"
)

func (r *request) feedsPage() error {
	all, err := r.FeedManager.Feeds(r.ctx, r.actor)
	if err != nil {
		return err
	}
	blocked, err := r.FeedManager.BlockedByFeeds(r.ctx, r.actor)
	if err != nil {
		return err
	}
	return r.render("feeds", struct {
		Feeds   []feeds.Feed
		Blocked map[string]int
	}{Feeds: all, Blocked: blocked})
}

// feed returns the feed with the given name, or a zero feed if there is none.
func (r *request) feed(name string) (feeds.Feed, error) {
	all, err := r.FeedManager.Feeds(r.ctx, r.actor)
	if err != nil {
		return feeds.Feed{}, err
	}
	for _, feed := range all {
		if feed.Name == name {
			return feed, nil
		}
	}
	return feeds.Feed{}, nil
}

func (r *request) hasFeed(name string) (bool, error) {
	f, err := r.feed(name)
	return f.Name != "", err
}

// feedValues identifies the waiting update of a feed, so that an approval applies only to the update that the user saw.
func feedValues(f feeds.Feed) url.Values {
	return valuesOf(map[string]any{"edition": cmp.Or(f.Waiting, &feeds.Update{}).Edition})
}

func (r *request) subscribeToFeed() error {
	form := r.reader(r.form)
	s := feeds.Subscription{URL: form.text("url"), EveryMinutes: form.number("every_minutes")}
	if form.err != nil {
		return form.err
	}
	if err := validateSchema(s); err != nil {
		return err
	}
	if err := r.refuseNameInUse(r.hasFeed); err != nil {
		return err
	}
	_, err := r.FeedManager.Subscribe(r.ctx, r.actor, form.text("name"), s)
	return r.finish("saved", err)
}

func (r *request) uploadFeed() error {
	if err := r.needFile(); err != nil {
		return err
	}
	if err := r.refuseNameInUse(r.hasFeed); err != nil {
		return err
	}
	_, err := r.FeedManager.Upload(r.ctx, r.actor, r.reader(r.form).text("name"), "", r.file)
	return r.finish("saved", err)
}

func (r *request) refreshFeed() error {
	_, err := r.FeedManager.RefreshFeed(r.ctx, r.actor, r.query.Get("feed"))
	return r.finish("fetched", err)
}

func (r *request) approveFeed() error {
	err := r.requireUnchanged(func() (url.Values, error) {
		f, err := r.feed(r.query.Get("feed"))
		return feedValues(f), err
	})
	if err != nil {
		return err
	}
	_, err = r.FeedManager.ApproveFeed(r.ctx, r.actor, r.query.Get("feed"), r.form.Get("reason"))
	return r.finish("saved", err)
}

func (r *request) removeFeed() error {
	_, err := r.FeedManager.RemoveFeed(r.ctx, r.actor, r.query.Get("feed"), r.form.Get("reason"))
	return r.finish("removed", err)
}
