package policy

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/net/idna"

	"github.com/edgelink/edgelink/controlplane/internal/abuse/cases"
	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/problem"
)

// reviewFindings returns the reasons why a link must wait for approval. newURLs has the destinations that the write
// adds to the link.
func (c *commitCheck) reviewFindings(
	ctx context.Context,
	actor accounts.Actor,
	before, after *links.Link,
	newURLs []string,
) ([]cases.Finding, error) {
	if actor.Can(accounts.Moderate) {
		return nil, nil
	}
	// The destinations that a moderator approves must be the ones that the moderator saw.
	if before.Hold == link.ModerationReview && len(newURLs) > 0 {
		return nil, problem.New(http.StatusConflict, "link_in_review",
			"the link waits for approval, and gets no other destination until then; delete it and make another")
	}
	if before.Hold == link.ModerationReview && hasNewPreview(before, after) {
		return nil, problem.New(http.StatusConflict, "link_in_review",
			"the link waits for approval, and gets no other preview until then")
	}
	var findings []cases.Finding
	add := func(kind cases.Kind, url, reason string) {
		findings = append(findings, cases.Finding{
			Kind:      kind,
			Subject:   link.TrimWWW(cmp.Or(link.HostOf(url), "no host")),
			Workspace: after.Workspace,
			Detector:  "policy",
			Reason:    reason,
			Effect:    link.ModerationReview,
		})
	}
	if keyword, url := c.rules.findKeyword(before, after, newURLs); keyword != "" {
		add(cases.KindKeyword, url, problem.Textf("it has the keyword %q", keyword))
	}
	if c.rules.isTrusted(actor) {
		return findings, nil
	}
	for _, url := range newURLs {
		established, err := c.isEstablished(ctx, link.HostOf(url))
		if err != nil {
			return nil, err
		}
		if !established && !c.rules.IsAllowListed(url) {
			reason := problem.Textf("no link leads to this host yet, and its creator is not trusted")
			add(cases.KindNewHost, url, reason)
		}
	}
	return findings, nil
}

// hasNewPreview reports whether a write gives a link a preview that it did not have. Removing a preview adds nothing.
func hasNewPreview(before, after *links.Link) bool {
	return after.Preview != before.Preview && after.Preview != link.Preview{}
}

func (c *commitCheck) isEstablished(ctx context.Context, host string) (bool, error) {
	if established, cached := c.established[host]; cached {
		return established, nil
	}
	established, err := links.IsEstablishedHost(ctx, c.tx, host)
	if err != nil {
		return false, err
	}
	c.established[host] = established
	return established, nil
}

// findKeyword returns the first keyword in a link, and the destination under which the link is to be reviewed. It
// looks only at what the write has changed, so that an approved link stays approved.
func (r *Rules) findKeyword(before, after *links.Link, newURLs []string) (keyword, url string) {
	if len(r.Keywords) == 0 {
		return "", ""
	}
	for _, url := range newURLs {
		if r.IsAllowListed(url) {
			continue
		}
		host, _ := idna.ToUnicode(link.HostOf(url)) // A host that is partly invalid is decoded as far as possible.
		if keyword := r.keywordIn(link.Unescape(url) + " " + host); keyword != "" {
			return keyword, url
		}
	}
	if after.Title != before.Title {
		if keyword := r.keywordIn(after.Title); keyword != "" {
			return keyword, after.URL
		}
	}
	if p := after.Preview; p.Title != before.Preview.Title || p.Description != before.Preview.Description {
		if keyword := r.keywordIn(p.Title + " " + p.Description); keyword != "" {
			return keyword, after.URL
		}
	}
	for _, code := range after.CustomCodes() {
		if slices.Contains(before.CustomCodes(), code) {
			continue
		}
		if keyword := r.keywordIn(code); keyword != "" {
			return keyword, after.URL
		}
	}
	return "", ""
}

// keywordIn returns the first of the policy's keywords that a text contains, or "".
func (r *Rules) keywordIn(text string) string {
	text = foldText(text)
	for _, keyword := range r.Keywords {
		if strings.Contains(text, keyword) {
			return keyword
		}
	}
	return ""
}
