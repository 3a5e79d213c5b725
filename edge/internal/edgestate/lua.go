package edgestate

import (
	"context"
	"errors"
	"time"

	"github.com/edgelink/edgelink/edge/internal/nginx"
	"github.com/edgelink/edgelink/edge/internal/store"
	"github.com/edgelink/edgelink/internal/retrylog"
	"github.com/edgelink/edgelink/internal/wire"
)

// luaState tracks what nginx's shared memory holds.
type luaState struct {
	// inSync is false if the next update must replace the whole contents.
	inSync bool
	layout store.Layout
	// pushedAt is when the last update was sent. deadline is until when that update lets nginx answer by itself.
	pushedAt, deadline      time.Time
	failures, indexFailures *retrylog.Logger
}

// publishStore makes the store readable for Lua, and returns its layout.
func (w *Writer) publishStore(ctx context.Context) store.Layout {
	if w.cfg.Dict == nil {
		return store.Layout{}
	}
	layout, err := w.cfg.Store.Publish()
	w.lua.indexFailures.Record(ctx, err)
	return layout
}

// syncLua tells nginx of changes, and reports whether nginx is in sync afterwards. Lua reads the links themselves from
// the store, so a changed link only has to be invalidated in proxy_cache.
func (w *Writer) syncLua(ctx context.Context, layout store.Layout, changes []wire.Change) bool {
	throttles := w.cfg.Misses.TakePlanned()
	defer w.cfg.Misses.Enforce(throttles)
	if w.cfg.Dict == nil {
		return true
	}
	deadline := w.cfg.Resolver.Deadline()
	incremental := w.lua.inSync && layout == w.lua.layout
	var u nginx.Update
	for _, c := range changes {
		switch c.Kind {
		case wire.LinkChanged:
			u.Invalidate(c.Link.Key, c.Seq)
		case wire.DomainsChanged, wire.BansChanged:
			incremental = false
		case wire.LinkAdded, wire.SettingsChanged, wire.PrefixRulesChanged, wire.Deferred:
			// These invalidate nothing that nginx holds.
		}
	}
	for network, until := range throttles {
		u.Throttle(network, until)
	}
	var err error
	if incremental {
		if u.Empty() && !w.lua.needsRenewal(deadline) {
			return true
		}
		err = w.cfg.Dict.Push(ctx, u, deadline)
	}
	if !incremental || errors.Is(err, nginx.ErrOutOfSync) {
		state := nginx.State{Layout: layout, Domains: w.cfg.Resolver.Domains(), Bans: w.cfg.Resolver.Bans()}
		err = w.cfg.Dict.Replace(ctx, state, u, deadline)
	}
	w.lua.inSync = err == nil
	w.lua.layout = layout
	w.lua.pushedAt = time.Now()
	w.lua.deadline = deadline
	w.lua.failures.Record(ctx, err)
	return w.lua.inSync
}

// needsRenewal reports whether an empty update is worth sending. Such an update renews nginx's deadline and detects a
// restarted nginx. It is skipped just after another update, unless the edge has started or stopped serving since.
func (l *luaState) needsRenewal(deadline time.Time) bool {
	wasServing := l.deadline.After(l.pushedAt)
	serving := deadline.After(time.Now())
	return time.Since(l.pushedAt) >= reconcileEvery/2 || wasServing != serving
}
