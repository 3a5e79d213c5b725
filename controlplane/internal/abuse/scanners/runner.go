package scanners

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/maypok86/otter/v2"
	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

	"github.com/edgelink/edgelink/controlplane/internal/abuse/cases"
	"github.com/edgelink/edgelink/controlplane/internal/abuse/policy"
	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/jobs"
	"github.com/edgelink/edgelink/controlplane/internal/jobs/quarantine"
	"github.com/edgelink/edgelink/controlplane/internal/jobs/retry"
	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/internal/cache"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/loop"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

// A Runner sends links to the scanners, and opens cases for what they find.
type Runner struct {
	db       *db.DB
	links    *links.Store
	cases    *cases.Store
	enforcer *policy.Enforcer
	queue    *Queue
}

// NewRunner returns a runner for the scanners of a queue.
func NewRunner(
	d *db.DB,
	linkStore *links.Store,
	caseStore *cases.Store,
	enforcer *policy.Enforcer,
	queue *Queue,
) *Runner {
	return &Runner{
		db:       d,
		links:    linkStore,
		cases:    caseStore,
		enforcer: enforcer,
		queue:    queue,
	}
}

const (
	// A scanner gets scansAtOnce destinations at a time and scansPerSecond, which is half
	// of what Web Risk allows.
	scansAtOnce, scansPerSecond = 8, 50
	pageSize                    = 50
	// maxScanWait caps the exponential backoff of a link that the scanner refuses.
	maxScanWait = 6 * time.Hour
	// stepPause lets other writers take the lock on a SQLite file between two pages.
	stepPause = 50 * time.Millisecond
	// probeURL is harmless. A scanner that fails on links and answers for it is up, and so refuses those links.
	probeURL = "https://example.com/"
	// maxStall is how long a round waits for a scanner that seems down before it queues one page and goes on.
	// So no scanner can stop a round for good, and an outage fills the queue only slowly.
	maxStall = 30 * time.Second
)

// outageSchedule is the retry schedule of a link while the scanner is down.
var outageSchedule = retry.Constant(5 * time.Second)

// A worker takes all links past one scanner: those in its queue first, and the others in
// rounds from the oldest to the newest.
type worker struct {
	*Runner
	scanner    Scanner
	rescan     time.Duration
	checkpoint jobs.Checkpoint[passCheckpoint]
	limiter    *rate.Limiter
	// verdicts spares the scanner a destination that many links share.
	verdicts cache.Of[string, Verdict]
	refused  quarantine.Queue
	// advancedAt is when the round last moved on.
	advancedAt time.Time
}

type passCheckpoint struct {
	Began time.Time `json:"began"`
	// Last is the last link that it has seen.
	Last int64 `json:"last"`
}

func (d *Runner) newWorker(s Scanner, rescan time.Duration) *worker {
	return &worker{
		Runner:     d,
		scanner:    s,
		rescan:     rescan,
		checkpoint: jobs.Checkpoint[passCheckpoint]("scan " + s.Name),
		limiter:    rate.NewLimiter(scansPerSecond, scansAtOnce),
		refused:    quarantine.Queue{Name: "scans by " + s.Name, MaxWait: maxScanWait},
		advancedAt: time.Now(),
		verdicts: otter.Must(&otter.Options[string, Verdict]{
			MaximumSize:      20_000,
			ExpiryCalculator: otter.ExpiryWriting[string, Verdict](min(rescan/2, 10*time.Minute)),
		}),
	}
}

// attempt scans one page of the queue and one page of the pass. The pass goes on even if the queue has failed.
func (s *worker) attempt(ctx context.Context) (retry.Result, error) {
	moreQueued, queueErr := s.scanQueued(ctx)
	moreInPass, passErr := s.continuePass(ctx)
	switch {
	case queueErr != nil:
		return retry.Result{}, queueErr
	case passErr != nil:
		return retry.Result{}, passErr
	case moreQueued || moreInPass:
		return retry.Result{Status: retry.Succeeded, Pause: stepPause}, nil
	}
	return retry.Result{Status: retry.Drained}, nil
}

func (s *worker) scanQueued(ctx context.Context) (more bool, _ error) {
	now := time.Now()
	ids, err := sqlscan.Select(
		ctx,
		s.db,
		sqlscan.One[int64],
		`SELECT link_id FROM scan_queue WHERE scanner = ? AND due_at < ? ORDER BY due_at LIMIT ?`,
		s.scanner.Name,
		now.UnixMilli(),
		pageSize,
	)
	if len(ids) == 0 {
		return false, err
	}
	page, err := s.scanPage(ctx, ids)
	if err != nil {
		return false, err
	}
	err = s.db.Tx(ctx, func(ctx context.Context, tx *sql.Tx) error {
		list, args := db.In(ids) // one that was edited meanwhile is due later
		if _, err := tx.ExecContext(
			ctx,
			`DELETE FROM scan_queue WHERE link_id IN `+list+` AND scanner = ? AND due_at < ?`,
			append(args, s.scanner.Name, now.UnixMilli())...); err != nil {
			return fmt.Errorf("take links off the scan queue: %w", err)
		}
		return s.queueRetries(ctx, tx, page)
	})
	return len(ids) == pageSize, cmp.Or(err, page.outage)
}

func (s *worker) queueRetries(ctx context.Context, tx *sql.Tx, page scannedPage) error {
	for _, id := range slices.Sorted(maps.Keys(page.retries)) {
		if err := s.queue.addFor(ctx, tx, s.scanner, []int64{id}, page.retries[id]); err != nil {
			return err
		}
	}
	return nil
}

// continuePass takes the round's next page, and queues the links that fail. It waits for a scanner that is down.
func (s *worker) continuePass(ctx context.Context) (more bool, _ error) {
	at, err := s.checkpoint.Read(ctx, s.db)
	if err != nil {
		return false, err
	}
	ids, err := s.links.After(ctx, at.Last, pageSize)
	if err != nil {
		return false, err
	}
	if at.Began.IsZero() || len(ids) == 0 && time.Since(at.Began) > s.rescan {
		return true, s.checkpoint.Set(ctx, s.db, passCheckpoint{Began: time.Now()})
	}
	if len(ids) == 0 {
		return false, nil
	}
	page, err := s.scanPage(ctx, ids)
	if err != nil {
		return false, err
	}
	if page.outage != nil && len(page.retries) == len(ids) && time.Since(s.advancedAt) < maxStall {
		return false, page.outage
	}
	at.Last = ids[len(ids)-1]
	s.advancedAt = time.Now()
	return true, s.db.Tx(ctx, func(ctx context.Context, tx *sql.Tx) error {
		if err := s.queueRetries(ctx, tx, page); err != nil {
			return err
		}
		return s.checkpoint.SetIn(ctx, s.db, tx, at)
	})
}

// A scannedPage is what has come of scanning some links.
type scannedPage struct {
	// retries has the links that have failed, and when each is due again.
	retries map[int64]time.Time
	// outage is the scanner's error if it is down.
	outage error
}

// scanPage scans links. Those that fail while the scanner is up are postponed in the quarantine.
func (s *worker) scanPage(ctx context.Context, ids []int64) (scannedPage, error) {
	failures, err := s.scanLinks(ctx, ids)
	if err != nil {
		return scannedPage{}, err
	}
	page := scannedPage{retries: map[int64]time.Time{}}
	if len(failures) > 0 {
		_, page.outage = s.scanURL(ctx, probeURL)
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
			if page.retries[id], err = s.refused.Postpone(ctx, s.db, item, failures[id]); err != nil {
				return scannedPage{}, err
			}
		}
	}
	return page, s.refused.Release(ctx, s.db, passed...)
}

// scanLinks returns the error of each link that it could not read or scan.
func (s *worker) scanLinks(ctx context.Context, ids []int64) (map[int64]error, error) {
	r, err := s.enforcer.CachedRules(ctx)
	if err != nil {
		return nil, err
	}
	var found []links.Link
	failures := map[int64]error{}
	read := func(some []int64) error {
		more, err := s.links.InOrder(ctx, accounts.SystemActor("scanner"), some)
		if err == nil {
			found = append(found, more...)
		}
		return err
	}
	if err := quarantine.Isolate(
		ids,
		read,
		func(id int64, cause error) error { failures[id] = cause; return nil },
	); err != nil {
		return nil, err
	}
	errs := make([]error, len(found))
	var all errgroup.Group
	all.SetLimit(scansAtOnce)
	for i, l := range found {
		all.Go(func() error {
			errs[i] = loop.Recover(func() error { return s.scanLink(ctx, r, l) })
			return ctx.Err()
		})
	}
	if err := all.Wait(); err != nil {
		return nil, err
	}
	for i, l := range found {
		if errs[i] != nil {
			failures[l.ID] = errs[i]
		}
	}
	return failures, nil
}

func (s *worker) scanURL(ctx context.Context, url string) (Verdict, error) {
	if err := s.limiter.Wait(ctx); err != nil {
		return Verdict{}, err
	}
	return s.scanner.Scan(ctx, url)
}

// scanLink goes on after a failure, so that a destination which the scanner refuses hides no other.
func (s *worker) scanLink(ctx context.Context, r *policy.Rules, l links.Link) (failure error) {
	for _, url := range l.Destinations() {
		if link.HostOf(url) == "" || r.IsAllowListed(url) || l.Hold == link.ModerationBlock {
			continue
		}
		v, err := s.verdicts.Get(ctx, url, otter.LoaderFunc[string, Verdict](s.scanURL))
		if err == nil && v.Effect != link.ModerationNone {
			f := cases.Finding{
				Kind:     cases.KindScanner,
				Subject:  link.HostOf(url),
				Detector: s.scanner.Name,
				Effect:   min(v.Effect, r.ScannerAction),
				Reason:   fmt.Sprintf("%.200s: %.250s", v.Reason, url),
			}
			if r.IsExempt(l.Record()) {
				f.Effect = link.ModerationNone
			}
			f.Source = fmt.Sprint(s.scanner.Name, " ", f.Effect)
			err = s.recordFinding(ctx, f, l.ID, url)
		}
		if err != nil {
			failure = err
		}
	}
	return failure
}

// recordFinding raises a finding once for each destination of a link. So a person's decision
// stands for that destination, and for no other that the link is given.
func (s *worker) recordFinding(ctx context.Context, f cases.Finding, id int64, url string) error {
	defer s.cases.Wake()
	digest := db.Digest(f.Source + " " + url)
	return s.cases.Commit(ctx, func(ctx context.Context, tx cases.Tx) error {
		known, err := sqlscan.Select(
			ctx,
			tx.Log,
			sqlscan.One[int64],
			`SELECT 1 FROM scan_findings WHERE link_id = ? AND digest = ?`,
			id,
			digest,
		)
		if err != nil || len(known) > 0 {
			return err
		}
		if err := db.Insert(ctx, tx.Log.Tx, "scan_findings (link_id, digest)", [][]any{{id, digest}}); err != nil {
			return err
		}
		return tx.AddFinding(ctx, f, []int64{id})
	})
}

// Jobs returns a job for each scanner. Each scanner sees every link again after rescan.
func (d *Runner) Jobs(rescan time.Duration) (all []jobs.Job) {
	for _, s := range d.queue.scanners {
		w := retry.Worker{Attempt: d.newWorker(s, rescan).attempt}
		all = append(all, jobs.Job{Name: "scan links with " + s.Name, Every: time.Second, Do: w.Run})
	}
	return all
}
