package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/edgelink/edgelink/internal/testbed"
	"github.com/edgelink/edgelink/internal/wire"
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
	all[1], all[2] = append(all[1], r.redisFaults(ctx)...), append(all[2], fault{kind: "wipe", target: r.NATS.Process, strike: func() (func() error, error) {
		r.NATS.Kill()
		return r.NATS.Launch, os.RemoveAll(filepath.Join(r.NATS.Dir, "store"))
	}})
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
	kill, restart, freeze := &faults[0], &faults[1], &faults[2]
	restart.halts = true
	if e.NginxPID() == 0 { // the agent itself faces the visitors, and writes the log
		kill.halts, kill.loses, freeze.halts = true, true, true
	} else {
		faults = append(faults,
			fault{kind: "kill nginx", halts: true, loses: true, strike: steps(e.KillNginx, func() error { return nil })},
			fault{kind: "kill master", halts: true, loses: true, strike: func() (func() error, error) { return killMaster(ctx, e), nil }},
			fault{kind: "kill both", halts: true, loses: true, strike: steps(func() { e.Kill(); e.KillNginx() }, e.Launch)},
			fault{kind: "freeze nginx", halts: true, strike: steps(func() { e.SignalNginx(syscall.SIGSTOP) }, func() error { e.SignalNginx(syscall.SIGCONT); return nil })})
	}
	faults = append(faults, fault{kind: "fill the disk", loses: true, lasts: true, strike: func() (func() error, error) { return fillDisk(e.Data) }})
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
		{kind: "empty", target: r.Redis.Process, strike: func() (func() error, error) { return func() error { return nil }, call("FLUSHALL") }},
		{kind: "wind back", target: r.Redis.Process, strike: func() (func() error, error) {
			return func() error { r.Redis.Kill(); return r.Redis.Launch() }, call("SAVE")
		}},
	}
}

// networkFaults strike some of a component's cables, or else all of them.
func (r *rig) networkFaults(ctx context.Context, p *testbed.Process, dice *rand.Rand) []fault {
	all := slices.DeleteFunc(slices.Clone(r.cables), func(c cable) bool { return c.from != p.Name && c.to != p.Name })
	slices.SortFunc(all, func(a, b cable) int { return strings.Compare(a.from+a.to, b.from+b.to) })
	dice.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
	some := all[:1+dice.IntN(len(all))]

	poison := func(cables []cable, toxic string, attributes testbed.Fields, streams ...string) func() (func() error, error) {
		each := func(do func(c cable, name, stream string) error) (err error) {
			for _, c := range cables {
				for _, stream := range streams {
					err = errors.Join(err, do(c, p.Name+" "+stream, stream))
				}
			}
			return err
		}
		return func() (func() error, error) {
			mend := func() error {
				return each(func(c cable, name, _ string) error { return c.Toxics.RemoveToxic(ctx, name) })
			}
			return mend, each(func(c cable, name, stream string) error {
				_, err := c.Toxics.AddToxicJson(bytes.NewReader(wire.Encode(testbed.Fields{"name": name, "type": toxic, "stream": stream, "attributes": attributes})))
				return err
			})
		}
	}
	directions := []string{"upstream", "downstream"}
	one, dropAll := directions[dice.IntN(2)], testbed.Fields{"timeout": 0}
	return []fault{
		{kind: "delay", target: p, strike: poison(some, "latency", testbed.Fields{"latency": 20 << dice.IntN(8), "jitter": 20}, one)},
		{kind: "cut off", target: p, strike: poison(some, "timeout", dropAll, one)},
		{kind: "isolate", target: p, long: true, strike: poison(all, "timeout", dropAll, directions...)},
	}
}
