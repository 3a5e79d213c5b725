// Command chaos is the fault injection test. It runs the whole stack under load, breaks its components at random,
// records what the clients see, and checks that history against Edgelink's promises. docs/reliability.md describes it.
package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/alecthomas/kong"

	"github.com/edgelink/edgelink/internal/plainjson"
	"github.com/edgelink/edgelink/internal/testbed"
	"github.com/edgelink/edgelink/loadtest/history"
)

const (
	// timeLimit ends a run that has gone wrong.
	timeLimit = 2 * time.Hour
	// recoveryTimeout is how long the stack may take to recover from a round of faults.
	recoveryTimeout = 90 * time.Second
)

type settings struct {
	Seed    uint64        `default:"1" help:"The random seed for the faults and the load."`
	Faults  int           `default:"100" help:"The number of faults to inject."`
	For     time.Duration `default:"1h" help:"Start no new round of faults after this time."`
	Without string        `placeholder:"SAFEGUARD" help:"Build the programs without this safeguard, and succeed only if the checker finds a violation. One of: ${safeguards}."`
	Prefer  string        `placeholder:"FAULT" help:"Inject this kind of fault in about half of the rounds or more."`
	Commit  string        `help:"Test the programs of this Git commit instead of the checkout's."`
	Check   string        `placeholder:"FILE" help:"Check a saved history.json again, without starting anything."`
}

func main() {
	var s settings
	command := kong.Parse(&s, kong.Vars{"safeguards": strings.Join(slices.Sorted(maps.Keys(safeguards)), ", ")})
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	ctx, cancel := context.WithTimeout(ctx, timeLimit)
	err := s.run(ctx)
	cancel()
	stop()
	command.FatalIfErrorf(err)
}

func (s settings) run(ctx context.Context) error {
	h := new(history.History)
	if s.Check != "" {
		text, err := os.ReadFile(s.Check)
		if err != nil {
			return err
		}
		if err := json.Unmarshal(text, h); err != nil {
			return err
		}
		return s.check(h)
	}
	if !inMountNamespace() {
		return execInMountNamespace()
	}
	bin, err := s.build(ctx)
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp(filepath.Dir(bin), "chaos-")
	if err != nil {
		return err
	}
	failure := s.record(ctx, dir, bin, h)
	if failure == nil {
		failure = s.check(h)
	}
	if failure == nil {
		return os.RemoveAll(dir)
	}
	return errors.Join(
		failure,
		os.WriteFile(filepath.Join(dir, "history.json"), plainjson.Encode(h), 0o600),
		fmt.Errorf("the logs and the history are in %s", dir),
	)
}

// build builds the programs under test, and returns their folder.
func (s settings) build(ctx context.Context) (string, error) {
	if s.Commit == "" {
		return build(ctx, s.Without)
	}
	if s.Without != "" {
		return "", errors.New("--without takes a safeguard out of the checkout, and so does not go with --commit")
	}
	release, err := testbed.BuildRelease(ctx, s.Commit)
	if err != nil {
		return "", err
	}
	out, err := exec.CommandContext(ctx, "go", "build", "-o", release.Bin+"/", testbed.NATSServer).CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("build: %w\n%s", err, out)
	}
	return release.Bin, nil
}

// record starts the stack, runs the load and the faults, and records them in h.
func (s settings) record(ctx context.Context, dir, bin string, h *history.History) error {
	bed, err := testbed.Open(dir, bin)
	if err != nil {
		return err
	}
	r := &cluster{Stack: &testbed.Stack{Bed: bed}, history: h, began: time.Now(), isEarlierCommit: s.Commit != ""}
	defer r.close()
	if err := r.start(ctx, safeguards[s.Without].mysql); err != nil {
		return err
	}
	l := &workload{cluster: r, seed: s.Seed}
	if err := l.warm(ctx); err != nil {
		return err
	}
	if err := l.runDuring(ctx, func(ctx context.Context) error { return r.injectFaults(ctx, s) }); err != nil {
		return err
	}
	if err := l.recordFinalState(ctx); err != nil {
		return err
	}
	return r.checkLogs()
}

// check prints the checker's verdict on a history, and returns an error if the run has failed.
func (s settings) check(h *history.History) error {
	verdict := history.Check(h)
	printVerdict(h, verdict)
	promise := safeguards[s.Without].keeps
	switch {
	case s.Without != "":
		if len(verdict.Violations[promise]) == 0 {
			return fmt.Errorf("the checker did not notice the removal of %q: %s", s.Without, promise)
		}
	case len(verdict.Violations) > 0:
		return errors.New("a promise is broken")
	case len(h.Refusals) > 0:
		return fmt.Errorf("%d valid writes were refused; %s", len(h.Refusals), h.Refusals[0])
	}
	return nil
}

func printVerdict(h *history.History, v history.Verdict) {
	faults := map[string]int{}
	answers := map[string]int{}
	undecided := 0
	for _, f := range h.Faults {
		faults[f.Kind]++
	}
	for _, visit := range h.Visits {
		if visit.Answer == history.Silence || visit.Answer == history.Unavailable {
			visit.Tier = cmp.Or(visit.Answer, "failed")
		}
		answers[visit.Tier]++
	}
	for _, w := range h.Writes {
		if w.Seq == 0 {
			undecided++
		}
	}
	fmt.Printf("\n%d faults: %v\n", len(h.Faults), faults)
	fmt.Printf("%d writes, %d of them undecided\n", len(h.Writes), undecided)
	fmt.Printf("%d visits: %v\n", len(h.Visits), answers)
	fmt.Printf("%d redirects; %d were in a documented case of loss, and %d are lost\n\n",
		v.Redirects, v.Excusable, v.Lost)
	for _, promise := range history.Promises {
		violations := v.Violations[promise]
		if len(violations) == 0 {
			fmt.Printf("kept    %s\n", promise)
			continue
		}
		fmt.Printf("BROKEN  %s, %d times:\n", promise, len(violations))
		for _, example := range violations[:min(3, len(violations))] {
			fmt.Printf("          %s\n", example)
		}
	}
}
