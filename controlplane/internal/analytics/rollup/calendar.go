package rollup

import (
	"math"
	"strings"
	"time"

	"github.com/edgelink/edgelink/internal/problem"
)

// A Minute is a time, in whole minutes since the Unix epoch.
type Minute int64

// MinuteOf returns the minute that t is in.
func MinuteOf(t time.Time) Minute { return Minute(t.Truncate(time.Minute).Unix() / 60) }

// In returns the start of the minute.
func (m Minute) In(zone *time.Location) time.Time { return time.Unix(int64(m)*60, 0).In(zone) }

// A Span is the half-open range of minutes [From, To).
type Span struct{ From, To Minute }

// Always is the span that has every click.
var Always = Span{math.MinInt32, math.MaxInt64}

// Has reports whether the minute is in the span.
func (s Span) Has(m Minute) bool { return s.From <= m && m < s.To }

// Covers reports whether all of another span is in this one.
func (s Span) Covers(other Span) bool { return s.From <= other.From && other.To <= s.To }

// Quarter is a quarter of an hour. Every zone's offset from UTC, and every change of its clocks, is a
// multiple of it. So counts by the quarter of an hour add up to the hours and days of any zone.
const Quarter Minute = 15

// An Interval is the step of a series, in the local time of a zone.
type Interval string

// The intervals.
const (
	ByMinute Interval = "minute"
	ByHour   Interval = "hour"
	ByDay    Interval = "day"
	ByMonth  Interval = "month"
)

// Around returns the interval that a minute is in.
func (i Interval) Around(m Minute, zone *time.Location) Span {
	year, month, day := m.In(zone).Date()
	switch i {
	case ByMonth:
		return Span{StartOfDay(year, month, 1, zone), StartOfDay(year, month+1, 1, zone)}
	case ByDay:
		return Span{StartOfDay(year, month, day, zone), StartOfDay(year, month, day+1, zone)}
	case ByHour:
		onTheHour := func(m Minute) bool { return Minute(m.In(zone).Minute()) < Quarter }
		s := quarterAround(m)
		for !onTheHour(s.From) {
			s.From -= Quarter
		}
		for !onTheHour(s.To) {
			s.To += Quarter
		}
		return s
	default:
		return Span{m, m + 1}
	}
}

func quarterAround(m Minute) Span {
	m -= (m%Quarter + Quarter) % Quarter
	return Span{m, m + Quarter}
}

// StartOfDay returns the first minute of a date. Where the clocks skip midnight, that is the minute after
// the gap. Where they repeat midnight, it is the first of the two.
func StartOfDay(year int, month time.Month, day int, zone *time.Location) Minute {
	date := time.Date(year, month, day, 0, 0, 0, 0, time.UTC)
	begun := func(m Minute) bool {
		_, offset := m.In(zone).Zone()
		return m+Minute(offset/60) >= MinuteOf(date)
	}
	m := MinuteOf(time.Date(year, month, day, 0, 0, 0, 0, zone))
	for !begun(m) {
		m += Quarter
	}
	for begun(m - Quarter) {
		m -= Quarter
	}
	return m
}

// A Grain is how much time one stored rollup covers. Older rollups have a coarser grain.
type Grain int

// The grains.
const (
	// Quarters have a series by the minute.
	Quarters Grain = iota
	// Days have a series by the quarter of an hour.
	Days
	// Months have a series by the day, with each day's count at its noon.
	Months
)

// A Period is the time that one stored rollup covers.
type Period struct {
	Span
	Grain Grain
}

// Locate returns the period that a minute is in, and the minute at which that
// period's series counts it.
func (g Grain) Locate(m Minute, zone *time.Location) (Period, Minute) {
	switch g {
	case Quarters:
		return Period{quarterAround(m), g}, m
	case Days:
		return Period{ByDay.Around(m, zone), g}, quarterAround(m).From
	default:
		year, month, day := m.In(zone).Date()
		return Period{ByMonth.Around(m, zone), g}, MinuteOf(time.Date(year, month, day, 12, 0, 0, 0, zone))
	}
}

// ParseTime parses a date in a zone, or an RFC 3339 time. It returns the start and the end of the date, or
// the time twice. An error names the given field.
func ParseTime(field, given string, zone *time.Location) (start, end time.Time, _ error) {
	text := strings.ToUpper(strings.TrimSpace(given))
	if date, err := time.Parse(time.DateOnly, text); err == nil {
		year, month, day := date.Date()
		return StartOfDay(year, month, day, zone).In(zone), StartOfDay(year, month, day+1, zone).In(zone), nil
	}
	t, err := time.Parse(time.RFC3339, strings.Replace(text, " ", "+", 1)) // a query turns "+" into a space
	if err != nil {
		return t, t, problem.Invalid(field, "range_invalid",
			"%.40q is neither a date like 2030-01-31 nor a time like 2030-01-31T12:00:00+08:00", given)
	}
	return t, t, nil
}
