// Package policy decides which writes are allowed. The [Enforcer] screens each write against the policy, the block and
// allow lists, the feeds, the takedowns, the rates and the quotas. The [Editor] changes those rules.
package abuse

import (
	"context"
	"database/sql"
	"fmt"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/audit"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/changelog"
	"github.com/edgelink/edgelink/internal/ratelimit"
)

// recheck is how long rates may lag behind another control plane's change. Commits
// always go by the newest rules.
const recheck = time.Second

// A ScanQueue takes the links whose new destinations the scanners are to see first.
type ScanQueue interface {
	// Enabled reports whether there is any scanner.
	Enabled() bool
	Add(ctx context.Context, tx *sql.Tx, links []int64, due time.Time) error
}

// A Warden holds writes to the rules, and keeps those.
type Warden struct {
	db      *db.DB
	changes *changelog.Log
	limiter *ratelimit.Limiter
	scans   ScanQueue

	rules atomic.Pointer[rules]
	// checked is when the rules were last found current, in Unix nanoseconds.
	checked atomic.Int64
}

// Open stores the default policy if the database is new.
func Open(
	ctx context.Context,
	d *db.DB,
	changeLog *changelog.Log,
	limiter *ratelimit.Limiter,
	scans ScanQueue,
) (*Warden, error) {
	if _, err := d.InsertIgnore(ctx, `INSERT INTO policy (id, version, body) VALUES (1, 1, '{}')`); err != nil {
		return nil, fmt.Errorf("create the policy: %w", err)
	}
	w := &Warden{db: d, changes: changeLog, limiter: limiter, scans: scans}
	w.rules.Store(new(rules))
	_, err := w.newestRules(ctx)
	return w, err
}

// rulesIn returns the rules that a transaction sees.
func (w *Warden) rulesIn(ctx context.Context, tx *sql.Tx) (r *rules, err error) {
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
	w.checked.Store(time.Now().UnixNano())
	return r, nil
}

func (w *Warden) newestRules(ctx context.Context) (r *rules, err error) {
	err = w.db.Snapshot(ctx, func(tx *sql.Tx) error {
		r, err = w.rulesIn(ctx, tx)
		return err
	})
	return r, err
}

// recentRules returns rules that are at most a moment old.
func (w *Warden) recentRules(ctx context.Context) (*rules, error) {
	if time.Now().UnixNano()-w.checked.Load() < int64(recheck) {
		return w.rules.Load(), nil
	}
	return w.newestRules(ctx)
}

// ChangeRules is how the rules are written. They are then loaded here, so that no commit has to.
func (w *Warden) ChangeRules(
	ctx context.Context,
	who audit.Who,
	fn func(context.Context, *changelog.Tx, *audit.Change) error,
) error {
	_, err := audit.Commit(ctx, w.changes, who, func(ctx context.Context, tx *changelog.Tx, entry *audit.Change) error {
		if err := fn(ctx, tx, entry); err != nil {
			return err
		}
		return outdateRules(ctx, tx)
	})
	if err == nil {
		_, err = w.newestRules(ctx)
	}
	return err
}

// RefuseWriter refuses a user or a key that has been taken down.
func (w *Warden) RefuseWriter(ctx context.Context, actor accounts.Actor) error {
	r, err := w.newestRules(ctx)
	if err != nil {
		return err
	}
	return r.refuseWriter(actor)
}

// Anonymous returns the actor for a create without a key, if the policy takes those.
func (w *Warden) Anonymous(ctx context.Context) (_ accounts.Actor, taken bool, _ error) {
	return w.stranger(ctx, func(r *rules) string { return r.AnonymousWorkspace })
}

// Public is [Warden.Anonymous] for the public page.
func (w *Warden) Public(ctx context.Context) (_ accounts.Actor, taken bool, _ error) {
	return w.stranger(ctx, func(r *rules) string { return r.PublicWorkspace })
}

func (w *Warden) stranger(
	ctx context.Context,
	workspaceOf func(*rules) string,
) (_ accounts.Actor, taken bool, _ error) {
	r, err := w.recentRules(ctx)
	if err != nil {
		return accounts.Actor{}, false, err
	}
	workspace, _ := strconv.ParseInt(workspaceOf(r), 10, 64)
	return accounts.Anonymous(workspace), workspace != 0, nil
}

// FeedRules implements [feeds.Enforcer].
func (w *Warden) FeedRules(ctx context.Context) (FeedRules, error) {
	r, err := w.newestRules(ctx)
	if err != nil {
		return FeedRules{}, err
	}
	return FeedRules{Editions: r.feeds, MaxLinks: r.FeedMaxLinks, Match: r.matchFeed}, nil
}
