package hot

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/edgelink/edgelink/edge/internal/nginx"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/retrylog"
)

// luaCopy tracks the state of the set in nginx's shared memory.
type luaCopy struct {
	// inSync is false if the next update must replace the whole contents.
	inSync bool
	// pushedAt is when the last update was sent. deadline is until when that update lets nginx answer by itself.
	pushedAt, deadline time.Time
	// changesAt has the members whose answers will change with time, and when each will.
	changesAt map[link.Key]time.Time
	// banned has the members that are left out of shared memory because a ban matches them.
	banned   map[link.Key]struct{}
	failures *retrylog.Logger
}

// syncLua sends a delta to nginx, invalidates the changed links in proxy_cache, and reports whether nginx is in sync
// afterwards. If nginx was out of sync, or the domains have changed, it sends the whole set.
func (s *Set) syncLua(ctx context.Context, change delta, changed []link.Record) bool {
	if s.cfg.Dict == nil {
		return true
	}
	deadline := s.cfg.Resolver.Deadline()
	domains := s.cfg.Resolver.Domains()
	bans := s.cfg.Resolver.Bans()
	incremental := s.lua.inSync && change.Domains == nil
	var err error
	if incremental {
		u := s.lua.buildUpdate(s.withBanChanges(s.withTimedChanges(change)), bans, domains)
		if change.Bans != nil {
			s.cfg.Dict.InvalidateAll()
		}
		for _, rec := range changed {
			u.Invalidate(rec.Key, rec.Seq)
		}
		if u.Empty() && change.Bans == nil && !s.lua.needsRenewal(deadline) {
			return true
		}
		err = s.cfg.Dict.Push(ctx, u, deadline)
	}
	if !incremental || errors.Is(err, nginx.ErrOutOfSync) {
		clear(s.lua.changesAt)
		clear(s.lua.banned)
		err = s.cfg.Dict.Replace(ctx, domains, s.lua.buildUpdate(s.snapshot(), bans, domains), deadline)
	}
	s.lua.inSync = err == nil
	s.lua.pushedAt = time.Now()
	s.lua.deadline = deadline
	s.lua.failures.Record(ctx, err)
	return s.lua.inSync
}

// needsRenewal reports whether an empty update is worth sending. Such an update renews nginx's deadline and detects a
// restarted nginx. It is skipped just after another update, unless the edge has started or stopped serving since.
func (l *luaCopy) needsRenewal(deadline time.Time) bool {
	wasServing := l.deadline.After(l.pushedAt)
	serving := deadline.After(time.Now())
	return time.Since(l.pushedAt) >= reconcileEvery/2 || wasServing != serving
}

// withTimedChanges adds to a delta the members whose answers have changed with time since they were sent to Lua.
// Entries in shared memory expire by themselves, so this is needed for speed and not for correctness.
func (s *Set) withTimedChanges(change delta) delta {
	now := time.Now()
	change.Put = slices.Clip(change.Put)
	for key, at := range s.lua.changesAt {
		if rec, member := s.cfg.Resolver.Pinned(key); member && now.After(at) {
			change.Put = append(change.Put, rec)
		}
	}
	return change
}

// withBanChanges adds to a delta the members that its bans start or stop matching.
func (s *Set) withBanChanges(change delta) delta {
	if change.Bans != nil {
		for _, rec := range s.cfg.Resolver.AllPinned() {
			if _, was := s.lua.banned[rec.Key]; was != change.Bans.Match(rec) {
				change.Put = append(change.Put, rec)
			}
		}
	}
	return change
}

// buildUpdate translates a delta into commands for Lua, and keeps l.changesAt and l.banned up to date.
func (l *luaCopy) buildUpdate(change delta, bans link.Bans, domains link.Domains) (u nginx.Update) {
	for _, key := range change.Drop {
		u.Drop(key)
		delete(l.changesAt, key)
		delete(l.banned, key)
	}
	now := time.Now()
	cdns := map[int64]link.CDN{}
	for _, d := range domains {
		if d.CDN.TTLSeconds > 0 {
			cdns[d.ID] = d.CDN
		}
	}
	for _, rec := range change.Put {
		delete(l.banned, rec.Key)
		if bans.Match(rec) {
			rec.Moderation = link.ModerationBlock
			l.banned[rec.Key] = struct{}{}
		}
		a := cdns[rec.Domain].AllowCaching(rec.Key, rec.Answer(now), now)
		switch {
		case a.Replayable():
			u.Put(rec.Key, rec.LogName(), a)
		case a.PerVisitor:
			u.Pass(rec.Key)
		default:
			u.Drop(rec.Key)
		}
		delete(l.changesAt, rec.Key)
		if (rec.Behaviour != nil || a.CDNHeaders != nil) && !a.Until.IsZero() {
			l.changesAt[rec.Key] = a.Until
		}
	}
	return u
}
