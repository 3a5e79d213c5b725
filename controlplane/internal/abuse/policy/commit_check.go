package policy

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/net/idna"

	"github.com/edgelink/edgelink/controlplane/internal/abuse/cases"
	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/changelog"
	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/problem"
)

// maxPriorityScansPerHost is how many of a commit's links to one host go to the scanners ahead of
// all others. So a bulk job delays nobody's scan.
const maxPriorityScansPerHost = 5

// A commitCheck is the warden during one commit.
type commitCheck struct {
	*Enforcer
	rules *Rules
	tx    *changelog.Tx

	// established has the hosts that were asked about.
	established map[string]bool
	reviews     map[cases.Finding][]int64
	// warned has the new links of takedowns that only warn, by case.
	warned map[int64][]int64
	toScan map[string][]int64
	quotas map[int64]*quotaUse
}

// Watch implements [links.Warden].
func (w *Enforcer) Watch(ctx context.Context, tx *changelog.Tx) (links.Watch, error) {
	return w.newCommitCheck(ctx, tx)
}

func (w *Enforcer) newCommitCheck(ctx context.Context, tx *changelog.Tx) (*commitCheck, error) {
	r, err := w.RulesIn(ctx, tx.Tx)
	return &commitCheck{
		Enforcer: w, rules: r, tx: tx, established: map[string]bool{}, reviews: map[cases.Finding][]int64{},
		warned: map[int64][]int64{}, toScan: map[string][]int64{}, quotas: map[int64]*quotaUse{},
	}, err
}

func (w *commitCheck) Refuse(url string) error { return w.rules.CheckDestination(url) }

func (w *commitCheck) Admit(
	ctx context.Context,
	actor accounts.Actor,
	before, after *links.Link,
) (hold link.ModerationState, err error) {
	if err := w.rules.checkWriter(actor); err != nil {
		return link.ModerationNone, err
	}
	if after.Deleted() {
		return link.ModerationNone, w.adjustQuota(ctx, after.Workspace, -1)
	}
	warnings, err := w.checkTakedowns(after)
	if err != nil {
		return link.ModerationNone, err
	}
	fresh := slices.DeleteFunc(
		after.Destinations(),
		func(url string) bool { return slices.Contains(before.Destinations(), url) },
	)
	reviews, err := w.reviewFindings(ctx, actor, before, after, fresh)
	if err == nil && before.ID == 0 {
		err = w.adjustQuota(ctx, after.Workspace, 1)
	}
	if err != nil {
		return link.ModerationNone, err
	}

	for _, id := range warnings {
		w.warned[id] = append(w.warned[id], after.ID)
		hold = link.ModerationWarn
	}
	for _, f := range reviews {
		w.reviews[f] = append(w.reviews[f], after.ID)
		hold = link.ModerationReview
	}
	for _, url := range fresh {
		if host := link.HostOf(url); w.scans.Enabled() && (before.ID != 0 || len(w.toScan[host]) < maxPriorityScansPerHost) {
			w.toScan[host] = append(w.toScan[host], after.ID)
		}
	}
	return hold, nil
}

// checkTakedowns returns those that warn of a link, or refuses it for one that blocks.
func (w *commitCheck) checkTakedowns(l *links.Link) (warnings []int64, _ error) {
	if len(w.rules.takedowns) == 0 {
		return nil, nil
	}
	for ban := range l.Record().MatchingBans() {
		switch c := w.rules.takedowns[ban]; c.Effect {
		case link.ModerationBlock:
			return nil, errCreatorBlocked
		case link.ModerationWarn:
			warnings = append(warnings, c.ID)
		}
	}
	return warnings, nil
}

// reviewFindings returns why a link must wait for approval. fresh is its new destinations.
func (w *commitCheck) reviewFindings(
	ctx context.Context,
	actor accounts.Actor,
	before, l *links.Link,
	fresh []string,
) (reviews []cases.Finding, err error) {
	if actor.Can(accounts.Moderate) {
		return nil, nil
	}
	if before.Hold == link.ModerationReview && len(fresh) > 0 { // what is approved must be what was seen
		return nil, problem.New(
			http.StatusConflict,
			"link_in_review",
			"the link waits for approval, and gets no other destination until then; delete it and make another",
		)
	}
	review := func(kind cases.Kind, url, reason string) {
		host := link.TrimWWW(cmp.Or(link.HostOf(url), "no host"))
		reviews = append(
			reviews,
			cases.Finding{
				Kind:      kind,
				Subject:   host,
				Workspace: l.Workspace,
				Detector:  "policy",
				Reason:    reason,
				Effect:    link.ModerationReview,
			},
		)
	}
	if word, url := w.findKeyword(before, l, fresh); word != "" {
		review(cases.KindKeyword, url, problem.Textf("it has the keyword %q", word))
	}
	if w.rules.isTrusted(actor) {
		return reviews, nil
	}
	for _, url := range fresh {
		host := link.HostOf(url)
		if _, asked := w.established[host]; !asked {
			if w.established[host], err = links.IsEstablished(ctx, w.tx, host); err != nil {
				return nil, err
			}
		}
		if !w.established[host] && !w.rules.IsAllowListed(url) {
			review(cases.KindNewHost, url, problem.Textf("no link leads to this host yet, and its creator is not trusted"))
		}
	}
	return reviews, nil
}

// findKeyword looks only at what the write has brought, so an approved link stays so.
func (w *commitCheck) findKeyword(before, l *links.Link, fresh []string) (word, url string) {
	if len(w.rules.Keywords) == 0 {
		return "", ""
	}
	find := func(text string) bool {
		text = foldText(text)
		return slices.ContainsFunc(w.rules.Keywords, func(k string) bool { word = k; return strings.Contains(text, k) })
	}
	for _, url := range fresh {
		host, _ := idna.ToUnicode(link.HostOf(url)) // as far as it can be
		if !w.rules.IsAllowListed(url) && find(link.Unescape(url)+" "+host) {
			return word, url
		}
	}
	if l.Title != before.Title && find(l.Title) || l.Custom && l.Code != before.Code && find(l.Code) {
		return word, l.URL
	}
	return "", ""
}

func (w *commitCheck) Holds(ctx context.Context, ids []int64) (map[int64]link.ModerationState, error) {
	found, err := db.SelectIn(
		ctx,
		w.tx,
		func(r *[2]int64) []any { return []any{&r[0], &r[1]} },
		`SELECT m.link_id, MAX(c.effect) FROM case_links m`+w.db.Using(
			"case_links_by_link",
		)+w.db.Then()+`cases c ON c.id = m.case_id
		WHERE m.link_id IN %s GROUP BY m.link_id`,
		ids,
	)
	if err != nil {
		return nil, fmt.Errorf("read holds: %w", err)
	}
	holds := map[int64]link.ModerationState{}
	for _, r := range found {
		holds[r[0]] = link.ModerationState(r[1])
	}
	return holds, nil
}

// Save puts links in their cases. They have those cases' holds already.
func (w *commitCheck) Save(ctx context.Context) error {
	docket := cases.NewTx(w.db, w.tx)
	for f, ids := range w.reviews {
		c, err := docket.Latest(ctx, f.Topic())
		if err != nil {
			return err
		}
		if !c.Open {
			c = f.OpenCase(w.tx.Now)
			c.Settled, c.NotifiedEffect = true, c.Effect
		}
		if err := docket.Save(ctx, &c, ids); err != nil {
			return err
		}
	}
	for id, ids := range w.warned {
		c, err := cases.Read(ctx, w.tx, id)
		if err == nil {
			err = docket.Save(ctx, &c, ids)
		}
		if err != nil {
			return err
		}
	}
	toScan := slices.Concat(slices.Collect(maps.Values(w.toScan))...)
	if err := w.scans.Add(ctx, w.tx.Tx, toScan, w.tx.Now); err != nil {
		return err
	}
	return w.saveQuotas(ctx)
}
