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

// rulesCacheTTL is how long [Enforcer.CachedRules] may lag behind a change by another control plane. Commits always
// use the current rules.
const rulesCacheTTL = time.Second

// A ScanQueue takes the links whose new destinations the scanners should see first.
type ScanQueue interface {
	// Enabled reports whether any scanner is configured.
	Enabled() bool
	// Add queues links for every scanner.
	Add(ctx context.Context, tx *sql.Tx, links []int64, due time.Time) error
}

// An Enforcer caches the rules, and screens writes against them.
type Enforcer struct {
	db      *db.DB
	changes *changelog.Log
	limiter *ratelimit.Limiter
	scans   ScanQueue

	rules atomic.Pointer[Rules]
	// checkedAt is when the cached rules were last found to be current, in Unix nanoseconds.
	checkedAt atomic.Int64
}

// Open loads the rules, and returns their enforcer. It stores the default policy if the database is new.
func Open(
	ctx context.Context,
	d *db.DB,
	changes *changelog.Log,
	limiter *ratelimit.Limiter,
	scans ScanQueue,
) (*Enforcer, error) {
	if _, err := d.InsertIgnore(ctx, `INSERT INTO policy (id, version, body) VALUES (1, 1, '{}')`); err != nil {
		return nil, fmt.Errorf("create the policy: %w", err)
	}
	e := &Enforcer{db: d, changes: changes, limiter: limiter, scans: scans}
	e.rules.Store(new(Rules))
	_, err := e.CurrentRules(ctx)
	return e, err
}

// RulesIn returns the rules as a transaction sees them. It reloads them only if their version has changed.
func (e *Enforcer) RulesIn(ctx context.Context, tx *sql.Tx) (*Rules, error) {
	var version int64
	err := tx.QueryRowContext(ctx, `SELECT version FROM policy WHERE id = 1`).Scan(&version)
	if err != nil {
		return nil, fmt.Errorf("read the policy: %w", err)
	}
	rules := e.rules.Load()
	if rules.version != version {
		rules, err = loadRules(ctx, tx, version, rules)
		if err != nil {
			return nil, err
		}
		e.rules.Store(rules)
	}
	e.checkedAt.Store(time.Now().UnixNano())
	return rules, nil
}

// CurrentRules returns the rules after checking their version in the database.
func (e *Enforcer) CurrentRules(ctx context.Context) (rules *Rules, err error) {
	err = e.db.Snapshot(ctx, func(tx *sql.Tx) error {
		rules, err = e.RulesIn(ctx, tx)
		return err
	})
	return rules, err
}

// CachedRules returns rules that were current at most a second ago.
func (e *Enforcer) CachedRules(ctx context.Context) (*Rules, error) {
	if time.Now().UnixNano()-e.checkedAt.Load() < int64(rulesCacheTTL) {
		return e.rules.Load(), nil
	}
	return e.CurrentRules(ctx)
}

// ChangeRules commits a change to the rules, together with the audit entry that fn fills in. It then reloads the
// rules, so that the next write does not have to do so under the change log's lock.
func (e *Enforcer) ChangeRules(
	ctx context.Context,
	who audit.Who,
	fn func(context.Context, *changelog.Tx, *audit.Change) error,
) error {
	_, err := audit.Commit(ctx, e.changes, who, func(ctx context.Context, tx *changelog.Tx, entry *audit.Change) error {
		if err := fn(ctx, tx, entry); err != nil {
			return err
		}
		return abuse.InvalidateRules(ctx, tx)
	})
	if err != nil {
		return err
	}
	_, err = e.CurrentRules(ctx)
	return err
}

// RefuseWriter returns an error if the actor is a user or a key that has been taken down.
func (e *Enforcer) RefuseWriter(ctx context.Context, actor accounts.Actor) error {
	rules, err := e.CurrentRules(ctx)
	if err != nil {
		return err
	}
	return rules.checkWriter(actor)
}

// Anonymous returns the actor for a link that is made without a key, and whether the policy allows such links.
func (e *Enforcer) Anonymous(ctx context.Context) (_ accounts.Actor, allowed bool, _ error) {
	rules, err := e.CachedRules(ctx)
	if err != nil {
		return accounts.Actor{}, false, err
	}
	actor, allowed := anonymousActor(rules.AnonymousWorkspace)
	return actor, allowed, nil
}

// Public returns the actor for a link that is made on the public page, and whether the policy enables that page.
func (e *Enforcer) Public(ctx context.Context) (_ accounts.Actor, allowed bool, _ error) {
	rules, err := e.CachedRules(ctx)
	if err != nil {
		return accounts.Actor{}, false, err
	}
	actor, allowed := anonymousActor(rules.PublicWorkspace)
	return actor, allowed, nil
}

func anonymousActor(workspace string) (_ accounts.Actor, allowed bool) {
	id, _ := strconv.ParseInt(workspace, 10, 64) // The policy holds a workspace's id or an empty string.
	return accounts.Anonymous(id), id != 0
}

// FeedRules implements [feeds.Enforcer].
func (e *Enforcer) FeedRules(ctx context.Context) (feeds.Rules, error) {
	rules, err := e.CurrentRules(ctx)
	if err != nil {
		return feeds.Rules{}, err
	}
	return feeds.Rules{Editions: rules.editions, MaxLinks: rules.FeedMaxLinks, Match: rules.matchFeed}, nil
}
