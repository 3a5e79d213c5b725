package client

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

const pollEvery = 100 * time.Millisecond

// A job is an import or a bulk edit.
type job struct {
	raw json.RawMessage

	ID, Name, State, Error                           string
	Total, Done, Created, Updated, Unchanged, Failed int
	Dead                                             int
	New                                              bool
	DryRun                                           bool     `json:"dry_run"`
	AddedDomains                                     []string `json:"added_domains"`
	Repeats                                          string
	Layout                                           layout
	Problems                                         []object
	Receipt                                          receipt
}

func (s server) job(ctx context.Context, r request) (j job, err error) {
	err = s.call(ctx, r, &j, &j.raw)
	return j, err
}

// newBar draws only in a terminal, and leaves nothing behind.
func newBar(total int64, label string, options ...progressbar.Option) *progressbar.ProgressBar {
	return progressbar.NewOptions64(total, append(
		options,
		progressbar.OptionSetWriter(
			os.Stderr,
		),
		progressbar.OptionSetVisibility(term.IsTerminal(int(os.Stderr.Fd()))),
		progressbar.OptionSetDescription(label),
		progressbar.OptionShowCount(),
		progressbar.OptionClearOnFinish(),
		progressbar.OptionThrottle(pollEvery/2),
		progressbar.OptionSetWidth(30),
	)...)
}

// follow returns a job of a collection once it has ended, and the live edges have had
// some seconds for it. An interrupt cancels it.
func (s server) follow(ctx context.Context, collection string, j job) (job, error) {
	bar := newBar(int64(max(1, j.Total)), "Working")
	defer func() { _ = bar.Finish() }()
	for patience := 5 * time.Second; j.State == "running" || j.Receipt.Status == "pending" && patience > 0; time.Sleep(pollEvery) {
		next, err := s.job(ctx, get(at(collection, j.ID), nil))
		if ctx.Err() != nil {
			last, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
			next, err = s.job(last, post(at(collection, j.ID, "cancel"), nil))
			cancel()
		}
		if err != nil {
			again := "the same command"
			if j.New {
				again += " without --new"
			}
			return j, fmt.Errorf("%w; the job %s goes on by itself, and %s does nothing twice", err, j.ID, again)
		}
		if j = next; j.State != "running" && j.Receipt.Status != "pending" {
			break
		} else if j.State != "running" {
			patience -= pollEvery
		}
		_ = bar.Set(j.Done)
	}
	return j, nil
}

// counts says in one line what has come of a job's rows or links.
func (j job) counts(unit string) string {
	var parts []string
	for _, c := range []struct {
		n    int
		word string
	}{{j.Created, "created"}, {j.Updated, "changed"}, {j.Unchanged, "unchanged"}, {j.Failed, "failed"}, {j.Total - j.Done, "not reached"}} {
		if c.n > 0 {
			parts = append(parts, fmt.Sprint(c.n, " ", c.word))
		}
	}
	return plural(j.Total, unit) + ": " + cmp.Or(strings.Join(parts, ", "), "nothing to do")
}

func plural(n int, unit string) string {
	if n != 1 {
		unit += "s"
	}
	return fmt.Sprint(n, " ", unit)
}

func printProblems(w io.Writer, problems []object, of int) {
	for _, p := range problems {
		_, _ = fmt.Fprintf(w, "%s: %s\n", cmp.Or(p.text("short_url"), "line "+p.text("line")), p.text("detail"))
	}
	if of > len(problems) {
		_, _ = fmt.Fprintf(w, "... and %d more\n", of-len(problems))
	}
}

// check returns what the exit code is to tell of a job that has ended.
func (j job) check(unit string) error {
	switch {
	case j.State == "failed":
		return failure{fmt.Errorf("the job has stopped: %s", oneLine(j.Error)), exitRefused}
	case j.State == "canceled":
		return failure{
			fmt.Errorf(
				"the job was canceled after %s; the same command again goes on from there",
				plural(j.Done, unit),
			),
			exitSomeFailed,
		}
	case j.Failed > 0:
		return failure{fmt.Errorf("%d of %s failed", j.Failed, plural(j.Total, unit)), exitSomeFailed}
	}
	return j.Receipt.check()
}
