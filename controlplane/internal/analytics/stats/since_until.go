package stats

import (
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/analytics/rollup"
	"github.com/edgelink/edgelink/internal/problem"
)

// ParseSince parses the start of a period: a date in the workspace's time zone, a time, or how long ago, as in "90m"
// or "2d". An empty text gives the Unix epoch.
func (s *Reporter) ParseSince(ctx context.Context, actor accounts.Actor, text string) (time.Time, error) {
	lower := strings.ToLower(strings.TrimSpace(text))
	if lower == "" {
		return time.Unix(0, 0), nil
	}
	if ago, err := time.ParseDuration(lower); err == nil && ago >= 0 {
		return time.Now().Add(-ago), nil
	}
	if match := lastFormat.FindStringSubmatch(lower); match != nil {
		n, _ := strconv.Atoi(match[1]) // The pattern admits only short numbers.
		const day = 24 * time.Hour
		unit := map[string]time.Duration{"m": time.Minute, "h": time.Hour, "d": day, "mo": 31 * day}[match[2]]
		return time.Unix(time.Now().Unix()-int64(n)*int64(unit.Seconds()), 0), nil
	}
	if err := actor.Need(accounts.ReadStats); err != nil {
		return time.Time{}, err
	}
	zone, err := accounts.Zone(ctx, s.db, actor.Workspace)
	if err != nil {
		return time.Time{}, err
	}
	start, _, err := rollup.ParseTime("since", text, zone)
	if err != nil {
		return start, problem.Invalid("since", "range_invalid", "%v, nor a time ago like 15m or 2d", err)
	}
	return start, nil
}

// ParseUntil parses the end of a period: a time, or a date in the workspace's time zone, which is included whole.
// An empty text gives the zero time.
func (s *Reporter) ParseUntil(ctx context.Context, actor accounts.Actor, text string) (time.Time, error) {
	if err := actor.Need(accounts.ReadStats); err != nil {
		return time.Time{}, err
	}
	if text == "" {
		return time.Time{}, nil
	}
	zone, err := accounts.Zone(ctx, s.db, actor.Workspace)
	if err != nil {
		return time.Time{}, err
	}
	_, end, err := rollup.ParseTime("until", text, zone)
	return end, err
}
