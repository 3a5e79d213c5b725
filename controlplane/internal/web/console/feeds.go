package console

import (
	"cmp"
	"net/url"
	"slices"

	"github.com/edgelink/edgelink/controlplane/internal/abuse/feeds"
)

func (v *visit) feedsPage() error {
	all, err := v.FeedManager.Feeds(v.ctx, v.actor)
	if err != nil {
		return err
	}
	blocked, err := v.FeedManager.BlockedByFeeds(v.ctx, v.actor)
	if err != nil {
		return err
	}
	return v.render("feeds", struct {
		Feeds   []feeds.Feed
		Blocked map[string]int
	}{all, blocked})
}

// feed returns a zero one for a name that none has.
func (v *visit) feed(name string) (feeds.Feed, error) {
	all, err := v.FeedManager.Feeds(v.ctx, v.actor)
	if at := slices.IndexFunc(all, func(f feeds.Feed) bool { return f.Name == name }); at >= 0 {
		return all[at], nil
	}
	return feeds.Feed{}, err
}

func (v *visit) hasFeed(name string) (bool, error) {
	f, err := v.feed(name)
	return f.Name != "", err
}

// feedValues names the update that an approval is for.
func feedValues(f feeds.Feed) url.Values {
	return valuesOf(map[string]any{"edition": cmp.Or(f.Waiting, &feeds.Update{}).Edition})
}

func (v *visit) subscribe() error {
	form := v.read(v.form)
	s := feeds.Subscription{URL: form.text("url"), EveryMinutes: form.number("every_minutes")}
	if err := cmp.Or(form.err, conform(s)); err != nil {
		return err
	}
	if err := v.refuseNameInUse(v.hasFeed); err != nil {
		return err
	}
	_, err := v.FeedManager.Subscribe(v.ctx, v.actor, form.text("name"), s)
	return v.done("saved", err)
}

func (v *visit) uploadFeed() error {
	if err := v.needFile(); err != nil {
		return err
	}
	if err := v.refuseNameInUse(v.hasFeed); err != nil {
		return err
	}
	_, err := v.FeedManager.Upload(v.ctx, v.actor, v.read(v.form).text("name"), "", v.file)
	return v.done("saved", err)
}

func (v *visit) refreshFeed() error {
	_, err := v.FeedManager.RefreshFeed(v.ctx, v.actor, v.query.Get("feed"))
	return v.done("fetched", err)
}

func (v *visit) approveFeed() error {
	err := v.requireUnchanged(func() (url.Values, error) {
		f, err := v.feed(v.query.Get("feed"))
		return feedValues(f), err
	})
	if err != nil {
		return err
	}
	_, err = v.FeedManager.ApproveFeed(v.ctx, v.actor, v.query.Get("feed"), v.form.Get("reason"))
	return v.done("saved", err)
}

func (v *visit) removeFeed() error {
	_, err := v.FeedManager.RemoveFeed(v.ctx, v.actor, v.query.Get("feed"), v.form.Get("reason"))
	return v.done("removed", err)
}
