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
	logged time.Time // when a failure was last logged, or zero while the task succeeds
}

// New returns a logger for a task with a name such as "rotate the access log".
func New(log *slog.Logger, task string) *Logger { return &Logger{log: log.With("task", task)} }

// Record takes the outcome of one attempt. It logs the first failure, one more
// each minute, and the recovery. It logs nothing once ctx is done, because a shutdown makes attempts fail.
func (l *Logger) Record(ctx context.Context, err error) {
	switch {
	case ctx.Err() != nil:
	case err != nil && time.Since(l.logged) > time.Minute:
		l.log.Warn("task failed, retrying", "error", err)
		l.logged = time.Now()
	case err == nil && !l.logged.IsZero():
		l.log.Info("task recovered")
		l.logged = time.Time{}
	}
}
