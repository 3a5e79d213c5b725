package stats

import (
	"cmp"
	"context"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/analytics/clicks"
	"github.com/edgelink/edgelink/controlplane/internal/analytics/rollup"
	"github.com/edgelink/edgelink/internal/problem"
)

// maxPoints is the longest series.
const maxPoints = 10_000

// A Query is a subject and a time, as the user gave them. Without From, To and
// Last, it is about all the time that its interval is kept for.
type Query struct {
	clicks.Subject
	// From and To are RFC 3339 times, or dates, which are taken whole.
	From, To string
	// Last is a number of whole intervals that ends with this one, as in "7d".
	Last     string
	Interval rollup.Interval
	// TimeZone stands in for the workspace's.
	TimeZone string
	// MaxDays, if set, turns a series of more days than that into one of months.
	MaxDays int
}

// A frame is the time that a question is about.
type frame struct {
	rollup.Span
	interval rollup.Interval
	zone     *time.Location
	// open is true if the series is to begin with the first click.
	open    bool
	maxDays int
}

var (
	lastFormat = regexp.MustCompile(`^(\d{1,5}) ?(m|h|d|mo)$`)
	lastUnits  = map[string]rollup.Interval{
		"m":  rollup.ByMinute,
		"h":  rollup.ByHour,
		"d":  rollup.ByDay,
		"mo": rollup.ByMonth,
	}
)

func (q Query) frame(now time.Time, zone *time.Location, kept Retention) (f frame, err error) {
	present := rollup.MinuteOf(now)
	f = frame{
		Span:     rollup.Span{To: rollup.Always.To},
		interval: cmp.Or(q.Interval, rollup.ByDay),
		zone:     zone,
		open:     q.From+q.Last == "",
		maxDays:  q.MaxDays,
	}
	if q.Last != "" {
		m := lastFormat.FindStringSubmatch(strings.ToLower(strings.TrimSpace(q.Last)))
		if m == nil || strings.Trim(m[1], "0") == "" || q.From+q.To != "" {
			return f, problem.Invalid(
				"last",
				"range_invalid",
				"last is a number with m, h, d or mo, as in 7d, and goes without from and to",
			)
		}
		n, _ := strconv.Atoi(m[1])
		f.interval = cmp.Or(q.Interval, lastUnits[m[2]])
		f.From = back(lastUnits[m[2]], n, present, zone)
	}
	if q.From != "" {
		if f.From, _, err = parseBound("from", q.From, zone); err != nil {
			return f, err
		}
	}
	if q.To != "" {
		if _, f.To, err = parseBound("to", q.To, zone); err != nil {
			return f, err
		}
	}
	if f.From = max(f.From, 0); f.To <= f.From {
		return f, problem.Invalid("to", "range_invalid", "to must be after from, and after 1970")
	}
	f.To = min(f.To, f.interval.Around(present, zone).To) // there is no tomorrow
	if err := f.fit(now, kept); err != nil {
		return f, err
	}
	f.From, f.To = max(0, f.step(f.From, now, kept).From), f.step(f.To-1, now, kept).To
	return f, nil
}

// step returns the shortest time around a minute that its clicks can be told
// apart by. A frame is widened to whole ones.
func (f *frame) step(m rollup.Minute, now time.Time, kept Retention) rollup.Span {
	switch {
	case m < kept.horizon(rollup.Days, now):
		return rollup.ByDay.Around(m, f.zone)
	case m < kept.horizon(rollup.Quarters, now):
		quarter, _ := rollup.Quarters.Locate(m, f.zone)
		return quarter.Span
	}
	return rollup.Span{From: m, To: m + 1}
}

// fit holds the frame to what its interval is kept for.
func (f *frame) fit(now time.Time, kept Retention) error {
	var (
		horizon rollup.Minute
		keptFor time.Duration
	)
	switch f.interval {
	case rollup.ByMinute:
		horizon = kept.horizon(rollup.Quarters, now)
		keptFor = kept.Minutes
	case rollup.ByHour:
		horizon = kept.horizon(rollup.Days, now)
		keptFor = kept.Hours
	case rollup.ByDay, rollup.ByMonth:
	default:
		return problem.Invalid("interval", "interval_unknown", "the interval must be minute, hour, day or month")
	}
	if f.open && f.To > horizon {
		f.From = horizon
	}
	if f.From < horizon {
		return problem.Invalid(
			"interval",
			"interval_too_fine",
			"clicks by the %s are kept for %.0f hours; start later, or take a longer interval",
			f.interval,
			keptFor.Hours(),
		)
	}
	return nil
}

// back returns the start of the n intervals that end with that of a minute.
func back(interval rollup.Interval, n int, m rollup.Minute, zone *time.Location) rollup.Minute {
	for m++; n > 0 && m > 0; n-- {
		m = interval.Around(m-1, zone).From
	}
	return m
}

// parseBound returns the minutes at which a date or a time starts and ends.
func parseBound(field, text string, zone *time.Location) (from, to rollup.Minute, _ error) {
	start, end, err := rollup.ParseTime(field, text, zone)
	return rollup.MinuteOf(start), rollup.MinuteOf(end.Add(time.Minute - time.Nanosecond)), err
}

// ParseSince reads a date in the actor's zone, a time, or how long ago, as in "90m" or
// "2d". An empty text is the start of time.
func (s *Reporter) ParseSince(ctx context.Context, actor accounts.Actor, text string) (time.Time, error) {
	lower := strings.ToLower(strings.TrimSpace(text))
	if lower == "" {
		return time.Unix(0, 0), nil
	}
	if ago, err := time.ParseDuration(lower); err == nil && ago >= 0 {
		return time.Now().Add(-ago), nil
	}
	if m := lastFormat.FindStringSubmatch(lower); m != nil {
		n, _ := strconv.Atoi(m[1])
		const day = 24 * time.Hour
		unit := map[string]time.Duration{"m": time.Minute, "h": time.Hour, "d": day, "mo": 31 * day}[m[2]]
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

// ParseUntil reads a date in the actor's zone, which is included, or a time. An empty text is the zero time.
func (s *Reporter) ParseUntil(ctx context.Context, actor accounts.Actor, text string) (time.Time, error) {
	if err := actor.Need(accounts.ReadStats); err != nil || text == "" {
		return time.Time{}, err
	}
	zone, err := accounts.Zone(ctx, s.db, actor.Workspace)
	if err != nil {
		return time.Time{}, err
	}
	_, end, err := rollup.ParseTime("until", text, zone)
	return end, err
}

// A Point is one interval of a series.
type Point struct {
	Time time.Time `json:"time" doc:"When the interval starts."`
	rollup.Count
}

// points returns the series interval by interval, with zeros filled in. It moves
// the start of an open frame to the first click.
func (f *frame) points(series rollup.Series) ([]Point, error) {
	minutes := slices.Sorted(maps.Keys(series))
	first := f.From
	if f.open {
		first = slices.Min(append(minutes, f.To-1))
	}
	if f.maxDays > 0 && f.interval == rollup.ByDay && int(f.To-first) > f.maxDays*24*60 {
		f.interval = rollup.ByMonth
	}
	f.From = max(f.From, f.interval.Around(first, f.zone).From)
	points := []Point{}
	for at := f.From; at < f.To; {
		if len(points) == maxPoints {
			return nil, problem.Invalid(
				"interval",
				"interval_too_fine",
				"the series would have over %d points; take a longer interval",
				maxPoints,
			)
		}
		span := f.interval.Around(at, f.zone)
		p := Point{Time: span.From.In(f.zone)}
		for ; len(minutes) > 0 && minutes[0] < span.To; minutes = minutes[1:] {
			p.Count = p.Plus(series[minutes[0]])
		}
		points = append(points, p)
		at = span.To
	}
	return points, nil
}
