package scanners

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/maypok86/otter/v2"
	"golang.org/x/sync/errgroup"

	"github.com/edgelink/edgelink/controlplane/internal/abuse/cases"
	"github.com/edgelink/edgelink/controlplane/internal/abuse/policy"
	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/jobs/quarantine"
	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/loop"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

// A scannedPage is the result of scanning a page of links.
type scannedPage struct {
	// retries has the links that have failed, and when each is due again.
	retries map[int64]time.Time
	// outage is the scanner's error if it is down.
	outage error
}

// scanPage scans links. Links that fail while the scanner is up are postponed in the quarantine.
func (w *worker) scanPage(ctx context.Context, ids []int64) (scannedPage, error) {
	failures, err := w.scanLinks(ctx, ids)
	if err != nil {
		return scannedPage{}, err
	}
	page := scannedPage{retries: map[int64]time.Time{}}
	if len(failures) > 0 {
		_, page.outage = w.scanURL(ctx, probeURL)
	}
	var passed []string
	for _, id := range ids {
		item := strconv.FormatInt(id, 10)
		switch {
		case failures[id] == nil:
			passed = append(passed, item)
		case page.outage != nil:
			wait, _ := outageSchedule.Wait(1) // This schedule never gives up.
			page.retries[id] = time.Now().Add(wait)
		default:
			page.retries[id], err = w.refused.Postpone(ctx, w.db, item, failures[id])
			if err != nil {
				return scannedPage{}, err
			}
		}
	}
	return page, w.refused.Release(ctx, w.db, passed...)
}

// scanLinks scans links concurrently, and returns the error of each link that it could not read or scan.
func (w *worker) scanLinks(ctx context.Context, ids []int64) (map[int64]error, error) {
	rules, err := w.enforcer.CachedRules(ctx)
	if err != nil {
		return nil, err
	}
	var found []links.Link
	failures := map[int64]error{}
	read := func(batch []int64) error {
		more, err := w.links.GetInOrder(ctx, accounts.SystemActor("scanner"), batch)
		if err == nil {
			found = append(found, more...)
		}
		return err
	}
	noteFailure := func(id int64, cause error) error {
		failures[id] = cause
		return nil
	}
	if err := quarantine.Isolate(ids, read, noteFailure); err != nil {
		return nil, err
	}
	errs := make([]error, len(found))
	var group errgroup.Group
	group.SetLimit(maxConcurrentScans)
	for i, l := range found {
		group.Go(func() error {
			errs[i] = loop.Recover(func() error { return w.scanLink(ctx, rules, l) })
			return ctx.Err()
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	for i, l := range found {
		if errs[i] != nil {
			failures[l.ID] = errs[i]
		}
	}
	return failures, nil
}

func (w *worker) scanURL(ctx context.Context, url string) (Verdict, error) {
	if err := w.limiter.Wait(ctx); err != nil {
		return Verdict{}, err
	}
	return w.scanner.Scan(ctx, url)
}

// scanLink scans each of a link's destinations. It continues after a failure, so that a destination that the scanner
// refuses cannot hide another.
func (w *worker) scanLink(ctx context.Context, rules *policy.Rules, l links.Link) (failure error) {
	if l.Hold == link.ModerationBlock {
		return nil
	}
	for _, url := range l.Destinations() {
		if link.HostOf(url) == "" || rules.IsAllowListed(url) {
			continue
		}
		if err := w.scanDestination(ctx, rules, l, url); err != nil {
			failure = err
		}
	}
	return failure
}

func (w *worker) scanDestination(ctx context.Context, rules *policy.Rules, l links.Link, url string) error {
	verdict, err := w.verdicts.Get(ctx, url, otter.LoaderFunc[string, Verdict](w.scanURL))
	if err != nil || verdict.Effect == link.ModerationNone {
		return err
	}
	effect := min(verdict.Effect, rules.ScannerAction)
	if rules.IsExempt(l.Record()) {
		effect = link.ModerationNone
	}
	finding := cases.Finding{
		Kind:     cases.KindScanner,
		Subject:  link.HostOf(url),
		Source:   fmt.Sprint(w.scanner.Name, " ", effect),
		Detector: w.scanner.Name,
		Reason:   fmt.Sprintf("%.200s: %.250s", verdict.Reason, url),
		Effect:   effect,
	}
	return w.recordFinding(ctx, finding, l.ID, url)
}

// recordFinding adds a link to a case once for each of its destinations. A moderator's decision therefore stands for
// that destination, but not for any other that the link gets later.
func (w *worker) recordFinding(ctx context.Context, f cases.Finding, id int64, url string) error {
	defer w.cases.Wake()
	digest := db.Digest(f.Source + " " + url)
	return w.cases.Commit(ctx, func(ctx context.Context, tx cases.Tx) error {
		const query = `SELECT 1 FROM scan_findings WHERE link_id = ? AND digest = ?`
		known, err := sqlscan.Select(ctx, tx.Log, sqlscan.One[int64], query, id, digest)
		if err != nil || len(known) > 0 {
			return err
		}
		if err := db.Insert(ctx, tx.Log.Tx, "scan_findings (link_id, digest)", [][]any{{id, digest}}); err != nil {
			return err
		}
		return tx.AddFinding(ctx, f, []int64{id})
	})
}
