// Package slots limits resources that a client can hold for as long as it likes, such as concurrent uploads, so that
// no single caller or workspace can take them all.
package slots

import (
	"context"
	"sync"

	"github.com/edgelink/edgelink/internal/problem"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
)

// Limits says how much may be held at once. A caller is a user, or a key that belongs to no user. The workspace has a
// limit too, because a workspace's admin can create any number of keys.
type Limits struct{ Caller, Workspace, Total int64 }

// String describes the limits for an error message.
func (l Limits) String() string {
	return problem.Textf("%d for a user or a key, %d for a workspace, and %d in all", l.Caller, l.Workspace, l.Total)
}

// A Pool is a weighted semaphore with [Limits].
type Pool struct {
	limits Limits

	mu                  sync.Mutex
	callers, workspaces map[int64]int64
	total               int64
	// released is closed and replaced at each release, which wakes all waiting callers.
	released chan struct{}
}

// New returns a pool that is completely free.
func New(limits Limits) *Pool {
	return &Pool{
		limits:     limits,
		callers:    map[int64]int64{},
		workspaces: map[int64]int64{},
		released:   make(chan struct{}),
	}
}

// TryAcquire takes n units for an actor if the limits allow that, and reports whether it did.
func (p *Pool) TryAcquire(actor accounts.Actor, n int64) bool {
	acquired, _ := p.try(actor, n)
	return acquired
}

// Acquire waits until the limits allow an actor to take n units, or until ctx ends.
func (p *Pool) Acquire(ctx context.Context, actor accounts.Actor, n int64) error {
	for {
		acquired, released := p.try(actor, n)
		if acquired {
			return nil
		}
		select {
		case <-released:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (p *Pool) try(actor accounts.Actor, n int64) (acquired bool, released <-chan struct{}) {
	p.mu.Lock()
	defer p.mu.Unlock()
	acquired = p.callers[actor.Creator()]+n <= p.limits.Caller &&
		p.workspaces[actor.Workspace]+n <= p.limits.Workspace &&
		p.total+n <= p.limits.Total
	if acquired {
		p.add(actor, n)
	}
	return acquired, p.released
}

// Release returns n of the units that the actor holds.
func (p *Pool) Release(actor accounts.Actor, n int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.add(actor, -n)
	close(p.released)
	p.released = make(chan struct{})
}

func (p *Pool) add(actor accounts.Actor, n int64) {
	p.total += n
	addTo(p.callers, actor.Creator(), n)
	addTo(p.workspaces, actor.Workspace, n)
}

func addTo(held map[int64]int64, id, n int64) {
	held[id] += n
	if held[id] == 0 {
		delete(held, id)
	}
}
