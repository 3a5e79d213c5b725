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

// luaCopy is what the set knows about nginx's shared memory.
type luaCopy struct {
	inStep bool
	// pushed is when the last update gave nginx its deadline.
	pushed, deadline time.Time
	// due has the members whose answers the clock will change, and when.
	due map[link.Key]time.Time
	// banned has the members that a ban keeps out.
	banned map[link.Key]struct{}
	report *retrylog.Logger
}

// toLua reports whether nginx is in step afterwards.
func (s *Set) toLua(ctx context.Context, st step, changed []link.Record) bool {
	if s.cfg.Dict == nil {
		return true
	}
	deadline := s.cfg.Resolver.Deadline()
	domains := s.cfg.Resolver.Domains()
	bans := s.cfg.Resolver.Bans()
	amend := s.lua.inStep && st.Domains == nil
	var err error
	if amend {
		u := s.lua.update(s.withBanned(s.withDue(st)), bans, domains)
		if st.Bans != nil {
			s.cfg.Dict.OutdateAll()
		}
		for _, rec := range changed {
			u.Outdate(rec.Key, rec.Seq)
		}
		// An empty update still renews the deadline and finds a new nginx.
		if u.Empty() && st.Bans == nil && time.Since(s.lua.pushed) < tendEvery/2 &&
			s.lua.deadline.After(s.lua.pushed) == deadline.After(time.Now()) {
			return true
		}
		err = s.cfg.Dict.Push(ctx, u, deadline)
	}
	if !amend || errors.Is(err, nginx.ErrOutOfStep) {
		clear(s.lua.due)
		clear(s.lua.banned)
		err = s.cfg.Dict.Replace(ctx, domains, s.lua.update(s.whole(), bans, domains), deadline)
	}
	s.lua.inStep = err == nil
	s.lua.pushed = time.Now()
	s.lua.deadline = deadline
	s.lua.report.Record(ctx, err)
	return s.lua.inStep
}

// withDue adds to a step the members that have started or ended since Lua got them.
// Its entries run out by themselves, so this is only for speed.
func (s *Set) withDue(st step) step {
	now := time.Now()
	st.Put = slices.Clip(st.Put)
	for key, at := range s.lua.due {
		if rec, member := s.cfg.Resolver.Pinned(key); member && now.After(at) {
			st.Put = append(st.Put, rec)
		}
	}
	return st
}

// withBanned adds the members that a step's bans stop, or no longer stop.
func (s *Set) withBanned(st step) step {
	if st.Bans != nil {
		for _, rec := range s.cfg.Resolver.AllPinned() {
			if _, was := s.lua.banned[rec.Key]; was != st.Bans.Match(rec) {
				st.Put = append(st.Put, rec)
			}
		}
	}
	return st
}

func (l *luaCopy) update(st step, bans link.Bans, domains link.Domains) (u nginx.Update) {
	for _, key := range st.Drop {
		u.Drop(key)
		delete(l.due, key)
		delete(l.banned, key)
	}
	now := time.Now()
	cdns := map[int64]link.CDN{}
	for _, d := range domains {
		if d.CDN.TTLSeconds > 0 {
			cdns[d.ID] = d.CDN
		}
	}
	for _, rec := range st.Put {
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
		delete(l.due, rec.Key)
		if (rec.Behaviour != nil || a.CDNHeaders != nil) && !a.Until.IsZero() {
			l.due[rec.Key] = a.Until
		}
	}
	return u
}
