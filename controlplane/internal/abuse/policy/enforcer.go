// Package policy decides which writes are allowed. The [Enforcer] screens each write against the policy, the block and
// allow lists, the feeds, the takedowns, the rates and the quotas. The [Editor] changes those rules.
package policy

import (
	"context"
	"database/sql"
	"fmt"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/abuse"
	"github.com/edgelink/edgelink/controlplane/internal/abuse/feeds"
	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/audit"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/changelog"
	"github.com/edgelink/edgelink/internal/ratelimit"
)

// rulesCacheTTL is how long rates may lag behind another control plane's change. Commits
// always go by the newest rules.
const rulesCacheTTL = time.Second

// A ScanQueue takes the links whose new destinations the scanners are to see first.
type ScanQueue interface {
	// Enabled reports whether there is any scanner.
	Enabled() bool
	Add(ctx context.Context, tx *sql.Tx, links []int64, due time.Time) error
}

// A Enforcer holds writes to the rules, and keeps those.
type Enforcer struct {
	db      *db.DB
	changes *changelog.Log
	limiter *ratelimit.Limiter
	scans   ScanQueue

	rules atomic.Pointer[Rules]
	// checkedAt is when the rules were last found current, in Unix nanoseconds.
	checkedAt atomic.Int64
}

// Open stores the default policy if the database is new.
func Open(
	ctx context.Context,
	d *db.DB,
	changeLog *changelog.Log,
	limiter *ratelimit.Limiter,
	scans ScanQueue,
) (*Enforcer, error) {
	if _, err := d.InsertIgnore(ctx, `INSERT INTO policy (id, version, body) VALUES (1, 1, '{}')`); err != nil {
		return nil, fmt.Errorf("create the policy: %w", err)
	}
	w := &Enforcer{db: d, changes: changeLog, limiter: limiter, scans: scans}
	w.rules.Store(new(Rules))
	_, err := w.CurrentRules(ctx)
	return w, err
}

// RulesIn returns the rules that a transaction sees.
func (w *Enforcer) RulesIn(ctx context.Context, tx *sql.Tx) (r *Rules, err error) {
	var version int64
	if err := tx.QueryRowContext(ctx, `SELECT version FROM policy WHERE id = 1`).Scan(&version); err != nil {
		return nil, fmt.Errorf("read the policy: %w", err)
	}
	if r = w.rules.Load(); r.version != version {
		if r, err = loadRules(ctx, tx, version, r); err != nil {
			return nil, err
		}
		w.rules.Store(r)
	}
	w.checkedAt.Store(time.Now().UnixNano())
	return r, nil
}

func (w *Enforcer) CurrentRules(ctx context.Context) (r *Rules, err error) {
	err = w.db.Snapshot(ctx, func(tx *sql.Tx) error {
		r, err = w.RulesIn(ctx, tx)
		return err
	})
	return r, err
}

// CachedRules returns rules that are at most a moment old.
func (w *Enforcer) CachedRules(ctx context.Context) (*Rules, error) {
	if time.Now().UnixNano()-w.checkedAt.Load() < int64(rulesCacheTTL) {
		return w.rules.Load(), nil
	}
	return w.CurrentRules(ctx)
}

// ChangeRules is how the rules are written. They are then loaded here, so that no commit has to.
func (w *Enforcer) ChangeRules(
	ctx context.Context,
	who audit.Who,
	fn func(context.Context, *changelog.Tx, *audit.Change) error,
) error {
	_, err := audit.Commit(ctx, w.changes, who, func(ctx context.Context, tx *changelog.Tx, entry *audit.Change) error {
		if err := fn(ctx, tx, entry); err != nil {
			return err
		}
		return abuse.InvalidateRules(ctx, tx)
	})
	if err == nil {
		_, err = w.CurrentRules(ctx)
	}
	return err
}

// RefuseWriter refuses a user or a key that has been taken down.
func (w *Enforcer) RefuseWriter(ctx context.Context, actor accounts.Actor) error {
	r, err := w.CurrentRules(ctx)
	if err != nil {
		return err
	}
	return r.checkWriter(actor)
}

// Anonymous returns the actor for a create without a key, if the policy takes those.
func (w *Enforcer) Anonymous(ctx context.Context) (_ accounts.Actor, taken bool, _ error) {
	return w.anonymousActor(ctx, func(r *Rules) string { return r.AnonymousWorkspace })
}

// Public is [Warden.Anonymous] for the public page.
func (w *Enforcer) Public(ctx context.Context) (_ accounts.Actor, taken bool, _ error) {
	return w.anonymousActor(ctx, func(r *Rules) string { return r.PublicWorkspace })
}

func (w *Enforcer) anonymousActor(
	ctx context.Context,
	workspaceOf func(*Rules) string,
) (_ accounts.Actor, taken bool, _ error) {
	r, err := w.CachedRules(ctx)
	if err != nil {
		return accounts.Actor{}, false, err
	}
	workspace, _ := strconv.ParseInt(workspaceOf(r), 10, 64)
	return accounts.Anonymous(workspace), workspace != 0, nil
}

// FeedRules implements [feeds.Enforcer].
func (w *Enforcer) FeedRules(ctx context.Context) (feeds.Rules, error) {
	r, err := w.CurrentRules(ctx)
	if err != nil {
		return feeds.Rules{}, err
	}
	return feeds.Rules{Editions: r.editions, MaxLinks: r.FeedMaxLinks, Match: r.matchFeed}, nil
}
