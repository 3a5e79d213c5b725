package main

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/edgelink/edgelink/internal/testbed"
)

const pageTarget = 300 * time.Millisecond

// consolePages returns the paths of the pages to time, within a workspace.
func consolePages(hot testbed.Link, caseID string) []string {
	link := "/links/" + hot.ID
	short := url.QueryEscape(hot.ShortURL)
	return []string{
		"/links", "/links?made=" + hot.ID, "/links?sort=clicks", "/links?tag=" + campaignTag,
		"/links?sort=clicks&tag=" + campaignTag, "/links?state=expired", "/links?host=example.com",
		"/links?q=" + short, "/links?q=spring", "/links?q=recipient%3D0000007", "/links?q=nowhere",
		"/links?q=nowhere&sort=clicks",

		link, link + "?range=all", link + "/live", link + "/edit", link + "/history", "/bulk?action=tag&all=true",

		"/stats", "/stats?range=24h", "/stats?range=90d", "/stats?range=all", "/stats?tag=" + campaignTag,
		"/stats?range=90d&tag=" + campaignTag, "/live", "/live?tag=" + campaignTag,

		"/imports",

		"/abuse", "/abuse?q=" + short, "/abuse?q=" + spamHost, "/abuse?q=example.com",
		"/abuse?q=example.com/campaigns", "/abuse?q=example.com/nowhere", "/abuse/cases?state=all",
		"/abuse/cases/" + caseID, "/abuse/lists", "/abuse/feeds", "/abuse/policy", "/abuse/audit",

		"/edges", "/edges?short_url=" + short,

		"/settings", "/settings/members", "/settings/keys", "/settings/domains", "/settings/domains/sho.rt",
		"/settings/webhooks", "/settings/audit", "/settings/audit?actor=nobody", "/settings/audit?action=link.delete",
		"/settings/users", "/settings/users/audit", "/account",
	}
}

// signInAdmin creates an admin, and returns the Cookie header of a session for that user.
func (b *bench) signInAdmin(ctx context.Context) (string, error) {
	const email = "admin@example.com"
	user := testbed.Fields{"email": email, "password": b.Secret, "role": "admin"}
	if err := b.control.Call(ctx, http.MethodPost, "/api/v1/users", user, nil); err != nil {
		return "", err
	}
	var session struct{ Token string }
	credentials := testbed.Fields{"email": email, "password": b.Secret}
	err := b.control.Call(ctx, http.MethodPost, "/api/v1/sessions", credentials, &session)
	return "edgelink_session=" + session.Token, err
}

// console times the console's pages as an admin. They show the clicks of the history scenario, if that ran first.
func (b *bench) console(ctx context.Context) error {
	if err := b.ensureColdLinks(ctx); err != nil {
		return err
	}
	cookie, err := b.signInAdmin(ctx)
	if err != nil {
		return err
	}
	var top struct{ Links []testbed.Link }
	if err := b.control.Call(ctx, http.MethodGet, "/api/v1/links?sort=clicks&limit=1", nil, &top); err != nil {
		return err
	}
	var takedown struct{ ID string }
	target := testbed.Fields{"link": b.coldLinks[1].ID}
	if err := b.control.Call(ctx, http.MethodPost, "/api/v1/takedowns", target, &takedown); err != nil {
		return err
	}
	fmt.Printf("\nThe console's pages, with %d links\n", len(b.coldLinks)+len(b.links))
	for _, page := range consolePages(top.Links[0], takedown.ID) {
		times, err := sample(9, func(int) (time.Duration, error) {
			start := time.Now()
			r, err := testbed.Send(ctx, http.MethodGet, b.control.URL+"/w/1"+page, nil, "Cookie", cookie)
			if err == nil && r.Status != http.StatusOK {
				err = fmt.Errorf("%s answers %d", page, r.Status)
			}
			return time.Since(start), err
		})
		if err != nil {
			return err
		}
		printFigure(page, formatLatencies(times), formatMillis(pageTarget), slices.Max(times) < pageTarget)
	}
	return nil
}
