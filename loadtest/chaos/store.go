package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"time"

	"github.com/edgelink/edgelink/internal/loop"
	"github.com/edgelink/edgelink/internal/testbed"
)

// storeFaults returns the ways to damage an edge's link store.
func storeFaults(ctx context.Context, e *testbed.Edge, seed uint64) []fault {
	rng := rand.New(rand.NewPCG(seed, 0))
	file := []string{"links", "links", "index", "state"}[rng.IntN(4)]
	damage := func() error { return e.DamageStore(file, rng) }
	truncate := func() error { return os.Truncate(e.StorePath(file), rng.Int64N(4096)) }
	remove := func() error { return os.RemoveAll(e.StorePath("")) }
	damageWhileStopped := func() error {
		e.Stop()
		return errors.Join(damage(), e.Launch())
	}
	inject := func(breakStore func() error) injectFunc {
		return func() (func() error, error) {
			err := breakStore()
			// An edge without nginx has no index file, and an agent may write a file while its folder is being removed.
			if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrExist) {
				err = nil
			}
			return func() error { return awaitStore(ctx, e) }, err
		}
	}
	return []fault{
		{kind: "damage store", target: e.Process, inject: inject(damage)},
		// An nginx worker crashes when it reads beyond the end of a file that it has mapped.
		{
			kind:             "cut store",
			target:           e.Process,
			halts:            true,
			losesClicks:      true,
			losesUntilRepair: true,
			inject:           inject(truncate),
		},
		// nginx is restarted if its workers need the folder's descriptor.
		{kind: "delete store", target: e.Process, halts: true, inject: inject(remove)},
		// Without its origin, the edge could not serve the links that it has lost.
		{kind: "damage stopped", target: e.Process, halts: true, exclusive: true, inject: inject(damageWhileStopped)},
	}
}

// awaitStore gives an edge time to notice damage, and waits until it has loaded its store again.
func awaitStore(ctx context.Context, e *testbed.Edge) error {
	loop.Sleep(ctx, 2*time.Second)
	return await(ctx, e.Name+" has repaired its store", func(ctx context.Context) error {
		status, err := e.Status(ctx)
		if err == nil && status.Store != "complete" && status.Store != "full" {
			err = fmt.Errorf("the store is %s", status.Store)
		}
		return err
	})
}
