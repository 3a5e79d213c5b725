package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/edgelink/edgelink/internal/testbed"
)

const pageTarget = 300 * time.Millisecond

// console times the pages as an admin gets them, with the clicks that history has left.
func (b *bench) console(ctx context.Context) error {
	admin := testbed.Fields{"email": "admin@example.com", "password": b.Secret}
	var session struct{ Token string }
	var top struct{ Links []testbed.Link }
	var takedown struct{ ID string }
	err := errors.Join(
		b.needMany(ctx),
		b.control.Call(
			ctx,
			http.MethodPost,
			"/api/v1/users",
			testbed.Fields{"email": admin["email"], "password": b.Secret, "role": "admin"},
			nil,
		),
		b.control.Call(ctx, http.MethodPost, "/api/v1/sessions", admin, &session),
		b.control.Call(ctx, http.MethodGet, "/api/v1/links?sort=clicks&limit=1", nil, &top),
	)
	if err != nil {
		return err
	}
	hot := top.Links[0]
	if err := b.control.Call(
		ctx,
		http.MethodPost,
		"/api/v1/takedowns",
		testbed.Fields{"link": b.many[1].ID},
		&takedown,
	); err != nil {
		return err
	}
	link := "/links/" + hot.ID
	short := url.QueryEscape(hot.ShortURL)
	fmt.Printf("\nThe console's pages, with %d links\n", len(b.many)+len(b.links))
	for _, page := range []string{
		"/links", "/links?made=" + hot.ID, "/links?sort=clicks", "/links?tag=" + campaign, "/links?sort=clicks&tag=" + campaign, "/links?state=expired",
		"/links?host=example.com", "/links?q=" + short, "/links?q=spring", "/links?q=recipient%3D0000007", "/links?q=nowhere", "/links?q=nowhere&sort=clicks",
		link, link + "?range=all", link + "/live", link + "/edit", link + "/history", "/bulk?action=tag&all=true",
		"/stats", "/stats?range=24h", "/stats?range=90d", "/stats?range=all", "/stats?tag=" + campaign, "/stats?range=90d&tag=" + campaign, "/live", "/live?tag=" + campaign,
		"/imports", "/abuse", "/abuse?q=" + short, "/abuse?q=" + spamHost, "/abuse?q=example.com", "/abuse?q=example.com/campaigns", "/abuse?q=example.com/nowhere",
		"/abuse/cases?state=all", "/abuse/cases/" + takedown.ID, "/abuse/lists", "/abuse/feeds", "/abuse/policy", "/abuse/audit", "/edges", "/edges?short_url=" + short,
		"/settings", "/settings/members", "/settings/keys", "/settings/domains", "/settings/domains/sho.rt", "/settings/webhooks",
		"/settings/audit", "/settings/audit?actor=nobody", "/settings/audit?action=link.delete", "/settings/users", "/settings/users/audit", "/account",
	} {
		times, err := sample(9, func(int) (time.Duration, error) {
			start := time.Now()
			r, err := testbed.Send(
				ctx,
				http.MethodGet,
				b.control.URL+"/w/1"+page,
				nil,
				"Cookie",
				"edgelink_session="+session.Token,
			)
			if err == nil && r.Status != http.StatusOK {
				err = fmt.Errorf("%s answers %d", page, r.Status)
			}
			return time.Since(start), err
		})
		if err != nil {
			return err
		}
		verdict(page, spread(times), millis(pageTarget), slices.Max(times) < pageTarget)
	}
	return nil
}
