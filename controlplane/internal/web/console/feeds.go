package console

import (
	"cmp"
	"net/url"
	"slices"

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
	}{all, blocked})
}

// feed returns a zero one for a name that none has.
func (r *request) feed(name string) (feeds.Feed, error) {
	all, err := r.FeedManager.Feeds(r.ctx, r.actor)
	if at := slices.IndexFunc(all, func(f feeds.Feed) bool { return f.Name == name }); at >= 0 {
		return all[at], nil
	}
	return feeds.Feed{}, err
}

func (r *request) hasFeed(name string) (bool, error) {
	f, err := r.feed(name)
	return f.Name != "", err
}

// feedValues names the update that an approval is for.
func feedValues(f feeds.Feed) url.Values {
	return valuesOf(map[string]any{"edition": cmp.Or(f.Waiting, &feeds.Update{}).Edition})
}

func (r *request) subscribeToFeed() error {
	form := r.reader(r.form)
	s := feeds.Subscription{URL: form.text("url"), EveryMinutes: form.number("every_minutes")}
	if err := cmp.Or(form.err, validateSchema(s)); err != nil {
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
