package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/edgelink/edgelink/internal/loop"
	"github.com/edgelink/edgelink/internal/testbed"
)

// unflushed is the 200 ms for which a line may be in its writer's buffer, and as much for a busy machine.
const unflushed = 400 * time.Millisecond

// A fault is a way to break one component.
type fault struct {
	kind   string
	target *testbed.Process
	// halts and loses are as in [history.Fault]. lasts is true if clicks are lost until it is mended.
	halts, loses, lasts bool
	// long is true for one that always outlasts the time for which an edge is current.
	long bool
	// alone is true for one that no other fault may share a round with.
	alone bool
	// strike returns how to mend it.
	strike func() (mend func() error, _ error)
}

// faults returns all that can happen, by component.
func (r *rig) faults(ctx context.Context, dice *rand.Rand) (all [][]fault) {
	processes := []*testbed.Process{r.MySQL.Process, r.Redis.Process, r.NATS.Process}
	for _, c := range r.controls {
		processes = append(processes, c.Process)
	}
	for _, p := range processes {
		all = append(all, append(processFaults(p), r.networkFaults(ctx, p, dice)...))
	}
	all[0] = append(all[0], r.rewindFault(ctx, dice))
	all[1], all[2] = append(all[1], r.redisFaults(ctx)...), append(all[2], r.wipe(ctx))
	for _, e := range r.edges {
		all = append(all, append(edgeFaults(ctx, e), r.networkFaults(ctx, e.Process, dice)...))
	}
	return all
}

// steps makes a strike of one step that cannot fail, and the one that mends it.
func steps(strike func(), mend func() error) func() (func() error, error) {
	return func() (func() error, error) { strike(); return mend, nil }
}

func processFaults(p *testbed.Process) []fault {
	return []fault{
		{kind: "kill", target: p, strike: steps(p.Kill, p.Launch)},
		{kind: "restart", target: p, strike: steps(p.Stop, p.Launch)},
		{kind: "freeze", target: p, strike: steps(p.Freeze, func() error { p.Thaw(); return nil })},
	}
}

func edgeFaults(ctx context.Context, e *testbed.Edge) []fault {
	faults := processFaults(e.Process)
	kill := &faults[0]
	restart := &faults[1]
	freeze := &faults[2]
	restart.halts = true
	if e.NginxPID() == 0 { // the agent itself faces the visitors, and writes the log
		kill.halts = true
		kill.loses = true
		freeze.halts = true
	} else {
		faults = append(
			faults,
			fault{
				kind:   "kill nginx",
				halts:  true,
				loses:  true,
				strike: steps(e.KillNginx, func() error { return nil }),
			},
			fault{
				kind:   "kill master",
				halts:  true,
				loses:  true,
				strike: func() (func() error, error) { return killMaster(ctx, e), nil },
			},
			fault{
				kind:   "kill both",
				halts:  true,
				loses:  true,
				strike: steps(func() { e.Kill(); e.KillNginx() }, e.Launch),
			},
			fault{
				kind:  "freeze nginx",
				halts: true,
				strike: steps(
					func() { e.SignalNginx(syscall.SIGSTOP) },
					func() error { e.SignalNginx(syscall.SIGCONT); return nil },
				),
			},
		)
	}
	faults = append(
		faults,
		fault{
			kind:   "fill the disk",
			loses:  true,
			lasts:  true,
			strike: func() (func() error, error) { return fillDisk(e.Data) },
		},
	)
	for i := range faults {
		faults[i].target = e.Process
	}
	return faults
}

// killMaster leaves the workers serving. The fault is not over until the agent has replaced them.
func killMaster(ctx context.Context, e *testbed.Edge) (mend func() error) {
	old := e.NginxPID()
	e.KillNginxMaster()
	return func() error {
		return await(ctx, e.Name+" has a new nginx", func(context.Context) error {
			if pid := e.NginxPID(); pid == old || pid == 0 {
				return fmt.Errorf("its process group is %d", pid)
			}
			return nil
		})
	}
}

func (r *rig) redisFaults(ctx context.Context) []fault {
	call := func(command string) error {
		client := r.RedisClient()
		defer client.Close()
		return client.Do(ctx, command).Err()
	}
	return []fault{
		{
			kind:   "empty",
			target: r.Redis.Process,
			strike: func() (func() error, error) { return func() error { return nil }, call("FLUSHALL") },
		},
		{kind: "wind back", target: r.Redis.Process, strike: func() (func() error, error) {
			return func() error { r.Redis.Kill(); return r.Redis.Launch() }, call("SAVE")
		}},
	}
}

// wipe first keeps the control planes from hearing NATS, so that its store has clicks that nobody has counted.
func (r *rig) wipe(ctx context.Context) fault {
	consumers := r.cablesWhere(func(c cable) bool { return c.to == r.NATS.Name && r.isControl(c.from) })
	deafen := poison(ctx, r.NATS.Name, consumers, dropAll, "downstream")
	return fault{kind: "wipe", target: r.NATS.Process, strike: func() (func() error, error) {
		mend, err := deafen()
		if err != nil {
			return nil, err
		}
		loop.Sleep(ctx, time.Second)
		r.NATS.Kill()
		return r.NATS.Launch, errors.Join(mend(), os.RemoveAll(filepath.Join(r.NATS.Dir, "store")))
	}}
}
