package scanners

import (
	"context"
	"database/sql"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/maypok86/otter/v2"
	"golang.org/x/time/rate"

	"github.com/edgelink/edgelink/controlplane/internal/abuse/cases"
	"github.com/edgelink/edgelink/controlplane/internal/abuse/policy"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/jobs"
	"github.com/edgelink/edgelink/controlplane/internal/jobs/quarantine"
	"github.com/edgelink/edgelink/controlplane/internal/jobs/retry"
	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/internal/cache"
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
	return &Runner{db: d, links: linkStore, cases: caseStore, enforcer: enforcer, queue: queue}
}

// Jobs returns a job for each scanner. Each scanner checks every link again after the rescan interval.
func (r *Runner) Jobs(rescan time.Duration) (all []jobs.Job) {
	for _, s := range r.queue.scanners {
		attempts := retry.Worker{Attempt: r.newWorker(s, rescan).attempt}
		all = append(all, jobs.Job{Name: "scan links with " + s.Name, Every: time.Second, Do: attempts.Run})
	}
	return all
}

const (
	// maxConcurrentScans and scansPerSecond limit the load on one scanner. The rate is half of what Web Risk allows.
	maxConcurrentScans = 8
	scansPerSecond     = 50
	// pageSize is how many links are read and scanned at a time.
	pageSize = 50
	// maxScanWait caps the exponential backoff of a link that the scanner refuses.
	maxScanWait = 6 * time.Hour
	// stepPause lets other writers take the lock on a SQLite file between two pages.
	stepPause = 50 * time.Millisecond
	// probeURL is a harmless URL. A scanner that fails on some links but answers for this URL is up, which means that
	// it refuses those links.
	probeURL = "https://example.com/"
	// maxStall is how long a pass waits for a scanner that seems down, before it queues one page and continues. No
	// scanner can therefore stop a pass for good, and an outage fills the queue only slowly.
	maxStall = 30 * time.Second
)

// outageSchedule is the retry schedule of a link while the scanner is down.
var outageSchedule = retry.Constant(5 * time.Second)

// A worker sends links to one scanner. It takes the links in the queue first, and also makes repeated passes over all
// links, from the oldest to the newest.
type worker struct {
	*Runner
	scanner    Scanner
	rescan     time.Duration
	checkpoint jobs.Checkpoint[passCheckpoint]
	limiter    *rate.Limiter
	// verdicts caches answers, so that a destination that many links share is scanned once.
	verdicts cache.Of[string, Verdict]
	refused  quarantine.Queue
	// advancedAt is when the pass last advanced.
	advancedAt time.Time
}

// A passCheckpoint is the stored progress of a pass over all links.
type passCheckpoint struct {
	Began time.Time `json:"began"`
	// Last is the id of the last link that the pass has scanned.
	Last int64 `json:"last"`
}

func (r *Runner) newWorker(s Scanner, rescan time.Duration) *worker {
	return &worker{
		Runner:     r,
		scanner:    s,
		rescan:     rescan,
		checkpoint: jobs.Checkpoint[passCheckpoint]("scan " + s.Name),
		limiter:    rate.NewLimiter(scansPerSecond, maxConcurrentScans),
		refused:    quarantine.Queue{Name: "scans by " + s.Name, MaxWait: maxScanWait},
		advancedAt: time.Now(),
		verdicts: otter.Must(&otter.Options[string, Verdict]{
			MaximumSize:      20_000,
			ExpiryCalculator: otter.ExpiryWriting[string, Verdict](min(rescan/2, 10*time.Minute)),
		}),
	}
}

// attempt scans one page of the queue and one page of the pass. The pass goes on even if the queue has failed.
func (w *worker) attempt(ctx context.Context) (retry.Result, error) {
	moreQueued, queueErr := w.scanQueued(ctx)
	moreInPass, passErr := w.continuePass(ctx)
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

// scanQueued scans one page of the queued links that are due.
func (w *worker) scanQueued(ctx context.Context) (more bool, _ error) {
	now := time.Now()
	const due = `SELECT link_id FROM scan_queue WHERE scanner = ? AND due_at < ? ORDER BY due_at LIMIT ?`
	ids, err := sqlscan.Select(ctx, w.db, sqlscan.One[int64], due, w.scanner.Name, now.UnixMilli(), pageSize)
	if err != nil || len(ids) == 0 {
		return false, err
	}
	page, err := w.scanPage(ctx, ids)
	if err != nil {
		return false, err
	}
	err = w.db.Tx(ctx, func(ctx context.Context, tx *sql.Tx) error {
		// A link that was edited during the scan has a later due time, and so stays in the queue.
		list, args := db.In(ids)
		query := `DELETE FROM scan_queue WHERE link_id IN ` + list + ` AND scanner = ? AND due_at < ?`
		args = append(args, w.scanner.Name, now.UnixMilli())
		if _, err := tx.ExecContext(ctx, query, args...); err != nil {
			return fmt.Errorf("take links off the scan queue: %w", err)
		}
		return w.queueRetries(ctx, tx, page)
	})
	if err != nil {
		return false, err
	}
	return len(ids) == pageSize, page.outage
}

func (w *worker) queueRetries(ctx context.Context, tx *sql.Tx, page scannedPage) error {
	for _, id := range slices.Sorted(maps.Keys(page.retries)) {
		if err := w.queue.addFor(ctx, tx, w.scanner, []int64{id}, page.retries[id]); err != nil {
			return err
		}
	}
	return nil
}

// continuePass scans the next page of the pass, and queues the links that fail. It waits for a scanner that is down.
func (w *worker) continuePass(ctx context.Context) (more bool, _ error) {
	progress, err := w.checkpoint.Read(ctx, w.db)
	if err != nil {
		return false, err
	}
	ids, err := w.links.IDsAfter(ctx, progress.Last, pageSize)
	if err != nil {
		return false, err
	}
	if progress.Began.IsZero() || len(ids) == 0 && time.Since(progress.Began) > w.rescan {
		return true, w.checkpoint.Set(ctx, w.db, passCheckpoint{Began: time.Now()})
	}
	if len(ids) == 0 {
		return false, nil
	}
	page, err := w.scanPage(ctx, ids)
	if err != nil {
		return false, err
	}
	if page.outage != nil && len(page.retries) == len(ids) && time.Since(w.advancedAt) < maxStall {
		return false, page.outage
	}
	progress.Last = ids[len(ids)-1]
	w.advancedAt = time.Now()
	return true, w.db.Tx(ctx, func(ctx context.Context, tx *sql.Tx) error {
		if err := w.queueRetries(ctx, tx, page); err != nil {
			return err
		}
		return w.checkpoint.SetIn(ctx, w.db, tx, progress)
	})
}
