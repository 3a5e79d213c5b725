package cdn

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/jobs"
	"github.com/edgelink/edgelink/controlplane/internal/jobs/quarantine"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/loop"
	"github.com/edgelink/edgelink/internal/ratelimit"
	"github.com/edgelink/edgelink/internal/retrylog"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

const (
	// patience is how long a live edge that is stuck may hold a purge up.
	patience  = 2 * time.Second
	echoAfter = 5 * time.Second
	lookEvery = 200 * time.Millisecond
	// After a failure the wait doubles from firstRetry to lastRetry, unless the provider names one.
	firstRetry, lastRetry = time.Second, 30 * time.Second
)

var (
	badDomains = quarantine.Queue{Name: "purged domains", MaxWait: lastRetry}
	badCodes   = quarantine.Queue{Name: "purges", MaxWait: time.Minute}
)

// sendAll serves each domain by itself, so that a slow provider delays no other. It ends
// only with ctx, or when the database fails.
func (p *Purger) sendAll(ctx context.Context) error {
	all, ctx := errgroup.WithContext(ctx)
	var busy sync.Map
	for ok := true; ok; ok = jobs.Await(ctx, time.Second, p.queued) {
		waiting, err := sqlscan.Select(ctx, p.db, sqlscan.One[int64], `SELECT DISTINCT domain_id FROM purges`)
		if err != nil {
			all.Go(func() error { return fmt.Errorf("read the queue of purges: %w", err) })
		}
		for _, domain := range waiting {
			if _, taken := busy.LoadOrStore(domain, true); !taken {
				all.Go(func() error {
					defer busy.Delete(domain)
					_, err := badDomains.Try(
						ctx,
						p.db,
						strconv.FormatInt(domain, 10),
						func() error { return p.serve(ctx, domain) },
					)
					return err
				})
			}
		}
	}
	return all.Wait()
}

// serve makes a domain's calls until its queue is empty. A batch that the provider rejects is halved until the code
// at fault is alone, and that code is postponed.
func (p *Purger) serve(ctx context.Context, domain int64) error {
	report := retrylog.New(p.log.With("domain", domain), "purge a CDN")
	retry := firstRetry
	maxCodes := math.MaxInt
	for wait := time.Duration(0); loop.Sleep(ctx, wait); {
		r, err := p.plan(ctx, domain)
		if r == nil {
			return err
		}
		wait = lookEvery
		if !r.choose(ctx, maxCodes) {
			continue
		}
		failure := r.provider.Send(ctx, p.client, r.purge)
		p.countCall(CallKind{r.CDN.Provider, failure == nil})
		report.Record(ctx, failure)
		if err := r.note(ctx, failure); err != nil {
			return fmt.Errorf("note a purge: %w", err)
		}
		if failure == nil {
			retry = firstRetry
			maxCodes = 2 * min(maxCodes, r.provider.MaxCodes)
			continue
		}
		if r.rejected(failure) {
			wait = firstRetry
			maxCodes = len(r.purge.Codes) / 2
			if maxCodes == 0 {
				maxCodes = math.MaxInt
			}
			continue
		}
		wait = retry
		retry = min(2*retry, lastRetry)
		if apiErr, ok := errors.AsType[*APIError](failure); ok {
			wait = max(wait, apiErr.RetryAfter)
		}
	}
	return nil
}

// A round is the next call for a domain.
type round struct {
	*Purger
	target
	provider Provider
	// everywhere is the change that all edges had before the call.
	everywhere int64
	// ready has the first of the rows that a call would serve, takedowns first.
	ready []row
	// purge is the call, and the condition selects the rows that it serves.
	purge     Purge
	condition string
	args      []any
}

type row struct {
	seq    int64
	code   string
	urgent bool
}

// plan returns nil if the domain's queue is empty.
func (p *Purger) plan(ctx context.Context, domain int64) (*round, error) {
	targets, err := readTargets(ctx, p.db)
	live, everywhere, reachErr := p.registry.Watermarks(ctx)
	if err = cmp.Or(err, reachErr); err != nil {
		return nil, err
	}
	t, purgeable := targets[domain]
	now := time.Now()
	left := false
	_, err = p.db.ExecContext(
		ctx,
		`DELETE FROM purges WHERE domain_id = ? AND (NOT ? OR stage = ? AND due_at <= ?)`,
		domain,
		purgeable,
		int(awaitingPropagation),
		now.UnixMilli(),
	)
	if err == nil {
		err = p.db.QueryRowContext(ctx, `SELECT EXISTS (SELECT 1 FROM purges WHERE domain_id = ?)`, domain).Scan(&left)
	}
	if err != nil || !left {
		return nil, err
	}
	r := &round{
		Purger: p, target: t, provider: ProviderOf(t.Domain), everywhere: everywhere,
		condition: `domain_id = ? AND (failure = '' OR due_at <= ?)
			AND (stage = ? AND (seq <= ? OR made_at <= ?) OR stage = ? AND seq <= ? OR stage = ? AND due_at <= ?)`,
		args: []any{
			domain, now.UnixMilli(), int(awaitingLiveEdges), live, now.Add(-patience).UnixMilli(),
			int(awaitingAllEdges), everywhere, int(awaitingFinalPurge), now.UnixMilli(),
		},
	}
	r.ready, err = sqlscan.Select(
		ctx,
		p.db,
		func(r *row) []any { return []any{&r.seq, &r.code, &r.urgent} },
		`SELECT seq, code, urgent FROM purges WHERE `+r.condition+` ORDER BY urgent DESC, stage, seq LIMIT ?`,
		append(r.args, maxCallsBeforeHostPurge*r.provider.MaxCodes+1)...)
	if err != nil {
		return nil, fmt.Errorf("read the queue of purges: %w", err)
	}
	return r, nil
}

// choose settles on a call that the provider's limits allow, if there is one.
func (r *round) choose(ctx context.Context, maxCodes int) bool {
	if len(r.ready) == 0 {
		return false
	}
	r.purge = Purge{Account: r.Account, Domain: r.Domain}
	ofHost := func(r row) bool { return r.code == "" }
	urgent := r.ready[0].urgent
	if (len(r.ready) > maxCallsBeforeHostPurge*r.provider.MaxCodes || slices.ContainsFunc(r.ready, ofHost)) && r.affords(ctx, urgent) {
		return true
	}
	rows := slices.DeleteFunc(r.ready, ofHost)
	if rows = rows[:min(len(rows), r.provider.MaxCodes, maxCodes)]; len(rows) == 0 {
		return false
	}
	var seqs []int64
	for _, row := range rows {
		seqs = append(seqs, row.seq)
		r.purge.Codes = append(r.purge.Codes, row.code)
	}
	slices.Sort(r.purge.Codes)
	list, args := db.In(seqs)
	r.purge.Codes, r.condition, r.args = slices.Compact(
		r.purge.Codes,
	), r.condition+" AND seq IN "+list, append(
		r.args,
		args...)
	return r.affords(ctx, rows[0].urgent)
}

// affords keeps a fifth of a limit for takedowns.
func (r *round) affords(ctx context.Context, urgent bool) bool {
	limit, cost := r.provider.Cost(r.purge)
	buckets := []ratelimit.Bucket{limit}
	if share := (ratelimit.Bucket{Name: "edits " + limit.Name, PerMinute: limit.PerMinute * 4 / 5, PerDay: limit.PerDay * 4 / 5}); !urgent &&
		share.PerMinute+share.PerDay > 0 {
		buckets = []ratelimit.Bucket{share, limit}
	}
	_, wait := r.limiter.TakeAll(ctx, cost, buckets...)
	return wait == 0
}

// rejected reports whether a call may have failed because of one of its codes.
func (r *round) rejected(failure error) bool {
	apiErr, ok := errors.AsType[*APIError](failure)
	return ok && apiErr.Status == http.StatusBadRequest && apiErr.RetryAfter == 0 && len(r.purge.Codes) > 0
}

// items returns the keys that the call's codes have in the quarantine.
func (r *round) items() (keys []string) {
	for _, code := range r.purge.Codes {
		keys = append(keys, link.Key{Domain: r.ID, Code: code}.String())
	}
	return keys
}

// note records what has come of a call, in the rows that it was for.
func (r *round) note(ctx context.Context, failure error) error {
	if failure == nil {
		if err := r.db.LongTx(ctx, r.advance); err != nil {
			return err
		}
		return badCodes.Release(ctx, r.db, r.items()...)
	}
	due := time.Now()
	if r.rejected(failure) && len(r.purge.Codes) == 1 {
		var err error
		if due, err = badCodes.Postpone(ctx, r.db, r.items()[0], failure); err != nil {
			return err
		}
	}
	return r.db.LongTx(ctx, func(ctx context.Context, tx *sql.Tx) error {
		return r.exec(
			ctx,
			tx,
			`UPDATE purges SET failure = ?, due_at = ? WHERE TRUE`,
			fmt.Sprintf("%.300s", failure),
			due.UnixMilli(),
		)
	})
}

// advance moves the rows of a call that was accepted to their next stage.
func (r *round) advance(ctx context.Context, tx *sql.Tx) error {
	last := awaitingFinalPurge
	wait := echoAfter
	if r.provider.PropagationDelay > 0 { // by then, no answer is still on its way
		last = awaitingPropagation
		wait = min(r.provider.PropagationDelay, max(r.CDN.TTL(), time.Until(r.OldCopiesExpireAt)))
	}
	if err := r.exec(ctx, tx, `DELETE FROM purges WHERE stage = ?`, int(awaitingFinalPurge)); err != nil {
		return err
	}
	err := r.exec(ctx, tx, `UPDATE purges SET failure = '', urgent = FALSE, stage = ?, due_at = ? WHERE seq <= ?`,
		int(last), time.Now().Add(wait).UnixMilli(), r.everywhere)
	if err != nil {
		return err
	}
	return r.exec(ctx, tx, `UPDATE purges SET failure = '', stage = ? WHERE TRUE`, int(awaitingAllEdges))
}

// exec runs a statement, which ends in a condition, on the rows that the call was for.
func (r *round) exec(ctx context.Context, tx *sql.Tx, statement string, args ...any) error {
	_, err := tx.ExecContext(ctx, statement+" AND "+r.condition, append(args, r.args...)...)
	return err
}
