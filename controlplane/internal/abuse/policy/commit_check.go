package policy

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/edgelink/edgelink/controlplane/internal/abuse/cases"
	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/changelog"
	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/internal/link"
)

// maxPriorityScansPerHost is how many of a commit's new links to one host are queued for the scanners. The rest wait
// for the scanners' pass over all links, so that a bulk job does not delay anybody else's scan.
const maxPriorityScansPerHost = 5

// A commitCheck screens the links of one commit against one version of the rules. It collects its writes in memory
// until [commitCheck.Save].
type commitCheck struct {
	db    *db.DB
	tx    *changelog.Tx
	rules *Rules
	scans ScanQueue

	// established caches, for each host, whether links already lead to it.
	established map[string]bool
	// reviews has the links that must wait for approval, by the reason.
	reviews map[cases.Finding][]int64
	// warned has the links that match a takedown that only warns, by the id of its case.
	warned map[int64][]int64
	// toScan has the links to queue for the scanners, by host.
	toScan map[string][]int64
	// quotas has the counts of the workspaces that have a quota.
	quotas map[int64]*quotaUse
}

// BeginCommit begins the check of one commit.
func (e *Enforcer) BeginCommit(ctx context.Context, tx *changelog.Tx) (links.CommitCheck, error) {
	return e.newCommitCheck(ctx, tx)
}

func (e *Enforcer) newCommitCheck(ctx context.Context, tx *changelog.Tx) (*commitCheck, error) {
	rules, err := e.RulesIn(ctx, tx.Tx)
	if err != nil {
		return nil, err
	}
	return &commitCheck{
		db:          e.db,
		tx:          tx,
		rules:       rules,
		scans:       e.scans,
		established: map[string]bool{},
		reviews:     map[cases.Finding][]int64{},
		warned:      map[int64][]int64{},
		toScan:      map[string][]int64{},
		quotas:      map[int64]*quotaUse{},
	}, nil
}

// CheckDestination returns an error if links may not lead to a URL.
func (c *commitCheck) CheckDestination(url string) error { return c.rules.CheckDestination(url) }

// Admit checks a link that is made, edited or deleted, and returns the weakest moderation state that it must have.
// before is zero for a new link.
func (c *commitCheck) Admit(
	ctx context.Context,
	actor accounts.Actor,
	before, after *links.Link,
) (link.ModerationState, error) {
	if err := c.rules.checkWriter(actor); err != nil {
		return link.ModerationNone, err
	}
	if after.Deleted() {
		return link.ModerationNone, c.adjustQuota(ctx, after.Workspace, -1)
	}
	warningCases, err := c.checkTakedowns(after)
	if err != nil {
		return link.ModerationNone, err
	}
	newURLs := slices.DeleteFunc(after.Destinations(), func(url string) bool {
		return slices.Contains(before.Destinations(), url)
	})
	reviews, err := c.reviewFindings(ctx, actor, before, after, newURLs)
	if err != nil {
		return link.ModerationNone, err
	}
	isNew := before.ID == 0
	if isNew {
		if err := c.adjustQuota(ctx, after.Workspace, 1); err != nil {
			return link.ModerationNone, err
		}
	}

	// Nothing can refuse the link from here on, so it is safe to note it for Save.
	state := link.ModerationNone
	for _, id := range warningCases {
		c.warned[id] = append(c.warned[id], after.ID)
		state = link.ModerationWarn
	}
	for _, f := range reviews {
		c.reviews[f] = append(c.reviews[f], after.ID)
		state = link.ModerationReview
	}
	if c.scans.Enabled() {
		for _, url := range newURLs {
			host := link.HostOf(url)
			if !isNew || len(c.toScan[host]) < maxPriorityScansPerHost {
				c.toScan[host] = append(c.toScan[host], after.ID)
			}
		}
	}
	return state, nil
}

// checkTakedowns returns the ids of the takedowns that warn of a link. It returns an error if a takedown blocks it.
func (c *commitCheck) checkTakedowns(l *links.Link) (warningCases []int64, _ error) {
	if len(c.rules.takedowns) == 0 {
		return nil, nil
	}
	for ban := range l.Record().MatchingBans() {
		switch t := c.rules.takedowns[ban]; t.Effect {
		case link.ModerationBlock:
			return nil, errCreatorBlocked
		case link.ModerationWarn:
			warningCases = append(warningCases, t.ID)
		}
	}
	return warningCases, nil
}

// ModerationStates returns each link's moderation state, which is the strongest effect among its cases. Links that are
// in no case are left out.
func (c *commitCheck) ModerationStates(ctx context.Context, ids []int64) (map[int64]link.ModerationState, error) {
	type row struct{ link, effect int64 }
	columns := func(r *row) []any { return []any{&r.link, &r.effect} }
	query := `SELECT m.link_id, MAX(c.effect) FROM case_links m` + c.db.UseIndex("case_links_by_link") +
		c.db.OrderedJoin() + `cases c ON c.id = m.case_id WHERE m.link_id IN %s GROUP BY m.link_id`
	rows, err := db.SelectIn(ctx, c.tx, columns, query, ids)
	if err != nil {
		return nil, fmt.Errorf("read moderation states: %w", err)
	}
	states := map[int64]link.ModerationState{}
	for _, r := range rows {
		states[r.link] = link.ModerationState(r.effect)
	}
	return states, nil
}

// Save adds the admitted links to their cases and to the scan queue, and stores the quotas' counts.
func (c *commitCheck) Save(ctx context.Context) error {
	if err := c.saveCases(ctx); err != nil {
		return err
	}
	toScan := slices.Concat(slices.Collect(maps.Values(c.toScan))...)
	if err := c.scans.Add(ctx, c.tx.Tx, toScan, c.tx.Now); err != nil {
		return err
	}
	for workspace, use := range c.quotas {
		if err := saveQuotaUse(ctx, c.db, c.tx, workspace, *use); err != nil {
			return err
		}
	}
	return nil
}

// saveCases starts no propagation, because the links are being written with the effect of their cases.
func (c *commitCheck) saveCases(ctx context.Context) error {
	tx := cases.NewTx(c.db, c.tx)
	for finding, linkIDs := range c.reviews {
		review, err := tx.Latest(ctx, finding.Topic())
		if err != nil {
			return err
		}
		if !review.Open {
			review = finding.OpenCase(c.tx.Now)
			review.Settled = true
			review.NotifiedEffect = review.Effect
		}
		if err := tx.Save(ctx, &review, linkIDs); err != nil {
			return err
		}
	}
	for caseID, linkIDs := range c.warned {
		warning, err := cases.Read(ctx, c.tx, caseID)
		if err != nil {
			return err
		}
		if err := tx.Save(ctx, &warning, linkIDs); err != nil {
			return err
		}
	}
	return nil
}
