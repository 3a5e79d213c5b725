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

	"github.com/edgelink/edgelink/cmd/internal/advice"
)

const (
	pollEvery = 100 * time.Millisecond
	// receiptWait is how long to wait for the edges to confirm a job that has ended.
	receiptWait = 5 * time.Second
)

// A job is an import or a bulk edit.
type job struct {
	raw json.RawMessage

	ID, Name, State, Error                           string
	Total, Done, Created, Updated, Unchanged, Failed int
	Dead, Warned                                     int
	New                                              bool
	DryRun                                           bool     `json:"dry_run"`
	AddedDomains                                     []string `json:"added_domains"`
	Repeats                                          string
	Layout                                           layout
	TagAction                                        string `json:"tag_action"`
	Edit                                             struct{ Delete bool }
	Problems, Warnings                               []object
	Receipt                                          receipt
}

func (s apiClient) callJob(ctx context.Context, r request) (j job, err error) {
	err = s.call(ctx, r, &j, &j.raw)
	return j, err
}

// newProgressBar returns a progress bar that is drawn only on a terminal, and is erased when it finishes.
func newProgressBar(total int64, label string, options ...progressbar.Option) *progressbar.ProgressBar {
	return progressbar.NewOptions64(total, append(
		options,
		progressbar.OptionSetWriter(os.Stderr),
		progressbar.OptionSetVisibility(term.IsTerminal(int(os.Stderr.Fd()))),
		progressbar.OptionSetDescription(label),
		progressbar.OptionShowCount(),
		progressbar.OptionClearOnFinish(),
		progressbar.OptionThrottle(pollEvery/2),
		progressbar.OptionSetWidth(30),
	)...)
}

// waitForJob polls a job until it has ended, and then for up to receiptWait while its receipt is pending. An interrupt
// cancels the job. The collection is "imports" or "bulk-edits".
func (s apiClient) waitForJob(ctx context.Context, collection string, j job) (job, error) {
	bar := newProgressBar(int64(max(1, j.Total)), "Working")
	defer func() { _ = bar.Finish() }()
	waitLeft := receiptWait
	for j.State == "running" || (j.Receipt.Status == "pending" && waitLeft > 0) {
		next, err := s.callJob(ctx, get(apiPath(collection, j.ID), nil))
		if ctx.Err() != nil {
			cancelCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
			next, err = s.callJob(cancelCtx, post(apiPath(collection, j.ID, "cancel"), nil))
			cancel()
		}
		if err != nil {
			again := "the same command"
			if j.New {
				again += " without --new"
			}
			return j, fmt.Errorf("%w; the job %s goes on by itself, and %s does nothing twice", err, j.ID, again)
		}
		j = next
		if j.State != "running" {
			if j.Receipt.Status != "pending" {
				break
			}
			waitLeft -= pollEvery
		}
		_ = bar.Set(j.Done)
		time.Sleep(pollEvery)
	}
	return j, nil
}

// counts summarizes in one line what happened to a job's rows or links.
func (j job) counts(unit string) string {
	var parts []string
	add := func(n int, label string) {
		if n > 0 {
			parts = append(parts, fmt.Sprint(n, " ", label))
		}
	}
	add(j.Created, "created")
	add(j.Updated, "changed")
	add(j.Unchanged, "unchanged")
	add(j.Failed, "failed")
	add(j.Total-j.Done, "not reached")
	return plural(j.Total, unit) + ": " + cmp.Or(strings.Join(parts, ", "), "nothing to do")
}

func plural(n int, unit string) string {
	if n != 1 {
		unit += "s"
	}
	return fmt.Sprint(n, " ", unit)
}

func printProblems(w io.Writer, problems []object, total int) {
	for _, p := range problems {
		subject := cmp.Or(p.text("short_url"), "line "+p.text("line"))
		_, _ = fmt.Fprintf(w, "%s: %s\n", subject, advice.Append(p.text("code"), p.text("detail")))
	}
	if total > len(problems) {
		_, _ = fmt.Fprintf(w, "... and %d more\n", total-len(problems))
	}
}

func (j job) printWarnings() {
	if j.Warned > 0 {
		fmt.Fprintln(os.Stderr, plural(j.Warned, "warning")+":")
		printProblems(os.Stderr, j.Warnings, j.Warned)
	}
}

// failure returns why the job as a whole has failed, with advice. It is empty for any other job.
func (j job) failure() string { return advice.Append("", escapeControls(j.Error)) }

// err returns the error, with its exit code, for a job that has ended. It returns nil if the job fully succeeded.
func (j job) err(unit string) error {
	switch {
	case j.State == "failed":
		return exitErrorf(exitRefused, "the job has stopped: %s", j.failure())
	case j.State == "canceled":
		return exitErrorf(exitSomeFailed, "the job was canceled after %s; the same command again goes on from there",
			plural(j.Done, unit))
	case j.Failed > 0:
		return exitErrorf(exitSomeFailed, "%d of %s failed", j.Failed, plural(j.Total, unit))
	}
	return j.Receipt.err()
}
