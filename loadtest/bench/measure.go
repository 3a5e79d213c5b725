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

// zipfVisits returns shuffled codes to visit, in which the nth link appears 1/n as often as the first.
func zipfVisits(links []testbed.Link) []string {
	var codes []string
	for rank, l := range links {
		codes = append(codes, slices.Repeat([]string{l.Code}, len(links)/(rank+1))...)
	}
	shuffle(rand.New(rand.NewPCG(1, 1)).Shuffle, codes)
	return codes
}

// shuffle reorders items with the Shuffle function of a random source.
func shuffle[T any](shuffleFunc func(n int, swap func(i, j int)), items []T) {
	shuffleFunc(len(items), func(i, j int) { items[i], items[j] = items[j], items[i] })
}

// writeVisits writes a file of codes for wrk to visit, and returns its path.
func (b *bench) writeVisits(name string, codes []string) (string, error) {
	path := filepath.Join(b.Dir, name+".txt")
	return path, os.WriteFile(path, []byte(strings.Join(codes, "\n")), 0o600)
}

// A loadResult is the outcome of one run of a load generator. Times are in microseconds.
type loadResult struct {
	Requests, Micros, P99 float64
	// Broken counts socket errors and timeouts. Refused counts responses with a status of 400 or above.
	Broken, Refused int
}

func (l loadResult) perSecond() float64 { return l.Requests / l.Micros * 1e6 }

// wrk requests the codes in the file visits from url for the duration d, or until ctx ends.
func (b *bench) wrk(
	ctx context.Context,
	url, visits string,
	connections int,
	d time.Duration,
) (l loadResult, err error) {
	options := []string{"-t1", fmt.Sprint("-c", connections), fmt.Sprint("-d", int(d.Seconds())), "--timeout=10s"}
	script := []string{"-s", filepath.Join(b.Dir, "visitors.lua")}
	target := []string{url, "--", visits, filepath.Join(b.Dir, "people.txt")}
	cmd := exec.CommandContext(ctx, "wrk", slices.Concat(options, script, target)...)
	// After an interrupt, wrk still prints its result.
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	out, err := cmd.Output()
	result := out[bytes.LastIndex(out, []byte("\n{"))+1:]
	if json.Unmarshal(result, &l) != nil {
		return loadResult{}, errors.Join(fmt.Errorf("wrk gave no result: %s", out), err)
	}
	if l.Broken > 0 {
		return loadResult{}, fmt.Errorf("%d requests to %s broke", l.Broken, url)
	}
	return l, nil
}

// wrkRedirects runs wrk, and fails unless every request is redirected.
func (b *bench) wrkRedirects(ctx context.Context, url, visits string, d time.Duration) (loadResult, error) {
	l, err := b.wrk(ctx, url, visits, connections, d)
	if err != nil {
		return l, err
	}
	if l.Refused > 0 {
		return l, fmt.Errorf("%d requests to %s were not redirected", l.Refused, url)
	}
	return l, ctx.Err()
}

// cpuTimes returns the CPU time that each process has used so far. A process that is not in pids is added to its
// parent, so that nginx's master accounts for its workers.
func cpuTimes(pids []int) (map[int]time.Duration, error) {
	used := map[int]time.Duration{}
	const tick = 10 * time.Millisecond // /proc uses this unit, whatever the kernel's tick is.
	stats, err := filepath.Glob("/proc/[0-9]*/stat")
	for _, path := range stats {
		text, err := os.ReadFile(path)
		if err != nil {
			continue // The process has exited.
		}
		var pid, parent int
		var user, system time.Duration
		// The command name is in parentheses and may contain spaces, so fields are counted from its end.
		f := strings.Fields(string(text[bytes.LastIndexByte(text, ')')+1:]))
		numbers := strings.Join([]string{filepath.Base(filepath.Dir(path)), f[1], f[11], f[12]}, " ")
		if _, err := fmt.Sscan(numbers, &pid, &parent, &user, &system); err != nil {
			return nil, fmt.Errorf("read %s: %w", path, err)
		}
		if !slices.Contains(pids, pid) {
			pid = parent
		}
		used[pid] += (user + system) * tick
	}
	return used, err
}

// peakMB returns a process's peak resident memory.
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

func formatMillis(d time.Duration) string { return fmt.Sprintf("%.1f ms", d.Seconds()*1000) }

func formatLatencies(times []time.Duration) string {
	return fmt.Sprintf("median %s, p95 %s, slowest %s", formatMillis(quantile(times, .5)),
		formatMillis(quantile(times, .95)), formatMillis(slices.Max(times)))
}
