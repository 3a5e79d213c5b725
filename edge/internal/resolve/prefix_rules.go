package resolve

import (
	"context"
	"strconv"
	"time"

	"github.com/edgelink/edgelink/edge/internal/store"
	"github.com/edgelink/edgelink/internal/link"
)

const (
	// prefixRulesTimeout bounds one read of the rules, of which there may be tens of thousands.
	prefixRulesTimeout = 3 * time.Second
	// refreshPrefixRulesAfter bounds how long an edge keeps rules that it has read from a half-loaded dump.
	refreshPrefixRulesAfter = time.Minute
)

// cachedPrefixRules holds rules that are at least as new as their version.
type cachedPrefixRules struct {
	version int64
	readAt  time.Time
	rules   link.PrefixRules
}

// PrefixRules returns the rules that forwarded paths are checked against. They are too many for the change log, which
// only says that they have changed, so they are read from the database and cached.
func (r *Resolver) PrefixRules() (link.PrefixRules, error) {
	v := r.view.Load()
	if held := v.prefixRules.Load(); held != nil && held.version >= v.prefixRulesSeq.Load() {
		return held.rules, nil
	}
	return r.fetchPrefixRules(v)
}

// fetchPrefixRules bypasses the circuit breaker, so that a missing grant for the rules fails no other look-up.
func (r *Resolver) fetchPrefixRules(v *view) (link.PrefixRules, error) {
	version := v.prefixRulesSeq.Load()
	shared, err, _ := v.flights.Do("prefix rules "+strconv.FormatInt(version, 10), func() (any, error) {
		v.needsPrefixRules.Store(true)
		ctx, cancel := r.cfg.RoundTrip.WithTimeout(context.Background(), prefixRulesTimeout)
		defer cancel()
		rules, err := r.cfg.Primary.ReadPrefixRules(ctx)
		if err == nil {
			v.prefixRules.Store(&cachedPrefixRules{version: version, readAt: time.Now(), rules: rules})
		}
		return rules, err
	})
	rules, _ := shared.(link.PrefixRules)
	return rules, err
}

// noteForwarding has the rules preloaded if a link forwards paths.
func (v *view) noteForwarding(rec link.Record) {
	if rec.ForwardsPath() {
		v.needsPrefixRules.Store(true)
	}
}

// preloadPrefixRules keeps the rules in memory and in the store for an outage, once a visit has needed them or a stored
// link may.
func (r *Resolver) preloadPrefixRules() error {
	v := r.view.Load()
	if !v.needsPrefixRules.Load() {
		return nil
	}
	held := v.prefixRules.Load()
	if held == nil || held.version < v.prefixRulesSeq.Load() || time.Since(held.readAt) > refreshPrefixRulesAfter {
		if _, err := r.fetchPrefixRules(v); err != nil {
			return err
		}
		held = v.prefixRules.Load()
	}
	if v.savedPrefixRules.Swap(held) == held {
		return nil
	}
	err := r.cfg.Store.SavePrefixRules(store.PrefixRules{Epoch: v.epoch, Seq: held.version, PrefixRules: held.rules})
	if err != nil {
		v.savedPrefixRules.Store(nil)
	}
	return err
}

// RestorePrefixRules takes the rules that an earlier run has saved, unless they have changed since.
func (r *Resolver) RestorePrefixRules(saved *store.Saved) {
	v := r.view.Load()
	v.needsPrefixRules.Store(saved.ForwardsPaths || saved.PrefixRules != nil)
	rules := saved.PrefixRules
	if rules != nil && rules.Epoch == v.epoch && rules.Seq == v.prefixRulesSeq.Load() {
		v.prefixRules.Store(&cachedPrefixRules{version: rules.Seq, rules: rules.PrefixRules})
	}
}
