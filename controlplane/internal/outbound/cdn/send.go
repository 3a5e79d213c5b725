package cdn

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/jobs/quarantine"
	"github.com/edgelink/edgelink/controlplane/internal/jobs/retry"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/ratelimit"
	"github.com/edgelink/edgelink/internal/retrylog"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

const (
	// attemptEvery is how often a domain's worker looks for due rows.
	attemptEvery = 200 * time.Millisecond
	// After a failed call, a domain backs off from minBackoff to maxBackoff, unless the provider asks for longer.
	minBackoff = time.Second
	maxBackoff = 30 * time.Second
)

var (
	badDomains = quarantine.Queue{Name: "purged domains", MaxWait: maxBackoff}
	badCodes   = quarantine.Queue{Name: "purges", MaxWait: time.Minute}
)

// retryQueue returns the retry queue of the purges, which is partitioned by domain.
func (p *Purger) retryQueue() retry.Queue {
	return retry.Queue{Due: p.domainWorkers, Isolate: p.isolate, PollEvery: time.Second, Wake: p.queued}
}

// isolate does the work of one domain. If the work fails, the domain is postponed in the quarantine.
func (p *Purger) isolate(ctx context.Context, domain int64, work func() error) error {
	_, err := badDomains.Try(ctx, p.db, strconv.FormatInt(domain, 10), work)
	return err
}

// domainWorkers returns a worker for each domain that has rows in the queue. A row can fall due with any heartbeat of
// an edge, so the worker keeps looking until the domain has no rows left.
func (p *Purger) domainWorkers(ctx context.Context) (map[int64]retry.Worker, error) {
	domains, err := sqlscan.Select(ctx, p.db, sqlscan.One[int64], `SELECT DISTINCT domain_id FROM purges`)
	if err != nil {
		return nil, fmt.Errorf("read the queue of purges: %w", err)
	}
	workers := map[int64]retry.Worker{}
	for _, domain := range domains {
		s := &sender{
			Purger:   p,
			domain:   domain,
			maxCodes: math.MaxInt,
			failures: retrylog.New(p.log.With("domain", domain), "purge a CDN"),
		}
		workers[domain] = retry.Worker{Attempt: s.attempt, Backoff: retry.Exponential(minBackoff, maxBackoff)}
	}
	return workers, nil
}

// A sender makes the calls for one domain.
type sender struct {
	*Purger
	domain int64
	// maxCodes bisects a batch that the provider rejects. It is halved until the code at fault is alone in its call,
	// and that code is then postponed. It doubles again with each accepted call.
	maxCodes int
	failures *retrylog.Logger
}

// attempt makes the domain's next call, if any rows are due and the provider's rate limit allows it.
func (s *sender) attempt(ctx context.Context) (retry.Result, error) {
	b, err := s.readBatch(ctx)
	if err != nil {
		return retry.Result{}, err
	}
	if b == nil {
		return retry.Result{Status: retry.Drained}, nil
	}
	if !s.chooseCall(ctx, b) {
		return retry.Result{Status: retry.Deferred, Pause: attemptEvery}, nil
	}

	failure := b.provider.Send(ctx, s.client, b.purge)
	s.countCall(CallKind{Provider: b.target.CDN.Provider, Accepted: failure == nil})
	s.failures.Record(ctx, failure)
	if err := s.record(ctx, b, failure); err != nil {
		return retry.Result{}, fmt.Errorf("record the outcome of a purge: %w", err)
	}

	switch {
	case failure == nil:
		s.maxCodes = 2 * min(s.maxCodes, b.provider.MaxCodes)
		return retry.Result{Status: retry.Succeeded, Pause: attemptEvery}, nil
	case b.rejectedForCode(failure):
		s.maxCodes = len(b.purge.Codes) / 2
		if s.maxCodes == 0 {
			s.maxCodes = math.MaxInt
		}
		return retry.Result{Status: retry.Deferred, Pause: minBackoff}, nil
	}
	result := retry.Result{Status: retry.Failed}
	if apiErr, ok := errors.AsType[*APIError](failure); ok {
		result.Pause = apiErr.RetryAfter
	}
	return result, nil
}

// A batch is the due rows of one domain, and the call that is made for them.
type batch struct {
	target   target
	provider Provider
	// appliedByAll is the last change that all edges had applied before the call.
	appliedByAll int64
	// due has the first of the due rows, with the urgent ones ahead of the others.
	due []purgeRow
	// purge is the call, and rows selects the rows that it covers.
	purge Purge
	rows  selection
}

// readBatch returns the domain's due rows, which may be none. It returns nil if the domain has no rows at all.
func (s *sender) readBatch(ctx context.Context) (*batch, error) {
	targets, err := readTargets(ctx, s.db)
	if err != nil {
		return nil, err
	}
	appliedByLive, appliedByAll, err := s.edges.Watermarks(ctx)
	if err != nil {
		return nil, err
	}
	t, purgeable := targets[s.domain]
	now := time.Now()
	remaining, err := s.deleteFinished(ctx, s.domain, purgeable, now)
	if err != nil || !remaining {
		return nil, err
	}
	b := &batch{
		target:       t,
		provider:     ProviderOf(t.Domain),
		appliedByAll: appliedByAll,
		purge:        Purge{Account: t.Account, Domain: t.Domain},
		rows:         selectDue(s.domain, appliedByLive, appliedByAll, now),
	}
	b.due, err = b.rows.read(ctx, s.db, b.provider.hostPurgeThreshold()+1)
	if err != nil {
		return nil, err
	}
	return b, nil
}

// chooseCall decides whether the batch purges the whole host or a list of codes. It returns false if there is no call
// that the provider's rate limits allow.
func (s *sender) chooseCall(ctx context.Context, b *batch) bool {
	if len(b.due) == 0 {
		return false
	}
	wantsHostPurge := len(b.due) > b.provider.hostPurgeThreshold() || slices.ContainsFunc(b.due, purgeRow.isForHost)
	if wantsHostPurge && s.takeTokens(ctx, b, b.due[0].urgent) {
		return true
	}

	rows := slices.DeleteFunc(b.due, purgeRow.isForHost)
	rows = rows[:min(len(rows), b.provider.MaxCodes, s.maxCodes)]
	if len(rows) == 0 {
		return false
	}
	var seqs []int64
	var codes []string
	for _, row := range rows {
		seqs = append(seqs, row.seq)
		codes = append(codes, row.code)
	}
	slices.Sort(codes)
	b.purge.Codes = slices.Compact(codes)
	b.rows = b.rows.only(seqs)
	return s.takeTokens(ctx, b, rows[0].urgent)
}

// takeTokens takes the cost of the batch's call from the provider's rate limit, and reports whether the limit allows
// the call. A fifth of each limit is reserved for urgent purges.
func (s *sender) takeTokens(ctx context.Context, b *batch, urgent bool) bool {
	limit, cost := b.provider.Cost(b.purge)
	editShare := ratelimit.Bucket{
		Name:      "edits " + limit.Name,
		PerMinute: limit.PerMinute * 4 / 5,
		PerDay:    limit.PerDay * 4 / 5,
	}
	buckets := []ratelimit.Bucket{limit}
	if !urgent && editShare.PerMinute+editShare.PerDay > 0 {
		buckets = []ratelimit.Bucket{editShare, limit}
	}
	_, wait := s.limiter.TakeAll(ctx, cost, buckets...)
	return wait == 0
}

// rejectedForCode reports whether the batch's call may have failed because of one of its codes.
func (b *batch) rejectedForCode(failure error) bool {
	apiErr, ok := errors.AsType[*APIError](failure)
	return ok && apiErr.Status == http.StatusBadRequest && apiErr.RetryAfter == 0 && len(b.purge.Codes) > 0
}

// quarantineKeys returns the keys that the call's codes have in the quarantine.
func (b *batch) quarantineKeys() (keys []string) {
	for _, code := range b.purge.Codes {
		keys = append(keys, link.Key{Domain: b.target.ID, Code: code}.String())
	}
	return keys
}

// record stores the outcome of a call in the rows that it covered.
func (s *sender) record(ctx context.Context, b *batch, failure error) (err error) {
	if failure == nil {
		if err := s.db.LongTx(ctx, b.advance); err != nil {
			return err
		}
		return badCodes.Release(ctx, s.db, b.quarantineKeys()...)
	}
	// The rows stay due, because the whole domain backs off. Only a code that is rejected alone waits by itself.
	due := time.Now()
	if b.rejectedForCode(failure) && len(b.purge.Codes) == 1 {
		due, err = badCodes.Postpone(ctx, s.db, b.quarantineKeys()[0], failure)
		if err != nil {
			return err
		}
	}
	reason := fmt.Sprintf("%.300s", failure)
	return s.db.LongTx(ctx, func(ctx context.Context, tx *sql.Tx) error {
		return b.rows.exec(ctx, tx, `UPDATE purges SET failure = ?, due_at = ? WHERE TRUE`, reason, due.UnixMilli())
	})
}
