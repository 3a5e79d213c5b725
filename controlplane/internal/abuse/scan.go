package abuse

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"time"

	"github.com/maypok86/otter/v2"
	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/jobs"
	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/controlplane/internal/scanners"
	"github.com/edgelink/edgelink/internal/cache"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/origin"
)

const (
	// A scanner gets scansAtOnce destinations at a time and scansPerSecond, which is half
	// of what Web Risk allows.
	scansAtOnce, scansPerSecond = 8, 50
	scanPage                    = 50
	scanRetry                   = 5 * time.Second
)

// A scan takes all links past one scanner: those in its queue first, and the others in
// rounds from the oldest to the newest.
type scan struct {
	*Desk
	scanner scanners.Scanner
	rescan  time.Duration
	round   jobs.Bookmark[round]
	pace    *rate.Limiter
	// verdicts spares the scanner a destination that many links share.
	verdicts cache.Of[string, scanners.Verdict]
}

type round struct {
	Began time.Time `json:"began"`
	// Last is the last link that it has seen.
	Last int64 `json:"last"`
}

func (d *Desk) newScan(s scanners.Scanner, rescan time.Duration) *scan {
	return &scan{
		Desk: d, scanner: s, rescan: rescan, round: jobs.Bookmark[round]("scan " + s.Name), pace: rate.NewLimiter(scansPerSecond, scansAtOnce),
		verdicts: otter.Must(&otter.Options[string, scanners.Verdict]{
			MaximumSize: 20_000, ExpiryCalculator: otter.ExpiryWriting[string, scanners.Verdict](min(rescan/2, 10*time.Minute)),
		}),
	}
}

func (w *Warden) queueScans(ctx context.Context, tx *sql.Tx, s scanners.Scanner, ids []int64, due time.Time) error {
	var rows [][]any
	for _, id := range ids {
		rows = append(rows, []any{s.Name, id, due.UnixMilli()})
	}
	return w.db.Upsert(ctx, tx, "scan_queue (scanner, link_id, due_at)", rows, "due_at = new.due_at")
}

func (s *scan) step(ctx context.Context) (more bool, _ error) {
	queued, queueErr := s.workQueue(ctx)
	unseen, err := s.goRound(ctx)
	return queued || unseen, cmp.Or(queueErr, err)
}

func (s *scan) workQueue(ctx context.Context) (more bool, _ error) {
	now := time.Now()
	ids, err := origin.Select(ctx, s.db, origin.One[int64],
		`SELECT link_id FROM scan_queue WHERE scanner = ? AND due_at < ? ORDER BY due_at LIMIT ?`, s.scanner.Name, now.UnixMilli(), scanPage)
	if len(ids) == 0 {
		return false, err
	}
	failed, scanErr := s.see(ctx, ids)
	err = s.db.Tx(ctx, func(ctx context.Context, tx *sql.Tx) error {
		list, args := db.In(ids) // one that was edited meanwhile is due later
		if _, err := tx.ExecContext(ctx, `DELETE FROM scan_queue WHERE link_id IN `+list+` AND scanner = ? AND due_at < ?`, append(args, s.scanner.Name, now.UnixMilli())...); err != nil {
			return fmt.Errorf("take links off the scan queue: %w", err)
		}
		return s.queueScans(ctx, tx, s.scanner, failed, time.Now().Add(scanRetry))
	})
	return len(ids) == scanPage, cmp.Or(err, scanErr)
}

// goRound stands still while the scanner is down, and queues the links that it fails on
// while it is up.
func (s *scan) goRound(ctx context.Context) (more bool, _ error) {
	at, err := s.round.Read(ctx, s.db)
	if err != nil {
		return false, err
	}
	ids, err := s.links.After(ctx, at.Last, scanPage)
	if err != nil {
		return false, err
	}
	if at.Began.IsZero() || len(ids) == 0 && time.Since(at.Began) > s.rescan {
		return true, s.round.Set(ctx, s.db, round{Began: time.Now()})
	}
	failed, err := s.see(ctx, ids)
	if len(failed) == len(ids) {
		return false, err
	}
	if err := s.db.Tx(ctx, func(ctx context.Context, tx *sql.Tx) error {
		return s.queueScans(ctx, tx, s.scanner, failed, time.Now().Add(scanRetry))
	}); err != nil {
		return false, err
	}
	at.Last = ids[len(ids)-1]
	return true, s.round.Set(ctx, s.db, at)
}

// see scans links, and returns those that it could not.
func (s *scan) see(ctx context.Context, ids []int64) (failed []int64, _ error) {
	r, err := s.recentRules(ctx)
	found, readErr := s.links.InOrder(ctx, accounts.Job("scanner"), ids)
	if err = cmp.Or(err, readErr); err != nil {
		return ids, err
	}
	errs := make([]error, len(found))
	var all errgroup.Group
	all.SetLimit(scansAtOnce)
	for i, l := range found {
		all.Go(func() error {
			errs[i] = s.judge(ctx, r, l)
			return errs[i]
		})
	}
	err = all.Wait()
	for i, l := range found {
		if errs[i] != nil {
			failed = append(failed, l.ID)
		}
	}
	return failed, err
}

func (s *scan) judge(ctx context.Context, r *rules, l links.Link) error {
	for _, url := range l.Destinations() {
		if link.HostOf(url) == "" || r.allows(url) || l.Hold == link.Block {
			continue
		}
		v, err := s.verdicts.Get(ctx, url, otter.LoaderFunc[string, scanners.Verdict](func(ctx context.Context, url string) (scanners.Verdict, error) {
			if err := s.pace.Wait(ctx); err != nil {
				return scanners.Verdict{}, err
			}
			return s.scanner.Scan(ctx, url)
		}))
		if err == nil && v.Hold != link.Free {
			f := finding{
				kind: scannerCase, subject: link.HostOf(url), by: s.scanner.Name, effect: min(v.Hold, r.ScannerAction),
				reason: fmt.Sprintf("%.200s: %.250s", v.Reason, url),
			}
			if r.exempts(l.Record()) {
				f.effect = link.Free
			}
			f.source = fmt.Sprint(s.scanner.Name, " ", f.effect)
			err = s.report(ctx, f, l.ID, url)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// report raises a finding once for each destination of a link. So a person's decision
// stands for that destination, and for no other that the link is given.
func (s *scan) report(ctx context.Context, f finding, id int64, url string) error {
	defer s.unsettled.Wake()
	digest := db.Digest(f.source + " " + url)
	return s.commit(ctx, func(ctx context.Context, docket docket) error {
		known, err := origin.Select(ctx, docket.tx, origin.One[int64], `SELECT 1 FROM scan_findings WHERE link_id = ? AND digest = ?`, id, digest)
		if err != nil || len(known) > 0 {
			return err
		}
		if err := db.Insert(ctx, docket.tx.Tx, "scan_findings (link_id, digest)", [][]any{{id, digest}}); err != nil {
			return err
		}
		return docket.raise(ctx, f, []int64{id})
	})
}
