// Command chaos runs the whole stack under load while it breaks its parts, and holds what the
// clients saw to the promises. docs/reliability.md describes it.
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

// timeLimit ends a run that has gone wrong, and patience is how long the stack may take to recover.
const timeLimit, patience = 2 * time.Hour, 90 * time.Second

type settings struct {
	Seed    uint64        `default:"1" help:"Chooses the faults and the load."`
	Faults  int           `default:"100" help:"How many faults there are."`
	For     time.Duration `default:"1h" help:"Begin no fault after this time."`
	Without string        `placeholder:"SAFEGUARD" help:"Build the programs without one, and succeed only if the checker notices: ${safeguards}."`
	Prefer  string        `placeholder:"FAULT" help:"Have this kind of fault in at least half of the rounds."`
	Commit  string        `help:"Run the programs of a commit from the history, and not those of the checkout."`
	Check   string        `placeholder:"FILE" help:"Only check a history.json again."`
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
		if err := cmp.Or(err, json.Unmarshal(text, h)); err != nil {
			return err
		}
		return s.judge(h)
	}
	if !hasOwnMounts() {
		return runWithOwnMounts()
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
		failure = s.judge(h)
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

// build returns the folder of the programs.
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

func (s settings) record(ctx context.Context, dir, bin string, h *history.History) error {
	bed, err := testbed.Open(dir, bin)
	if err != nil {
		return err
	}
	r := &rig{Stack: &testbed.Stack{Bed: bed}, history: h, began: time.Now()}
	defer r.close()
	if err := r.start(ctx, safeguards[s.Without].mysql); err != nil {
		return err
	}
	l := &load{rig: r, seed: s.Seed}
	if err := l.warm(ctx); err != nil {
		return err
	}
	if err := l.during(ctx, func(ctx context.Context) error { return r.storm(ctx, s) }); err != nil {
		return err
	}
	if err := l.finish(ctx); err != nil {
		return err
	}
	return r.checkLogs()
}

func (s settings) judge(h *history.History) error {
	verdict := history.Check(h)
	report(h, verdict)
	switch promise := safeguards[s.Without].keeps; {
	case s.Without != "":
		if len(verdict.Breaches[promise]) == 0 {
			return fmt.Errorf("the checker has missed that %q is gone: %s", s.Without, promise)
		}
	case len(verdict.Breaches) > 0:
		return errors.New("a promise is broken")
	case len(h.Refusals) > 0:
		return fmt.Errorf("%d good writes were refused; %s", len(h.Refusals), h.Refusals[0])
	}
	return nil
}

func report(h *history.History, v history.Verdict) {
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
	fmt.Printf(
		"\n%d faults: %v\n%d writes, %d of them undecided\n%d visits: %v\n",
		len(h.Faults),
		faults,
		len(h.Writes),
		undecided,
		len(h.Visits),
		answers,
	)
	fmt.Printf(
		"%d redirects; %d were in a documented case of loss, and %d are lost\n\n",
		v.Redirects,
		v.Excusable,
		v.Lost,
	)
	for _, promise := range history.Promises {
		if breaches := v.Breaches[promise]; len(breaches) > 0 {
			fmt.Printf(
				"BROKEN  %s, %d times:\n          %s\n",
				promise,
				len(breaches),
				strings.Join(breaches[:min(3, len(breaches))], "\n          "),
			)
		} else {
			fmt.Printf("kept    %s\n", promise)
		}
	}
}
