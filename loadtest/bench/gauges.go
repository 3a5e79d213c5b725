package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/edgelink/edgelink/internal/loop"
)

// A gauge is a sampled quantity that must not keep growing during a soak.
type gauge struct {
	name string
	read func() (float64, error)
	// slack is the growth that is always allowed, even if it is more than a tenth.
	slack   float64
	samples []float64
}

// sampleGauges reads every gauge each two seconds until the end time.
func sampleGauges(ctx context.Context, end time.Time, gauges []*gauge) error {
	for time.Now().Before(end) && loop.Sleep(ctx, 2*time.Second) {
		for _, g := range gauges {
			value, err := g.read()
			if err != nil {
				return fmt.Errorf("read %s: %w", g.name, err)
			}
			g.samples = append(g.samples, value)
		}
	}
	return ctx.Err()
}

// printTrend compares the last quarter of the samples with the second. The first is left out, as caches fill in it.
func (g *gauge) printTrend() {
	var medians []float64
	for quarter := range slices.Chunk(g.samples[len(g.samples)%4:], len(g.samples)/4) {
		medians = append(medians, quantile(quarter, .5))
	}
	most := medians[1] + max(medians[1]/10, g.slack)
	printFigure(
		g.name+", medians by quarter",
		fmt.Sprintf("%.0f", medians),
		fmt.Sprintf("%.0f at most in the last", most),
		medians[3] <= most,
	)
}

// gauges returns the memory, file descriptors and disk use of the first edge and the backends.
func (b *bench) gauges() (all []*gauge) {
	e := b.edges[0]
	// If nginx's worker is not found, reading its gauges fails.
	workers, _ := os.ReadFile(fmt.Sprintf("/proc/%[1]d/task/%[1]d/children", e.NginxPID()))
	worker, _, _ := strings.Cut(string(workers), " ")
	workerPID, _ := strconv.Atoi(worker)
	for _, p := range []process{
		{name: "nginx's worker", pid: workerPID},
		{name: "the agent", pid: e.PID()},
		{name: "the control plane", pid: b.control.PID()},
		{name: "NATS", pid: b.NATS.PID()},
		{name: "Redis", pid: b.Redis.PID()},
		{name: "the database", pid: b.MySQL.PID()},
	} {
		all = append(all,
			&gauge{name: "MB resident in " + p.name, read: func() (float64, error) { return memoryMB(p.pid, "VmRSS") }},
			&gauge{name: "descriptors of " + p.name, slack: 5, read: func() (float64, error) {
				open, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", p.pid))
				return float64(len(open)), err
			}})
	}
	disk := func(name, dir string, slack float64) *gauge {
		return &gauge{name: "MB in " + name, slack: slack, read: func() (float64, error) { return folderMB(dir) }}
	}
	return append(all,
		disk("the edge's folder", e.Data, 5),
		disk("JetStream's folder", b.NATS.Dir, 5),
		disk("the database's folder", b.MySQL.Dir, 0))
}

// folderMB returns the size of the files under dir. Files that are deleted during the walk are skipped.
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
