package stats

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/analytics/clicks"
	"github.com/edgelink/edgelink/controlplane/internal/analytics/rollup"
	"github.com/edgelink/edgelink/controlplane/internal/analytics/rollupstore"
	"github.com/edgelink/edgelink/internal/problem"
)

// maxPoints bounds the length of a series.
const maxPoints = 10_000

// A Query is a subject and a period, as the user gave them. Without From, To and Last, it covers all the time for
// which its interval is kept.
type Query struct {
	clicks.Subject
	// From and To are RFC 3339 times or dates. A date is included whole.
	From, To string
	// Last is a number of whole intervals that ends with the current one, as in "7d".
	Last     string
	Interval rollup.Interval
	// TimeZone overrides the workspace's time zone.
	TimeZone string
	// MaxDays, if set, turns a series of more days than that into a series of months.
	MaxDays int
}

// A window is the resolved period of a query, with the interval of its series.
type window struct {
	rollup.Span
	interval rollup.Interval
	zone     *time.Location
	// openStart is true if the series is to begin with the first click.
	openStart bool
	maxDays   int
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

// window validates the query's period, and widens it to the resolution at which its ends are stored.
func (q Query) window(now time.Time, zone *time.Location, retention rollupstore.Retention) (w window, err error) {
	present := rollup.MinuteOf(now)
	w = window{
		Span:      rollup.Span{To: rollup.Always.To},
		interval:  cmp.Or(q.Interval, rollup.ByDay),
		zone:      zone,
		openStart: q.From == "" && q.Last == "",
		maxDays:   q.MaxDays,
	}
	if q.Last != "" {
		match := lastFormat.FindStringSubmatch(strings.ToLower(strings.TrimSpace(q.Last)))
		if match == nil || strings.Trim(match[1], "0") == "" || q.From != "" || q.To != "" {
			return w, problem.Invalid("last", "range_invalid",
				"last is a number with m, h, d or mo, as in 7d, and goes without from and to")
		}
		n, _ := strconv.Atoi(match[1]) // The pattern admits only short numbers.
		unit := lastUnits[match[2]]
		w.interval = cmp.Or(q.Interval, unit)
		w.From = startOfLast(n, unit, present, zone)
	}
	if q.From != "" {
		w.From, _, err = parseBound("from", q.From, zone)
		if err != nil {
			return w, err
		}
	}
	if q.To != "" {
		_, w.To, err = parseBound("to", q.To, zone)
		if err != nil {
			return w, err
		}
	}
	w.From = max(w.From, 0)
	if w.To <= w.From {
		return w, problem.Invalid("to", "range_invalid", "to must be after from, and after 1970")
	}
	w.To = min(w.To, w.interval.Around(present, zone).To) // A series ends with the current interval.
	if err := w.limitToRetention(now, retention); err != nil {
		return w, err
	}
	w.From = max(0, w.resolutionAt(w.From, now, retention).From)
	w.To = w.resolutionAt(w.To-1, now, retention).To
	return w, nil
}

// resolutionAt returns the shortest span around a minute for which clicks are still counted separately.
func (w *window) resolutionAt(m rollup.Minute, now time.Time, retention rollupstore.Retention) rollup.Span {
	switch {
	case m < retention.Cutoff(rollup.Days, now):
		return rollup.ByDay.Around(m, w.zone)
	case m < retention.Cutoff(rollup.Quarters, now):
		quarter, _ := rollup.Quarters.Locate(m, w.zone)
		return quarter.Span
	}
	return rollup.Span{From: m, To: m + 1}
}

// limitToRetention moves an open start to the oldest time for which the interval is kept. It refuses a start that
// the user has set before that time.
func (w *window) limitToRetention(now time.Time, retention rollupstore.Retention) error {
	var (
		cutoff  rollup.Minute
		keptFor time.Duration
	)
	switch w.interval {
	case rollup.ByMinute:
		cutoff = retention.Cutoff(rollup.Quarters, now)
		keptFor = retention.Minutes
	case rollup.ByHour:
		cutoff = retention.Cutoff(rollup.Days, now)
		keptFor = retention.Hours
	case rollup.ByDay, rollup.ByMonth:
	default:
		return problem.Invalid("interval", "interval_unknown", "the interval must be minute, hour, day or month")
	}
	if w.openStart && w.To > cutoff {
		w.From = cutoff
	}
	if w.From < cutoff {
		return problem.Invalid("interval", "interval_too_fine",
			"clicks by the %s are kept for %.0f hours; start later, or take a longer interval",
			w.interval, keptFor.Hours())
	}
	return nil
}

// startOfLast returns the start of the last n intervals, the latest of which has the present minute.
func startOfLast(n int, interval rollup.Interval, present rollup.Minute, zone *time.Location) rollup.Minute {
	start := present + 1
	for ; n > 0 && start > 0; n-- {
		start = interval.Around(start-1, zone).From
	}
	return start
}

// parseBound returns the minutes at which a date or a time starts and ends.
func parseBound(field, text string, zone *time.Location) (from, to rollup.Minute, _ error) {
	start, end, err := rollup.ParseTime(field, text, zone)
	return rollup.MinuteOf(start), rollup.MinuteOf(end.Add(time.Minute - time.Nanosecond)), err
}

// A Point is one interval of a series.
type Point struct {
	Time time.Time `json:"time" doc:"When the interval starts."`
	rollup.Count
}

// points returns a series interval by interval, with zeros filled in. It moves an open start to the first click, and
// changes the interval to months if the window has more than maxDays.
func (w *window) points(series rollup.Series) ([]Point, error) {
	minutes := slices.Sorted(maps.Keys(series))
	first := w.From
	if w.openStart {
		first = slices.Min(append(minutes, w.To-1))
	}
	if w.maxDays > 0 && w.interval == rollup.ByDay && int(w.To-first) > w.maxDays*24*60 {
		w.interval = rollup.ByMonth
	}
	w.From = max(w.From, w.interval.Around(first, w.zone).From)
	points := []Point{}
	for at := w.From; at < w.To; {
		if len(points) == maxPoints {
			return nil, problem.Invalid("interval", "interval_too_fine",
				"the series would have over %d points; take a longer interval", maxPoints)
		}
		span := w.interval.Around(at, w.zone)
		p := Point{Time: span.From.In(w.zone)}
		for len(minutes) > 0 && minutes[0] < span.To {
			p.Count = p.Plus(series[minutes[0]])
			minutes = minutes[1:]
		}
		points = append(points, p)
		at = span.To
	}
	return points, nil
}
