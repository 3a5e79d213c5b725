package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/edgelink/edgelink/internal/testbed"
)

// zipfVisits returns visits in which the link of rank n has a share of 1/n.
func zipfVisits(links []testbed.Link) []string {
	var codes []string
	for rank, l := range links {
		codes = append(codes, slices.Repeat([]string{l.Code}, len(links)/(rank+1))...)
	}
	rand.New(rand.NewPCG(1, 1)).Shuffle(len(codes), func(i, j int) { codes[i], codes[j] = codes[j], codes[i] })
	return codes
}

func (b *bench) writeVisits(name string, codes []string) (string, error) {
	path := filepath.Join(b.Dir, name+".txt")
	return path, os.WriteFile(path, []byte(strings.Join(codes, "\n")), 0o600)
}

// A load is the outcome of one run of wrk. Times are in microseconds.
type load struct {
	Requests, Micros, P99 float64
	// Broken counts failed connections, and Refused answers of 400 and up.
	Broken, Refused int
}

func (l load) perSecond() float64 { return l.Requests / l.Micros * 1e6 }

func (b *bench) wrk(ctx context.Context, url, visits string, connections int, d time.Duration) (l load, err error) {
	cmd := exec.CommandContext(
		ctx,
		"wrk",
		"-t1",
		fmt.Sprint("-c", connections),
		fmt.Sprint("-d", int(d.Seconds())),
		"--timeout=10s",
		"-s",
		filepath.Join(b.Dir, "visitors.lua"),
		url,
		"--",
		visits,
		filepath.Join(b.Dir, "people.txt"),
	)
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) } // on which it still reports
	out, err := cmd.Output()
	if json.Unmarshal(out[bytes.LastIndex(out, []byte("\n{"))+1:], &l) != nil {
		return load{}, errors.Join(fmt.Errorf("wrk gave no result: %s", out), err)
	}
	if l.Broken > 0 {
		return load{}, fmt.Errorf("%d requests to %s broke", l.Broken, url)
	}
	return l, nil
}

// redirectsOnly is wrk for a load in which every visit must be redirected.
func (b *bench) redirectsOnly(ctx context.Context, url, visits string, d time.Duration) (load, error) {
	l, err := b.wrk(ctx, url, visits, connections, d)
	if err == nil && l.Refused > 0 {
		err = fmt.Errorf("%d requests to %s were not redirected", l.Refused, url)
	}
	return l, cmp.Or(err, ctx.Err())
}

// cpuTimes returns what each process has used so far, together with those of its
// children that are not listed themselves.
func cpuTimes(pids []int) (map[int]time.Duration, error) {
	used := map[int]time.Duration{}
	const tick = 10 * time.Millisecond // of /proc, whatever the kernel's own
	stats, err := filepath.Glob("/proc/[0-9]*/stat")
	for _, path := range stats {
		text, err := os.ReadFile(path)
		if err != nil {
			continue // it has ended
		}
		var pid, parent int
		var user, system time.Duration
		f := strings.Fields(string(text[bytes.LastIndexByte(text, ')')+1:]))
		if _, err := fmt.Sscan(
			strings.Join([]string{filepath.Base(filepath.Dir(path)), f[1], f[11], f[12]}, " "),
			&pid,
			&parent,
			&user,
			&system,
		); err != nil {
			return nil, fmt.Errorf("read %s: %w", path, err)
		}
		if !slices.Contains(pids, pid) {
			pid = parent
		}
		used[pid] += (user + system) * tick
	}
	return used, err
}

// peakMB returns the most memory that a process has had resident.
func peakMB(pid int) (float64, error) { return memoryMB(pid, "VmHWM") }

func memoryMB(pid int, field string) (float64, error) {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		return 0, err
	}
	_, rest, _ := strings.Cut(string(text), field+":")
	number, _, _ := strings.Cut(strings.TrimSpace(rest), " ")
	kib, err := strconv.ParseFloat(number, 64)
	return kib * 1024 / 1e6, err
}

func mean(values []float64) (sum float64) {
	for _, v := range values {
		sum += v
	}
	return sum / float64(len(values))
}

func quantile[T cmp.Ordered](values []T, q float64) T {
	return slices.Sorted(slices.Values(values))[min(len(values)-1, int(q*float64(len(values))))]
}

func millis(d time.Duration) string { return fmt.Sprintf("%.1f ms", d.Seconds()*1000) }

func spread(times []time.Duration) string {
	return fmt.Sprintf(
		"median %s, p95 %s, slowest %s",
		millis(quantile(times, .5)),
		millis(quantile(times, .95)),
		millis(slices.Max(times)),
	)
}
