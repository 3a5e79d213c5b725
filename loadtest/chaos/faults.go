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

// flushWindow is how long a line of the access log may stay in its writer's buffer: 200 ms, and as much again for a
// busy machine.
const flushWindow = 400 * time.Millisecond

// A fault is a way to break one component.
type fault struct {
	kind   string
	target *testbed.Process
	// halts is true if the target is an edge that may stop serving during the fault.
	halts bool
	// losesClicks is true if the edge may lose the clicks that it has buffered when the fault is injected.
	losesClicks bool
	// losesUntilRepair is true if the edge may also lose clicks until the fault is repaired.
	losesUntilRepair bool
	// long is true if the fault always lasts long enough for an edge to stop counting as up to date.
	long bool
	// exclusive is true if no other fault may share its round.
	exclusive bool
	inject    injectFunc
}

// An injectFunc injects a fault, and returns the function that repairs it.
type injectFunc func() (repair func() error, _ error)

// noRepair is the repair of a fault from which the stack recovers by itself.
func noRepair() error { return nil }

// faults returns the possible faults, grouped by component.
func (r *cluster) faults(ctx context.Context, rng *rand.Rand) (all [][]fault) {
	const ( // These are indexes into processes and all.
		mysql = iota
		redis
		nats
	)
	processes := []*testbed.Process{r.MySQL.Process, r.Redis.Process, r.NATS.Process}
	for _, c := range r.controls {
		processes = append(processes, c.Process)
	}
	for _, p := range processes {
		all = append(all, append(processFaults(p), r.networkFaults(ctx, p, rng)...))
	}
	all[mysql] = append(all[mysql], r.rewindFault(ctx, rng))
	all[redis] = append(all[redis], r.redisFaults(ctx)...)
	all[nats] = append(all[nats], r.wipeFault(ctx))
	for _, e := range r.edges {
		faults := append(edgeFaults(ctx, e), r.networkFaults(ctx, e.Process, rng)...)
		if !r.isEarlierCommit {
			faults = append(faults, storeFaults(ctx, e, rng.Uint64())...)
		}
		all = append(all, faults)
	}
	return all
}

// injectWith builds an injectFunc from an injection that cannot fail and its repair.
func injectWith(inject func(), repair func() error) injectFunc {
	return func() (func() error, error) {
		inject()
		return repair, nil
	}
}

func processFaults(p *testbed.Process) []fault {
	thaw := func() error {
		p.Thaw()
		return nil
	}
	return []fault{
		{kind: "kill", target: p, inject: injectWith(p.Kill, p.Launch)},
		{kind: "restart", target: p, inject: injectWith(p.Stop, p.Launch)},
		{kind: "freeze", target: p, inject: injectWith(p.Freeze, thaw)},
	}
}

func edgeFaults(ctx context.Context, e *testbed.Edge) []fault {
	faults := processFaults(e.Process)
	kill := &faults[0]
	restart := &faults[1]
	freeze := &faults[2]
	restart.halts = true
	if e.NginxPID() == 0 { // Without nginx, the agent itself serves the visitors and writes the access log.
		kill.halts = true
		kill.losesClicks = true
		freeze.halts = true
	} else {
		faults = append(faults, nginxFaults(ctx, e)...)
	}
	fill := func() (func() error, error) { return fillDisk(e.Data) }
	faults = append(faults, fault{kind: "fill the disk", losesClicks: true, losesUntilRepair: true, inject: fill})
	for i := range faults {
		faults[i].target = e.Process
	}
	return faults
}

func nginxFaults(ctx context.Context, e *testbed.Edge) []fault {
	killOnlyMaster := func() (func() error, error) { return killMaster(ctx, e), nil }
	killBoth := func() {
		e.Kill()
		e.KillNginx()
	}
	freeze := func() { e.SignalNginx(syscall.SIGSTOP) }
	thaw := func() error {
		e.SignalNginx(syscall.SIGCONT)
		return nil
	}
	return []fault{
		{kind: "kill nginx", halts: true, losesClicks: true, inject: injectWith(e.KillNginx, noRepair)},
		{kind: "kill master", halts: true, losesClicks: true, inject: killOnlyMaster},
		{kind: "kill both", halts: true, losesClicks: true, inject: injectWith(killBoth, e.Launch)},
		{kind: "freeze nginx", halts: true, inject: injectWith(freeze, thaw)},
	}
}

// killMaster kills nginx's master process and leaves its workers serving. The repair waits until the agent has
// replaced them.
func killMaster(ctx context.Context, e *testbed.Edge) (repair func() error) {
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

func (r *cluster) redisFaults(ctx context.Context) []fault {
	call := func(command string) error {
		client := r.RedisClient()
		defer client.Close()
		return client.Do(ctx, command).Err()
	}
	flush := func() (func() error, error) { return noRepair, call("FLUSHALL") }
	restoreSnapshot := func() error {
		r.Redis.Kill()
		return r.Redis.Launch()
	}
	saveSnapshot := func() (func() error, error) { return restoreSnapshot, call("SAVE") }
	return []fault{
		{kind: "empty", target: r.Redis.Process, inject: flush},
		{kind: "wind back", target: r.Redis.Process, inject: saveSnapshot},
	}
}

// wipeFault kills NATS and deletes its store. It first blocks delivery to the control planes for a second, so that
// the store holds clicks that have not been counted.
func (r *cluster) wipeFault(ctx context.Context) fault {
	consumers := r.proxiesWhere(func(c proxy) bool { return c.to == r.NATS.Name && r.isControl(c.from) })
	blockDelivery := injectToxic(ctx, r.NATS.Name, consumers, dropAll, "downstream")
	return fault{kind: "wipe", target: r.NATS.Process, inject: func() (func() error, error) {
		repair, err := blockDelivery()
		if err != nil {
			return nil, err
		}
		loop.Sleep(ctx, time.Second)
		r.NATS.Kill()
		return r.NATS.Launch, errors.Join(repair(), os.RemoveAll(filepath.Join(r.NATS.Dir, "store")))
	}}
}
