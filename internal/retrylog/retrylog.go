// Package retrylog logs the failures of a task that is retried for ever, without
// flooding the log while an outage lasts.
package retrylog

import (
	"context"
	"log/slog"
	"time"
)

// A Logger belongs to one task, and is not safe for concurrent use.
type Logger struct {
	log    *slog.Logger
	logged time.Time // zero while the task is well
}

// New returns the reporter of a task, named like "rotate the access log".
func New(log *slog.Logger, task string) *Logger { return &Logger{log: log.With("task", task)} }

// Record takes the outcome of one attempt. It logs the first failure, one more
// each minute, and the recovery. Failures after the end of ctx are no trouble.
func (r *Logger) Record(ctx context.Context, err error) {
	switch {
	case ctx.Err() != nil:
	case err != nil && time.Since(r.logged) > time.Minute:
		r.log.Warn("failing; trying on", "error", err)
		r.logged = time.Now()
	case err == nil && !r.logged.IsZero():
		r.log.Info("working again")
		r.logged = time.Time{}
	}
}
