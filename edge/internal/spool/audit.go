package spool

import (
	"bytes"
	"context"
	"sync"
	"time"
)

const (
	// settleSeconds is how long after its start a second's lines and Lua's count of it are taken to be complete.
	settleSeconds = 3
	keptSeconds   = 32
)

// HotClicks returns how many redirects Lua has given in one second of Unix time.
type HotClicks func(ctx context.Context, second int64) (int64, error)

// An audit counts the clicks that nginx could not log. For each second in which the disk was full, it compares the
// redirects that Lua and the agent have given with those in the log.
//
// Other seconds are not compared, as the two also differ when a visitor hangs up before the answer. Answers from
// proxy_cache are left out on both sides: nothing but the log sees them, and a full disk ends them within 10 s.
type audit struct {
	hotClicks HotClicks

	mu    sync.Mutex
	given perSecond

	// The rest belongs to [Spool.Run].
	logged, failures perSecond
	// next is the first second that is not settled.
	next int64
	// credit is the lines that were logged in a later or an earlier second than their redirect was counted in.
	credit int64
}

// perSecond holds counts for the last few seconds.
type perSecond [keptSeconds]struct{ second, count int64 }

func (p *perSecond) add(second int64) {
	slot := &p[second%keptSeconds]
	if slot.second != second {
		slot.second = second
		slot.count = 0
	}
	slot.count++
}

func (p *perSecond) at(second int64) int64 {
	if slot := p[second%keptSeconds]; slot.second == second {
		return slot.count
	}
	return 0
}

// AuditNginx has the spool count the clicks that nginx fails to log. It must be called before [Spool.Run], and
// returns what the agent must call for each click that it hands to nginx.
func (s *Spool) AuditNginx(hotClicks HotClicks) (countClick func()) {
	s.audit = &audit{hotClicks: hotClicks, next: s.opened.Unix()}
	return func() { s.audit.noteGiven(time.Now().Unix()) }
}

func (a *audit) noteGiven(second int64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.given.add(second)
}

// noteLogged takes a line that names a link.
func (a *audit) noteLogged(line []byte) {
	status, _, tier := Outcome(line)
	millis := digits(fieldOf(line, fieldTime))
	if status/10 == 30 && string(tier) != "cache" && millis >= 0 && bytes.HasSuffix(line, []byte{'\n'}) {
		a.logged.add(millis / 1000)
	}
}

// settle returns the clicks that were lost in the seconds that have become complete since the last call.
func (a *audit) settle(ctx context.Context, now int64, diskFull bool) (lost int64) {
	if diskFull {
		a.failures.add(now)
	}
	a.next = min(max(a.next, now-keptSeconds+settleSeconds), now) // the clock may have been set
	for ; a.next <= now-settleSeconds; a.next++ {
		if !a.nearFailure(a.next) {
			a.credit = 0
			continue
		}
		missing := a.givenIn(ctx, a.next) - a.logged.at(a.next) - a.credit
		a.credit = max(0, -missing)
		lost += max(0, missing)
	}
	return lost
}

// nearFailure reports whether a second's lines may have met a full disk. They wait in nginx's buffer at first,
// and after a failure nginx logs nothing for the rest of that second.
func (a *audit) nearFailure(second int64) bool {
	for s := second - 1; s < second+settleSeconds; s++ {
		if a.failures.at(s) > 0 {
			return true
		}
	}
	return false
}

func (a *audit) givenIn(ctx context.Context, second int64) int64 {
	hot, _ := a.hotClicks(ctx, second) // an nginx that has died took its count along, and the disk is flagged anyway
	a.mu.Lock()
	defer a.mu.Unlock()
	return hot + a.given.at(second)
}
