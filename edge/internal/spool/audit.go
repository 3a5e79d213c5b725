package spool

import (
	"context"
	"sync"
	"time"
)

const (
	// settleSeconds is how long after a second starts its log lines and Lua's count of it are taken to be complete.
	settleSeconds = 3
	// keptSeconds is the length of the ring buffers of per-second counts.
	keptSeconds = 32
)

// HotClicks returns how many redirects Lua served in one second of Unix time.
type HotClicks func(ctx context.Context, second int64) (int64, error)

// An audit counts the clicks that nginx could not log. For each second in which the disk was full, it compares the
// number of redirects that Lua and the agent served with the number in the log.
//
// Other seconds are not compared, because the two numbers also differ when a visitor hangs up before the response.
// Responses from proxy_cache are left out of both numbers: only the log sees them, and a full disk stops them within
// 10 s.
type audit struct {
	hotClicks HotClicks

	mu sync.Mutex
	// served counts the redirects that the agent served through nginx.
	served perSecond

	// Only the goroutine of [Spool.Run] uses the remaining fields.

	// logged counts the redirects in the log, and failures counts the times that the disk was found full.
	logged, failures perSecond
	// next is the first second that has not been compared yet.
	next int64
	// credit is the surplus of logged lines carried over from earlier seconds. A line's timestamp can fall in a
	// different second than the one in which its redirect was counted.
	credit int64
}

// perSecond is a ring buffer of counts for the last keptSeconds seconds.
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
	slot := p[second%keptSeconds]
	if slot.second == second {
		return slot.count
	}
	return 0
}

// AuditNginx makes the spool count the clicks that nginx fails to log. It must be called before [Spool.Run].
// The agent must call countClick for each redirect that it returns to nginx.
func (s *Spool) AuditNginx(hotClicks HotClicks) (countClick func()) {
	s.audit = &audit{hotClicks: hotClicks, next: s.opened.Unix()}
	return func() { s.audit.countServed(time.Now().Unix()) }
}

func (a *audit) countServed(second int64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.served.add(second)
}

// countLogged counts a log line, if it is a complete line for a click that proxy_cache has not served.
func (a *audit) countLogged(o Outcome) {
	if o.isClick && o.time >= 0 && string(o.Tier) != "cache" {
		a.logged.add(o.time / 1000)
	}
}

// countLost compares the seconds that have become complete since the last call, and returns the clicks lost in them.
func (a *audit) countLost(ctx context.Context, now int64, diskFull bool) (lost int64) {
	if diskFull {
		a.failures.add(now)
	}
	a.next = min(max(a.next, now-keptSeconds+settleSeconds), now) // The system clock may have jumped.
	for ; a.next <= now-settleSeconds; a.next++ {
		if !a.nearFailure(a.next) {
			a.credit = 0
			continue
		}
		missing := a.servedIn(ctx, a.next) - a.logged.at(a.next) - a.credit
		a.credit = max(0, -missing)
		lost += max(0, missing)
	}
	return lost
}

// nearFailure reports whether a second's lines may have been lost to a full disk. It looks at later seconds because
// lines first wait in nginx's buffer, and at the previous second because nginx pauses logging after a failed write.
func (a *audit) nearFailure(second int64) bool {
	for s := second - 1; s < second+settleSeconds; s++ {
		if a.failures.at(s) > 0 {
			return true
		}
	}
	return false
}

// servedIn returns how many redirects Lua and the agent served in a second.
func (a *audit) servedIn(ctx context.Context, second int64) int64 {
	// If nginx has died, its count is gone. The error can be ignored, because DiskFull reports the loss anyway.
	hot, _ := a.hotClicks(ctx, second)
	a.mu.Lock()
	defer a.mu.Unlock()
	return hot + a.served.at(second)
}
