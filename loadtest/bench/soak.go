package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/edgelink/edgelink/internal/loop"
	"github.com/edgelink/edgelink/internal/testbed"
)

// A gauge is something that must not keep growing.
type gauge struct {
	name string
	read func() (float64, error)
	// slack is the growth that is no trend, if it is more than a tenth.
	slack   float64
	samples []float64
}

// soak keeps up a mixed load, and watches memory, descriptors and disks.
func (b *bench) soak(ctx context.Context) error {
	// The stream grows up to its limit, which a soak should reach.
	return withFlag(ctx, b.control.Process, "--click-stream-mb=64", func() error { return b.watchMixedLoad(ctx) })
}

func (b *bench) watchMixedLoad(ctx context.Context) error {
	const rate = 8000
	if err := errors.Join(b.needMany(ctx), b.warm(ctx, b.edges[0]), b.warm(ctx, b.edges[1])); err != nil {
		return err
	}
	work, ctx := errgroup.WithContext(ctx)
	var (
		gauges = b.gauges()
		codes  = zipfVisits(b.links)
		end    = time.Now().Add(b.Soak)
		writes int
		wrong  = map[int32]int{}
	)
	work.Go(func() error {
		for first := 0; time.Now().Before(end) && ctx.Err() == nil; first += 60 * rate { // with new connections each minute
			got, err := b.play(ctx, crowd{urls: b.edgeURLs(), connections: 256, rate: rate, visits: 60 * rate, code: func(i int) string {
				switch i += first; i % 20 {
				case 0:
					return b.many[i/20%len(b.many)].Code
				case 1:
					return rand.Text()[:7]
				}
				return codes[i%len(codes)]
			}})
			if err != nil {
				return err
			}
			for i, a := range got {
				if guess := i%20 == 1; guess && a.status != http.StatusNotFound || !guess && a.status != http.StatusFound && a.status != http.StatusGone {
					wrong[a.status]++
				}
			}
		}
		return nil
	})
	work.Go(func() error {
		for ; time.Now().Before(end) && loop.Pause(ctx, 100*time.Millisecond); writes += 3 {
			_, err := b.control.Link(ctx, http.MethodPost, "", testbed.Fields{"url": destination(writes)})
			if _, disabling := b.disable(ctx, b.links[writes%hotLinks]); err != nil || disabling != nil {
				return errors.Join(err, disabling)
			}
		}
		return nil
	})
	work.Go(func() error {
		for time.Now().Before(end) && loop.Pause(ctx, 2*time.Second) {
			for _, g := range gauges {
				value, err := g.read()
				g.samples = append(g.samples, value)
				if err != nil {
					return err
				}
			}
		}
		return ctx.Err()
	})
	if err := work.Wait(); err != nil {
		return err
	}
	fmt.Printf("\nA soak of %s: %d requests/s, and %d writes. Medians by quarter\n", b.Soak, rate, writes)
	verdict("wrong answers, by status", fmt.Sprint(wrong), "none", len(wrong) == 0)
	for _, g := range gauges {
		var medians []float64
		for quarter := range slices.Chunk(g.samples[len(g.samples)%4:], len(g.samples)/4) {
			medians = append(medians, quantile(quarter, .5))
		}
		verdict(g.name, fmt.Sprintf("%.0f", medians), "the last within a tenth of the second", medians[3]-medians[1] <= max(medians[1]/10, g.slack))
	}
	return nil
}

func (b *bench) gauges() (all []*gauge) {
	e := b.edges[0]
	workers, _ := os.ReadFile(fmt.Sprintf("/proc/%[1]d/task/%[1]d/children", e.NginxPID())) // without one, the gauge fails
	worker, _, _ := strings.Cut(string(workers), " ")
	workerPID, _ := strconv.Atoi(worker)
	for _, p := range []payer{
		{name: "nginx's worker", pid: workerPID}, {name: "the agent", pid: e.PID()}, {name: "the control plane", pid: b.control.PID()}, {name: "NATS", pid: b.NATS.PID()},
	} {
		all = append(all,
			&gauge{name: "MB resident in " + p.name, read: func() (float64, error) { return memoryMB(p.pid, "VmRSS") }},
			&gauge{name: "descriptors of " + p.name, slack: 5, read: func() (float64, error) {
				open, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", p.pid))
				return float64(len(open)), err
			}})
	}
	return append(all,
		&gauge{name: "MB in the edge's folder", slack: 5, read: func() (float64, error) { return folderMB(e.Data) }},
		&gauge{name: "MB in JetStream's", slack: 5, read: func() (float64, error) { return folderMB(b.NATS.Dir) }},
		&gauge{name: "MB in the database's", read: func() (float64, error) { return folderMB(b.MySQL.Dir) }})
}

func folderMB(dir string) (mb float64, _ error) {
	err := filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		var info fs.FileInfo
		if err == nil {
			info, err = entry.Info()
		}
		if err == nil {
			mb += float64(info.Size()) / 1e6
		} else if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	})
	return mb, err
}
